"""A cold sync into SQLite and into PostgreSQL, beside Envio's from the same node.

Each side is timed from its process's start to its exit, into an empty database. The sides take
turns, so that a slow spell of the machine falls on them all, and must end with the same contents.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import servers
from benchmarks import chains, envio, runs
from benchmarks.chains import Chain
from benchmarks.envio import Contents, Envio
from benchmarks.runs import Run
from claimbook.ledger.book import Book

EVENTS = 300_000
LONG_EVENTS = 1_000_000
BOOKS = "sqlite", "postgres"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    chains.add_arguments(parser, EVENTS)
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="runs of each side (3)")
    parser.add_argument(
        "--envio-blocks",
        type=int,
        default=envio.BLOCK_INTERVAL,
        metavar="N",
        help="the blocks in each of Envio's requests (%(default)s)",
    )
    parser.add_argument(
        "--long",
        type=int,
        nargs="?",
        const=LONG_EVENTS,
        metavar="N",
        help=f"also sync a longer chain ({LONG_EVENTS:,} events), to see how time and memory grow",
    )
    parser.add_argument("--long-rpc", metavar="URL", help="the longer chain, if played already")
    parser.add_argument("--long-escrow", metavar="ADDRESS", help="the escrow on that node")


def measure(arguments: argparse.Namespace) -> dict[str, object]:
    if arguments.runs < 1:
        raise SystemExit("error: --runs must be at least 1")
    with (
        chains.chosen(arguments.events, arguments.rpc, arguments.escrow) as chain,
        envio.installed(arguments.envio_blocks) as peer,
    ):
        sides = _race(chain, arguments.runs, peer)
    figures: dict[str, object] = {
        "events": chain.events,
        "runs": arguments.runs,
        **{f"{b}_ratio": round(sides["envio"].seconds / sides[b].seconds, 2) for b in BOOKS},
        "peak_mb": round(_peak(sides)),
        **_details(chain, sides),
    }
    if arguments.long or arguments.long_rpc or arguments.long_escrow:
        with chains.chosen(arguments.long, arguments.long_rpc, arguments.long_escrow) as long:
            long_sides = _race(long, arguments.runs)
        growth = long.events / chain.events
        figures["long"] = {
            "events": long.events,
            **{
                f"{b}_time_an_event_ratio": round(
                    long_sides[b].seconds / sides[b].seconds / growth, 2
                )
                for b in BOOKS
            },
            "peak_mb": round(_peak(long_sides)),
            "peak_ratio": round(_peak(long_sides) / _peak(sides), 2),
            **_details(long, long_sides),
        }
    return figures


def sync(chain: Chain, book: str) -> Run:
    """Run `claimbook sync` as a user does."""
    options = "--rpc", chain.url, "--escrow", chain.escrow, "--book", book
    return runs.run([sys.executable, "-m", "claimbook", "sync", *options])


def contents(location: str) -> Contents:
    """What Claimbook wrote."""
    with Book.open(location) as book, book.reading() as store:
        [(events,)] = store.query("SELECT count(sequence) FROM record")
        [(movements,)] = store.query("SELECT count(*) FROM movement")
        balances = store.query("SELECT id, name, balance FROM account JOIN deposit USING (fund)")
        allocations = store.query("SELECT id, state, due, unpaid FROM allocation")
    return Contents(
        events,
        movements,
        {f"{deposit} {name}": int(balance) for deposit, name, balance in balances},
        {row[0]: tuple(row[1:]) for row in allocations},
    )


def require_same(chain: Chain, written: dict[str, Contents]) -> None:
    """Stop, unless every side has all the chain's events and made the same of them."""
    (first, expected), *_ = written.items()
    for side, found in written.items():
        if found.events != chain.events:
            raise SystemExit(f"error: {side} has {found.events:,} of {chain.events:,} events")
        for part in Contents._fields:
            if getattr(found, part) != getattr(expected, part):
                raise SystemExit(f"error: {first} and {side} end with different {part}")


def _race(chain: Chain, times: int, peer: Envio | None = None) -> dict[str, Run]:
    measured: defaultdict[str, list[Run]] = defaultdict(list)
    for turn in range(1, times + 1):
        written = {}
        for side in (*BOOKS, "envio") if peer else BOOKS:
            # A server for each, so that none pays for another's checkpoint or vacuum.
            with tempfile.TemporaryDirectory() as folder, servers.postgres() as postgres:
                place = (
                    str(Path(folder, "book.db")) if side == "sqlite" else postgres.new_database()
                )
                if peer and side == "envio":
                    run, written[side] = peer.sync(chain, place), envio.contents(place)
                else:
                    run, written[side] = sync(chain, place), contents(place)
            measured[side].append(run)
            print(f"Run {turn}, {side}: {run.seconds:.1f} s, {run.peak_mb:.0f} MB", file=sys.stderr)
        require_same(chain, written)
    return {side: runs.typical(each) for side, each in measured.items()}


def _peak(sides: dict[str, Run]) -> float:
    return max(sides[book].peak_mb for book in BOOKS)


def _details(chain: Chain, sides: dict[str, Run]) -> dict[str, object]:
    return {
        side: {
            "events_a_second": round(chain.events / run.seconds),
            "seconds": round(run.seconds, 2),
            "peak_mb": round(run.peak_mb),
        }
        for side, run in sides.items()
    }
