"""An audit's memory follows what is open, and what it puts away changes no finding."""

import gc
import tracemalloc
from random import Random

import pytest

from benchmarks import shaping
from claimbook import Book, Node, Unavailable, reconcile
from claimbook.bridge.checking import seals
from claimbook.bridge.checking.audit import Audit
from claimbook.bridge.syncing.sync import sync
from claimbook.ledger import records, shelf
from claimbook.ledger.budgets import first_requests
from claimbook.ledger.budgets.first_requests import FirstRequests
from claimbook.ledger.budgets.requests import Dispatch, Reverse
from claimbook.ledger.packed import Packed
from claimbook.ledger.shelf import Shelf
from worlds import sqlite_only


@pytest.fixture
def cramp(monkeypatch):
    """From when it is called, next to nothing stays in memory from one record to the next."""
    monkeypatch.setattr(seals, "_PAGE", 1)
    return lambda: monkeypatch.setattr(shelf, "MOST_AT_HAND", 2)


def allocated():
    gc.collect()  # which also empties the interpreter's lists of spare objects
    return tracemalloc.get_traced_memory()[0]


def test_a_shelf_holds_what_a_dict_would(cramp):
    cramp()
    random, kept, plain = Random(1), Shelf(int, list[int]), {}
    for _ in range(2_000):
        key, amount = random.randrange(-2, 60) * 2**62, random.randrange(-(2**120), 2**120)
        assert kept.peek(key) == plain.get(key)
        for mapping in kept, plain:
            mapping.setdefault(key, []).append(amount)
        if random.random() < 0.3:
            kept.tidy()
        if random.random() < 0.02:
            assert list(kept.walk()) == list(plain.items())
    assert (list(kept), len(kept)) == (list(plain), 62)


def test_a_packed_list_reads_as_the_list_did():
    items = [10**30 + number for number in range(700)]
    packed = Packed(int, iter(items))
    assert (len(packed), packed[0], packed[256], packed[-1]) == (700, *items[:257:256], items[-1])
    assert (packed[-450:], list(reversed(packed))) == (items[-450:], items[::-1])
    assert packed == items != Packed(int, items[:-1])
    with pytest.raises(IndexError):
        packed[700]


@sqlite_only
@pytest.mark.parametrize(
    "faults",
    [
        [],
        ["UPDATE account SET balance = '1'", "INSERT INTO account VALUES (999999, 'free', '5', 0)"],
        ["DELETE FROM record WHERE sequence IN (1, 90)", "UPDATE deposit SET manager = 'x'"],
        ["DELETE FROM record WHERE sequence > 150"],
    ],
)
def test_what_is_put_away_changes_no_report(book, chain, tamper, cramp, faults):
    def reports():
        return reconcile(book, Node(chain.anvil.url)), reconcile(book, None, as_of=140)

    tamper(book, *faults)
    roomy = reports()
    cramp()
    assert reports() == roomy
    assert (roomy[0].verdict, len(roomy[0].deposits) > 2) == ("broken" if faults else "ok", True)


def test_a_deposit_with_nothing_open_is_kept_in_few_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(shelf, "MOST_AT_HAND", 16)
    shape = shaping.Shape(deposits=1_000, open_every=1_000)
    with Book.open(tmp_path / "book.db", create=True) as book:
        with shaping.played(shape) as chain:
            sync(book, Node(chain.url), chain.escrow)
        with book.reading() as store:
            history = list(records.history(store))
    tracemalloc.start()
    audit = Audit()
    audit.run(history)
    held = allocated()
    audit.finish()
    held = max(held, allocated())
    findings, listed = audit.findings.kept, len(audit.deposits)
    del audit
    held -= allocated()
    tracemalloc.stop()
    assert (findings, listed) == ([], shape.deposits)
    assert held < 200 * shape.deposits


def test_a_request_key_is_remembered_in_few_bytes(monkeypatch):
    monkeypatch.setattr(first_requests, "MOST_IN_MEMORY", 50_000)
    firsts, keys = FirstRequests(), [f"{number:032x}" for number in range(60_000)]
    tracemalloc.start()
    new = {firsts.repeats(key, Dispatch(1)) for key in keys}
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (new, size < 2_500_000 + 30 * len(keys)) == ({None}, True)
    assert {firsts.repeats(key, Dispatch(1)) for key in keys[::50]} == {True}
    assert {firsts.repeats(key, Reverse(1)) for key in keys[::50]} == {False}


@sqlite_only
def test_a_full_disk_is_no_verdict(book, cramp, monkeypatch):
    cramp()
    tiny = "PRAGMA page_size = 512; PRAGMA max_page_count = 3;"
    monkeypatch.setattr(shelf, "_SCHEMA", tiny + shelf._SCHEMA)
    with pytest.raises(Unavailable, match="temporary file"):
        reconcile(book, None)
