"""A gallery's link to a blockchain: setting it up, and holding reads and writes to it."""

import secrets
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from earmark.errors import ChainError, EarmarkError, InputError, IntegrityError
from earmark.forks import PerProcess
from earmark.gallery.anchor.pusher import Pusher
from earmark.gallery.log.log import EventLog
from earmark.gallery.log.repair import logger
from earmark.gallery.trust.files import read_record, write_record

if TYPE_CHECKING:
    from earmark.gallery.anchor.anchoring import Anchoring, AnchorStatus
    from earmark.ledger.contract import Head

CHECK_SECONDS = 5.0  # how long the chain's word is taken as current
_RETRY_SECONDS = 30.0
_CHECK_TIMEOUT = 3.0


class Chain(PerProcess):
    """`gallery.chain`. Once a contract is deployed, writes anchor themselves."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._pusher = Pusher(lambda hurry: self.anchoring().step(hurry=hurry))
        self._next_check, self._down = 0.0, False
        self._disputed: dict[str, Any] | None = None  # the settings under which a check failed
        self._head: Head | None = None  # as the last check found it
        self._dated: tuple[Head, float] | None = None
        super().__init__()

    def _start_process(self) -> None:
        self._turn = threading.Lock()

    @property
    def configured(self) -> bool:
        return self._settings() is not None

    @property
    def in_use(self) -> bool:
        """As `configured`, but by the settings as last read, so it cannot fail."""
        return self._log.trust.settings.chain is not None

    @property
    def mined(self) -> int:
        """The events that the contract held when it was last asked."""
        return self._head.size if self._head else 0

    def last_anchor(self) -> float | None:
        """The Unix time of the block that holds those, or of an earlier one while it is down."""
        if (head := self._head) and (not self._dated or self._dated[0] != head):
            with suppress(EarmarkError):
                node = self.anchoring(_CHECK_TIMEOUT).contract.node
                self._dated = head, int(node.block(node.own_number(head.block))["timestamp"], 16)
        return self._dated[1] if self._dated else None

    def deploy(
        self, rpc: str, *, key: str | None = None, owner: str | None = None, replace: bool = False
    ) -> AnchorStatus:
        """Create the contract. `key` pays for gas; by default one is made, for you to fund.

        The `owner` address manages the writers. By default it is the key's.
        """
        from earmark.gallery.anchor.deploying import deployed
        from earmark.ledger.contract import checked_address
        from earmark.ledger.node import Node
        from earmark.ledger.wallet import Wallet

        if self.configured and not replace:
            raise InputError("the gallery has a contract already; add --replace to deploy another")
        node, owner = Node(rpc), owner and checked_address(owner)
        chain_id, key = node.number("eth_chainId"), key or self._own_key()
        wallet, tree = Wallet(node, chain_id, key), self._log.read(lambda view: view.tree)
        with deployed(self._log.trust, wallet, owner or wallet.address, tree) as receipt:
            contract = {"chain_id": chain_id, "contract": receipt["contractAddress"]}
            contract["deployment"] = receipt["transactionHash"]
            self._save(contract | {"rpc": rpc, "key": key, "writer": wallet.address})
        return self.push()

    def connect(self, rpc: str | None = None, *, key: str | None = None) -> AnchorStatus:
        """Reach the same contract through another node, or write to it with another key."""
        from earmark.gallery.anchor.anchoring import Anchoring

        settings = self._required() | ({"rpc": rpc} if rpc else {})
        anchoring = Anchoring(self._log, settings)
        anchoring.contract.latest()
        if key:
            writer = anchoring.wallet(key).address
            if not anchoring.contract.is_writer(writer):
                raise ChainError(
                    f"{writer} is not a writer; the contract's owner must add it first"
                )
            settings |= {"key": key, "writer": writer}
        self._save(settings)
        return self.status()

    def disconnect(self) -> None:
        """Stop using the chain. A rollback of the whole machine then goes unnoticed."""
        self._required()
        self._pusher.finish()
        self._save(None)

    def set_writer(self, address: str, allowed: bool, *, key: str | None = None) -> None:
        """`key` is the owner's, if the gallery's own is not."""
        from earmark.ledger.contract import checked_address

        self._manage(key, "set_writer", checked_address(address), allowed)

    def set_owner(self, address: str, *, key: str | None = None) -> None:
        from earmark.ledger.contract import checked_address

        self._manage(key, "set_owner", checked_address(address))

    def push(self, wait: float = 120) -> AnchorStatus:
        """Anchor everything now, and wait up to so many seconds for it to be mined."""
        anchoring, deadline = self.anchoring(), time.monotonic() + wait
        mined, _, wanted = anchoring.step(hurry=True)
        pause = 0.02
        while mined < wanted and time.monotonic() < deadline:
            time.sleep(pause := min(2 * pause, 1))
            mined = anchoring.step()[0]
        return anchoring.status()

    def status(self) -> AnchorStatus:
        return self.anchoring().status()

    def anchoring(self, timeout: float = 10) -> Anchoring:
        from earmark.gallery.anchor.anchoring import Anchoring

        return Anchoring(self._log, self._required(), timeout)

    def guard(self, *, now: bool = False) -> None:
        """Refuse a gallery that the chain contradicts. A chain that is down stops nothing."""
        if not self._due(now):
            return  # without waiting behind a write that is asking a silent node
        with self._turn:
            if not self._due(now):
                return
            pause = CHECK_SECONDS
            if settings := self._settings():
                try:
                    self._head, mined, local = self.anchoring(_CHECK_TIMEOUT).standing()
                except IntegrityError:
                    self._disputed, self._next_check = settings, 0
                    raise
                except ChainError as error:
                    if self._disputed == settings:  # cutting the line must not lift a refusal
                        raise IntegrityError(
                            f"the chain contradicted this gallery, and now {error}"
                        ) from None
                    logger.warning("Not checked against the chain: %s.", error)
                    pause = _RETRY_SECONDS
                else:
                    self._disputed = None
                    if mined != local:
                        self._pusher.ask()
            self._next_check, self._down = time.monotonic() + pause, pause != CHECK_SECONDS

    def _due(self, now: bool) -> bool:
        return time.monotonic() >= self._next_check or (now and not self._down)

    def written(self) -> None:
        if self.in_use:
            self._pusher.ask()

    def finish(self) -> None:
        self._pusher.finish()

    def _manage(self, key: str | None, function: str, *arguments: object) -> None:
        from earmark.ledger.contract import calldata

        anchoring = self.anchoring()
        anchoring.contract.latest()
        anchoring.wallet(key).transact(anchoring.contract.address, calldata(function, *arguments))

    def _own_key(self) -> str:
        """Saved before its address is shown, so that coins sent there are never lost."""
        with self._log.locked():
            if settings := self._settings():
                return str(settings["key"])
            file = self._log.trust.folder / "chain-key"
            if not file.exists():
                write_record(file, secrets.token_hex(32))
            return str(read_record(file))

    def _settings(self) -> dict[str, Any] | None:
        settings: dict[str, Any] | None = read_record(self._log.trust.folder / "settings")["chain"]
        return settings

    def _required(self) -> dict[str, Any]:
        if (settings := self._settings()) is None:
            raise InputError("the gallery has no chain; give it one with `earmark anchor deploy`")
        return settings

    def _save(self, settings: dict[str, Any] | None) -> None:
        with self._log.locked():
            self._log.trust.save_settings(replace(self._log.trust.settings, chain=settings))
        self._next_check = 0
