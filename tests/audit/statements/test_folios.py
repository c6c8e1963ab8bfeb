"""Folios change what a statement costs, and never what it says."""

import sqlite3
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date, timedelta
from itertools import product
from random import Random
from zoneinfo import ZoneInfo

import pytest

from claimbook import Book, Period, Refused, Scope, carry_forward, entries, reconcile, statement
from claimbook.bridge.checking.rebuild import rebuild
from claimbook.bridge.statements import checking, folios, paging
from claimbook.bridge.statements.entries import explain, postings
from claimbook.bridge.statements.periods import NEVER
from claimbook.bridge.statements.statement import balances
from claimbook.ledger import assets, records

PARTIES = ["0x" + digit * 40 for digit in "12634"]  # the last two are the verifier and the arbiter
ZONES = [ZoneInfo(name) for name in ("UTC", "Asia/Kathmandu", "America/Los_Angeles")]


@pytest.fixture
def short_runs(monkeypatch):
    monkeypatch.setattr(folios, "EVENTS", 5)
    monkeypatch.setattr(folios, "RUNS_A_COMMIT", 3)
    monkeypatch.setattr(folios, "_KEYS_A_QUERY", 2)
    monkeypatch.setattr("claimbook.bridge.statements.finding._FOLIOS_A_PAGE", 2)
    monkeypatch.setattr("claimbook.bridge.statements.finding._FEW_DEPOSITS", 3)
    monkeypatch.setattr("claimbook.bridge.statements.finding.PAGE", 4)


def play(script, random, deposits, steps):
    """Every kind of entry, in three tokens, with many events in one second and some at midnight."""
    tokens = [f"0x{number:040x}" for number in (7, 8, 9)]
    script.tokens |= dict.fromkeys(tokens, ("T", 0))
    jobs, owed = [], []
    for _ in range(steps):
        script.now += random.choice([0, 0, 0, 1, 20_000, -script.now % 86_400])
        match random.choice(["deposit", "withdraw", "claim", "collect", *["lock", "settle"] * 3]):
            case "lock" if deposits:
                fees, agent = (random.randrange(2), 9), random.choice(PARTIES[:3])
                jobs.append(script.lock(random.choice(deposits), 10**20, fees=fees, agent=agent))
            case "settle" if jobs:
                job = jobs.pop(random.randrange(len(jobs)))
                award, borne = random.choice([(0, 0), (9, 9), (50, 9), (10**20, 0)])
                unpaid = random.sample([2] + [0] * (award > borne), random.randrange(2))
                script.settle(job, award, borne=borne, unpaid=unpaid)
                owed += [(job, role, 9 if role else award - borne) for role in unpaid]
            case "collect" if owed:
                script.collect(*owed.pop())
            case "claim" if jobs:
                for job in jobs:
                    script.claim(job)
            case "withdraw" if deposits:
                script.withdraw(random.choice(deposits), 3)
            case _:
                deposits.append(script.deposit(10**30, *map(random.choice, (tokens, PARTIES[:4]))))


def plainly(store, scope, period):
    """The opening balances, in the order of their assets, and the entries: from every record."""
    deposits = dict(store.query("SELECT fund, id FROM deposit"))
    funds, registry = dict(store.query("SELECT id, asset FROM fund")), assets.registry(store)
    opening, shown = defaultdict(Counter), []
    events = [record for record in records.history(store) if record.journal]
    for record in sorted(events, key=lambda record: record.time):
        if not (scope.payee or deposits[record.fund].startswith(scope.id or "")):
            continue
        if period.start <= record.time < period.end:
            shown.append(record.position)
        for source, target, amount in record.legs if record.time < period.start else ():
            if target.endswith(scope.payee or ""):
                held, sign = opening[registry[funds[record.fund]]], -1
                if source == "boundary":
                    source, sign = "deposited", 1  # noqa: PLW2901
                held[source.partition(":")[0]] += sign * int(amount)
                held[target.partition(":")[0]] += int(amount)
    posted = sorted(postings(store, iter(shown), 0, NEVER))
    return opening, list(explain(store, iter(posted), scope.payee))


@pytest.mark.parametrize("seed", range(3))
def test_a_statement_is_the_plain_sum_however_far_the_book_is_carried(
    script, book_url, short_runs, seed
):
    random, scripts, seen = Random(seed), {script: [], type(script)(chain=2): []}, Counter()
    for batches in 0, 2, 100, 100:
        for each, deposits in scripts.items():
            play(each, random, deposits, 20)
            each.post(book_url)
        with Book.open(book_url) as book:
            carry_forward(book, until=iter([False] * batches + [True] * 2).__next__)
            with book.reading() as store:
                for scope in (
                    Scope(),
                    *(Scope("deposit", random.choice(each)) for each in scripts.values()),
                    *(Scope(kind, party) for kind in ("funder", "payee") for party in PARTIES),
                ):
                    first = date(2027, 1, 15) + timedelta(random.randrange(16))
                    last = random.choice([None, first, first + timedelta(3)])
                    period = Period(
                        first if random.randrange(8) else None, last, random.choice(ZONES)
                    )
                    opening, shown = plainly(store, scope, period)
                    found = statement(store, scope, period)
                    assert list(entries(store, scope, period)) == shown
                    order = dict.fromkeys([*opening, *(entry.asset for entry in shown)])
                    assert [(asset, each.opening) for asset, each in found.assets.items()] == [
                        (asset, opening[asset]) for asset in order
                    ]
                    assert found.entries == len(shown)
                    seen.update(entry.item for entry in shown)
    assert len(seen) == 9


@pytest.mark.parametrize("seed", range(2))
def test_pages_give_the_statement_of_the_first_ones_cut(script, book_url, short_runs, seed):
    def grow(steps):
        for each, deposits in scripts.items():
            play(each, random, deposits, steps)
            each.post(book_url)

    random, scripts, begun = Random(seed), {script: [], type(script)(chain=2): []}, []
    grow(40)
    with Book.open(book_url) as book:
        carry_forward(book, until=iter([False] * 2 + [True] * 2).__next__)
        with book.reading() as store:
            for scope, period in product(
                (
                    *(Scope(), Scope("deposit", scripts[script][0]), Scope("funder", PARTIES[0])),
                    *(Scope("payee", party) for party in PARTIES),
                ),
                (Period(), Period(date(2027, 1, 17), date(2027, 1, 20), ZONES[1])),
            ):
                ends = balances(store, scope, period)
                whole = statement(store, scope, period).assets
                assert ends.closing.keys() <= whole.keys()
                for asset, summary in whole.items():
                    assert ends.opening.get(asset, Counter()) == summary.opening
                    assert ends.closing.get(asset, Counter()) == Counter(summary.closing)
                shown = plainly(store, scope, period)[1]
                begun.append((scope, period, paging.beginning(store, scope), shown))

        # Among what comes now are entries that are earlier than any so far.
        scripts[type(script)(chain=3)] = []
        grow(10)
        carry_forward(book, until=iter([False] * 3 + [True] * 3).__next__)
        with book.reading() as store:
            for scope, period, start, shown in begun:
                paged, mark = [], start
                while mark:
                    limit = random.choice([1, 2, 7])
                    page, mark = paging.page(store, scope, period, mark, limit)
                    paged += page
                    assert paged == shown[: len(paged)]
                    assert len(page) == limit or not mark
                assert paged == shown
    assert sum(len(shown) for *_, shown in begun) > 200


def test_a_funders_few_deposits_are_read_in_turn_until_the_period_ends(script, book_url):
    deposits = [script.deposit(100) for _ in range(3)]
    for _ in range(2):
        for deposit in deposits:
            script.withdraw(deposit, 1)
        script.now += 86_400
    scope, period = Scope("funder", PARTIES[0]), Period(None, date(2027, 1, 15))
    with Book.open(script.post(book_url)) as book, book.reading() as store:
        assert [entry.sequence for entry in entries(store, scope, period)] == [1, 2, 3, 4, 5, 6]


def test_carrying_goes_on_through_events_that_move_nothing(script, book_url, short_runs):
    job = script.lock(script.deposit(100), 1)
    for _ in range(40):
        script.claim(job)
    with Book.open(script.post(book_url)) as book:
        carry_forward(book)
        with book.reading() as store:
            assert store.query("SELECT max(through) FROM folio") == [(40,)]


def stored(book):
    with book.reading() as store:
        return store.query("SELECT * FROM folio ORDER BY 1, 2, 3, 4, 5")


@pytest.fixture
def carried(book, monkeypatch):
    """A played book, with its folios in several batches."""
    monkeypatch.setattr(folios, "EVENTS", 32)
    monkeypatch.setattr(folios, "RUNS_A_COMMIT", 3)
    carry_forward(book)
    return book


def tamper(book, *statements):
    with book.writing() as writer, writer.store.unguarded():
        for each in statements:
            writer.store.query(each)


def test_any_change_to_a_folio_is_found_and_mended(carried):
    right, one = stored(carried), "WHERE scope = 'book' AND through"
    copy = f"INSERT INTO folio ({','.join(folios.COLUMNS)})"
    copy += f" SELECT {{}}, asset, time, positions, carried FROM folio {one} = 64"
    assert reconcile(carried, None).verdict == "ok"
    for change in (
        f"UPDATE folio SET carried = replace(carried, ':\"', ':\"1') {one} = 96",
        f"UPDATE folio SET carried = replace(carried, ':\"', ':\"1') {one} = 384",
        f"UPDATE folio SET carried = 'x', time = 0 {one} = 384",
        f"UPDATE folio SET positions = '[]' {one} = 32",
        f"UPDATE folio SET time = time + 1 {one} = 128",
        f"DELETE FROM folio {one} = 384",
        "DELETE FROM folio WHERE through BETWEEN 97 AND 192",
        copy.format("journal, through, 'payee 0x'"),
        copy.format("journal, through, scope").replace(" time,", " time + 1,"),
        copy.format("journal, 65, scope"),
        copy.format("journal, -32, scope"),
        copy.format("journal, 9600, scope"),
        copy.format("journal + 1, through, scope"),
    ):
        tamper(carried, change)
        [finding] = reconcile(carried, None).findings
        assert (finding.check, finding.what[:5]) == ("states", "folio"), change
        assert rebuild(carried) == [finding]
        carry_forward(carried)
        assert stored(carried) == right


def test_another_process_vouches_only_for_sound_folios(book, monkeypatch):
    def vouched():
        with book.reading() as store, checking.checked_apart(book, store) as answer:
            return answer()

    carry_forward(book)
    alone = reconcile(book, None)
    monkeypatch.setattr(checking, "WORTH_A_PROCESS", 1)
    assert vouched() == len(stored(book)) > 0
    assert reconcile(book, None) == alone
    tamper(book, "UPDATE folio SET positions = '[]' WHERE scope = 'book'")
    assert vouched() == 0
    assert [finding.what[:5] for finding in reconcile(book, None).findings] == ["folio"]


def test_folios_that_were_made_from_a_damaged_table_go_when_it_is_mended(carried):
    right = stored(carried)
    tamper(carried, "DELETE FROM folio", "UPDATE deposit SET id = '0xf' || substr(id, 4)")
    carry_forward(carried)
    assert stored(carried) != right
    rebuild(carried)
    assert reconcile(carried, None).verdict == "ok"
    carry_forward(carried)
    assert stored(carried) == right


@pytest.mark.parametrize("change", ["UPDATE folio SET time = 0", "DELETE FROM folio"])
def test_the_store_refuses_to_change_a_folio(carried, change):
    with pytest.raises(Refused, match="never"), carried.writing() as writer:
        writer.store.query(change)


@pytest.mark.parametrize("place", ["journal, through", "journal, 9600", "journal + 1, through"])
def test_the_store_refuses_a_folio_out_of_its_turn(carried, place):
    with pytest.raises(Refused, match="in order"), carried.writing() as writer:
        writer.store.query(
            f"INSERT INTO folio ({','.join(folios.COLUMNS)})"
            f" SELECT {place}, scope, asset, time + 1, positions, carried FROM folio"
            " WHERE scope = 'book' AND through = 64"
        )


def test_several_may_carry_at_once(carried):
    right = stored(carried)
    tamper(carried, "DELETE FROM folio")
    with ThreadPoolExecutor() as pool:
        list(pool.map(carry_forward, [carried] * 4))
    assert stored(carried) == right


def test_a_service_carries_once_the_sync_lets_it(carried, monkeypatch):
    def busy():
        counts.append(len(stored(carried)))
        if counts[-1] == len(right):
            stop.set()
        return len(counts) < 3

    right, counts, stop = stored(carried), [], threading.Event()
    tamper(carried, "DELETE FROM folio")
    monkeypatch.setattr(folios, "PAUSE_SECONDS", 0)
    folios.keep_carrying(carried, stop, busy)
    assert counts[:3] == [0, 0, 0] < counts[3:]


def test_the_command_writes_only_to_spare_itself_a_long_sum(
    script, tmp_path, claimbook, short_runs
):
    def ask(*whose, since="2027-02-01"):
        ran = claimbook("statement", "--book", path, "--from", since, *whose)
        assert ran.status == 0
        with Book.open(path) as book:
            return ran, bool(stored(book))

    def close(reason):
        with closing(sqlite3.connect(path)) as raw, raw:
            raw.execute("UPDATE claimbook SET closed = ?", [reason])

    short, long = script.deposit(1, funder=PARTIES[2]), script.deposit(100)
    script.lock_many(script.lock(long, 1), 20)
    path = script.post(tmp_path / "book.db")
    for whose in ("--deposit", short), ("--funder", PARTIES[2]), ("--payee", PARTIES[2]):
        assert not ask(*whose)[1]
    assert not ask(since="2027-01-01")[1]
    close("it is a backup")
    ran, has_folios = ask("--deposit", long)
    assert not has_folios
    close(None)
    assert ask("--deposit", long) == (ran, True)
