"""A transaction that waits is outbid at its own nonce, under a cap, and lands once."""

import json
from pathlib import Path

import pytest
from eth_account.typed_transactions import TypedTransaction
from hexbytes import HexBytes

from claimbook import Book, Unavailable, deploy, found
from node_faults import on

SEND = "eth_sendRawTransaction"
GWEI = 10**9

pytestmark = pytest.mark.usefixtures("_idle_time")


@pytest.fixture
def sent(world, faulty):
    """The transactions that go by way of `faulty`, to a node that mines only when told to."""
    seen = []

    def watch(call, forward):
        seen.append(TypedTransaction.from_bytes(HexBytes(call.params[0])).as_dict())
        return forward(call)

    faulty.faults = [on(SEND, watch)]
    world.anvil.call("evm_setAutomine", False)
    return seen


def mine_from(world, faulty, sent):
    """Mine whenever the node is offered more than at first."""

    def mine(call, forward):
        answer = forward(call)
        if sent[-1]["maxFeePerGas"] > sent[0]["maxFeePerGas"]:
            world.anvil.call("evm_mine")
        return answer

    faulty.faults.insert(0, on(SEND, mine))


def assert_outbid(first, last):
    assert (last["nonce"], last["data"]) == (first["nonce"], first["data"])
    for figure in "maxFeePerGas", "maxPriorityFeePerGas":
        assert last[figure] * 10 >= first[figure] * 11


def test_a_waiting_transaction_is_outbid(world, faulty, sent):
    mine_from(world, faulty, sent)
    (row,) = world.client("funder", faulty.url, timeout=4).withdraw("march", "40").rows
    assert_outbid(sent[0], sent[-1])
    assert (row.status, world.holds(world.funder)) == ("done", 740)


def test_the_next_run_outbids_what_the_last_one_left(world, run, faulty, sent):
    line = f"withdraw march 40 --rpc {faulty.url} --json"
    assert run("funder", f"{line} --timeout 0s").status == 3
    world.anvil.call("anvil_setNextBlockBaseFeePerGas", hex(sent[0]["maxFeePerGas"] + 1))
    mine_from(world, faulty, sent)
    assert run("funder", line).json["rows"][0]["status"] == "repeated"
    assert_outbid(sent[0], sent[-1])
    assert (world.holds(world.funder), list(Path("jobs").iterdir())) == (740, [])


def test_no_bid_passes_the_cap(world, run, faulty, sent):
    line = f"withdraw march 40 --rpc {faulty.url} --timeout 0s"
    assert "above the fee cap" in run("funder", f"{line} --max-fee 0.0000001").err
    for in_another_unit in "0.00000003", "30000000000":
        assert run("funder", f"{line} --max-fee {in_another_unit}").status == 2
    assert sent == []
    for _ in range(12):
        assert run("funder", f"{line} --max-fee 3").status == 3
    assert 8 * GWEI // 3 < sent[-1]["maxFeePerGas"] <= 3 * GWEI


def test_one_cap_holds_for_every_key_until_it_is_raised(world, run, monkeypatch):
    monkeypatch.setenv("CLAIMBOOK_BOOK_KEY", world.secrets["funder"])
    with Book.open("book.db", create=True) as book:
        found(book, world.keys["funder"], [world.agent, world.verifier])
    anchoring = f"anchor --book book.db --anchor-log {world.create('AnchorLog')}"
    for line in "withdraw march 1", "deploy", anchoring, "key rotate {arbiter} --book book.db":
        world.anvil.call("anvil_setNextBlockBaseFeePerGas", hex(150 * GWEI))
        world.anvil.call("evm_mine")
        ran = run("funder", line)
        assert (ran.status, "fee cap of 100: wait, or raise --max-fee" in ran.err) == (3, True)
        assert run("funder", f"{line} --max-fee 200").status == 0

    with pytest.raises(Unavailable, match="fee cap of 100:"):
        deploy(world.node, world.keys["agent"])
    assert deploy(world.node, world.keys["agent"], max_fee=200 * GWEI)


def test_a_note_that_the_key_did_not_sign_is_never_sent(world, run, faulty, sent):
    line = f"withdraw march 40 --rpc {faulty.url} --timeout 0s"
    run("funder", line)
    (path,) = Path("jobs").glob(".unmined-*")
    note = json.loads(path.read_text())
    sent.clear()
    note["fields"]["value"] = 10**18
    for text in json.dumps(note), '{"fields": {"nonce": "x"}, "hashes": []}', "[":
        path.write_text(text)
        assert "an earlier transaction" in run("funder", line).err
    assert sent == []


def test_the_next_run_outbids_a_stuck_anchor(world, run, faulty, sent, monkeypatch):
    monkeypatch.setenv("CLAIMBOOK_BOOK_KEY", world.secrets["funder"])
    with Book.open("book.db", create=True) as book:
        found(book, world.keys["funder"], [world.agent, world.verifier])
    world.anvil.call("evm_setAutomine", True)
    log = world.create("AnchorLog")
    world.anvil.call("evm_setAutomine", False)

    line = f"anchor --book book.db --anchor-log {log} --rpc {faulty.url} --json"
    assert run(None, f"{line} --timeout 0s").status == 3
    mine_from(world, faulty, sent)
    assert run(None, f"{line} --timeout 5s").json["position"] == 2
    assert_outbid(sent[0], sent[-1])
