"""`reconcile`, `export` and `verify` on a long book, beside Envio's sync of the same chain.

Each is timed from its process's start to its exit, and must give the verdict `ok`. The holds are
metered calls: three decisions each, all with request keys, and a tenth of all decisions refused.
"""

import argparse
import os
import secrets
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import servers
from benchmarks import chains, envio, holds, runs, sync
from benchmarks.chains import Chain
from benchmarks.runs import Run
from claimbook.bridge.statements.folios import carry_forward
from claimbook.ledger.book import Book
from claimbook.ledger.budgets.deciding import found
from claimbook.ledger.budgets.desk import Desk
from claimbook.ledger.budgets.requests import Ask, Grant
from claimbook.ledger.signatures import Signer

EVENTS = 1_000_000
EVENTS_A_HOLD = 10
STATEMENT_RUNS = 7


class Kept(NamedTuple):
    """A book of one chain, and of holds."""

    place: str
    secret: bytes
    records: int
    holds: int
    deposits: dict[str, int]
    """How many records each has."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    chains.add_arguments(parser, EVENTS)
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="runs of each side (3)")
    parser.add_argument("--postgres", action="store_true", help="keep the books there")


def measure(arguments: argparse.Namespace) -> dict[str, object]:
    if arguments.runs < 1:
        raise SystemExit("error: --runs must be at least 1")
    with (
        chains.chosen(arguments.events, arguments.rpc, arguments.escrow) as chain,
        kept(chain, postgres=arguments.postgres) as book,
    ):
        with servers.postgres() as server:
            peer = envio.events_a_second(chain, server, arguments.runs)
        sides = audit(chain, book, arguments.runs)
        with (
            chains.played(max(chain.events // 10, 1)) as short,
            kept(short, postgres=arguments.postgres) as tenth,
        ):
            statement = statements(book, tenth)

    rates = {name: book.records / run.seconds for name, run in sides.items()}
    return {
        "events": chain.events,
        "holds": book.holds,
        "records": book.records,
        "runs": arguments.runs,
        "reconcile_ratio": round(rates["reconcile"] / peer, 2),
        "verify_ratio": round(rates["verify"] / peer, 2),
        "peak_mb": round(max(run.peak_mb for run in sides.values())),
        "envio": {"events_a_second": round(peer)},
        **{
            name: {
                "records_a_second": round(rates[name]),
                "seconds": round(run.seconds, 2),
                "peak_mb": round(run.peak_mb),
            }
            for name, run in sides.items()
        },
        "statement": statement,
    }


@contextmanager
def kept(chain: Chain, *, postgres: bool = False) -> Iterator[Kept]:
    """A new book with all of a chain's events, and a hold for each ten of them."""
    print(f"Making a book of {chain.events:,} events", file=sys.stderr)
    with ExitStack() as stack:
        if postgres:
            place = stack.enter_context(servers.postgres()).new_database()
        else:
            place = str(Path(stack.enter_context(tempfile.TemporaryDirectory()), "book.db"))
        sync.sync(chain, place)
        secret = secrets.token_bytes(32)
        with Book.open(place) as book:
            _meter(book, Signer(secret), max(chain.events // EVENTS_A_HOLD, 1))
            carry_forward(book)  # as `serve` does, which gives `reconcile` more to check
            with book.reading() as store:
                [(made,)] = store.query("SELECT count(*) FROM hold")
                sizes = store.query(
                    "SELECT id, count(*) FROM deposit JOIN record USING (fund) GROUP BY id"
                )
            records = book.head().position
        yield Kept(place, secret, records, made, dict(sizes))


def audit(chain: Chain, book: Kept, times: int) -> dict[str, Run]:
    """The three commands, in turns."""
    signer = Signer(book.secret).address
    measured: dict[str, list[Run]] = {"reconcile": [], "export": [], "verify": []}
    for turn in range(1, times + 1):
        with tempfile.TemporaryDirectory() as package:
            options = {
                "reconcile": ("--book", book.place, "--rpc", chain.url),
                "export": ("--book", book.place, package),
                "verify": (package, "--signer", signer),
            }
            for name, each in measured.items():
                each.append(run := _claimbook(book, name, *options[name]))
                print(f"Run {turn}, {name}: {run.seconds:.1f} s", file=sys.stderr)
    return {name: runs.typical(each) for name, each in measured.items()}


def statements(whole: Kept, tenth: Kept) -> dict[str, object]:
    """The statement of the short book's median deposit, and of the long one's most like it."""
    sizes = sorted(tenth.deposits.values())
    size = sizes[len(sizes) // 2]
    books = {"whole": whole, "tenth": tenth}
    chosen = {
        name: min(book.deposits.items(), key=lambda deposit: abs(deposit[1] - size))
        for name, book in books.items()
    }
    measured: dict[str, list[Run]] = {name: [] for name in books}
    for _ in range(STATEMENT_RUNS):
        for name, book in books.items():
            options = "--book", book.place, "--deposit", chosen[name][0]
            measured[name].append(_claimbook(book, "statement", *options))
    seconds = {name: runs.typical(each).seconds for name, each in measured.items()}
    return {
        "time_ratio": round(seconds["whole"] / seconds["tenth"], 2),
        **{
            name: {"deposit_records": chosen[name][1], "seconds": round(seconds[name], 3)}
            for name in books
        },
    }


def _claimbook(book: Kept, *arguments: str) -> Run:
    command = [*runs.CLAIMBOOK, *arguments, "--json"]
    return runs.run(command, environment=os.environ | {"CLAIMBOOK_BOOK_KEY": book.secret.hex()})


def _meter(book: Book, key: Signer, count: int) -> None:
    with book.writing() as writer:
        found(writer, key.address, [Signer().address, Signer().address])
        [(asset,)] = writer.store.query("SELECT min(id) FROM asset")
    with Desk(book, key) as desk:
        grant = Grant(asset, str(holds.CEILING), "agent", "meter", int(time.time()) + 86_400)
        load = holds.Load(desk, desk.decide(Ask("funder", grant)).accepted().position)
        size = min(count, holds.BATCH)
        ask = load.caller(size)
        # Three turns make a batch of holds, and after every third batch comes one of refusals.
        batches = -(-count // size)
        for _ in range(3 * batches + batches // 3):
            ask()
