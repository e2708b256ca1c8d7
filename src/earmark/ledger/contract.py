"""Reading the anchor contract, and spelling calls to it. The source is in anchor.vy."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from earmark.errors import ChainError, InputError
from earmark.ledger.node import Node, Refusal

BUILT = json.loads(Path(__file__).with_name("anchor.json").read_bytes())
_FUNCTIONS = {name.partition("(")[0]: (name, id_) for name, id_ in BUILT["functions"].items()}
_BLOCKS_SEARCHED = 400  # to each side: more than any reorg


class Head(NamedTuple):
    size: int
    root: bytes
    block: int  # in which it was anchored; on Arbitrum, the parent chain's


class Contract:
    def __init__(self, node: Node, address: str, chain_id: int | None = None) -> None:
        self.node, self.address, self.chain_id = node, checked_address(address), chain_id

    def head(self, block: str = "latest") -> Head | None:
        """None if the contract did not exist at that block."""
        if self.chain_id and (found := self.node.number("eth_chainId")) != self.chain_id:
            raise ChainError(
                f"{self.node.host} serves chain {found}, but the contract is on chain "
                f"{self.chain_id}. Run `earmark anchor connect` with a node of that chain"
            )
        words = self._read("head", block=block)
        if len(words) != 96:
            return None
        return Head(int.from_bytes(words[:32]), words[32:64], int.from_bytes(words[64:]))

    def latest(self) -> Head:
        if (head := self.head()) is None:
            raise ChainError(f"{self.node.host} knows no anchor contract at {self.address}")
        return head

    def signer(self) -> bytes:
        return self._read("signer")

    def is_writer(self, address: str) -> bool:
        return any(self._read("writers", f"{address[2:]:0>64}"))

    def root_at(self, size: int, transaction: str | None, near_block: int) -> bytes | None:
        """The root that was anchored with this size, if one can be found."""
        head = self.latest()
        if head.size <= size:
            return head.root if head.size == size else None
        log = self.event(size, [transaction], near_block)
        return bytes.fromhex(log["data"][2:]) if log else None

    def event(self, size: int, transactions: Iterable[str | None], near_block: int) -> Any:
        """The log of that size's anchoring. It is searched for if no transaction holds it."""
        known = (log for own in transactions for log in self._logs_of(own, size))
        return next(chain(known, self._logs_near(near_block, size)), None)

    def _logs_of(self, transaction: str | None, size: int) -> Iterator[Any]:
        """This contract's events for that size in one transaction, unless the node forgot it."""
        with suppress(Refusal):
            receipt = transaction and self.node.ask("eth_getTransactionReceipt", transaction)
            for log in receipt["logs"] if receipt else ():
                if (log["address"].lower(), log["topics"]) == (self.address, _topics(size)):
                    yield log

    def _logs_near(self, block: int, size: int) -> Iterator[Any]:
        """Outward from a block, which is numbered as the contract or as the node sees it."""
        newest = self.node.number("eth_blockNumber")
        for middle in dict.fromkeys([self.node.own_number(block), min(block, newest)]):
            yield from self._logs(middle, middle, size)
            yield from self._logs(middle + 1, min(middle + _BLOCKS_SEARCHED, newest), size)
            yield from self._logs(max(0, middle - _BLOCKS_SEARCHED), middle - 1, size)

    def _logs(self, first: int, last: int, size: int) -> Iterator[Any]:
        """In ranges as wide as the node allows."""
        width = last - first + 1
        while first <= last:
            blocks = {"fromBlock": hex(first), "toBlock": hex(min(first + width - 1, last))}
            query = {"address": self.address, "topics": _topics(size)} | blocks
            try:
                yield from self.node.ask("eth_getLogs", query)
                first += width
            except Refusal:
                if (width := width // 2) == 0:
                    raise

    def _read(self, function: str, words: str = "", block: str = "latest") -> bytes:
        call = {"to": self.address, "data": f"0x{_FUNCTIONS[function][1]}{words}"}
        try:
            return bytes.fromhex(self.node.ask("eth_call", call, block)[2:])
        except TypeError, ValueError:
            raise ChainError(f"{self.node.host} does not answer as an EVM node does") from None


def _topics(size: int) -> list[str]:
    return [BUILT["anchored_topic"], f"0x{size:064x}"]


def calldata(function: str, *arguments: object) -> bytes:
    from eth_abi.abi import encode

    signature, selector = _FUNCTIONS[function]
    return bytes.fromhex(selector) + encode(signature[len(function) + 1 : -1].split(","), arguments)


def deployment(signer: bytes, owner: str, size: int, root: bytes) -> bytes:
    from eth_abi.abi import encode

    arguments = encode(["bytes32", "address", "uint256", "bytes32"], [signer, owner, size, root])
    return bytes.fromhex(BUILT["bytecode"]) + arguments


def checked_address(address: str) -> str:
    # The text is not repeated, in case it is a key that was pasted in the wrong place.
    if not re.fullmatch("0x[0-9a-fA-F]{40}", address.strip()):
        raise InputError("an address is 0x and 40 hexadecimal digits")
    return address.strip().lower()
