"""A statement's entries a page at a time, all as of the first page's cut, with no cut held open.

The history only grows, so a position stands for a cut: a bookmark carries it from page to page.
"""

from collections.abc import Iterator
from itertools import groupby, islice
from operator import attrgetter
from typing import NamedTuple

from claimbook.bridge.statements.entries import Entry, References
from claimbook.bridge.statements.periods import Period
from claimbook.bridge.statements.scopes import Scope, journals
from claimbook.bridge.statements.statement import entries
from claimbook.ledger.store import Store


class Bookmark(NamedTuple):
    """Where a page begins."""

    through: int
    """The last position that any page covers."""
    time: int = 0
    position: int = 0
    entry: int = 0
    """Which of that record's entries."""


def beginning(store: Store, scope: Scope) -> Bookmark:
    """The first page of a statement as of this cut."""
    # The book's own head would do, but would tell a stranger how busy the budgets are.
    latest = "SELECT position FROM record WHERE journal = ? ORDER BY sequence DESC LIMIT 1"
    ends = (end for journal in journals(store, scope) for (end,) in store.query(latest, journal))
    return Bookmark(max(ends, default=0))


def page(
    store: Store,
    scope: Scope,
    period: Period,
    start: Bookmark,
    limit: int,
    references: References | None = None,
) -> tuple[list[Entry], Bookmark | None]:
    """The next entries, and where the page after them begins if there is one."""

    def marked() -> Iterator[tuple[Bookmark, Entry]]:
        after = start.time, start.position - 1
        rest = entries(store, scope, period, references, after=after, through=start.through)
        for _, record in groupby(rest, attrgetter("position")):
            for index, entry in enumerate(record):
                if (mark := Bookmark(start.through, entry.time, entry.position, index)) >= start:
                    yield mark, entry

    found = list(islice(marked(), limit + 1))
    return [entry for _, entry in found[:limit]], found[limit][0] if len(found) > limit else None
