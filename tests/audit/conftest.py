"""A played chain, a book of it on each database, and ways to make that book wrong."""

from typing import NamedTuple

import pytest

import servers
import workload
from claimbook import Book, Node
from claimbook.bridge.syncing.sync import sync
from claimbook.ledger import records


class Played(NamedTuple):
    anvil: servers.Anvil
    escrow: str
    events: int
    tokens: tuple[str, str]


@pytest.fixture(scope="session")
def chain():
    """A workload that meets every path. No test changes it."""
    with servers.anvil() as anvil:
        play = workload.play(anvil.url, 400, seed=2)
        yield Played(anvil, play.escrow, play.events, play.tokens)


@pytest.fixture
def book(chain, book_url):
    with Book.open(book_url, create=True) as book:
        sync(book, Node(chain.anvil.url), chain.escrow)
        yield book


@pytest.fixture
def tamper():
    """Changes a book behind its triggers, and covers the traces in its hash chain."""

    def change(book, *statements, rehash=True):
        with book.writing() as writer, writer.store.unguarded():
            store, digest = writer.store, records.EMPTY.hash
            for statement in statements:
                store.query(statement)
            for record in list(records.history(store)) if rehash else ():
                digest = record.hash_after(digest)
                store.query(
                    "UPDATE record SET hash = ? WHERE position = ?", digest, record.position
                )

    return change
