"""A tree of 100,000 leaves, beside pymerkle's."""

from argparse import Namespace
from pathlib import Path

import pymerkle

from benchmarks.timing import RATIO, heading, race, ratio
from earmark.ledger.merkle import Tree, leaf_hash, verify_inclusion


def main(scratch: Path, options: Namespace) -> None:
    entries = [b"entry %d" % number for number in range(100_000)]
    asked = range(0, len(entries), 100)

    def build() -> Tree:
        return Tree(list(map(leaf_hash, entries)))

    def peer_build() -> tuple[pymerkle.InmemoryTree, bytes]:
        tree = pymerkle.InmemoryTree.init_from_entries(entries)
        return tree, tree.get_state()

    ours, (theirs, root) = build(), peer_build()
    assert ours.root == root

    def prove() -> list[list[bytes]]:
        return [ours.proof(index) for index in asked]

    def peer_prove() -> list[pymerkle.InclusionProof]:
        return [theirs.prove_inclusion(index + 1) for index in asked]

    proofs = list(zip(asked, prove(), peer_prove(), strict=True))

    def check() -> None:
        for index, proof, _ in proofs:
            verify_inclusion(leaf_hash(entries[index]), index, len(entries), proof, root)

    def peer_check() -> None:
        for index, _, proof in proofs:
            pymerkle.verify_inclusion(theirs.hash_buff(entries[index]), root, proof)

    heading("100,000 leaves, beside pymerkle", *RATIO)
    ratio("Build", *race(build, peer_build, repeats=3))
    ratio("1,000 proofs", *race(prove, peer_prove, repeats=7))
    ratio("1,000 checks", *race(check, peer_check, repeats=7))
