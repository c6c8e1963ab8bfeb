"""Holding the folios against the history."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from claimbook.bridge.statements.folios import COLUMNS, folios_after
from claimbook.bridge.syncing.cursor import sources
from claimbook.ledger import processes
from claimbook.ledger.book import Book
from claimbook.ledger.errors import Broken
from claimbook.ledger.findings import Findings
from claimbook.ledger.store import Row, Store
from claimbook.ledger.stored import STATES, Stored

WORTH_A_PROCESS = 10_000
"""From how many folios on another process earns its start back."""

_SELECT = (
    f"SELECT {','.join(COLUMNS)} FROM folio WHERE journal = ? AND through > ? AND through <= ?"
)


@contextmanager
def checked_apart(book: Book, store: Store) -> Iterator[Callable[[], int]]:
    """Have another process check many folios meanwhile. Gives how many it then vouches for.

    Its cut is a later one, which holds all of this one's folios and records: neither ever changes.
    """
    process = None
    if _count(store) >= WORTH_A_PROCESS:
        with suppress(OSError):  # what it does not vouch for is checked here
            process = processes.start(__name__)
    if process is None:
        yield int
        return
    with process:
        assert process.stdin
        with suppress(BrokenPipeError):
            os.write(process.stdin.fileno(), os.fsencode(book.location))
        process.stdin.close()
        try:
            yield partial(_vouched_by, process)
        finally:
            process.kill()


def check_folios(stored: Stored, findings: Findings, vouched: Callable[[], int] = int) -> None:
    """Work each folio out again. Call it last: they rest on all else that the book stores.

    If any of that is wrong, they go unread. The repair is to drop them all, and carry afresh.
    """
    if (store := stored.store) is None:
        return
    if not findings.kept and (count := _count(store)) <= vouched():
        findings.cases[STATES] += count
    elif findings.kept or not _sound(store, findings):
        stored.repairs.append(("DELETE FROM folio", ()))


def _count(store: Store) -> int:
    return int(store.query("SELECT count(*) FROM folio")[0][0])


def _sound(store: Store, findings: Findings) -> bool:
    """Whether each batch is what its records make of the batches before it, which were."""
    left = _count(store)
    for journal, source in sources(store).items():
        after = 0
        while left and (due := _due(store, journal, after)):
            found = store.query(_SELECT, journal, after, due[-1][1])
            if not found:
                break
            after = max(row[1] for row in found)
            expected = {row for row in due if row[1] <= after}
            findings.cases[STATES] += len(expected)
            if differing := expected.symmetric_difference(found):
                key = min((row[:4] for row in differing), key=str)
                what = f"folio of {key[2]} through event {key[1]}"
                due_row, found_row = (
                    _held(differing.intersection(rows), key) for rows in (expected, found)
                )
                findings.add(STATES, f"escrow {source.address}", what, due_row, found_row)
                return False
            left -= len(found)
    if left:
        findings.add(STATES, "the book", "folios that follow no other", 0, left)
    return not left


def _due(store: Store, journal: int, after: int) -> list[Row]:
    try:
        return folios_after(store, journal, after)
    except Broken:  # it met a folio that is out of place, and so will be left over
        return []


def _held(rows: set[Row], key: Row) -> Row | None:
    return next((row[4:] for row in rows if row[:4] == key), None)


def _vouched_by(process: processes.Process) -> int:
    assert process.stdout
    return int(process.stdout.readline() or 0) if processes.greeted(process) else 0


def _vouch() -> None:
    """Answer with the number of a book's folios if all are sound. The asker finds any fault."""
    with Book.open(os.fsdecode(sys.stdin.buffer.read())) as book, book.reading() as store:
        if _sound(store, Findings()):
            processes.greet()
            print(_count(store))


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(5)  # it has a third of the replay's work, and is not needed before that ends
    _vouch()
