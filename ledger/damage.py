"""What can keep a book's history from being read at all. It is a finding like any other."""

from collections.abc import Iterator
from contextlib import contextmanager

from claimbook.ledger.errors import Broken
from claimbook.ledger.findings import Findings
from claimbook.ledger.replay import HISTORY
from claimbook.ledger.store import Store

# SQLite lets any column hold any type. Each of these is true of a value of the wrong one: a text
# column turns numbers into text, and bytes sort after all else. `typeof` takes twice as long.
_NO_NUMBER, _NO_TEXT, _NO_BYTES = "{0} <> {0} | 0", "{0} >= x''", "typeof({0}) <> 'blob'"
_FAULTS = {
    "record": {
        **dict.fromkeys(("time", "journal", "sequence", "fund", "subject"), _NO_NUMBER),
        **dict.fromkeys(("kind", "actor"), _NO_TEXT),
        **dict.fromkeys(("body", "hash"), _NO_BYTES),
    },
    "movement": {
        **dict.fromkeys(("position", "leg", "fund"), _NO_NUMBER),
        **dict.fromkeys(("source", "target", "amount"), _NO_TEXT),
    },
}


class Unreadable(Broken):
    """The history holds what no record can."""

    def __init__(self, position: object, what: str) -> None:
        super().__init__(f"record {position!r} {what}: the book is damaged")
        self.position, self.what = position, what


def require_readable(store: Store) -> None:
    """Raise `Unreadable` unless reading the history in order gives all of it, as records."""
    for (position,) in store.query("SELECT position FROM record WHERE position < 1 LIMIT 1"):
        raise Unreadable(position, "lies before the first")
    for table, faults in _FAULTS.items() if store.dialect == "sqlite" else ():
        tests = [fault.format(column) for column, fault in faults.items()]
        query = f"SELECT position, {','.join(tests)} FROM {table} WHERE {' OR '.join(tests)}"
        for position, *failed in store.query(f"{query} LIMIT 1"):
            column = list(faults)[failed.index(1)]
            raise Unreadable(position, f"has the wrong type of value in {table}.{column}")


@contextmanager
def reported(findings: Findings) -> Iterator[None]:
    """End the block with a finding if the book turns out to be damaged."""
    try:
        yield
    except Unreadable as fault:
        subject, found = f"record {fault.position!r}", f"one that {fault.what}"
        findings.add(HISTORY, subject, "form", "a record that can be read", found)
    except Broken as fault:
        findings.add(HISTORY, "the book", "form", "one that can be read", fault)
