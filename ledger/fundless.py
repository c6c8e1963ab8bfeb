"""Finding the few records of some kinds that have no fund: keys, anchor logs and restores."""

from collections.abc import Iterable

from claimbook.ledger.store import Row, Store


def fundless(store: Store, kinds: Iterable[str]) -> list[Row]:
    """The position, kind and body of each, in order."""
    # Asked for several kinds at once, SQLite would walk every record that has no fund.
    query = "SELECT position, kind, body FROM record WHERE fund IS NULL AND kind = ?"
    return sorted(row for kind in kinds for row in store.query(query, kind))
