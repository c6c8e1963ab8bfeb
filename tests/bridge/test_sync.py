"""A sync on an honest node: finality, reorgs, hostile tokens, and the command."""

import json
import sqlite3
from contextlib import closing

import pytest

from benchmarks import shaping
from claimbook.bridge.abi import contract, keccak, to_hex
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.reads.tail import Watcher
from claimbook.bridge.syncing.cursor import Source
from claimbook.bridge.syncing.sync import sync
from claimbook.ledger.assets import registry
from claimbook.ledger.book import Book
from claimbook.ledger.errors import Broken, Unavailable
from node_faults import CALL, fails, finalized_at, first, on, other_hashes, when
from proxy import RpcError, proxy

RAW, REVERTS, BURNS_GAS, HUGE = 1, 2, 3, 4


def string(text):
    return (32).to_bytes(32) + len(text).to_bytes(32) + text.ljust(32, b"\0")


def described(book):
    with book.reading() as store:
        return {asset.token: (asset.symbol, asset.decimals) for asset in registry(store).values()}


def test_nothing_is_booked_before_finality_and_a_reorg_leaves_no_trace(stage, book, tmp_path):
    node = Node(stage.url)
    stage.deposit(1)
    stage.anvil.finalize()
    stage.deposit(2)
    report = sync(book, node, stage.escrow)
    assert (report.caught_up, report.posted, report.pending) == (True, 1, 1)
    [pending] = Watcher(book, node, stage.source).read().events
    assert pending.fact.amount == 2

    stage.anvil.call("anvil_reorg", 1, [])
    stage.deposit(10**30 + 1)
    stage.anvil.finalize()
    assert [sync(book, node, stage.escrow).posted for _ in range(2)] == [1, 0]
    with Book.open(tmp_path / "later.db", create=True) as never_saw_it:
        sync(never_saw_it, node, stage.escrow)
        assert book.head() == never_saw_it.head()


def test_a_reorg_while_reading_starts_the_reading_over(stage, book):
    def reorg(call, forward):
        stage.anvil.call("anvil_reorg", 1, [])
        return forward(call)

    stage.deposit(1)
    stage.anvil.finalize()
    stage.deposit(2)
    with proxy(stage.url, on("eth_getLogs", first(1, reorg))) as node:
        report = sync(book, Node(node.url), stage.escrow)
    assert (report.caught_up, report.posted, report.pending) == (True, 1, 0)


def test_a_reorg_past_finality_never_rewinds_money(stage, book):
    stage.deposit(1)
    stage.anvil.finalize()
    sync(book, Node(stage.url), stage.escrow)
    before = book.head()
    stage.anvil.call("anvil_reorg", 3, [])
    with pytest.raises(Broken, match="halted"):
        sync(book, Node(stage.url), stage.escrow)
    assert book.head() == before


def test_new_tokens_are_described_many_to_a_call(book):
    shape = shaping.Shape(deposits=40, tokens=40)
    with shaping.played(shape) as chain, proxy(chain.url) as counting:
        sync(book, Node(counting.url), chain.escrow)
    assert set(described(book).values()) == {(f"T{number}", 18) for number in range(40)}
    assert counting.calls[CALL] < 15


def test_so_are_those_of_deposits_that_the_book_lacks(book):
    shape = shaping.Shape(deposits=40, tokens=40)
    with shaping.played(shape) as chain, proxy(chain.url) as counting:
        tail = Watcher(book, Node(counting.url), Source(chain.id, chain.escrow)).read()
    assert [asset.symbol for asset in tail.assets.values()] == [f"T{n}" for n in range(40)]
    assert counting.calls[CALL] < 15


def test_no_token_stops_a_sync(stage, book):
    expected = {}
    for getter, answer, raw, description in [
        ("symbol", RAW, b"MKR".ljust(32, b"\0"), ("MKR", 18)),
        ("symbol", RAW, string(b"A\0\xff\x1b\n\xe2\x80\xaeB"), ("AB", 18)),
        ("symbol", RAW, string(b"W" * 500), ("W" * 32, 18)),
        ("symbol", RAW, (32).to_bytes(32) + b"\xff" * 32, (None, 18)),
        ("symbol", RAW, b"", (None, 18)),
        ("symbol", HUGE, b"", (None, 18)),
        ("symbol", BURNS_GAS, b"", (None, 18)),
        ("decimals", RAW, (0).to_bytes(32), ("ODD", 0)),
        ("decimals", RAW, (255).to_bytes(32), ("ODD", None)),
        ("decimals", RAW, (2**255 + 6).to_bytes(32), ("ODD", None)),
        ("decimals", RAW, b"\x06", ("ODD", None)),
        ("decimals", REVERTS, b"", ("ODD", None)),
        ("decimals", BURNS_GAS, b"", ("ODD", None)),
    ]:
        token, selector = stage.new_token(), to_hex(keccak(f"{getter}()".encode())[:4])
        stage.transact(token, contract("OddToken").call("setAnswer", selector, answer, raw))
        stage.deposit(1, token)
        expected[token] = description
    stage.anvil.finalize()
    node = Node(stage.url)
    assert sync(book, node, stage.escrow).posted == len(expected)
    assert described(book) == expected
    assert node.errors == 0


@pytest.mark.parametrize(
    "error", [RpcError(-32000, "out of gas"), RpcError(3, "execution reverted")]
)
def test_a_nodes_fault_is_never_taken_for_a_token_without_decimals(played, faulty, book, error):
    token = played.workload.tokens[1]
    faulty.faults = [on(CALL, when(lambda call: token[2:] in str(call.params), fails(error)))]
    with pytest.raises(Unavailable):
        sync(book, Node(faulty.url), played.escrow)
    sync(book, Node(played.url), played.escrow)
    assert described(book)[token] == ("USDC", 6)


def test_the_command_posts_once(played, book_url, claimbook_sync):
    options = "--rpc", played.url, "--escrow", played.escrow, "--book", book_url
    status, out, errors = claimbook_sync(*options)
    assert (status, errors) == (0, [])
    assert f"posted {len(played.logs)}" in out
    again = json.loads(claimbook_sync(*options, "--json")[1])
    assert (again["posted"], again["caught_up"]) == (0, True)
    with Book.open(book_url) as book:
        assert book.head() == played.head


def test_the_commands_statuses_through_a_wait_a_halt_and_a_recheck(
    played, faulty, tmp_path, claimbook_sync
):
    options = "--rpc", faulty.url, "--escrow", played.escrow, "--book", tmp_path / "book.db"
    for faults, extra, expected in [
        ([finalized_at(0)], [], 3),
        ([finalized_at(9)], [], 0),
        ([other_hashes()], [], 1),
        ([other_hashes()], ["--recheck"], 1),
        ([], [], 1),
        ([], ["--recheck"], 0),
    ]:
        faulty.faults = faults
        status, _, errors = claimbook_sync(*options, *extra)
        assert (status, len(errors)) == (expected, min(expected, 1))


def test_a_wrong_address_or_a_dead_url_makes_no_book(played, dead_url, tmp_path, claimbook_sync):
    for urls, address, expected, words in [
        ([played.url], "0x123", 2, "is not an address"),
        ([played.url], "0x" + "12" * 20, 2, "there is no contract"),
        ([played.url], played.workload.tokens[0], 2, "is not a Claimbook escrow"),
        ([dead_url], played.escrow, 3, "cannot reach"),
        ([dead_url, dead_url + "/other"], played.escrow, 3, "cannot reach"),
        ([played.url, dead_url], "0x" + "12" * 20, 3, "there is no contract"),
    ]:
        options = [f"--rpc={url}" for url in urls]
        status, out, [line] = claimbook_sync(
            *options, "--escrow", address, "--book", tmp_path / "b"
        )
        assert (status, out) == (expected, "")
        assert words in line
        assert not list(tmp_path.iterdir())


def test_a_dead_url_beside_a_live_one_is_only_noted(played, dead_url, tmp_path, claimbook_sync):
    urls = f"--rpc={dead_url}", f"--rpc={played.url}"
    status, _, [note] = claimbook_sync(*urls, "--escrow", played.escrow, "--book", tmp_path / "b")
    assert status == 0
    assert "going on with the other nodes" in note


def test_what_is_no_book_of_this_format_is_left_alone(played, tmp_path, claimbook_sync):
    letter, newer = tmp_path / "letter.txt", tmp_path / "newer.db"
    letter.write_text("Dear all,\n" * 100)
    with closing(sqlite3.connect(newer)) as database:
        database.executescript("CREATE TABLE claimbook AS SELECT 99 AS format")
    for path, words in [(letter, "is not a book"), (newer, "format 99")]:
        before = path.read_bytes()
        status, _, [line] = claimbook_sync(
            "--rpc", played.url, "--escrow", played.escrow, "--book", path
        )
        assert (status, path.read_bytes()) == (2, before)
        assert words in line
