"""The seals on a history: the book's hash chain, and each escrow's chain of digests.

They need nothing of the models, and are a quarter of an audit's work. So a long history's are
checked by a second process, which is handed the very records that the models get.
"""

import sys
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

import msgspec

from claimbook.bridge.events import Fact, decode
from claimbook.bridge.journal import START, Mark, continues, mark_of, sequence_of
from claimbook.ledger import processes
from claimbook.ledger.errors import BadInput, Unavailable
from claimbook.ledger.findings import as_text
from claimbook.ledger.records import EMPTY, Record
from claimbook.ledger.replay import HISTORY

JOURNALS = "journals"
"""The check that each escrow's events are whole, unaltered and in order."""
EVENT_KINDS = {kind: kind.__name__.lower() for kind in Fact.__args__}
WORTH_A_PROCESS = 50_000
"""From how many records on a second process earns its start back."""

_OBSERVED = frozenset(EVENT_KINDS.values())
_PAGE = 512


class Breach(NamedTuple):
    """A finding that still lacks the name of its fund or, if it has one, of its journal."""

    check: str
    position: int
    fund: int | None
    journal: int | None
    what: str
    expected: str
    found: str


class Seals:
    """A breach is reported and passed, so that what follows it is still checked."""

    def __init__(self, report: Callable[[Breach], object]) -> None:
        self._report = report
        self._head: tuple[int, bytes] = EMPTY
        self._marks: dict[int | None, Mark] = {}

    def check(self, page: list[Record]) -> None:
        """Take the next records in."""
        position, previous = self._head
        for record in page:
            if record.position != position + 1:
                self._breach(HISTORY, record, "position", position + 1, record.position)
            elif (due := record.hash_after(previous)) != record.hash:
                self._breach(HISTORY, record, "hash", due, record.hash)
            position, previous = record.position, record.hash
            if record.kind in _OBSERVED:
                self._fold(record)
            elif (coordinate := (record.journal, record.sequence)) != (None, None):
                self._breach(JOURNALS, record, "coordinate of what is no event", None, coordinate)
        self._head = position, previous

    def _fold(self, record: Record) -> None:
        try:
            event = decode(record.body)
        except ValueError:
            return  # the escrow's model reports that
        stated = record.kind, record.sequence, record.time, record.actor
        shown = EVENT_KINDS[type(event.fact)], event.sequence, event.time, event.by
        if stated != shown:
            names = "kind", "sequence number", "time", "actor"
            for name, expected, found in zip(names, shown, stated, strict=True):
                if expected != found:
                    self._breach(JOURNALS, record, name, expected, found)
        mark = self._marks.get(record.journal, START)
        if not continues(mark, event):
            due = sequence_of(mark) + 1
            found = "one whose digest does not fold" if due == event.sequence else event.sequence
            self._breach(JOURNALS, record, "next event", due, found, record.journal)
        self._marks[record.journal] = mark_of(event)

    def _breach(
        self,
        check: str,
        record: Record,
        what: str,
        expected: object,
        found: object,
        journal: int | None = None,
    ) -> None:
        place = record.position, record.fund, journal
        self._report(Breach(check, *place, what, as_text(expected), as_text(found)))


def checked(
    records: Iterable[Record], count: int, report: Callable[[Breach], object]
) -> Generator[list[Record], None, None]:
    """About `count` records, a page at a time. When they end, every breach has been reported."""
    rest = iter(records)
    pages = iter(lambda: list(islice(rest, _PAGE)), [])
    with (_apart if count >= WORTH_A_PROCESS else _here)(report) as check:
        for page in pages:
            yield page
            check(page)


@contextmanager
def _here(report: Callable[[Breach], object]) -> Iterator[Callable[[list[Record]], None]]:
    yield Seals(report).check


@contextmanager
def _apart(report: Callable[[Breach], object]) -> Iterator[Callable[[list[Record]], None]]:
    encode = msgspec.msgpack.Encoder().encode
    failed = Unavailable("the process that checks the hashes ended early: try again")
    sent = 0

    def send(page: list[Record]) -> None:
        nonlocal sent
        assert process.stdin
        try:
            data, sent = encode(page), sent + len(page)
        except OverflowError:
            raise BadInput("a record holds a number that no book could") from None
        process.stdin.writelines((len(data).to_bytes(8), data))

    with tempfile.TemporaryFile() as answers:
        try:
            with processes.start(__name__, answers) as process:
                yield send
        except OSError as error:
            raise failed from error
        answers.seek(0)
        for line in answers:
            if line == b"%d\n" % sent and not process.returncode:
                return
            if line.endswith(b"]\n"):
                report(msgspec.json.decode(line, type=Breach))
    raise failed  # silence is never taken for a pass


def _serve() -> None:
    """Answer with a line for each breach, and then with the number of records checked."""
    source, sink = sys.stdin.buffer, sys.stdout.buffer
    seals, count = Seals(lambda breach: sink.write(msgspec.json.encode(breach) + b"\n")), 0
    while size := int.from_bytes(source.read(8)):
        page = msgspec.msgpack.decode(source.read(size), type=list[Record])
        seals.check(page)
        count += len(page)
    sink.write(b"%d\n" % count)


if __name__ == "__main__":
    _serve()
