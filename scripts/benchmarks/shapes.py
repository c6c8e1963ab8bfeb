"""Each feature through each interface, on a small book and on large ones of odd shapes.

Read along a row: a feature whose job is one page, or one deposit, should take the same time on
every book. A command is run once, from start to exit. All else is the median of a few uses, and
its memory is the peak of the process that served it meanwhile: for MCP and the page, the service.
"""

import argparse
import re
import secrets
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import servers
from benchmarks import features, remote_features, runs, shaping
from benchmarks.features import Case
from benchmarks.shaping import AGENT, FUNDER, Shape
from claimbook import Book, Budgets, Key, found
from claimbook.ledger import credentials
from claimbook.ledger.budgets.requests import Grant

SIZE = 100_000
USES = 5
HEAVY = {"web3", "eth_account", "eth_abi", "sqlalchemy", "pydantic", "fastapi", "psycopg", "rich"}
"""The imports that are worth naming."""

Timed = tuple[str, str, runs.Run]
"""A feature, its interface, and what it took."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--size", type=int, default=SIZE, metavar="N", help=f"jobs ({SIZE:,})")
    parser.add_argument("--postgres", action="store_true", help="keep the books there")
    parser.add_argument("--only", nargs="+", choices=shapes(SIZE), help="these books alone")


def shapes(size: int) -> dict[str, Shape]:
    """The books. That of many tokens has ten deposits in each."""
    tokens = max(size // 200, 1)
    return {
        "small": Shape(deposits=25, jobs=25, open_every=2),
        "deposits": Shape(deposits=size, open_every=10),
        "open": Shape(deposits=1, jobs=size),
        "tokens": Shape(deposits=10 * tokens, tokens=tokens, open_every=3),
    }


def measure(arguments: argparse.Namespace) -> dict[str, object]:
    if arguments.size < 1:
        raise SystemExit("error: --size must be at least 1")
    chosen = {n: s for n, s in shapes(arguments.size).items() if n in (arguments.only or [n])}
    rows: defaultdict[str, dict[str, dict[str, object]]] = defaultdict(lambda: defaultdict(dict))
    starts: dict[str, object] = {}
    with ExitStack() as stack:
        postgres = stack.enter_context(servers.postgres()) if arguments.postgres else None
        with ThreadPoolExecutor() as pool:  # nothing is timed until all are played
            played = list(pool.map(stack.enter_context, map(shaping.played, chosen.values())))
        for name, chain in zip(chosen, played, strict=True):
            print(f"Timing {name}: {chain.events:,} events", file=sys.stderr)
            with tempfile.TemporaryDirectory() as folder:
                location = postgres.new_database() if postgres else f"{folder}/book.db"
                case = Case(chain, location, Path(folder), secrets.token_hex(32))
                for feature, interface, run in _timed(case):
                    figures = {"seconds": round(run.seconds, 4), "peak_mb": round(run.peak_mb)}
                    rows[feature][interface][name] = figures
                    if interface == "CLI":
                        starts.setdefault(feature, _start_up(run.notes))
    return {
        "events": {name: chain.events for name, chain in zip(chosen, played, strict=True)},
        "features": rows,
        "start_up": starts,
    }


def table(figures: Mapping[str, Any]) -> Iterator[str]:
    """A row for each feature and interface, and a column for each book."""

    def row(feature: str, interface: str, cells: list[str]) -> str:
        return f"{feature:<28}{interface:<7}" + "".join(f"{cell:>20}" for cell in cells)

    yield row("", "", list(figures["events"]))
    yield row("events", "", [f"{events:,}" for events in figures["events"].values()])
    for feature, interfaces in figures["features"].items():
        for interface, books in interfaces.items():
            cells = [f"{b['seconds'] * 1000:,.1f} ms {b['peak_mb']:>4} MB" for b in books.values()]
            yield row(feature, interface, cells)
    yield "\nStart-up"
    for feature, start in figures["start_up"].items():
        yield f"{feature:<28}{start['seconds'] * 1000:>7,.0f} ms  {', '.join(start['imports'])}"


def _timed(case: Case) -> Iterator[Timed]:
    yield "sync", "CLI", features.command(case, features.COMMANDS["sync, nothing new"])
    _furnish(case)
    for name, text in features.COMMANDS.items():
        yield name, "CLI", features.command(case, text)
    with ProcessPoolExecutor(1, get_context("spawn")) as apart:  # or our memory would count
        in_python = apart.submit(features.in_python, case, USES).result()
    yield from ((name, "Python", run) for name, run in in_python.items())
    serve = ["-m", "claimbook", "serve", "--rpc", case.chain.url, "--escrow", case.chain.escrow]
    # Its first reconciliation is left to end: the next comes an hour later.
    with runs.server(serve, case.variables, "/metrics", b"verdict_age_seconds ", 3) as service:
        interfaces = {
            "HTTP": remote_features.over_http,
            "MCP": remote_features.over_mcp,
            "page": remote_features.on_the_page,
        }
        for interface, connect in interfaces.items():
            with connect(case, service.url) as uses:
                for name, use in uses.items():
                    yield name, interface, runs.served(use, service.process, USES)
    yield "move", "CLI", features.command(case, "book move {folder}/moved.db")
    yield from ((name, "CLI", run) for name, run in features.one_more_job(case))


def _start_up(notes: str) -> dict[str, object]:
    """How long a command spent on imports, and the heavy ones among them."""
    imports = re.findall(r"^import time: +(\d+) \| +\d+ \| +(\S+)$", notes, re.MULTILINE)
    return {
        "seconds": round(sum(int(microseconds) for microseconds, _ in imports) / 1e6, 4),
        "imports": sorted(HEAVY & {module for _, module in imports}),
    }


def _furnish(case: Case) -> None:
    """Give a synced book a key, a budget and a token for each role, and choose the ids."""
    key, now = Key(case.secret), int(time.time())
    with Book.open(case.location) as book:
        found(book, key, [Key.generate().address for _ in range(2)])
        with book.writing() as writer:
            [(deposit, allocation, asset, token)] = writer.store.query(
                "SELECT deposit.id, allocation.id, asset, token FROM allocation"
                " JOIN deposit USING (fund) JOIN fund ON fund.id = deposit.fund"
                " JOIN asset ON asset.id = fund.asset ORDER BY allocation.position LIMIT 1"
            )
            names = {"funder": FUNDER, "agent": AGENT, "meter": "meter", "operator": "operator"}
            for role, name in names.items():
                kind: credentials.Kind = "operator" if role == "operator" else "agent"
                terms = kind, name, credentials.SCOPES[kind]
                issued = credentials.issue(writer, *terms, expires=now + 86_400, by=role, now=now)
                case.tokens[role] = issued[1]
            if writer.store.dialect == "postgresql":
                writer.store.query("ANALYZE")  # as autovacuum would within a minute
        with Budgets(book, key) as budgets:
            budget = budgets.decide(Grant(asset, str(10**24), AGENT, "meter", now + 86_400))
    case.ids.update(deposit=deposit, allocation=allocation, token=token)
    case.ids.update(budget=budget.position, signer=key.address)
