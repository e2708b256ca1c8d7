"""Gas for each operation, on anvil at its default address: python -m benchmarks.gas [URL]"""

import secrets
import sys

from earmark.ledger.contract import calldata, deployment
from earmark.ledger.merkle import Frontier, consistency_proof
from earmark.ledger.node import Node
from earmark.ledger.wallet import Wallet


def main(url: str = "http://127.0.0.1:8545") -> None:
    node = Node(url)
    wallet = Wallet(node, node.number("eth_chainId"), secrets.token_hex(32))
    node.ask("anvil_setBalance", wallet.address, hex(10**20))

    def spend(label: str, to: str | None, data: bytes) -> str:
        receipt = wallet.transact(to, data)
        print(f"{label:<44}{int(receipt['gasUsed'], 16):>10,}")
        return receipt["contractAddress"]

    leaves = [secrets.token_bytes(32) for _ in range(64)]
    for size in (100, 1_000_000, 2**20 - 1):  # the last has the longest proof below 2²⁰
        old = Frontier(size, tuple(leaves[: size.bit_count()]))
        contract = spend("deploy", None, deployment(leaves[0], wallet.address, size, old.root))
        new, proof = old.extended(leaves), consistency_proof(old, leaves)
        spend(
            f"append 64 events to {size:,}",
            contract,
            calldata("append", size, new.size, new.root, proof),
        )
    other = f"0x{secrets.token_hex(20)}"
    spend("add a writer", contract, calldata("set_writer", other, True))
    spend("remove a writer", contract, calldata("set_writer", other, False))
    spend("change the owner", contract, calldata("set_owner", other))


if __name__ == "__main__":
    main(*sys.argv[1:])
