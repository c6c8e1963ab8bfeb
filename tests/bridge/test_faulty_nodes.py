"""Whatever a node does, a sync ends in the right book or in a clear stop."""

import itertools
import threading
from random import Random

import pytest

import node_faults as faults
import workload
from benchmarks import sparse
from claimbook.bridge.abi import contract, to_hex
from claimbook.bridge.journal import START
from claimbook.bridge.nodes.finality import Finality
from claimbook.bridge.nodes.node import Node, Patience
from claimbook.bridge.syncing import ranges, reader
from claimbook.bridge.syncing import sync as syncing
from claimbook.bridge.syncing.cursor import cursor
from claimbook.bridge.syncing.sync import Waiting, sync
from claimbook.bridge.terms import Consent
from claimbook.ledger.errors import Broken, Unavailable
from node_faults import BLOCK, CALL, LOGS, OTHER_HASH, answers, fails, first, on, range_limit
from proxy import HttpReply, RpcError, proxy

NO_RECEIPTS = on("eth_getBlockReceipts", fails(RpcError(-32601, "Method not found")))


def orphaned(log):
    return log | {"removed": True, "blockHash": OTHER_HASH}


SURVIVABLE = {
    "a lagging node returns nothing": lambda: [on(LOGS, first(2, answers([])))],
    "a lagging node returns a part": lambda: [on(LOGS, first(3, faults.hidden_cap(90)))],
    "a log is missing": lambda: [on(LOGS, first(2, faults.logs(lambda got: got[:9] + got[10:])))],
    "a hidden cap": lambda: [faults.hidden_cap(60), NO_RECEIPTS],
    "a hidden cap below one block's logs": lambda: [faults.hidden_cap(3)],
    "a stated cap below one block's logs": lambda: [faults.result_limit(3)],
    "nothing for a wide range": lambda: [
        on(LOGS, faults.when(lambda call: len(faults.blocks_of(call)) > 4, answers([])))
    ],
    "each log twice, in reverse": lambda: [faults.logs(lambda got: (got + got)[::-1])],
    "removed logs": lambda: [faults.logs(lambda got: [*map(orphaned, got), *got])],
    "another contract's logs": lambda: [
        faults.logs(
            lambda got: (
                [log | {"address": OTHER_HASH[:42], "blockHash": OTHER_HASH} for log in got] + got
            )
        )
    ],
    "no block timestamps": lambda: [faults.each_log(lambda _: {"blockTimestamp": "0x0"})],
    "a fork's logs, once": lambda: [
        on(LOGS, first(1, faults.each_log(lambda _: {"blockHash": OTHER_HASH})))
    ],
    "a web page": lambda: [on(LOGS, first(2, fails(HttpReply(200, b"<html>"))))],
    "old state, twice": lambda: [on(CALL, first(2, faults.old_state(3)))],
    "pruned state": lambda: [faults.pruned_state()],
    "Alchemy, free": lambda: [
        range_limit(10, RpcError(-32600, "this block range should work: [0x0, 0x9]", 400))
    ],
    "Alchemy, paid": lambda: [
        faults.result_limit(70, RpcError(-32602, "Log response size exceeded"))
    ],
    "Infura": lambda: [faults.result_limit(70)],
    "QuickNode": lambda: [range_limit(7, RpcError(-32614, "limited to a 10,000 range", 413))],
    "Base": lambda: [range_limit(5, HttpReply(413, b"block range too large"))],
    "Base, unhealthy": lambda: [
        range_limit(5, RpcError(-32011, "no backend is currently healthy", 503))
    ],
    "reth": lambda: [range_limit(3, RpcError(-32602, "query exceeds max block range"))],
    "Besu": lambda: [range_limit(1)],
    "a rate limit": lambda: [on(LOGS, first(4, fails(RpcError(-32005, "rate limited"))))],
    "beyond the head": lambda: [
        on(LOGS, first(3, fails(RpcError(-32602, "extends beyond current head block"))))
    ],
    "an error that nobody listed": lambda: [first(3, fails(RpcError(7, "computer says no")))],
}

HOPELESS = {
    "pruned receipts": ([faults.pruned_receipts(8), NO_RECEIPTS], "may lack that history"),
    "no logs at all": ([on(LOGS, answers([])), NO_RECEIPTS], "may lack that history"),
    "only removed logs": ([faults.each_log(orphaned), NO_RECEIPTS], "does not show event 1"),
    "a fork's logs": ([faults.each_log(lambda _: {"blockHash": OTHER_HASH})], "off its chain"),
    "pruned history": (
        [on(LOGS, fails(RpcError(4444, "pruned history unavailable"))), NO_RECEIPTS],
        "pruned history unavailable",
    ),
    "suggests the range that it refused": (
        [range_limit(0, RpcError(-32602, "try with this block range [0x1, 0x20]")), NO_RECEIPTS],
        "logs of block 1:",
    ),
    "an error that reads like a revert": (
        [on(BLOCK, fails(RpcError(3, "execution reverted")))],
        "execution reverted",
    ),
    "quota used up": ([on(LOGS, fails(RpcError(-32600, "capacity", 403)))], "check the key"),
    "always a rate limit": ([on(LOGS, fails(HttpReply(429, b"")))], "limits the rate"),
    "always a web page": ([fails(HttpReply(200, b"<html>"))], "not valid JSON-RPC"),
    "old state and no logs": (
        [faults.old_state(1), on(LOGS, answers([]))],
        "cannot show the state",
    ),
}


@pytest.mark.parametrize("name", SURVIVABLE)
def test_the_book_comes_out_right(played, faulty, book, name):
    faulty.faults = SURVIVABLE[name]()
    report = sync(book, Node(faulty.url), played.escrow)
    assert (report.caught_up, report.posted, report.pending) == (True, len(played.logs), 0)
    assert book.head() == played.head


@pytest.mark.parametrize("name", HOPELESS)
def test_a_hopeless_node_is_a_clear_stop(played, faulty, book, name):
    faulty.faults, words = HOPELESS[name]
    with pytest.raises(Unavailable, match=words):
        sync(book, Node(faulty.url), played.escrow)
    assert cursor(book, played.source) == (START, 0, None, 0, 0, None)


@pytest.mark.parametrize("name", HOPELESS)
def test_a_second_node_makes_up_for_a_hopeless_one(played, faulty, book, name):
    faulty.faults, _ = HOPELESS[name]
    assert sync(book, Node([faulty.url, played.url]), played.escrow).caught_up
    assert book.head() == played.head


@pytest.mark.parametrize("seed", range(12))
def test_any_mix_of_faults(played, faulty, book, monkeypatch, seed):
    random = Random(seed)
    monkeypatch.setattr(syncing, "EVENTS_A_COMMIT", random.choice([1, 50, 1000]))
    mix = random.sample(list(faults.passing_faults(seed).values()), 5)
    faulty.faults = [*mix, range_limit(random.randint(1, 12)), faults.pruned_state()]
    for _ in range(20):
        try:
            if sync(book, Node(faulty.url), played.escrow).caught_up:
                break
        except Unavailable:
            continue
    else:
        pytest.fail("twenty runs were not enough")
    assert book.head() == played.head


def test_log_indexes_that_change_between_reads_post_nothing_twice(played, faulty, book, booked):
    random = Random(0)
    shifting = faults.each_log(lambda _: {"logIndex": hex(random.randrange(2))})
    faulty.faults = [shifting, faults.hidden_cap(60), faults.finalized_at(9)]
    before = sync(book, Node(faulty.url), played.escrow).posted
    faulty.faults.pop()
    assert before + sync(book, Node(faulty.url), played.escrow).posted == len(played.logs)
    assert booked(book, played.source) == len(played.logs)


def test_no_early_batch_is_taken_from_a_fork(played, faulty, book, booked, monkeypatch):
    monkeypatch.setattr(syncing, "EVENTS_A_COMMIT", 1)
    faulty.faults = [range_limit(2), faults.each_log(lambda _: {"blockHash": OTHER_HASH})]
    with pytest.raises(Unavailable, match="off its chain"):
        sync(book, Node(faulty.url), played.escrow)
    assert booked(book, played.source) == 0


@pytest.mark.parametrize("tag", ["latest", "finalized"])
def test_a_header_from_another_fork_is_no_ground_for_being_caught_up(played, faulty, book, tag):
    faulty.faults = [faults.when(lambda call: tag in call.params, faults.other_hashes())]
    with pytest.raises(Unavailable, match="changed block"):
        sync(book, Node(faulty.url), played.escrow)


def forgery(played):
    """The faults of a node that alters an event and refolds the rest, and the head they lead to."""
    forged, head = played.forged()
    serve = on(LOGS, lambda call, _forward: faults.within(forged, call))
    return [range_limit(4), serve, NO_RECEIPTS], head.hex()


@pytest.mark.parametrize(("batch", "words"), [(8000, "the contract recorded it"), (20, "forging")])
def test_events_forged_with_digests_to_match_are_caught_by_the_head(
    played, faulty, book, booked, monkeypatch, batch, words
):
    monkeypatch.setattr(syncing, "EVENTS_A_COMMIT", batch)
    faulty.faults, _ = forgery(played)
    with pytest.raises(Unavailable, match=words):
        sync(book, Node(faulty.url), played.escrow)
    assert booked(book, played.source) == 0


@pytest.mark.parametrize("batch", [8000, 20])
def test_other_nodes_expose_one_that_forges_the_head_too(
    played, faulty, book, booked, monkeypatch, batch
):
    monkeypatch.setattr(syncing, "EVENTS_A_COMMIT", batch)
    forging, head = forgery(played)
    real = workload.read(played.anvil, played.escrow, "head").hex()
    pruned = faults.pruned_state()
    lie = on(CALL, lambda call, forward: forward(call).replace(real, head))
    faulty.faults = [pruned, lie, *forging]
    with proxy(played.url, pruned) as second, proxy(played.url, pruned) as third:
        with pytest.raises(Unavailable, match="forging"):
            sync(book, Node([faulty.url, second.url]), played.escrow)
        assert booked(book, played.source) == 0
        assert sync(book, Node([faulty.url, second.url, third.url]), played.escrow).caught_up
    assert book.head() == played.head


def test_a_node_that_answers_from_the_latest_state_is_no_forger(played, faulty, book, monkeypatch):
    monkeypatch.setattr(syncing, "EVENTS_A_COMMIT", 20)
    faulty.faults = [
        range_limit(2),
        faults.old_state(int(played.anvil.call("eth_blockNumber"), 16)),
    ]
    sync(book, Node(faulty.url), played.escrow)
    assert book.head() == played.head


@pytest.mark.parametrize("shift", [-1, 1])
def test_a_wrong_block_number_cannot_move_an_event_across_finality(played, faulty, book, shift):
    moved = 9 if shift > 0 else 10
    header = played.anvil.call(BLOCK, hex(moved + shift), False)
    place = {"blockNumber": header["number"], "blockHash": header["hash"]}
    misplace = faults.each_log(lambda log: place if log["blockNumber"] == hex(moved) else {})
    faulty.faults = [faults.finalized_at(9), misplace]
    with pytest.raises(Unavailable, match="off its chain"):
        sync(book, Node(faulty.url), played.escrow)


@pytest.mark.parametrize(
    "fault",
    [
        faults.finalized(fails(RpcError(-39001, "Unknown block"))),
        faults.finalized(answers(None)),
        faults.finalized_at(0),
    ],
)
def test_no_finalized_block_is_a_named_wait(played, faulty, book, fault):
    faulty.faults = [fault]
    report = sync(book, Node(faulty.url), played.escrow)
    assert (report.caught_up, report.waiting) == (False, Waiting.NO_FINALITY)
    assert (report.sequence, report.pending) == (0, len(played.logs))


def test_finality_that_goes_backwards_is_waited_out(played, faulty, book):
    def sync_at(block):
        faulty.faults = [faults.finalized_at(block)]
        return sync(book, Node(faulty.url), played.escrow)

    assert sync_at(12).sequence == played.events_through(12)
    assert sync_at(6).waiting is Waiting.FINALITY_BEHIND
    assert sync_at(played.workload.last_block).caught_up
    assert book.head() == played.head


def test_another_hash_at_a_booked_height_halts_until_rechecked(played, faulty, book):
    faulty.faults = [faults.finalized_at(9)]
    sync(book, Node(faulty.url), played.escrow)
    before = book.head()
    faulty.faults = [faults.other_hashes()]
    with pytest.raises(Broken, match=f"block 9 was booked as .* has {OTHER_HASH}"):
        sync(book, Node(faulty.url), played.escrow)
    with pytest.raises(Broken, match="halted"):
        sync(book, Node(played.url), played.escrow)
    with pytest.raises(Broken):
        syncing.Bridge(Node(faulty.url), played.escrow).recheck(book)
    assert book.head() == before

    syncing.Bridge(Node(played.url), played.escrow).recheck(book)
    sync(book, Node(played.url), played.escrow)
    assert book.head() == played.head


def test_one_stray_header_halts_nothing(played, faulty, book):
    faulty.faults = [faults.finalized_at(9)]
    sync(book, Node(faulty.url), played.escrow)
    faulty.faults = [
        faults.when(lambda call: "0x9" in call.params, first(2, faults.other_hashes()))
    ]
    assert sync(book, Node(faulty.url), played.escrow).caught_up


def test_a_node_that_wavers_halts_nothing(played, faulty, book):
    faulty.faults = [faults.finalized_at(9)]
    sync(book, Node(faulty.url), played.escrow)
    replies = itertools.cycle([answers(None), faults.other_hashes()])

    def waver(call, forward):
        return next(replies)(call, forward) if "0x9" in call.params else forward(call)

    faulty.faults = [waver]
    with pytest.raises(Unavailable, match="lacks block 9"):
        sync(book, Node(faulty.url), played.escrow)
    assert cursor(book, played.source).halted is None


def test_finality_is_the_block_that_two_nodes_hold_final(played, faulty, book):
    faulty.faults = [faults.finalized_at(9)]
    report = sync(book, Node([played.url, faulty.url]), played.escrow)
    assert (report.finalized.number, report.confirmed) == (9, True)
    assert report.sequence == played.events_through(9)


def test_a_witness_that_hung_is_not_waited_for_until_it_answers_again(played, faulty, eventually):
    back = threading.Event()
    faulty.faults = [lambda call, forward: back.wait(30) and forward(call)]
    finality = Finality(Node([played.url, faulty.url], Patience(timeout=1)))
    assert [finality.read().confirmed for _ in range(10)] == [False] * 10
    assert faulty.requests < 10
    back.set()
    eventually(lambda: finality.read().confirmed)


def test_nodes_that_disagree_on_finality_stop_the_sync(played, faulty, book, booked):
    forged = faults.each_log(lambda _: {"blockHash": OTHER_HASH})
    faulty.faults = [faults.other_hashes(), forged]
    with pytest.raises(Unavailable, match="disagree on finalized block"):
        sync(book, Node([faulty.url, played.url]), played.escrow)
    assert booked(book, played.source) == 0

    with proxy(played.url) as third:
        assert sync(book, Node([faulty.url, played.url, third.url]), played.escrow).confirmed
    assert book.head() == played.head


def test_a_range_that_times_out_is_narrowed(played, faulty, book):
    too_wide = faults.when(lambda call: len(faults.blocks_of(call)) > 16, faults.slow(1.5))
    faulty.faults = [on(LOGS, too_wide)]
    sync(book, Node(faulty.url, Patience(timeout=1, first_pause=0.001)), played.escrow)
    assert book.head() == played.head


def test_a_slow_node_that_shows_nothing_is_not_asked_for_ever(played, faulty, book):
    faulty.faults = [on(LOGS, faults.slow(0.2)), on(LOGS, answers([])), NO_RECEIPTS]
    with pytest.raises(Unavailable, match="may lack that history"):
        sync(book, Node(faulty.url, Patience(first_pause=0, tries=100, total=0.3)), played.escrow)
    assert faulty.calls[LOGS] < 20


def test_a_reply_that_is_too_large_is_narrowed(played, faulty, book, monkeypatch):
    monkeypatch.setattr(ranges, "RANGE_BYTES", 50_000)
    sync(book, Node(faulty.url), played.escrow)
    assert book.head() == played.head
    assert faulty.calls[LOGS] > 6


def test_ranges_widen_again_when_a_limit_lifts():
    width, seen = ranges.Width(), []
    for limit in [10] * 100 + [5_000] * 400:
        if width.wanted > limit:
            width.refused(width.wanted)
        else:
            width.answered(width.wanted, logs=0)
        seen.append(width.wanted)
    assert 8 <= min(seen[90:100]) <= 10
    assert 4_000 <= min(seen[-10:]) <= 5_000


def test_hints_are_ignored_where_contracts_count_other_blocks(played, faulty, book):
    faulty.faults = [range_limit(10), faults.renumbered(300_000_000)]
    report = sync(book, Node(faulty.url), played.escrow)
    assert (report.caught_up, report.posted) == (True, len(played.logs))
    assert faulty.requests < 80


@pytest.mark.parametrize(("limit", "most"), [(10_000, 200), (10, 450)])
def test_a_sparse_chain_takes_few_requests(played, tmp_path, limit, most):
    figures = sparse.cold_sync(played.anvil, played.workload, tmp_path / "book.db", limit, 0)
    assert figures["requests"] <= most


def test_a_long_walk_keeps_only_some_events_and_reads_the_rest_again(played, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "EVENTS_KEPT_ON_A_WALK", 200)
    figures = sparse.cold_sync(played.anvil, played.workload, tmp_path / "book.db", 10, 0)
    assert figures["requests"] > 2 * len(played.logs) - 200


def test_pruned_logs_are_seen_without_scanning_them(played, faulty, book):
    faulty.faults = [
        range_limit(1),
        faults.pruned_receipts(played.workload.last_block),
        NO_RECEIPTS,
    ]
    with pytest.raises(Unavailable, match="whose header says it has some"):
        sync(book, Node(faulty.url, Patience(first_pause=0, total=0)), played.escrow)


def test_a_walk_that_met_pruned_logs_is_not_repeated(played, faulty, book):
    spread = sparse.spread_out(played.anvil, played.workload)
    faulty.faults = [range_limit(10), faults.pruned_receipts(100_000), NO_RECEIPTS, spread]
    with pytest.raises(Unavailable, match="may lack that history"):
        sync(book, Node(faulty.url), played.escrow)
    assert faulty.calls[LOGS] < 2 * len(played.logs)


def test_a_block_above_a_hidden_cap_does_not_end_a_walk(stage, book):
    stage.deposit(1)
    stage.anvil.call("anvil_mine", 200)
    stage.anvil.call("evm_setAutomine", False)
    for ref in "aa", "bb", "cc":
        data = contract("Escrow").call("deposit", stage.token, 1, "0x" + ref * 32, Consent())
        call = {"from": stage.funder, "to": stage.escrow, "data": to_hex(data), "gas": "0x80000"}
        stage.anvil.call("eth_sendTransaction", call)
    stage.anvil.call("anvil_mine", 4)
    with proxy(stage.url, range_limit(2), faults.hidden_cap(2)) as capped:
        assert sync(book, Node(capped.url), stage.escrow).sequence == 4
