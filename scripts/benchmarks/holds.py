"""Signed, durable decisions a second, beside one client that commits one SQL transfer at a time.

Every decision has a request key, and a tenth are refusals. The rest are the steps of metered
calls on one budget: reserve, dispatch, reconcile. Each is timed from building its request to
holding its receipt. The sides take turns, so that a slow spell of the machine falls on them all.
"""

import argparse
import itertools
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psycopg

import servers
from claimbook.ledger import assets
from claimbook.ledger.book import Book
from claimbook.ledger.budgets import state
from claimbook.ledger.budgets.deciding import found
from claimbook.ledger.budgets.desk import Desk
from claimbook.ledger.budgets.receipts import Receipt
from claimbook.ledger.budgets.requests import Ask, Dispatch, Grant, Reconcile, Request, Reserve
from claimbook.ledger.signatures import Signer

CALLERS = 16
BATCH = 1000
CEILING, HOLD, COST = 10**24, 800_000, 210_000

TABLES = """
    CREATE TABLE accounts (id bigint PRIMARY KEY, balance numeric NOT NULL CHECK (balance >= 0));
    CREATE TABLE transfers (
        id bigserial PRIMARY KEY, source bigint NOT NULL, target bigint NOT NULL,
        amount numeric NOT NULL
    );
    INSERT INTO accounts VALUES (1, 1e24), (2, 0)"""
TRANSFER = """
    WITH debit AS (UPDATE accounts SET balance = balance - %(amount)s WHERE id = %(source)s),
        credit AS (UPDATE accounts SET balance = balance + %(amount)s WHERE id = %(target)s)
    INSERT INTO transfers (source, target, amount) VALUES (%(source)s, %(target)s, %(amount)s)"""


class Spell(NamedTuple):
    """One side's turn."""

    a_second: float
    waits: list[float]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seconds", type=float, default=2, help="the length of a turn (2)")
    parser.add_argument("--runs", type=int, default=5, metavar="N", help="turns of each side (5)")


def measure(arguments: argparse.Namespace) -> dict[str, object]:
    if arguments.runs < 1 or not arguments.seconds > 0:
        raise SystemExit("error: --runs and --seconds must be above 0")
    with (
        servers.postgres() as server,
        tempfile.TemporaryDirectory() as folder,
        psycopg.connect(server.new_database(), autocommit=True) as plain,
        metered(server.new_database()) as postgres,
        metered(str(Path(folder, "book.db"))) as sqlite,
    ):
        plain.execute(TABLES)
        sides: dict[str, list[Callable[[], int]]] = {"baseline": [partial(_transfer, plain)]}
        for name, load in ("postgres", postgres), ("sqlite", sqlite):
            sides[f"{name}_batch"] = [load.caller(BATCH)]
            sides[f"{name}_single"] = [load.caller(1) for _ in range(CALLERS)]
            sides[f"{name}_alone"] = [load.caller(1)]
        spells: dict[str, list[Spell]] = {name: [] for name in sides}
        for _, (name, callers) in itertools.product(range(arguments.runs), sides.items()):
            spells[name].append(spell(callers, arguments.seconds))

    rates = {name: statistics.median(s.a_second for s in each) for name, each in spells.items()}
    return {
        "batch_ratio": round(rates["postgres_batch"] / rates["baseline"], 2),
        "single_ratio": round(rates["postgres_single"] / rates["baseline"], 2),
        "batch_size": BATCH,
        "callers": CALLERS,
        "refused_share": round(postgres.told["refused"] / postgres.told["decided"], 3),
        **{name: {"a_second": round(rates[name]), **_waits(spells[name])} for name in sides},
    }


class Load:
    """Callers of one desk, and a count of what they were told."""

    def __init__(self, desk: Desk, budget: int) -> None:
        self._desk, self._budget = desk, budget
        self._keys = itertools.count()
        self._counts: list[Counter[str]] = []
        self.latest: Receipt | None = None

    @property
    def told(self) -> Counter[str]:
        """How many decisions and refusals the callers got, and the costs that they reported."""
        return sum(self._counts, Counter())

    def caller(self, size: int) -> Callable[[], int]:
        """A function that asks for this many decisions at once, and waits for their receipts."""
        turns = itertools.cycle(range(10))
        holds = [0] * size
        counts: Counter[str] = Counter()
        self._counts.append(counts)

        def ask() -> int:
            turn = next(turns)
            asks = [
                Ask("meter", self._request(turn, hold), str(next(self._keys))) for hold in holds
            ]
            receipts = self._desk.submit(asks).result()
            if turn % 3 == 0:
                holds[:] = [receipt.position for receipt in receipts]
            counts["decided"] += len(receipts)
            counts["refused"] += sum(receipt.outcome.refused is not None for receipt in receipts)
            counts["cost"] += size * COST * (turn % 3 == 2)
            self.latest = receipts[-1]
            return size

        return ask

    def _request(self, turn: int, hold: int) -> Request:
        if turn % 3 == 0:
            return Reserve(self._budget, str(HOLD if turn < 9 else CEILING + 1), 3600)
        return Dispatch(hold) if turn % 3 == 1 else Reconcile(hold, str(COST))


@contextmanager
def metered(location: str) -> Iterator[Load]:
    """A new book with one budget. Afterwards, it must hold just what its callers were told."""
    key = Signer()
    with Book.open(location, create=True) as book, Desk(book, key) as desk:
        with book.writing() as writer:
            found(writer, key.address, [Signer().address, Signer().address])
            asset = assets.register(writer, assets.Asset(1, "0x" + "11" * 20, "USD", 6), "funder")
        grant = Grant(asset, str(CEILING), "agent", "meter", int(time.time()) + 86_400)
        budget = desk.decide(Ask("funder", grant)).accepted().position
        load = Load(desk, budget)
        yield load
        with book.reading() as store:
            stored = book.head().position - budget, state.budget(store, budget).committed
        told = load.told["decided"], load.told["cost"]
        if stored != told or not load.latest or load.latest.signer() != key.address:
            raise SystemExit(f"error: the book holds {stored}, but its callers were told {told}")


def spell(callers: list[Callable[[], int]], seconds: float) -> Spell:
    """Run each caller again and again, in a thread of its own."""
    waits: list[float] = []

    def run(call: Callable[[], int]) -> int:
        done = 0
        while (before := time.perf_counter()) < started + seconds or not done:
            done += call()
            waits.append(time.perf_counter() - before)
        return done

    started = time.perf_counter()
    with ThreadPoolExecutor(len(callers)) as threads:
        done = sum(threads.map(run, callers))
    return Spell(done / (time.perf_counter() - started), waits)


def _transfer(connection: psycopg.Connection[tuple[object, ...]]) -> int:
    connection.execute(TRANSFER, {"source": 1, "target": 2, "amount": COST}, prepare=True)
    return 1


def _waits(spells: list[Spell]) -> dict[str, float]:
    waits = sorted(wait for each in spells for wait in each.waits)
    return {f"p{p}_ms": round(waits[len(waits) * p // 100] * 1000, 2) for p in (50, 99)}
