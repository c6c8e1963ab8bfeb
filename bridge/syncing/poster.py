"""Getting batches of finalized events into the book, each event at most once.

A batch is drafted without the book's lock, while the one before it is being stored. The draft is
kept only if the book then stands exactly where it assumed, as the head's hash shows. If another
writer has come between, it is drafted again under the lock.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from claimbook.bridge.events import Event
from claimbook.bridge.syncing.cursor import Source, follow, journal_id, read_cursor
from claimbook.bridge.syncing.postings import Postings, draft_postings, read_footing
from claimbook.ledger.assets import Asset
from claimbook.ledger.book import Book
from claimbook.ledger.errors import Broken

Describe = Callable[[list[str]], Iterable[tuple[str | None, int | None]]]
"""Gives a token's symbol and decimals, as far as it has them."""


class FinalBlock(Protocol):
    """A finalized block."""

    @property
    def number(self) -> int: ...
    @property
    def time(self) -> int: ...


@dataclass
class Batch:
    """A verified run of finalized events, ready for one transaction."""

    events: Sequence[Event]
    described: dict[str, Asset]
    postings: Postings
    complete_through: FinalBlock | None
    """A block at or below which the escrow has no events after these."""


class Poster:
    """Posts one escrow's batches. Each is prepared once the one before it is being stored."""

    def __init__(self, book: Book, source: Source, describe: Describe) -> None:
        self._book, self._source, self._describe = book, source, describe
        self._storing: Postings | None = None

    def prepare(self, events: Sequence[Event], complete_through: FinalBlock | None = None) -> Batch:
        """Do all that needs no lock, so that no other writer waits on that or on the node."""
        journal = self._journal
        with self._book.reading() as store:
            footing = read_footing(store, journal, self._source, events, self._storing)
        said = zip(footing.unregistered, self._describe(footing.unregistered), strict=True)
        described = {token: Asset(self._source.chain, token, *words) for token, words in said}
        return Batch(events, described, draft_postings(footing, described), complete_through)

    def commit(self, batch: Batch, book: Book, on_storing: Callable[[], object] = object) -> int:
        """Store a batch by way of `book`, and return how many of its events were new.

        `on_storing` is called once only the database's part is left.
        """
        postings, journal = batch.postings, self._journal
        with book.writing() as writer:
            place = read_cursor(writer.store, journal)
            if place.halted:
                raise Broken(f"the sync of {self._source.address} is halted: {place.halted}")
            if postings.draft.after != writer.head:
                footing = read_footing(writer.store, journal, self._source, batch.events)
                postings = draft_postings(footing, batch.described)
            self._storing, batch.events = postings, ()  # the next batch needs their memory
            on_storing()
            postings.store(writer)
            if (final := batch.complete_through) and final.number > place.final_block:
                writer.store.query(
                    "UPDATE cursor SET final_block = ?, final_time = ? WHERE journal = ?",
                    *(final.number, final.time, journal),
                )
        return postings.posted

    @cached_property
    def _journal(self) -> int:
        with self._book.reading() as store:
            if (journal := journal_id(store, self._source)) is not None:
                return journal
        with self._book.writing() as writer:
            return follow(writer, self._source)


def post(
    book: Book,
    source: Source,
    events: Sequence[Event],
    describe: Describe,
    complete_through: FinalBlock | None = None,
) -> int:
    """Post one batch, and return how many of its events were new."""
    poster = Poster(book, source, describe)
    return poster.commit(poster.prepare(events, complete_through), book)
