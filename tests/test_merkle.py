import json
from base64 import b64decode
from hashlib import sha256

import pytest
from support import shared

from earmark import IntegrityError
from earmark.ledger import merkle

LEAVES = [merkle.leaf_hash(bytes([number])) for number in range(35)]


def rfc_root(leaves):
    """Section 2.1 of RFC 6962, word for word."""
    if len(leaves) < 2:
        return leaves[0] if leaves else sha256(b"").digest()
    split = 1 << (len(leaves) - 1).bit_length() - 1
    return sha256(b"\x01" + rfc_root(leaves[:split]) + rfc_root(leaves[split:])).digest()


def rfc_consistent(old_size, new_size, proof, old_root, new_root):
    """Section 2.1.4.2 of RFC 9162. In the product, the contract makes this check."""
    if not 0 < old_size < new_size:
        return 0 < old_size == new_size and not proof and old_root == new_root
    if not proof:
        return False
    old, *path = [old_root, *proof] if old_size.bit_count() == 1 else proof
    new, first, second = old, old_size - 1, new_size - 1
    while first & 1:
        first, second = first >> 1, second >> 1
    for node in path:
        if not second:
            return False
        if first & 1 or first == second:
            old, new = merkle.node_hash(node, old), merkle.node_hash(node, new)
            while first and not first & 1:
                first, second = first >> 1, second >> 1
        else:
            new = merkle.node_hash(new, node)
        first, second = first >> 1, second >> 1
    return (old, new, second) == (old_root, new_root, 0)


def test_a_tree_grown_in_any_two_steps_has_the_rfc_root():
    for size in range(len(LEAVES)):
        for first in range(size + 1):
            tree = merkle.Frontier().extended(LEAVES[:first]).extended(LEAVES[first:size])
            assert (tree.size, tree.root) == (size, rfc_root(LEAVES[:size]))


@pytest.mark.parametrize("size", range(1, len(LEAVES)))
def test_every_proof_verifies_for_its_own_tree_only(size):
    leaves, other = LEAVES[:size], LEAVES[-1]
    root = rfc_root(leaves)
    for index, leaf in enumerate(leaves):
        proof = merkle.Tree(leaves).proof(index)
        merkle.verify_inclusion(leaf, index, size, proof, root)
        with pytest.raises(IntegrityError):
            merkle.verify_inclusion(other, index, size, proof, root)
        proof = merkle.consistency_proof(
            merkle.Frontier().extended(leaves[: index + 1]), leaves[index + 1 :]
        )
        assert rfc_consistent(index + 1, size, proof, rfc_root(leaves[: index + 1]), root)
        assert not rfc_consistent(index + 1, size, proof, other, root)


def test_many_proofs_at_once_in_a_larger_tree():
    leaves = [merkle.leaf_hash(b"%d" % number) for number in range(777)]
    root = rfc_root(leaves)
    for index, proof in enumerate(map(merkle.Tree(leaves).proof, range(777))):
        merkle.verify_inclusion(leaves[index], index, 777, proof, root)


def accepts(case):
    proof = [b64decode(node) for node in case["proof"] or []]

    def hashed(name):
        return b64decode(case[name] or "")

    if "leafIdx" not in case:
        return rfc_consistent(case["size1"], case["size2"], proof, hashed("root1"), hashed("root2"))
    try:
        place = case["leafIdx"], case["treeSize"]
        merkle.verify_inclusion(hashed("leafHash"), *place, proof, hashed("root"))
    except IntegrityError:
        return False
    return True


def test_the_published_proof_cases():
    cases = {path: json.loads(path.read_text()) for path in shared("rfc6962").rglob("*.json")}
    assert len(cases) == 196
    assert [path for path, case in cases.items() if accepts(case) == case["wantErr"]] == []
