"""Reading the anchor contract, and spelling calls to it. The source is in anchor.vy."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from earmark.errors import ChainError, InputError
from earmark.ledger.node import Node

BUILT = json.loads(Path(__file__).with_name("anchor.json").read_bytes())
_FUNCTIONS = {name.partition("(")[0]: (name, id_) for name, id_ in BUILT["functions"].items()}
_BLOCKS_SEARCHED = 400  # to each side: more than any reorg, and within what public nodes allow


class Head(NamedTuple):
    size: int
    root: bytes
    block: int  # in which it was anchored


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

    def has_anchored(self, size: int, root: bytes, near_block: int) -> bool:
        head = self.latest()
        if head.size <= size:
            return head[:2] == (size, root)
        first = max(0, min(near_block, head.block) - _BLOCKS_SEARCHED)
        query = {
            "address": self.address,
            "topics": [BUILT["anchored_topic"], f"0x{size:064x}"],
            "fromBlock": hex(first),
            "toBlock": hex(min(first + 2 * _BLOCKS_SEARCHED, head.block)),
        }
        return any(log["data"] == f"0x{root.hex()}" for log in self.node.ask("eth_getLogs", query))

    def _read(self, function: str, words: str = "", block: str = "latest") -> bytes:
        call = {"to": self.address, "data": f"0x{_FUNCTIONS[function][1]}{words}"}
        try:
            return bytes.fromhex(self.node.ask("eth_call", call, block)[2:])
        except (TypeError, ValueError):
            raise ChainError(f"{self.node.host} does not answer as an EVM node does") from None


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
