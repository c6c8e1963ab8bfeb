"""Bringing a book up to an escrow's last finalized event."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from enum import StrEnum
from functools import partial
from itertools import starmap, takewhile
from operator import attrgetter
from typing import Generic, NamedTuple, TypeVar

from claimbook.bridge.abi import parse_address
from claimbook.bridge.events import Observation
from claimbook.bridge.journal import sequence_of
from claimbook.bridge.nodes import tokens
from claimbook.bridge.nodes.finality import Final, Finality
from claimbook.bridge.nodes.node import Block, Node, require_escrow
from claimbook.bridge.nodes.patience import Diverged, Misled, in_background
from claimbook.bridge.syncing.cursor import Cursor, Source, cursor, halt, resume
from claimbook.bridge.syncing.poster import Poster, post
from claimbook.bridge.syncing.reader import Reader, Tip, persist, vouches
from claimbook.ledger.apart import BookApart
from claimbook.ledger.book import Book
from claimbook.ledger.errors import Broken

EVENTS_A_COMMIT = 16_000
WORTH_A_PROCESS = 50_000
"""From how many events on a second process earns its start back."""

Progress = Callable[[int, int], None]
"""Takes how many events the book holds, and how many the escrow has."""

_T = TypeVar("_T")
_block_of = attrgetter("provenance.block")


class Waiting(StrEnum):
    """Why a sync can neither go on nor call itself caught up. Neither is a violation."""

    NO_FINALITY = "no_finality"
    FINALITY_BEHIND = "finality_behind"

    @property
    def explanation(self) -> str:
        """The state in words."""
        if self is Waiting.NO_FINALITY:
            return "the node has no finalized block yet"
        return "the node's finalized block is behind the one that the book has seen"


class SyncReport(NamedTuple):
    """Where a sync left one escrow."""

    source: Source
    posted: int
    sequence: int
    """How many of its events the book now holds."""
    pending: int
    """How many more the escrow has, which are not yet final."""
    finalized: Block | None
    confirmed: bool
    """Whether a second node holds that block final too."""
    waiting: Waiting | None

    @property
    def caught_up(self) -> bool:
        """Whether the contract's own head shows that the book holds every finalized event."""
        return self.waiting is None

    def as_json(self) -> dict[str, object]:
        """The report as plain values."""
        return {
            "chain": self.source.chain,
            "escrow": self.source.address,
            "posted": self.posted,
            "sequence": self.sequence,
            "pending": self.pending,
            "finalized_block": self.finalized and self.finalized.number,
            "confirmed": self.confirmed,
            "caught_up": self.caught_up,
            "waiting": self.waiting,
        }


def sync(book: Book, node: Node, escrow: str, on_progress: Progress | None = None) -> SyncReport:
    """Post an escrow's finalized events that the book lacks. Safe to repeat, race and kill."""
    return Bridge(node, escrow).sync(book, on_progress)


class Bridge:
    """One escrow on one chain. Making one checks the node and the address, and needs no book."""

    def __init__(self, node: Node, escrow: str) -> None:
        address = parse_address(escrow)
        persist(node, partial(require_escrow, node, address))
        self.node = node
        self.source = Source(node.chain_id, address)
        self.finality = Finality(node)
        self._reader = Reader(node, address)

    def sync(self, book: Book, on_progress: Progress | None = None) -> SyncReport:
        """Post what is final. Raises `Broken`, now and from then on, if the chain has diverged."""
        posted: list[int] = []
        attempt = partial(self._attempt, book, posted, on_progress)
        try:
            return persist(self.node, attempt, progress=lambda: sum(posted))
        except Diverged as divergence:
            halt(book, self.source, str(divergence))
            raise self._halted(str(divergence)) from None

    def recheck(self, book: Book) -> None:
        """Lift a halt if the chain continues the book after all. Raises `Broken` if it does not."""
        start = cursor(book, self.source)
        if start.halted:
            # The book's last block is checked first, and one more event proves its last digest.
            persist(self.node, lambda: next(self._reader.read(start, self._reader.tip()), None))
            resume(book, self.source)

    def _attempt(self, book: Book, posted: list[int], on_progress: Progress | None) -> SyncReport:
        start = cursor(book, self.source)
        if start.halted:
            raise self._halted(start.halted)
        seen, final = in_background(self._reader.tip), self.finality.read()
        tip = seen.result()
        if final.block and tip.block.number < final.block.number:
            tip = self._reader.tip(final.block)
        total, waiting = sequence_of(tip.head.mark), _waiting(start, final)
        sequence = sequence_of(start.mark)
        if waiting or not final.block:
            post(book, self.source, [], self._describe)
        else:
            with _for_writing(book, total - sequence) as writes:
                poster = Poster(book, self.source, self._describe, writes)
                final_batches = self._final_batches(start, tip, final.block)
                batches = _Ahead(starmap(poster.prepare, final_batches))
                for batch in batches:
                    sequence += len(batch.events)
                    posted.append(poster.commit(batch, on_storing=batches.prepare))
                    if on_progress:
                        on_progress(sequence, total)
        pending = max(0, total - sequence)
        return SyncReport(self.source, sum(posted), sequence, pending, *final, waiting)

    def _final_batches(
        self, start: Cursor, tip: Tip, finalized: Block
    ) -> Iterator[tuple[list[Observation], Block | None]]:
        """What to commit. The last batch waits until the events after it have led to the head, and
        comes with the block through which the book is then complete."""
        batch: list[Observation] = []
        beyond: Observation | None = None
        for events in self._reader.read(start, tip):
            if beyond:
                continue
            # A batch ends with a block, since that is where a node can be asked about it.
            full = len(batch) >= EVENTS_A_COMMIT
            if full and (end := bisect_left(batch, _block_of(events[0]), key=_block_of)):
                last = batch[end - 1]
                _all([partial(self._reader.require_canonical, last), partial(self._vouch, last)])
                yield batch[:end], None
                del batch[:end]
            final = events
            if events[-1].provenance.block > finalized.number:
                final = list(takewhile(lambda e: e.provenance.block <= finalized.number, events))
                beyond = events[len(final)]
            batch += final
        # The events on either side of finality, the head and finality must all be of one chain.
        edges = filter(None, (*batch[-1:], beyond))
        checks = [partial(self._reader.require_canonical, event) for event in edges]
        checks += [partial(self._reader.require_standing, each) for each in (tip.block, finalized)]
        if batch and self.finality.several:  # one node could have forged the head as well
            checks.append(partial(self._vouch, batch[-1]))
        _all(checks)
        yield batch, finalized

    def _vouch(self, event: Observation) -> None:
        """Digests are no secret, so events that fold may still be forged. Ask whoever can tell."""
        address, several = self.source.address, self.finality.several
        said = self.finality.poll(lambda node: vouches(node, address, event, by_logs=several))
        against = [node for agrees, node in said if not agrees]
        if against and 2 * len(against) >= len(said):
            raise Misled(
                f"event {event.sequence}, as it was read, is not the one that {against[0].name} "
                f"has at the end of block {_block_of(event)}: a node may be forging events"
            )

    def _describe(self, new: list[str]) -> Iterator[tokens.Description]:
        for first in range(0, len(new), tokens.TOKENS_A_CALL):
            block = self.node.block("latest")  # afresh, since a node soon drops a block's state
            if block is None:
                raise Misled(f"{self.node.name} has no latest block")
            some = new[first : first + tokens.TOKENS_A_CALL]
            yield from tokens.describe_all(self.node, some, block)

    def _halted(self, reason: str) -> Broken:
        return Broken(
            f"escrow {self.source.address} on chain {self.source.chain} is halted: {reason}. "
            "Once the node is right again, `claimbook sync --recheck` goes on"
        )


class _Ahead(Generic[_T]):
    """The same items, where the next one can be made in the background while this one is used."""

    def __init__(self, items: Iterator[_T]) -> None:
        self._next = partial(next, items, None)
        self._upcoming: Future[_T | None] | None = None

    def prepare(self) -> None:
        self._upcoming = self._upcoming or in_background(self._next)

    def __iter__(self) -> Iterator[_T]:
        while (item := self._upcoming.result() if self._upcoming else self._next()) is not None:
            self._upcoming = None
            yield item


def _for_writing(book: Book, events: int) -> AbstractContextManager[Book]:
    return BookApart(book) if events >= WORTH_A_PROCESS else nullcontext(book)


def _all(checks: Iterable[Callable[[], None]]) -> None:
    for check in list(map(in_background, checks)):
        check.result()


def _waiting(start: Cursor, final: Final) -> Waiting | None:
    if final.block is None:
        return Waiting.NO_FINALITY
    behind = final.block.number < max(start.block, start.final_block)
    return Waiting.FINALITY_BEHIND if behind else None
