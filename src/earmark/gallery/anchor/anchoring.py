"""Comparing a gallery with its contract, and sending the contract newer roots."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from earmark.errors import IntegrityError
from earmark.gallery.log.log import EventLog
from earmark.gallery.log.view import View
from earmark.gallery.trust.files import locked, read_record, write_record
from earmark.ledger.contract import Contract, Head, calldata
from earmark.ledger.merkle import Frontier, consistency_proof
from earmark.ledger.node import Node, Refusal

if TYPE_CHECKING:
    from earmark.ledger.wallet import Wallet

STUCK_SECONDS = 60
_TRANSACTIONS_KEPT = 4


@dataclass(frozen=True)
class AnchorStatus:
    """Counts of events: signed here, sent, in a block, and in a block that cannot be undone."""

    chain_id: int
    contract: str
    local: int
    sent: int
    mined: int
    finalised: int | None  # None if the node does not say
    transaction: str | None  # the one that is waiting to be mined
    writer: str


class Standing(NamedTuple):
    head: Head
    mined: Frontier
    local: Frontier


class Anchoring:
    """Each step starts from what the chain says now, so dropped transactions, reorgs and lost
    races need no case of their own."""

    def __init__(self, log: EventLog, settings: dict[str, Any], timeout: float = 10) -> None:
        self._log, self._settings = log, settings
        self._record = log.trust.folder / "anchored"
        node = Node(settings["rpc"], timeout)
        self.contract = Contract(node, settings["contract"], settings["chain_id"])

    def wallet(self, key: str | None = None) -> Wallet:
        from earmark.ledger.wallet import Wallet

        return Wallet(self.contract.node, self._settings["chain_id"], key or self._settings["key"])

    def standing(self) -> Standing:
        """Raises `IntegrityError` unless the contract holds this log, or an earlier state of it."""
        head = self.contract.latest()  # first, or a write in between would seem to be ahead
        known = Frontier.from_json(self._recall()["mined"])
        mined, local = self._log.read(lambda view: (_tree_at(head, known, view), view.tree))
        return agreed(head, mined, local)

    def standing_of(self, leaves: Sequence[bytes], local: Frontier, head: Head) -> Standing:
        """The same from verified leaves, for an audit, which must not set off a repair."""
        mined = local if head.size >= local.size else Frontier().extended(leaves[: head.size])
        return agreed(head, mined, local)

    def status(self) -> AnchorStatus:
        pending, finalised = self._pending(), None
        with suppress(Refusal):
            finalised = (self.contract.head("finalized") or (0,))[0]
        head, _, local = self.standing()
        return AnchorStatus(
            chain_id=self._settings["chain_id"],
            contract=self.contract.address,
            local=local.size,
            sent=max(head.size, pending["size"] if pending else 0),
            mined=head.size,
            finalised=finalised,
            transaction=pending and pending["transaction"],
            writer=self._settings["writer"],
        )

    def place_of(self, head: Head) -> dict[str, Any]:
        """For a receipt. With the transaction, checking it needs no search of the chain's logs."""
        place = {"chain_id": self.contract.chain_id, "contract": self.contract.address}
        own = [*self._recall().get("sent", []), self._settings.get("deployment")]
        with suppress(Refusal):  # a node that searches no logs
            if log := self.contract.event(head.size, own, head.block):
                block = int(log["blockNumber"], 16)
                return place | {"block": block, "transaction": log["transactionHash"]}
        return place | {"block": head.block}

    def step(self, *, hurry: bool = False) -> tuple[int, int, int]:
        """Send what is due, and return the sizes mined, sent and local.

        One transaction waits at a time, and later writes gather behind it. In a `hurry` they
        replace it instead.
        """
        with locked(self._record.with_suffix(".lock")):
            try:
                return self._step(hurry)
            except Refusal:  # most often, a block came between the reading and the sending
                return self._step(hurry)

    def _step(self, hurry: bool) -> tuple[int, int, int]:
        pending, recent = self._pending(), self._recall().get("sent", [])
        _, mined, local = self.standing()
        if mined.size < local.size:
            wallet, replacing = self.wallet(), None
            if pending:
                overdue = time.time() - pending["time"] > STUCK_SECONDS
                urgent = overdue or (hurry and pending["size"] < local.size)
                if not (replacing := wallet.worth_replacing(pending, urgent=urgent)):
                    return mined.size, pending["size"], local.size
            added, local = self._log.read(lambda view: (view.leaves_after(mined), view.tree))
            data = calldata(
                "append", mined.size, local.size, local.root, consistency_proof(mined, added)
            )
            sent = wallet.send(self.contract.address, data, replacing=replacing)
            pending = sent._asdict() | {"size": local.size, "time": time.time()}
            recent = [sent.transaction, *recent][:_TRANSACTIONS_KEPT]
        record = {"contract": self.contract.address, "mined": mined.to_json(), "pending": pending}
        write_record(self._record, record | {"sent": recent})
        return mined.size, local.size, local.size

    def _pending(self) -> Any:
        """Our last transaction, if the node still has it waiting."""
        pending = self._recall()["pending"]
        held = pending and self.contract.node.transaction(pending["transaction"])
        return pending if held and held["blockNumber"] is None else None

    def _recall(self) -> Any:
        with suppress(IntegrityError):  # it only saves work
            if (record := read_record(self._record))["contract"] == self.contract.address:
                return record
        return {"mined": [0], "pending": None}


def agreed(head: Head, mined: Frontier, local: Frontier) -> Standing:
    if (mined.size, mined.root) == head[:2]:
        return Standing(head, mined, local)
    fault = "a different history from this gallery's"
    if head.size > local.size:
        fault = f"{head.size} events, but this gallery has {local.size}"
    raise IntegrityError(
        f"the chain has {fault}. Either the gallery was rolled back, or a writer's key was stolen. "
        "Put back its latest copy or backup. To accept it as it is, run "
        "`earmark anchor deploy --replace`"
    )


def _tree_at(head: Head, known: Frontier, view: View) -> Frontier:
    if head.size >= view.tree.size:
        return view.tree
    if known.size > head.size:  # a reorg
        known = Frontier()
    if known.size == head.size:
        return known
    return known.extended(view.leaves_after(known)[: head.size - known.size])
