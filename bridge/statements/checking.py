"""Holding the folios against the history."""

from claimbook.bridge.statements.folios import COLUMNS, folios_after
from claimbook.bridge.syncing.cursor import sources
from claimbook.ledger.errors import Broken
from claimbook.ledger.findings import Findings
from claimbook.ledger.store import Row, Store
from claimbook.ledger.stored import STATES, Stored

_SELECT = (
    f"SELECT {','.join(COLUMNS)} FROM folio WHERE journal = ? AND through > ? AND through <= ?"
)


def check_folios(stored: Stored, findings: Findings) -> None:
    """Work each folio out again. Call it last: they rest on all else that the book stores.

    If any of that is wrong, they go unread. The repair is to drop them all, and carry afresh.
    """
    if (store := stored.store) and (findings.kept or not _sound(store, findings)):
        stored.repairs.append(("DELETE FROM folio", ()))


def _sound(store: Store, findings: Findings) -> bool:
    """Whether each batch is what its records make of the batches before it, which were."""
    [(left,)] = store.query("SELECT count(*) FROM folio")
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
