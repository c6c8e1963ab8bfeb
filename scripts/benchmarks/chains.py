"""The played chains that the benchmarks read."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import servers
import workload
from claimbook.bridge.abi import parse_address
from claimbook.bridge.journal import sequence_of

SEED = 1


@dataclass(frozen=True)
class Chain:
    """A node, and an escrow on it whose events are all final."""

    url: str
    id: int
    escrow: str
    events: int
    first_block: int
    last_block: int

    @classmethod
    def at(cls, url: str, escrow: str) -> "Chain":
        """Describe a chain that has been played already."""
        node, escrow = servers.Anvil(url), parse_address(escrow)
        head, origin = workload.head(node, escrow), workload.read(node, escrow, "ORIGIN")
        chain = int(node.call("eth_chainId"), 16)
        return cls(url, chain, escrow, sequence_of(head.mark), int.from_bytes(origin), head.block)


@contextmanager
def played(events: int) -> Iterator[Chain]:
    """A new node with a workload of this many events. A million take 2.5 GB."""
    print(f"Playing {events:,} events", file=sys.stderr)
    with quick_node() as node:
        yield Chain.at(node.url, workload.play(node.url, events, SEED).escrow)


@contextmanager
def quick_node() -> Iterator[servers.Anvil]:
    """A new node that a long history does not slow down."""
    # Plain anvil hashes its whole state for every block, so a long history takes quadratic time.
    # A fork computes no state root, and a fork of an empty chain has nothing to fetch.
    fork = "--no-storage-caching", "--no-rate-limit", "--prune-history", "--fork-url"
    with servers.anvil() as empty, servers.anvil(*fork, empty.url) as node:
        yield node


def add_arguments(parser: argparse.ArgumentParser, events: int) -> None:
    """The options that choose a chain: so many events by default, or one that is played already."""
    parser.add_argument(
        "--events", type=int, default=events, metavar="N", help=f"how many to play ({events:,})"
    )
    parser.add_argument("--rpc", metavar="URL", help="read this node, and play nothing")
    parser.add_argument("--escrow", metavar="ADDRESS", help="the escrow on that node")


@contextmanager
def chosen(events: int, url: str | None, escrow: str | None) -> Iterator[Chain]:
    """The chain at this URL, or else a new one."""
    if url and escrow:
        yield Chain.at(url, escrow)
    elif url or escrow:
        raise SystemExit("error: a chain that is played already needs both its node and its escrow")
    else:
        with played(events) as chain:
            yield chain
