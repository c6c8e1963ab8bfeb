"""What a statement costs, counted in the database's work and in memory."""

import tracemalloc
from collections import deque
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from unittest.mock import Mock

import pytest

from claimbook import Book, Refused, carry_forward
from claimbook.bridge.checking.anchors import logs
from claimbook.bridge.statements import folios, paging
from claimbook.bridge.statements.formats import as_beancount, as_csv, as_json, as_table
from claimbook.bridge.statements.periods import Period
from claimbook.bridge.statements.scopes import Scope
from claimbook.bridge.statements.statement import balances, entries, statement
from claimbook.bridge.statements.tree import tree
from claimbook.ledger.succession import stored_terms

FUNDER, AGENT, VERIFIER, ARBITER, USDC = ("0x" + digit * 40 for digit in "12345")


@pytest.fixture
def small_pages(monkeypatch):
    for module in ("finding", "entries"):
        monkeypatch.setattr(f"claimbook.bridge.statements.{module}.PAGE", 32)


def work(store, action):
    """How much the database does for it: SQLite's instructions, or the rows PostgreSQL reads."""
    if store.dialect == "sqlite":
        steps = []
        store._connection.set_progress_handler(lambda: steps.append(None), 1)
        action()
        return len(steps)
    read = (
        "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class"
        " WHERE relnamespace = current_schema()::regnamespace"
    )
    [(before,)] = store.query(read)
    action()
    return int(store.query(read)[0][0]) - int(before)


@contextmanager
def cut_of(location, *, carried=True):
    with Book.open(location) as book:
        if carried:
            carry_forward(book)
        with book.writing() as writer:
            if writer.store.dialect == "postgresql":
                writer.store.query("ANALYZE")
        with book.reading() as store:
            yield store


@pytest.mark.parametrize("kind", ["deposit", "funder"])
def test_the_work_of_a_statement_follows_its_deposit_and_not_the_book(
    script, book_url, small_pages, kind
):
    def grow(count):
        for _ in range(count):
            script.deposit(1)
        script.lock_many(other, count)

    def costs():
        with cut_of(script.post(book_url), carried=False) as store:
            return [
                work(store, partial(statement, store, scope, Period()))
                for scope in (small, Scope("deposit", other.deposit))
            ]

    other = script.lock(script.deposit(10**6), 1)
    grow(200)
    deposit = script.deposit(100, funder=(funder := "0x" + "6" * 40))
    small = Scope(kind, deposit if kind == "deposit" else funder)
    script.settle(script.lock(deposit, 30), 20)
    unchanged, growing = costs()
    grow(1800)
    still_unchanged, grown = costs()
    assert 0 < still_unchanged <= min(1.05 * unchanged, 1000)
    assert grown <= 10.5 * growing


def test_nor_does_the_work_of_a_payees_or_of_finding_the_keys(script, book_url):
    def costs(count):
        for _ in range(count):
            script.deposit(1)
        script.lock_many(other, count)
        with Book.open(script.post(book_url)) as book, book.writing() as writer:
            for _ in range(count):
                writer.append("operation", b"{}", actor="sender")
        with cut_of(book_url) as store:
            verifiers = partial(statement, store, Scope("payee", VERIFIER), Period())
            assert verifiers().entries == 1
            jobs = verifiers, partial(stored_terms, store), partial(logs, store)
            return sum(work(store, job) for job in jobs)

    script.settle(script.lock(script.deposit(100), 30, fees=(1, 0)), 20)
    other = script.lock(script.deposit(10**6), 1)
    assert costs(1024) * 1.05 >= costs(2048) > 0


def test_a_days_work_follows_neither_the_history_before_it_nor_that_after(script, book_url):
    def play(runs):
        """Whole runs, so that each day begins and ends at the same place in one."""
        for _ in range(runs * folios.EVENTS // 4):
            script.settle(script.lock(script.deposit(9), 5), 4)
            script.lock(long, 1)
        script.now += 86_400

    def costs(runs):
        play(runs)
        day = datetime.fromtimestamp(script.now, UTC).date()
        script.settle(script.lock(long, 5), 4)
        script.now += 86_400
        play(runs)
        for _ in range(folios.EVENTS - 2):
            script.deposit(1)
        with cut_of(script.post(book_url)) as store:
            asked = [(store, scope, Period(day, day)) for scope in scopes]
            assert [statement(*each).entries for each in asked] == [3, 3, 3, 1]
            return [work(store, lambda a=a: (statement(*a), list(entries(*a)))) for a in asked]

    long = script.deposit(10**6)
    scopes = Scope(), Scope("deposit", long), Scope("funder", FUNDER), Scope("payee", AGENT)
    for short, longer in zip(costs(20), costs(40), strict=True):
        assert 0 < longer <= 1.1 * short


@pytest.mark.parametrize("carried", [True, False])
def test_a_pages_work_follows_neither_its_depth_nor_the_statements_length(
    script, book_url, monkeypatch, carried
):
    def cost(scope, sequence):
        [place] = store.query("SELECT time, position FROM record WHERE sequence = ?", sequence)
        start = paging.Bookmark(paging.beginning(store, scope).through, *place)
        read = partial(paging.page, store, scope, Period(), start, 20)
        assert len(read()[0]) == 20
        return work(store, read)

    monkeypatch.setattr(folios, "EVENTS", 32)
    monkeypatch.setattr(folios, "RUNS_A_COMMIT", 128)
    deposit, costs = script.deposit(10**6), []
    scopes = Scope(), Scope("deposit", deposit), Scope("funder", FUNDER), Scope("payee", AGENT)
    for jobs in 2560, 2560:  # all in one second, so that no page can be found by its time
        for _ in range(jobs):
            script.settle(script.lock(deposit, 5), 4)
        with cut_of(script.post(book_url), carried=carried) as store:
            depths = 2, len(script.events) - 4096
            costs.append([[cost(scope, depth) for depth in depths] for scope in scopes])
            if carried:
                costs[-1] += [[work(store, partial(balances, store, s, Period()))] for s in scopes]
    for short, longer in zip(*costs, strict=True):
        assert 0 < max(longer) <= 1.2 * min(short)


def test_a_statement_that_is_too_long_is_refused_without_being_read(script, book_url, small_pages):
    def refused():
        with pytest.raises(Refused, match="at most 40 entries"):
            statement(store, Scope(), Period(), most=40)

    script.lock_many(script.lock(script.deposit(10**6), 1), 2046)
    with cut_of(script.post(book_url)) as store:
        whole = partial(statement, store, Scope(), Period(), most=2048)
        assert 5 * work(store, refused) < work(store, whole)


@pytest.mark.parametrize("scope", [Scope("funder", FUNDER), Scope("payee", AGENT)])
def test_short_deposits_share_a_query(script, book_url, small_pages, monkeypatch, scope):
    early = script.lock(script.deposit(10**6), 1)
    for jobs in [1] * 100 + [40, 0, 0, 70] + [1] * 100:
        deposit = script.deposit(100)
        for _ in range(jobs):
            script.settle(script.lock(deposit, 1), 1)
    script.settle(early, 1)
    with cut_of(script.post(book_url)) as store:
        whole = [e for e in entries(store, Scope(), Period()) if scope.payee in (None, e.payee)]
        monkeypatch.setattr(store, "query", counted := Mock(wraps=store.query))
        found = list(entries(store, scope, Period()))
    assert [(e.position, e.item) for e in found] == [(e.position, e.item) for e in whole]
    assert len(found) > 300
    assert counted.call_count < 200  # fewer than there are deposits


def test_the_work_of_a_wide_tree_follows_its_width(script, book_url):
    def cost(more):
        script.lock_many(root, more)
        with cut_of(script.post(book_url), carried=False) as store:
            return work(store, lambda: list(tree(store, root.id)))

    root = script.lock(script.deposit(10**6), 1)
    assert 5 * cost(400) > cost(800) > 0


@pytest.mark.parametrize("form", [as_table, as_csv, as_json, as_beancount])
def test_memory_does_not_follow_the_length_of_a_statement(script, tmp_path, small_pages, form):
    job, peaks = script.lock(script.deposit(10**6), 1), []
    for more in (300, 1200):
        script.lock_many(job, more)
        with Book.open(script.post(tmp_path / "book.db")) as book, book.reading() as store:
            tracemalloc.start()
            whole = store, Scope(), Period()
            deque(form.statement(statement(*whole), entries(*whole)), maxlen=0)
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]
