"""Which escrows a book follows, and how far it has got with each."""

from typing import NamedTuple

import msgspec

from claimbook.bridge.events import decode
from claimbook.bridge.journal import START, Mark, mark_of
from claimbook.ledger.book import Book
from claimbook.ledger.store import Store
from claimbook.ledger.writer import Writer

KIND = "journal"
BRIDGE = "bridge"
"""The actor of the records that the bridge makes of its own accord."""


class Source(NamedTuple):
    """An escrow on a chain. With a sequence number, it is an event's coordinate."""

    chain: int
    address: str


class Cursor(NamedTuple):
    """A book's place in one escrow's journal."""

    mark: Mark = START
    block: int = 0
    block_hash: str | None = None
    """The block of the latest event in the book."""
    final_block: int = 0
    final_time: int = 0
    """The finalized block through which the book is known to be complete."""
    halted: str | None = None
    """Why nothing more is posted until someone has checked, if that is so."""


def cursor(book: Book, source: Source) -> Cursor:
    """Where the book stands."""
    with book.reading() as store:
        journal = journal_id(store, source)
        return Cursor() if journal is None else read_cursor(store, journal)


def halt(book: Book, source: Source, reason: str) -> None:
    """Stop every bridge from posting this escrow's events."""
    _set_halted(book, source, reason)


def resume(book: Book, source: Source) -> None:
    """Undo `halt`."""
    _set_halted(book, source, None)


def sources(store: Store) -> dict[int, Source]:
    """Every escrow that the book follows, by the id of its journal."""
    rows = store.query("SELECT id, chain, address FROM journal ORDER BY id")
    return {journal: Source(chain, address) for journal, chain, address in rows}


def journal_id(store: Store, source: Source) -> int | None:
    """The id of an escrow's journal, if the book follows it."""
    rows = store.query("SELECT id FROM journal WHERE chain = ? AND address = ?", *source)
    return rows[0][0] if rows else None


def follow(writer: Writer, source: Source) -> int:
    """The id of an escrow's journal, which the book starts to follow if it does not yet."""
    journal = journal_id(writer.store, source)
    if journal is None:
        journal = writer.append(KIND, msgspec.json.encode(source._asdict()), actor=BRIDGE)
        writer.store.query("INSERT INTO journal VALUES (?, ?, ?)", journal, *source)
        writer.store.query("INSERT INTO cursor VALUES (?, 0, 0, NULL)", journal)
    return journal


def read_cursor(store: Store, journal: int) -> Cursor:
    """Where a cut of the book stands. The history says so itself, so the two cannot part."""
    [progress] = store.query(
        "SELECT final_block, final_time, halted FROM cursor WHERE journal = ?", journal
    )
    latest = store.query(
        "SELECT body FROM record WHERE journal = ? ORDER BY sequence DESC LIMIT 1", journal
    )
    if not latest:
        return Cursor(START, 0, None, *progress)
    event = decode(latest[0][0])
    return Cursor(mark_of(event), event.provenance.block, event.provenance.block_hash, *progress)


def _set_halted(book: Book, source: Source, reason: str | None) -> None:
    with book.writing() as writer:
        journal = follow(writer, source)
        writer.store.query("UPDATE cursor SET halted = ? WHERE journal = ?", reason, journal)
