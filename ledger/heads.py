"""Where a history stood at an earlier position."""

from claimbook.ledger.records import EMPTY, Head
from claimbook.ledger.store import Store

NO_END = 2**63 - 1
"""A position that no history passes."""


def head_through(store: Store, position: int) -> Head:
    """The last record at or before a position."""
    rows = store.query(
        "SELECT position, hash FROM record WHERE position <= ? ORDER BY position DESC LIMIT 1",
        min(position, NO_END),
    )
    return Head(*rows[0]) if rows else EMPTY
