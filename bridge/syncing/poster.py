"""Getting batches of finalized events into the book, each event at most once.

A batch is drafted without the book's lock, while the one before it is being stored. The draft is
kept only if the book then stands exactly where it assumed, as the head's hash shows. If another
writer has come between, it is drafted again under the lock.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from claimbook.bridge.events import Observation
from claimbook.bridge.syncing.cursor import Source, follow, journal_id, read_cursor
from claimbook.bridge.syncing.postings import Postings, draft_postings
from claimbook.bridge.syncing.standing import Look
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

    events: Sequence[Observation]
    postings: Postings
    complete_through: FinalBlock | None
    """A block at or below which the escrow has no events after these."""


class Poster:
    """Posts one escrow's batches. Each is prepared once the one before it is being stored."""

    def __init__(self, book: Book, source: Source, describe: Describe, writes: Book) -> None:
        """`writes` is the same book, as it is to be written: perhaps from another process."""
        self._book, self._source, self._describe, self._writes = book, source, describe, writes
        self._storing: Postings | None = None
        self._described: dict[str, Asset] = {}

    def prepare(
        self, events: Sequence[Observation], complete_through: FinalBlock | None = None
    ) -> Batch:
        """Do all that needs no lock, so that no other writer waits on that or on the node."""
        postings = self._draft(self._book.reading, events, self._storing)
        return Batch(events, postings, complete_through)

    def commit(self, batch: Batch, on_storing: Callable[[], object] | None = None) -> int:
        """Store a batch, and return how many of its events were new.

        `on_storing` is called once only the database's part is left.
        """
        postings, journal = batch.postings, self._journal
        with self._writes.writing() as writer:
            place = read_cursor(writer.store, journal)
            if place.halted:
                raise Broken(f"the sync of {self._source.address} is halted: {place.halted}")
            if postings.draft.after != writer.head:
                postings = self._draft(lambda: nullcontext(writer.store), batch.events)
            self._storing, batch.events = postings, ()  # the next batch needs their memory
            if on_storing:
                on_storing()
            postings.store(writer)
            if (final := batch.complete_through) and final.number > place.final_block:
                writer.store.query(
                    "UPDATE cursor SET final_block = ?, final_time = ? WHERE journal = ?",
                    *(final.number, final.time, journal),
                )
        return postings.posted

    def _draft(
        self, look: Look, events: Sequence[Observation], storing: Postings | None = None
    ) -> Postings:
        return draft_postings(look, self._journal, self._source, events, self._assets, storing)

    def _assets(self, tokens: list[str]) -> dict[str, Asset]:
        """The node is asked once, so that no draft under the lock has to wait for it."""
        new = [token for token in tokens if token not in self._described]
        for token, said in zip(new, self._describe(new), strict=True):
            self._described[token] = Asset(self._source.chain, token, *said)
        return self._described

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
    events: Sequence[Observation],
    describe: Describe,
    complete_through: FinalBlock | None = None,
) -> int:
    """Post one batch, and return how many of its events were new."""
    poster = Poster(book, source, describe, book)
    return poster.commit(poster.prepare(events, complete_through))
