"""The chain's side of a reconciliation."""

import sys

import pytest

import node_faults as faults
from claimbook.bridge.abi import contract, keccak, to_hex
from claimbook.bridge.journal import Mark, sequence_of
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.syncing.cursor import Cursor, cursor
from claimbook.bridge.syncing.snapshot import snapshot
from claimbook.bridge.syncing.sync import sync
from claimbook.ledger.errors import Broken, Unavailable
from node_faults import CALL, LOGS
from proxy import RpcError, proxy

BURNS_GAS = 3


@pytest.fixture
def halfway(played, faulty, book):
    faulty.faults = [faults.finalized_at(9)]
    sync(book, Node(faulty.url), played.escrow)
    faulty.faults = []
    return cursor(book, played.source)


def tail(url, source, start):
    batches = snapshot(Node(url), source, start, [], []).tail()
    return [event.sequence for batch in batches for event in batch]


@pytest.mark.parametrize(("largest_call", "most_calls"), [(10**6, 6), (50_000, 9)])
def test_thousands_of_deposits_on_a_pruned_node(played, faulty, largest_call, most_calls):
    real = played.deposits()
    ids = [to_hex(number.to_bytes(32)) for number in range(2_000)] + real
    out_of_gas = faults.fails(RpcError(-32000, "out of gas"))
    too_large = faults.when(lambda call: len(str(call.params)) > largest_call, out_of_gas)
    faulty.faults = [too_large, faults.pruned_state()]
    found = snapshot(Node(faulty.url), played.source, Cursor(), ids, played.workload.tokens)
    assert [each for each, it in zip(ids, found.counters, strict=True) if it.deposited] == real
    for token, held in found.balances.items():
        mine = [counters for counters in found.counters if counters.token == token]
        assert held == sum(counters.locked + counters.free for counters in mine)
    assert faulty.calls[CALL] <= most_calls


def test_counters_are_what_the_abi_says_and_take_no_eth_abi(played, faulty, monkeypatch):
    escrow, node = contract("Escrow"), Node(faulty.url)
    ids = played.deposits()
    output = node.call(played.escrow, escrow.call("deposits", ids), "latest")
    _, rows = escrow.result("deposits", output)
    monkeypatch.setitem(sys.modules, "eth_abi.abi", None)
    found = snapshot(node, played.source, Cursor(), ids, [])
    assert tuple(found.counters) == rows
    assert all(map(any, zip(*(row[3:] for row in rows), strict=True)))


def test_tokens_that_burn_all_gas_do_not_silence_the_others(stage):
    hostile, selector = stage.new_token(), to_hex(keccak(b"balanceOf(address)")[:4])
    stage.deposit(5)
    stage.transact(hostile, contract("OddToken").call("setAnswer", selector, BURNS_GAS, b""))
    tokens = [hostile] * 47 + [stage.token]
    found = snapshot(Node(stage.url), stage.source, Cursor(), [], tokens)
    assert found.balances == {hostile: None, stage.token: 5}


def test_a_reorg_between_two_reads_does_not_mix_them(stage):
    def reorg(call, forward):
        answer = forward(call)
        stage.anvil.call("anvil_reorg", 1, [])
        return answer

    deposit = stage.deposit(5)
    with proxy(stage.url) as node:
        reads_deposits = faults.when(lambda call: "to" in call.params[0], faults.first(1, reorg))
        node.faults = [faults.on(CALL, reads_deposits)]
        found = snapshot(Node(node.url), stage.source, Cursor(), [deposit], [stage.token])
    assert (found.counters[0].deposited, found.balances[stage.token]) == (0, 0)


def test_balances_from_another_blocks_state_are_not_believed(stage):
    def asks_a_balance(call):
        return keccak(b"balanceOf(address)")[:4].hex() in call.params[0]["data"]

    def from_later_state(call, forward):
        stage.deposit(7)
        return forward(call._replace(params=[call.params[0], "latest"]))

    stage.deposit(5)
    with proxy(stage.url) as node:
        node.faults = [
            faults.on(CALL, faults.when(asks_a_balance, faults.first(1, from_later_state)))
        ]
        found = snapshot(Node(node.url), stage.source, Cursor(), [], [stage.token])
    assert (sequence_of(found.head.mark), found.balances[stage.token]) == (2, 12)


def test_the_tail_runs_from_the_book_to_the_head(played, halfway):
    expected = range(sequence_of(halfway.mark) + 1, len(played.logs) + 1)
    assert tail(played.url, played.source, halfway) == list(expected)


def test_a_tail_that_folds_to_another_head_is_read_again(played, faulty):
    forged, _ = played.forged()
    faulty.faults = [faults.on(LOGS, faults.first(1, faults.answers(forged)))]
    assert tail(faulty.url, played.source, Cursor()) == list(range(1, len(played.logs) + 1))


def test_a_book_that_the_chain_does_not_continue_is_broken(played, halfway):
    def mark(sequence):
        return Mark(bytes(22) + sequence.to_bytes(6))

    for changes in [
        {"block_hash": faults.OTHER_HASH},
        {"mark": mark(sequence_of(halfway.mark))},
        {"mark": mark(len(played.logs))},
        {"mark": mark(len(played.logs) + 1)},
    ]:
        with pytest.raises(Broken):
            tail(played.url, played.source, halfway._replace(**changes))


def test_a_node_that_cannot_show_the_tail_proves_nothing(played, faulty, halfway):
    with pytest.raises(Unavailable, match="behind the book"):
        tail(played.url, played.source, halfway._replace(block=10**6))
    faulty.faults = [faults.on(LOGS, faults.answers([]))]
    with pytest.raises(Unavailable, match="may lack that history"):
        tail(faulty.url, played.source, halfway)
