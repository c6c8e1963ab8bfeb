"""Each route's p50 and p99 on a small book and a large one, and holds over HTTP.

Reads are timed by one client, which asks the two books in turn. On each it is the funder of the
deposit with the most open allocations, and the beneficiary with the most allocations.
Holds come from 16 clients, beside a bare FastAPI route that runs the baseline SQL transfer. Both
are served by uvicorn in a process of their own, on PostgreSQL, and take turns.
"""

import argparse
import asyncio
import itertools
import json
import os
import secrets
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
import urllib3
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

import servers
from benchmarks import chains, runs
from benchmarks.holds import CALLERS, CEILING, COST, HOLD, TABLES, TRANSFER
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.syncing.sync import sync
from claimbook.bridge.terms import funder_of
from claimbook.budgets import Budgets, found
from claimbook.ledger import credentials
from claimbook.ledger.book import Book
from claimbook.ledger.budgets import state
from claimbook.ledger.budgets.requests import Grant, Reserve

PAGE = 20
"""Small enough that both books fill most pages."""
READS = {
    "about": ("funder", "/api/about"),
    "identity": ("funder", "/api/session"),
    "deposits": ("funder", "/api/deposits?limit={page}"),
    "deposit": ("funder", "/api/deposits/{deposit}"),
    "deposit_history": ("funder", "/api/deposits/{deposit}/history?limit={page}"),
    "deposit_allocations": ("funder", "/api/deposits/{deposit}/allocations?limit={page}"),
    "deposit_open": ("funder", "/api/deposits/{deposit}/open?limit={page}"),
    "allocations": ("payee", "/api/allocations?limit={page}"),
    "allocation": ("funder", "/api/allocations/{allocation}"),
    "work_of_a_payee": ("payee", "/api/work?limit={page}"),
    "work_of_a_funder": ("funder", "/api/work?limit={page}"),
    "pending": ("funder", "/api/pending"),
    "readers": ("funder", "/api/readers"),
    "funders": ("funder", "/api/funders"),
    "statement": ("operator", "/api/statement?deposit={first}"),
    "budgets": ("meter", "/api/budgets"),
    "budget": ("meter", "/api/budgets/{budget}"),
    "budget_children": ("meter", "/api/budgets/{budget}/children"),
    "hold": ("meter", "/api/holds/{hold}"),
    "review": ("operator", "/api/review?limit={page}"),
    "status": ("operator", "/api/status"),
    "metrics": ("operator", "/metrics"),
    "ready": ("operator", "/ready"),
    "health": ("operator", "/health"),
}

Script = Generator[tuple[str, dict[str, object]], dict[str, Any], None]
"""One client: what it posts, given each answer."""


class Served(NamedTuple):
    """A running service, a token for each role, and the ids to ask it about."""

    url: str
    book: Book
    tokens: dict[str, str]
    ids: dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    chains.add_arguments(parser, 1_000_000)
    parser.add_argument("--small", type=int, default=10_000, metavar="N", help="events (10,000)")
    parser.add_argument("--database", choices=("postgres", "sqlite"), default="postgres")
    parser.add_argument("--requests", type=int, default=200, metavar="N", help="a route (200)")
    parser.add_argument("--seconds", type=float, default=3, help="the length of a turn (3)")
    parser.add_argument("--runs", type=int, default=5, metavar="N", help="turns of each side (5)")


def measure(arguments: argparse.Namespace) -> dict[str, object]:
    if min(arguments.runs, arguments.requests) < 1 or not arguments.seconds > 0:
        raise SystemExit("error: --runs, --requests and --seconds must be above 0")
    with ExitStack() as stack:
        postgres = stack.enter_context(servers.postgres())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        small = stack.enter_context(chains.played(arguments.small))
        with _service(small, postgres.new_database()) as ours, _bare(postgres) as bare:
            holds = _holds(ours, bare, arguments.seconds, arguments.runs)
        large = stack.enter_context(
            chains.chosen(arguments.events, arguments.rpc, arguments.escrow)
        )
        served = {}
        for name, chain in ("small", small), ("large", large):
            on_file = arguments.database == "sqlite"
            location = str(folder / f"{name}.db") if on_file else postgres.new_database()
            served[name] = stack.enter_context(_service(chain, location))
        reads = {name: _read(served, *read, arguments.requests) for name, read in READS.items()}
    worst = max(reads, key=lambda name: reads[name]["ratio"])
    return {
        "read_ratio": reads[worst]["ratio"],
        "worst_read": worst,
        **holds,
        "database": arguments.database,
        "events": {"small": small.events, "large": large.events},
        "reads": reads,
    }


def _read(served: dict[str, Served], role: str, path: str, requests: int) -> dict[str, Any]:
    waits: dict[str, list[float]] = {name: [] for name in served}
    sizes = {}
    both = list(served.items())
    for name, each in (both + both[::-1]) * (requests // 2 + 6):  # neither is always first
        headers = {"Authorization": f"Bearer {each.tokens[role]}"}
        target, started = each.url + path.format(page=PAGE, **each.ids), time.perf_counter()
        answer = urllib3.request("GET", target, headers=headers, retries=False)
        waits[name].append(time.perf_counter() - started)
        if answer.status != 200:
            raise SystemExit(f"error: {path} answered {answer.status}: {answer.data[:200]!r}")
        sizes[name] = len(answer.data)
    warm = {name: each[10:] for name, each in waits.items()}
    ratio = statistics.median(warm["large"]) / statistics.median(warm["small"])
    sides = {name: _percentiles(each) | {"bytes": sizes[name]} for name, each in warm.items()}
    return {"ratio": round(ratio, 2), **sides}


def _holds(ours: Served, bare: str, seconds: float, turns: int) -> dict[str, object]:
    budget, spent = ours.ids["budget"], []

    def metering() -> Script:
        while True:
            reserve = {"type": "reserve", "budget": budget, "amount": str(HOLD), "seconds": 3600}
            hold = (yield "/api/holds", reserve)["position"]
            yield "/api/holds", {"type": "dispatch", "hold": hold}
            receipt = yield "/api/holds", {"type": "reconcile", "hold": hold, "cost": str(COST)}
            spent.append(int(receipt["outcome"]["committed"]))

    def transferring() -> Script:
        while True:
            yield "/transfers", {"source": 1, "target": 2, "amount": COST}

    sides = {"baseline": (bare, transferring), "holds": (ours.url, metering)}
    rates: dict[str, list[float]] = {name: [] for name in sides}
    waits: dict[str, list[float]] = {name: [] for name in sides}
    for _, (name, (url, script)) in itertools.product(range(turns), sides.items()):
        started = time.perf_counter()
        done = asyncio.run(_turn(url, ours.tokens["meter"], script, started + seconds))
        rates[name].append(len(done) / (time.perf_counter() - started))
        waits[name] += done
    with ours.book.reading() as store:
        if (committed := state.budget(store, budget).committed) != sum(spent):
            raise SystemExit(f"error: the book has {committed}, its clients were told {sum(spent)}")
    rate = {name: statistics.median(each) for name, each in rates.items()}
    return {
        "holds_ratio": round(rate["holds"] / rate["baseline"], 2),
        "clients": CALLERS,
        **{name: {"a_second": round(rate[name]), **_percentiles(waits[name])} for name in sides},
    }


async def _turn(url: str, token: str, script: Callable[[], Script], until: float) -> list[float]:
    """Plain sockets, so that the clients take little of the machine from the servers."""
    host, port = url.removeprefix("http://").split(":")
    common = f"Host: {host}\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json"
    waits: list[float] = []

    async def client() -> None:
        reader, writer = await asyncio.open_connection(host, int(port))
        path, body = next(steps := script())
        while (started := time.perf_counter()) < until:
            text = json.dumps(body)
            head = f"Idempotency-Key: {secrets.token_hex(8)}\r\nContent-Length: {len(text)}"
            writer.write(f"POST {path} HTTP/1.1\r\n{common}\r\n{head}\r\n\r\n{text}".encode())
            headers = await reader.readuntil(b"\r\n\r\n")
            length = headers.partition(b"content-length: ")[2].partition(b"\r")[0]
            answer = await reader.readexactly(int(length))
            if not headers.startswith(b"HTTP/1.1 200"):
                raise SystemExit(f"error: {path} answered {answer!r}")
            waits.append(time.perf_counter() - started)
            path, body = steps.send(json.loads(answer))
        writer.close()

    await asyncio.gather(*(client() for _ in range(CALLERS)))
    return waits


@contextmanager
def _service(chain: chains.Chain, location: str) -> Iterator[Served]:
    print(f"Syncing and serving {chain.events:,} events", file=sys.stderr)
    secret = secrets.token_hex(32)
    with Book.open(location, create=True) as book:
        sync(book, Node(chain.url), chain.escrow)
        ids, now = _busiest(book), int(time.time())
        found(book, key := Key(secret), [Key.generate().address for _ in range(2)])
        with Budgets(book, key) as budgets:
            grant = Grant(ids["asset"], str(CEILING), "agent", "meter", now + 86_400)
            ids["budget"] = budgets.decide(grant).position
            ids["hold"] = budgets.decide(Reserve(ids["budget"], "1", 86_400), by="meter").position
        holders = {"funder": ids["funder"], "payee": ids["payee"], "meter": "meter"}
        tokens = {}
        with book.writing() as writer:
            for role in *holders, "operator":
                kind: credentials.Kind = "agent" if role in holders else "operator"
                terms = kind, holders.get(role, role), credentials.SCOPES[kind]
                issued = credentials.issue(writer, *terms, expires=now + 86_400, by=role, now=now)
                tokens[role] = issued[1]
            if writer.store.dialect == "postgresql":
                writer.store.query("ANALYZE")  # as autovacuum would within a minute
        command = ["-m", "claimbook", "serve", "--rpc", chain.url, "--escrow", chain.escrow]
        command += ["--stale-after", "3650d"]  # the chain has stood still since it was played
        variables = {"CLAIMBOOK_BOOK": location, "CLAIMBOOK_BOOK_KEY": secret}
        # Its first reconciliation is left to end: the next comes an hour later.
        with runs.server(command, variables, "/metrics", b"verdict_age_seconds ", 3) as (url, _):
            yield Served(url, book, tokens, ids)


def _busiest(book: Book) -> dict[str, Any]:
    most = "GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1"
    with book.reading() as store:
        [(payee,)] = store.query(f"SELECT beneficiary FROM allocation {most}")
        [(deposit, allocation)] = store.query(
            "SELECT deposit.id, max(allocation.id) FROM allocation JOIN deposit USING (fund)"
            f" WHERE due IS NOT NULL {most}"
        )
        [(first, asset)] = store.query(
            "SELECT deposit.id, asset FROM deposit JOIN fund ON fund.id = deposit.fund"
            " ORDER BY deposit.fund LIMIT 1"
        )
    parties = {"funder": funder_of(deposit), "payee": payee}
    return parties | {"deposit": deposit, "allocation": allocation, "first": first, "asset": asset}


@contextmanager
def _bare(postgres: servers.Postgres) -> Iterator[str]:
    with psycopg.connect(location := postgres.new_database(), autocommit=True) as plain:
        plain.execute(TABLES)
    variables = {"DATABASE": location, "PYTHONPATH": str(Path(__file__).parents[1])}
    with runs.server(["-m", __name__], variables, "/openapi.json", b"transfers", 1) as (url, _):
        yield url


def _percentiles(waits: list[float]) -> dict[str, float]:
    ordered = sorted(waits)
    return {f"p{p}_ms": round(ordered[len(ordered) * p // 100] * 1000, 2) for p in (50, 99)}


class Transfer(BaseModel):
    source: int
    target: int
    amount: int


def _serve_baseline(location: str, port: int) -> None:
    """One asynchronous route, a connection for each client, and no middleware."""
    idle: asyncio.Queue[psycopg.AsyncConnection[Any]] = asyncio.Queue()

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        for _ in range(CALLERS):
            idle.put_nowait(await psycopg.AsyncConnection.connect(location, autocommit=True))
        yield

    app = FastAPI(lifespan=lifespan)

    @app.post("/transfers")
    async def transfer(asked: Transfer) -> dict[str, bool]:
        connection = await idle.get()
        await connection.execute(TRANSFER, dict(asked), prepare=True)
        idle.put_nowait(connection)
        return {"done": True}

    uvicorn.run(app, host=servers.LOOPBACK, port=port, log_level="warning", access_log=False)


if __name__ == "__main__":
    _serve_baseline(os.environ["DATABASE"], int(sys.argv[-1]))
