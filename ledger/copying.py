"""Copying a book whole, from either database to either."""

from collections.abc import Callable

from claimbook.ledger import records
from claimbook.ledger.book import Book
from claimbook.ledger.errors import Broken, Refused
from claimbook.ledger.heads import head_through
from claimbook.ledger.records import EMPTY, Head
from claimbook.ledger.store import Store, pages
from claimbook.ledger.tables import ALL

Progress = Callable[[int, int], None]
"""Takes how many rows have been copied, and how many there are."""


def move(source: Book, target: Book, on_progress: Progress | None = None) -> Head:
    """Take a book to an empty one and seal the source. Returns the head that both then have.

    The source is sealed before the copy is committed, so at no moment can both be written. If the
    move is cut short, running it again finishes it.
    """
    seal = f"it was moved to {target.name}"
    head, sealed = source.head(), closed(source) == seal
    if head == EMPTY:
        raise Refused(f"{source.name} holds no records, so there is nothing to move")
    if _holds(target, head):
        if not sealed:
            raise Refused(f"{target.name} already holds this history: there must be only one book")
        return head
    with target.writing() as writer:
        if sealed:
            with source.reading() as store:
                return copy(store, writer.store, on_progress)
        with source.writing() as origin:
            head = copy(origin.store, writer.store, on_progress)
            origin.store.query("UPDATE claimbook SET closed = ?", seal)
    return head


def copy(source: Store, target: Store, on_progress: Progress | None = None) -> Head:
    """Fill an empty book from a cut of another, and prove that its history hashes to the same."""
    if records.head(target) != EMPTY:
        raise Refused("the target already holds a history: a book is copied into an empty one")
    tables = [table for table in ALL if table.name != "claimbook"]
    done, total = 0, sum(source.query(f"SELECT count(*) FROM {table}")[0][0] for table in tables)
    with target.unguarded():
        for table in tables:
            key = [column.name for column in table.primary_key]
            columns = key + [column.name for column in table.columns if not column.primary_key]
            for rows in pages(source, table.name, columns, len(key)):
                target.insert(table.name, columns, rows)
                done += len(rows)
                if on_progress:
                    on_progress(done, total)

    position, digest = EMPTY
    for record in records.history(target):
        position, digest = position + 1, record.hash_after(digest)
    if Head(position, digest) != (head := records.head(source)):
        raise Broken("the copy does not hash to the source's head: run `claimbook reconcile` on it")
    return head


def closed(book: Book) -> str | None:
    """Why a book can only be read, if that is so."""
    with book.reading() as store:
        reason: str | None = store.query("SELECT closed FROM claimbook")[0][0]
        return reason


def _holds(book: Book, head: Head) -> bool:
    with book.reading() as store:
        return head_through(store, head.position) == head
