"""Reading an escrow's journal from a node that may answer wrongly.

One rule stands in for a list of faults. An event counts only if it continues the last one that
counted, and a reading is over only when it has reached the contract's head. Anything else, whatever
caused it, is a gap: read again from the last good event, and give up if that brings nothing new.
"""

from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from typing import NamedTuple, TypeVar

from claimbook.bridge.abi import contract
from claimbook.bridge.events import Observation
from claimbook.bridge.journal import (
    START,
    Head,
    Mark,
    continues,
    mark_of,
    previous_block,
    sequence_of,
)
from claimbook.bridge.nodes.node import Block, Node, Rejected
from claimbook.bridge.nodes.patience import Diverged, Misled, Setbacks
from claimbook.bridge.nodes.probe import Question, probe
from claimbook.bridge.syncing.cursor import Cursor
from claimbook.bridge.syncing.ranges import LOGS_A_REPLY, Ranges, Stretch, Vigil

EVENTS_KEPT_ON_A_WALK = 20_000
FIRST_LOOK_BACK = 8

_T = TypeVar("_T")


class Tip(NamedTuple):
    """An escrow as of one recent block."""

    block: Block
    head: Head
    origin: int | None
    """The block of its deployment. None where contracts count another chain's blocks, which makes
    all of the journal's hints worthless."""


def persist(node: Node, attempt: Callable[[], _T], progress: Callable[[], int] = int) -> _T:
    """Start over, on another node if there is one, while the answers do not fit together.

    Patience is renewed whenever `progress` has moved.
    """
    setbacks = Setbacks(node.patience)
    while True:
        before = progress()
        try:
            return attempt()
        except (Misled, Rejected) as failure:
            node.distrust()
            if progress() != before:
                setbacks.clear()
            setbacks.bear(failure)


def getter(escrow: str, name: str) -> Question:
    """The question for one word of an escrow's state."""
    return Question(escrow, contract("Escrow").call(name))


def vouches(node: Node, escrow: str, event: Observation, *, by_logs: bool) -> bool | None:
    """Whether a node's journal stands at this event when its block ends. None if it cannot say.

    The contract's head at that block tells, where the node still has that state. Failing that, its
    logs may, which is worth asking only if the event may have come from another node.
    """
    number, block_hash, *_ = event.provenance
    asked = [getter(escrow, "head")]
    with suppress(Rejected, Misled):
        [head], ran_in = probe(node, asked, Block(number, block_hash, event.decoded().time))
        if len(head) == 32 and ran_in <= number + 1:  # some answer from the latest state instead
            return Head.from_word(head).mark == mark_of(event)
    shown = Ranges(node, escrow).block(number) if by_logs else []
    marks = {mark_of(each) for each in shown if each.sequence == event.sequence}
    return mark_of(event) in marks if marks else None


class Reader:
    """One escrow's journal. It remembers what the node serves, and nothing that it said."""

    def __init__(self, node: Node, escrow: str) -> None:
        self._node = node
        self._escrow = escrow
        self._ranges = Ranges(node, escrow)
        self._dead_end: tuple[Head, int, int] | None = None
        """The head that a walk failed from, and the event and block that the node did not show."""

    def tip(self, at_least: Block | None = None) -> Tip:
        """The head at the latest block, whose state no node has pruned."""
        block = self._node.block("latest")
        if block is None or (at_least and block.number < at_least.number):
            raise Misled(f"{self._node.name} has a latest block behind its finalized one")
        asked = [getter(self._escrow, name) for name in ("head", "ORIGIN")]
        (head, origin), number = probe(self._node, asked, block)
        if len(head) != 32 or len(origin) != 32:
            raise Misled(f"{self._node.name} shows no escrow at block {block.number}")
        # Some nodes run a call as if in the next block.
        own = number - block.number in (0, 1) and int.from_bytes(origin) <= block.number
        return Tip(block, Head.from_word(head), int.from_bytes(origin) if own else None)

    def require_standing(self, block: Block) -> None:
        """Raise `Misled` if a reorg has taken this block away."""
        if self._node.block(block.number) != block:
            raise Misled(f"{self._node.name} changed block {block.number} while it was being read")

    def require_canonical(self, event: Observation) -> None:
        """Raise `Misled` unless the event is in the block it claims. A fork's events fold too."""
        number, block_hash, *_ = event.provenance
        if self._node.block(number) != (number, block_hash, event.decoded().time):
            raise Misled(f"{self._node.name} shows event {event.sequence} in a block off its chain")

    def read(self, cursor: Cursor, tip: Tip) -> Iterator[list[Observation]]:
        """The events from a cursor up to a head, in order and in batches.

        Raises `Diverged` if the chain is not the cursor's, and `Misled` if the node cannot show it.
        """
        self._require_same_past(cursor, tip)
        mark, floor = cursor.mark, cursor.block
        first = max(floor, cursor.final_block + 1)
        setbacks, again = Setbacks(self._node.patience), list[Stretch]()
        while mark != tip.head.mark:
            before, stray, widest = mark, list[Observation](), 1
            for stretch in chain(again, self._stretches(mark, first, tip)):
                good, stray = _fold(mark, stretch.events, tip.head)
                widest = max(widest, stretch.last - stretch.first + 1)
                if good:
                    mark, floor = mark_of(good[-1]), good[-1].provenance.block
                    yield good
                if mark == tip.head.mark:
                    return
                if (stray and stretch not in again) or (mark == before and setbacks.overdue):
                    break
            self._node.distrust()
            # Some nodes answer a range that is too wide for them with a part of it, or nothing.
            self._ranges.width.refused(widest)
            if mark != before:
                setbacks.clear()
            else:
                self.require_standing(tip.block)
                setbacks.bear(self._gap(cursor, mark, stray, tip))
            first, again = floor, [self._ranges.whole_block(floor)]

    def _require_same_past(self, cursor: Cursor, tip: Tip) -> None:
        if cursor.mark == START:
            return
        node, booked, head = self._node, sequence_of(cursor.mark), tip.head.mark
        if tip.block.number < cursor.block:
            raise Misled(f"{node.name} is at block {tip.block.number}, behind the book")
        setbacks = Setbacks(node.patience)
        while (block := node.block(cursor.block)) is None or block.hash != cursor.block_hash:
            failure = (
                Diverged(
                    f"block {cursor.block} was booked as {cursor.block_hash}, "
                    f"but {node.name} has {block.hash} there"
                )
                if block
                else Misled(f"{node.name} lacks block {cursor.block}, the last one booked")
            )
            node.distrust()
            setbacks.bear(failure)
        while sequence_of(head) <= booked and head != cursor.mark:
            node.distrust()
            setbacks.bear(
                Diverged(
                    f"the book's {booked} events do not lead to the contract's head, "
                    f"which stands at event {sequence_of(head)}"
                )
            )
            if (head := self.tip().head.mark) != tip.head.mark:
                raise Misled(f"{node.name} changed the contract's head while it was being read")

    def _gap(self, cursor: Cursor, mark: Mark, stray: list[Observation], tip: Tip) -> Exception:
        """Why nothing continues a mark: the book is wrong if another event stands in its place."""
        sequence = sequence_of(mark)
        if stray and mark == cursor.mark != START:
            shown = next(self._ranges.scan(cursor.block, cursor.block)).events
            rivals = {mark_of(event) for event in shown if event.sequence == sequence} - {mark}
            if any(continues(rival, event) for rival in rivals for event in stray):
                return Diverged(f"the chain's event {sequence} is not the one in the book")
        return Misled(
            f"{self._node.name} does not show event {sequence + 1} of {sequence_of(tip.head.mark)} "
            "as the contract recorded it: it may lack that history, so try another node"
        )

    def _stretches(self, mark: Mark, first: int, tip: Tip) -> Iterator[Stretch]:
        """The blocks that should hold the events after a mark, by the cheapest way."""
        width, last = self._ranges.width, tip.block.number
        missing = max(1, sequence_of(tip.head.mark) - sequence_of(mark))
        if mark == START:
            first = max(first, tip.origin or 0)
        if not width.proven:
            width.wanted = min(width.wanted, max(1, (last - first + 1) * LOGS_A_REPLY // missing))
        if mark == START and tip.origin is None:
            first = self._beginning(first, last)
        scan = self._ranges.scan(first, last)
        while tip.origin is None or (tip.head.block - first) // width.wanted <= missing:
            if (stretch := next(scan, None)) is None:
                return
            yield stretch
            first, missing = stretch.last + 1, max(1, missing - len(stretch.events))
        yield from self._walk(sequence_of(tip.head.mark) - missing, first, tip.head)

    def _beginning(self, floor: int, last: int) -> int:
        """The first event's block, looked for ever further back: the escrow may be far younger
        than its chain."""
        reach = FIRST_LOOK_BACK
        while last >= floor:
            first = max(floor, last - reach + 1)
            seen = (event for stretch in self._ranges.scan(first, last) for event in stretch.events)
            if (earliest := next(seen, None)) and earliest.sequence == 1:
                return earliest.provenance.block
            last, reach = first - 1, 2 * reach
        return floor

    def _walk(self, after: int, floor: int, head: Head) -> Iterator[Stretch]:
        """Follow the hints back from the head, and so ask only for blocks that hold events."""
        if self._dead_end and self._dead_end[0] == head:
            _, sequence, last = self._dead_end
            if sequence > after and not self._run_ending(sequence, last, last).events:
                return  # the whole way there need not be gone again
        stops, vigil, self._dead_end = list[Stretch](), Vigil(self._node), None
        sequence, last, kept = sequence_of(head.mark), head.block, 0
        while sequence > after and last >= floor:
            vigil.keep(floor)
            stop = self._run_ending(
                sequence, max(floor, last - self._ranges.width.wanted + 1), last
            )
            if not stop.events:
                self._dead_end = head, sequence, last
                return
            sequence, last = stop.events[0].sequence - 1, previous_block(stop.events[0])
            kept += len(stop.events)
            stops.append(stop if kept <= EVENTS_KEPT_ON_A_WALK else stop._replace(events=[]))
        for stop in reversed(stops):
            yield from [stop] if stop.events else self._ranges.scan(stop.first, stop.last)

    def _run_ending(self, sequence: int, first: int, last: int) -> Stretch:
        """The unbroken run of events in these blocks that ends at a sequence number."""
        run: list[Observation] = []
        # Neither one lost reply nor a block with more logs than the node shows may end the walk.
        scans = [self._ranges.scan(start, last) for start in (first, last, last)]
        for stretches in (*scans, map(self._ranges.whole_block, [last])):
            for event in reversed([event for stretch in stretches for event in stretch.events]):
                if continues(mark_of(event), run[-1]) if run else event.sequence == sequence:
                    run.append(event)
            if run:
                break
        return Stretch(first, last, run[::-1])


def _fold(
    mark: Mark, events: list[Observation], head: Head
) -> tuple[list[Observation], list[Observation]]:
    """The events that continue a mark towards a head, and any that show something to be missing."""
    good = []
    for event in events:
        if continues(mark, event):
            good.append(event)
            mark = mark_of(event)
    sequence = sequence_of(mark)
    if good and sequence >= sequence_of(head.mark) and mark != head.mark:
        return [], events  # they fold, but to another head than the contract's
    return good, events[bisect(events, sequence, key=attrgetter("sequence")) :]
