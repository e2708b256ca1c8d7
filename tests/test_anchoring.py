"""A gallery and its contract, on a real node."""

import json
import os
import re
import shutil
from contextlib import ExitStack

import pytest
from servers import address_of, funded_key, provider, start_anvil
from support import (
    eventually,
    files_below,
    free_port,
    put_back,
    random_templates,
    records,
    reopened,
    run,
)

from earmark import ChainError, Gallery, InputError, IntegrityError, check_proof
from earmark.ledger.contract import calldata
from earmark.ledger.merkle import consistency_proof
from earmark.ledger.node import Node


def write(gallery, name="new"):
    gallery.enroll_templates([name], random_templates(1, 1))


def sizes(gallery):
    status = gallery.chain.status()
    return status.local, status.sent, status.mined


def waiting(anvil):
    return int(anvil.ask("txpool_status")["pending"], 16)


@pytest.fixture
def by_hand(anchored, anvil, monkeypatch):
    """Nothing is sent or mined until the test says so."""
    monkeypatch.setattr("earmark.gallery.anchor.pusher.Pusher.ask", lambda pusher: None)
    anvil.ask("evm_setAutomine", False)
    return anchored


def test_the_commands_anchor_unasked_and_show_no_key(small, anvil, tmp_path):
    key = funded_key(anvil)
    (tmp_path / "key").write_text(f"0x{key}\r\n", encoding="utf-8-sig")
    runs = [
        run("anchor", "deploy", "--rpc", f"{anvil.url}/?secret", "--key-file", tmp_path / "key"),
        run("erase", "p0", "--receipt", tmp_path / "receipt"),
        run("erase", "p1"),
        run("audit"),
        run("anchor", "status", "--json"),
    ]
    assert [finished.returncode for finished in runs] == [0] * 5
    assert not any(re.search(f"{key}|secret", done.stdout + done.stderr) for done in runs)
    [status] = records(runs[-1])
    assert (status["local"], status["mined"]) == (27, 27) and status["finalised"] < 27
    anvil.ask("anvil_mine", 3)
    assert small.chain.status().finalised == 27
    checked = run(
        "check-proof", tmp_path / "receipt", "--contract", status["contract"], "--rpc", anvil.url
    )
    assert checked.stdout.startswith("Valid. Signed and anchored")
    assert key not in run("anchor", "connect", "--key-file", key).stderr


def test_init_can_choose_the_replica_and_the_chain(anvil, tmp_path):
    environment = os.environ | {"EARMARK_CHAIN_KEY": funded_key(anvil)}
    made = run("init", "--replica", tmp_path / "disk", "--rpc", anvil.url, env=environment)
    assert made.returncode == 0 and "Mined      1" in made.stdout
    assert Gallery.open().replica.parent == tmp_path / "disk"


def test_without_a_key_it_names_an_account_to_fund(small, anvil):
    with pytest.raises(ChainError, match=r"needs .* for gas") as refusal:
        small.chain.deploy(anvil.url)
    anvil.ask("anvil_setBalance", re.search(r"0x\w{40}", str(refusal.value))[0], hex(10**18))
    assert small.chain.deploy(anvil.url).mined == 25
    with pytest.raises(InputError, match="--replace"):
        small.chain.deploy(anvil.url)


def test_a_chain_with_no_base_fee(small):
    with start_anvil("--hardfork=berlin") as url:
        small.chain.deploy(url, key=funded_key(Node(url)))
        write(small)
        assert small.chain.push().mined == 26
        small.close()


def test_writes_gather_behind_one_transaction(anchored, anvil):
    anvil.ask("evm_setAutomine", False)
    write(anchored)
    eventually(lambda: sizes(anchored) == (26, 26, 25))
    for number in range(10):
        write(anchored, str(number))
    assert waiting(anvil) == 1
    anvil.ask("evm_setAutomine", True)
    anvil.ask("evm_mine")
    eventually(lambda: sizes(anchored) == (36, 36, 36))
    assert anvil.number("eth_getTransactionCount", anchored.chain.status().writer, "latest") == 3


def test_a_rollback_of_the_whole_machine_is_refused(anchored, anvil, home):
    before = files_below(anchored.location, home)
    anchored.erase("p0")
    anchored.close()
    latest = files_below(anchored.location, home)
    put_back(before)
    for use in (Gallery.subjects, Gallery.audit, write):
        with pytest.raises(IntegrityError, match="26 events, but this gallery has 25"):
            use(reopened(anchored))
    assert run("list").returncode == 3
    put_back({path: content for path, content in latest.items() if not path.is_relative_to(home)})
    assert reopened(anchored).people == 7

    put_back(before)
    reopened(anchored).chain.deploy(anvil.url, replace=True)
    assert reopened(anchored).people == 8


def test_a_root_from_a_stolen_key_is_not_believed(anchored, anvil):
    anchoring, tree, leaf = anchored.chain.anchoring(), anchored._log.trust.tree, bytes(32)
    data = calldata("append", 25, 26, tree.extended([leaf]).root, consistency_proof(tree, [leaf]))
    anchoring.wallet().transact(anchoring.contract.address, data)
    with pytest.raises(IntegrityError, match="stolen"):
        reopened(anchored).subjects()


def test_a_dropped_transaction_is_sent_again(by_hand, anvil):
    write(by_hand)
    anvil.ask("anvil_dropTransaction", by_hand.chain.push(wait=0).transaction)
    assert sizes(by_hand) == (26, 25, 25)
    by_hand.chain.push(wait=0)
    anvil.ask("evm_mine")
    assert sizes(by_hand) == (26, 26, 26)


def test_a_stuck_transaction_is_outbid_but_not_without_end(by_hand, anvil, monkeypatch):
    write(by_hand)
    first = by_hand.chain.push(wait=0).transaction
    assert by_hand.chain.push(wait=0).transaction == first
    monkeypatch.setattr("earmark.gallery.anchor.anchoring.STUCK_SECONDS", 0)
    bids = [by_hand.chain.push(wait=0).transaction for _ in range(8)]
    assert first != bids[0] != bids[1] and bids[6] == bids[7] and waiting(anvil) == 1
    anvil.ask("evm_mine")
    assert sizes(by_hand) == (26, 26, 26)


def test_a_reorg_is_anchored_again_unasked(anchored, anvil):
    write(anchored)
    anchored.chain.push()
    anchored.close()
    anvil.ask("anvil_reorg", 1, [])
    assert sizes(anchored)[2] == 25
    with reopened(anchored) as gallery:
        assert gallery.people == 9
    eventually(lambda: sizes(anchored) == (26, 26, 26))


@pytest.mark.parametrize("same_history", [True, False])
def test_two_writers_race(by_hand, anvil, tmp_path, same_history):
    anvil.ask("evm_setAutomine", True)
    by_hand.chain.set_writer(address_of(key := funded_key(anvil)), True)
    by_hand.backup(tmp_path / "backup", "passphrase")
    rival = Gallery.restore(tmp_path / "backup", "passphrase", tmp_path / "g", home=tmp_path / "h")
    rival.chain.connect(key=key)
    anvil.ask("evm_setAutomine", False)
    write(by_hand)
    if same_history:
        shutil.copy(f"{by_hand.location}/events.sqlite", rival.location)
    write(rival, "other")
    for gallery in (by_hand, rival):
        gallery.chain.push(wait=0)
    anvil.ask("evm_mine")
    anvil.ask("evm_setAutomine", True)
    assert sizes(by_hand) == (26, 26, 26)
    if same_history:
        assert rival.chain.push().mined == 27
    else:
        with pytest.raises(IntegrityError, match="different history"):
            rival.chain.push()


def test_a_removed_writer_is_told_so(anchored, caplog):
    anchored.chain.set_writer(anchored.chain.status().writer, False)
    write(anchored)
    anchored.close()
    assert "not a writer" in caplog.text and sizes(anchored) == (26, 25, 25)


def test_a_chain_that_is_down_or_another_one_stops_nothing(small, anvil, tmp_path, caplog):
    port = free_port()
    with start_anvil(port=port) as url:
        small.chain.deploy(url, key=funded_key(Node(url)))
        state = Node(url).ask("anvil_dumpState")
    for name, cause in [("down", "no answer"), ("wrong", "serves chain 5")]:
        with ExitStack() as stack:
            if name == "wrong":
                stack.enter_context(start_anvil("--chain-id=5", port=port))
            with reopened(small) as gallery:
                write(gallery, name)
                assert name in gallery.subjects() and cause in gallery.audit().chain
                assert check_proof(gallery.prove(name), key=gallery.public_key)
            assert re.search(f"not anchored yet: .*{cause}", caplog.text)
            assert run("anchor", "push").returncode == 2
    with start_anvil() as url:
        with pytest.raises(ChainError, match="no anchor contract"):
            small.chain.connect(url)
        Node(url).ask("anvil_loadState", state)
        assert run("anchor", "connect", env=os.environ | {"EARMARK_RPC": url}).returncode == 0
        assert run("list").returncode == 0
        eventually(lambda: sizes(small) == (27, 27, 27))


def test_a_contract_vouches_only_for_its_own_anchored_roots(
    anchored, anvil, home, weightless, tmp_path
):
    where = {"contract": anchored.chain.status().contract, "rpc": anvil.url}
    early, before = anchored.prove("p0"), files_below(anchored.location, home)
    anchored.prove(anchored.erase("p0"))
    anchored.close()
    assert check_proof(early, **where).anchored
    put_back(before)
    fork = reopened(anchored)
    fork.chain.disconnect()
    write(fork)
    stranger = Gallery.create(tmp_path / "other", model=weightless)
    for receipt, cause in [
        (fork.prove("new"), "never anchored"),
        (stranger.prove(0), "not signed"),
    ]:
        with pytest.raises(IntegrityError, match=cause):
            check_proof(receipt, **where)


def test_a_busy_or_lesser_provider_loses_no_deployment(small, anvil):
    hiccups = [(429, "slow down")] * 3 + [(200, "transaction indexing is in progress")]

    def answer(method, params):
        if method == "eth_getTransactionReceipt" and hiccups:
            return hiccups.pop()
        if method == "eth_maxPriorityFeePerGas" or "finalized" in params:
            return 400, "not supported"
        return None

    with provider(anvil.url, answer) as url:
        status = small.chain.deploy(url, key=funded_key(anvil))
        assert (status.mined, status.finalised, hiccups) == (25, None, [])
        with pytest.raises(ChainError, match="refused: not supported"):
            Node(url).ask("eth_maxPriorityFeePerGas")
        small.close()


def test_a_receipt_is_checked_within_a_providers_limit_on_logs(anchored, anvil):
    receipts = [anchored.prove("p0"), anchored.prove(anchored.erase("p0"))]
    anvil.ask("anvil_mine", 12)
    anchored.prove(anchored.erase("p1"))
    queries = []

    def answer(method, params):
        if method == "eth_getLogs":
            queries.append(int(params[0]["toBlock"], 16) - int(params[0]["fromBlock"], 16))
            return (400, "at most 5 blocks") if queries[-1] >= 5 else None
        return None

    with provider(anvil.url, answer) as url:
        where = {"contract": anchored.chain.status().contract, "rpc": url}
        assert all(check_proof(receipt, **where).anchored for receipt in receipts) and not queries
        # As an earlier release made it, and with its transaction moved by a reorg.
        earlier = json.loads(receipts[1])
        earlier["anchor"] = {"block": earlier["anchor"]["block"] + 7}
        assert check_proof(json.dumps(earlier), **where).anchored and max(queries) >= 5


def test_a_slow_deployment_is_paid_for_once(small, anvil, monkeypatch):
    def answer(method, params):
        if method == "eth_sendRawTransaction":
            anvil.ask(method, *params)
            return 504, "the reply was lost"
        return None

    monkeypatch.setattr("earmark.ledger.wallet._MINING_SECONDS", 0)
    anvil.ask("evm_setAutomine", False)
    key = funded_key(anvil)
    with provider(anvil.url, answer) as url:
        for _ in range(2):
            with pytest.raises(ChainError, match="again to go on waiting"):
                small.chain.deploy(url, key=key)
    anvil.ask("evm_mine")
    assert small.chain.deploy(anvil.url, key=key).mined == 25 and waiting(anvil) == 0
    assert anvil.number("eth_getTransactionCount", address_of(key), "latest") == 1


def test_a_node_that_is_still_indexing_stops_no_anchoring(by_hand, anvil):
    def answer(method, params):
        indexing = method in ("eth_getTransactionByHash", "eth_getTransactionReceipt")
        return (200, "transaction indexing is in progress") if indexing else None

    write(by_hand)
    by_hand.chain.push(wait=0)
    anvil.ask("evm_mine")
    with provider(anvil.url, answer) as url:
        status = by_hand.chain.connect(url)
        assert check_proof(by_hand.prove("new"), contract=status.contract, rpc=url).anchored


def test_receipts_hold_where_a_contract_sees_a_parent_chains_blocks(anchored, anvil):
    """As on Arbitrum, whose blocks state that number as `l1BlockNumber`."""

    def parent(number):
        return 20_000_000 + number // 4

    def rewrite(method, result):
        if method == "eth_getBlockByNumber":
            return result | {"l1BlockNumber": hex(parent(int(result["number"], 16)))}
        if method == "eth_call" and len(result) == 2 + 3 * 64:  # the head
            return f"{result[:-64]}{parent(int(result[-64:], 16)):064x}"
        return result

    asked = []
    with provider(anvil.url, lambda method, _: asked.append(method), rewrite) as url:
        where = {"contract": anchored.chain.connect(url).contract, "rpc": url}
        anchored.prove(anchored.erase("p0"))
        anchored.chain.finish()
        (anchored._log.trust.folder / "anchored").unlink()  # as if another machine had sent it
        receipt = json.loads(anchored.prove("p1"))
        anvil.ask("anvil_mine", 410)
        anchored.prove(anchored.erase("p2"))
        anchored.close()
        asked.clear()
        assert check_proof(json.dumps(receipt), **where).anchored and "eth_getLogs" not in asked
        block = receipt["anchor"]["block"]
        for earlier in (parent(block), block):  # as release 0.2 made it; with a lost transaction
            receipt["anchor"] = {"block": earlier}
            assert check_proof(json.dumps(receipt), **where).anchored


def test_a_receipt_from_before_its_anchor_is_not_called_false(by_hand, anvil, monkeypatch):
    monkeypatch.setattr("earmark.gallery.receipts._ANCHOR_SECONDS", 0)
    receipt = by_hand.prove(by_hand.erase("p0"))
    with pytest.raises(InputError, match="before its root was anchored"):
        check_proof(receipt, contract=by_hand.chain.status().contract, rpc=anvil.url)
