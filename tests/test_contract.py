"""The Vyper contract, on a real node."""

import json
import runpy
from base64 import b64decode

import pytest
from servers import funded_key
from support import ROOT, shared

from earmark.ledger.contract import BUILT, Contract, calldata, deployment
from earmark.ledger.merkle import Frontier, consistency_proof, leaf_hash
from earmark.ledger.node import Refusal
from earmark.ledger.wallet import Wallet

LEAVES = [leaf_hash(bytes([number])) for number in range(40)]


@pytest.fixture
def wallet(anvil):
    return Wallet(anvil, 31337, funded_key(anvil))


def deploy(wallet, size, root):
    receipt = wallet.transact(None, deployment(bytes(32), wallet.address, size, root))
    return Contract(wallet.node, receipt["contractAddress"])


def accepts(wallet, contract, *arguments):
    call = {
        "from": wallet.address,
        "to": contract.address,
        "data": "0x" + calldata(*arguments).hex(),
    }
    try:
        return wallet.node.ask("eth_call", call, "latest") == "0x"
    except Refusal:
        return False


def test_the_shipped_bytecode_is_the_sources():
    assert runpy.run_path(ROOT / "scripts/build_contract.py")["build"]() == BUILT


def test_the_published_consistency_cases(wallet):
    verdicts = []
    for file in sorted(shared("rfc6962").glob("consistency/**/*.json")):
        case = json.loads(file.read_bytes())
        hashes = [
            b64decode(node) for node in (case["root1"], case["root2"], *(case["proof"] or []))
        ]
        if 0 < case["size1"] != case["size2"] and {len(node) for node in hashes} == {32}:
            contract = deploy(wallet, case["size1"], hashes[0])
            verdicts.append(
                accepts(
                    wallet, contract, "append", case["size1"], case["size2"], hashes[1], hashes[2:]
                )
            )
            assert verdicts[-1] != case["wantErr"], file
    assert verdicts.count(True) >= 4 and verdicts.count(False) >= 30


def test_a_writer_can_extend_any_log_and_rewrite_none(wallet):
    for size in range(1, 18):
        old, forged = Frontier().extended(LEAVES[:size]), Frontier().extended(LEAVES[1 : size + 1])
        contract = deploy(wallet, size, old.root)
        for added in (LEAVES[size:stop] for stop in range(size + 1, size + 20, 2)):
            for base in (old, forged):
                new, proof = base.extended(added), consistency_proof(base, added)
                assert accepts(wallet, contract, "append", size, new.size, new.root, proof) == (
                    base is old
                )
        assert not accepts(wallet, contract, "append", size, size, forged.root, [])


def test_only_the_owner_manages_writers(wallet, anvil):
    old, other = Frontier().extended(LEAVES[:1]), Wallet(anvil, 31337, funded_key(anvil))
    contract = deploy(wallet, 1, old.root)
    append = "append", 1, 2, old.extended(LEAVES[1:2]).root, LEAVES[1:2]
    for allowed in (True, False):
        wallet.transact(contract.address, calldata("set_writer", other.address, allowed))
        assert accepts(other, contract, *append) == contract.is_writer(other.address) == allowed
        assert not accepts(other, contract, "set_writer", other.address, True)
        assert not accepts(other, contract, "set_owner", other.address)


def test_a_batch_at_a_million_events_costs_under_70_000_gas(wallet):
    # Every bit of this size is set, which makes the longest proof.
    old = Frontier(2**20 - 1, tuple(LEAVES[:20]))
    contract, new = deploy(wallet, old.size, old.root), old.extended(LEAVES)
    data = calldata("append", old.size, new.size, new.root, consistency_proof(old, LEAVES))
    assert int(wallet.transact(contract.address, data)["gasUsed"], 16) < 70_000
    assert contract.latest()[:2] == (new.size, new.root)
