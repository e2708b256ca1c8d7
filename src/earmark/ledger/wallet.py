"""An account that pays for transactions. Needs the `chain` extra."""

import sys
import time
from contextlib import suppress
from typing import Any, NamedTuple

from earmark.errors import ChainError, InputError
from earmark.extras import require_extra
from earmark.ledger.node import Node, Refusal

require_extra("chain", "eth_account", "eth_abi")

_depth = sys.getrecursionlimit()
from eth_account import Account  # noqa: E402

# That import lifts the limit so far that deeply nested JSON would crash the process.
sys.setrecursionlimit(_depth)

_MINING_SECONDS = 180


class NotMined(ChainError):
    """It may be yet."""


class Bid(NamedTuple):
    """For each unit of gas. On a chain with no base fee, the tip is the whole price."""

    tip: int
    cap: int

    def raised(self) -> Bid:
        """Enough more that a node lets it replace this one."""
        return Bid(self.tip * 9 // 8 + 1, self.cap * 9 // 8 + 1)


class Market(NamedTuple):
    base_fee: int | None
    tip: int

    @property
    def price(self) -> int:
        return (self.base_fee or 0) + self.tip


class Sent(NamedTuple):
    transaction: str
    nonce: int
    bid: Bid


class Wallet:
    """Signs for one chain id, so a transaction cannot be played on another chain."""

    def __init__(self, node: Node, chain_id: int, key: str) -> None:
        self.node, self.chain_id = node, chain_id
        try:
            self._account = Account.from_key(key.strip())
        except Exception:  # its message could quote the key
            raise InputError("a chain key is 64 hexadecimal digits") from None
        self.address: str = self._account.address

    def market(self) -> Market:
        if base_fee := self.node.block().get("baseFeePerGas"):
            base = int(base_fee, 16)
            try:
                return Market(base, self.node.number("eth_maxPriorityFeePerGas"))
            except Refusal:  # not every node has that method
                return Market(base, max(self.node.number("eth_gasPrice") - base, 0))
        return Market(None, self.node.number("eth_gasPrice"))

    def worth_replacing(self, waiting: dict[str, Any], *, urgent: bool) -> Sent | None:
        """A saved `Sent`, if the market has passed it, or if haste costs under twice the tip."""
        sent, market = (
            Sent(waiting["transaction"], waiting["nonce"], Bid(*waiting["bid"])),
            self.market(),
        )
        affordable = sent.bid.raised().tip <= 2 * market.tip + 2
        return sent if sent.bid.cap < market.price or (urgent and affordable) else None

    def send(self, to: str | None, data: bytes, *, replacing: Sent | None = None) -> Sent:
        call: dict[str, Any] = {"data": f"0x{data.hex()}"} | ({"to": to} if to else {})
        # A call that the contract would refuse fails here, with its reason and at no cost.
        gas = self.node.number("eth_estimateGas", call | {"from": self.address}, "latest") * 5 // 4
        # No more tip than the node asks: it learns from our tips, so a surplus would compound.
        market, least = self.market(), replacing.bid.raised() if replacing else Bid(0, 0)
        tip = max(market.tip, least.tip)
        bid = Bid(tip, max(2 * (market.base_fee or 0) + tip, least.cap))
        if self.node.number("eth_getBalance", self.address, "latest") < gas * bid.cap:
            coins = gas * bid.cap / 1e18
            raise ChainError(f"the account {self.address} needs {coins:.2g} coins for gas")
        next_nonce = self.node.number("eth_getTransactionCount", self.address, "pending")
        nonce = replacing.nonce if replacing else next_nonce
        terms = {"gas": gas, "nonce": nonce, "chainId": self.chain_id}
        if market.base_fee is None:
            terms["gasPrice"] = bid.cap
        else:
            terms |= {"maxFeePerGas": bid.cap, "maxPriorityFeePerGas": bid.tip}
        recipient = {"to": bytes.fromhex(to[2:])} if to else {}
        signed = self._account.sign_transaction(call | recipient | terms)
        transaction = signed.hash.to_0x_hex()
        try:
            self.node.ask("eth_sendRawTransaction", signed.raw_transaction.to_0x_hex())
        except ChainError:
            if not self.node.transaction(transaction):  # or only the reply was lost
                raise
        return Sent(transaction, nonce, bid)

    def transact(self, to: str | None, data: bytes) -> Any:
        """Send, wait until it is mined, and return the node's receipt."""
        return self.mined(self.send(to, data).transaction)

    def mined(self, transaction: str) -> Any:
        deadline, pause = time.monotonic() + _MINING_SECONDS, 0.05
        while True:
            # It is paid for, so a node that is busy, or still indexing, is only asked again.
            with suppress(ChainError):
                if receipt := self.node.ask("eth_getTransactionReceipt", transaction):
                    break
            if time.monotonic() > deadline:
                raise NotMined(f"the transaction {transaction} has not been mined yet")
            time.sleep(pause := min(2 * pause, 2))
        if int(receipt["status"], 16) != 1:
            raise ChainError(f"the transaction {transaction} failed")
        return receipt
