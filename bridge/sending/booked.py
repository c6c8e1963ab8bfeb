"""What the book holds of deposits and allocations. All of it is final."""

from claimbook.bridge.events import Event, Locked, decode
from claimbook.bridge.syncing.standing import Allocation
from claimbook.ledger.store import Store


def allocations(store: Store, where: str, *parameters: object) -> list[Allocation]:
    """The allocations that meet a condition in SQL."""
    columns = ",".join(Allocation.__struct_fields__)
    rows = store.query(f"SELECT {columns} FROM allocation WHERE {where}", *parameters)
    return [Allocation(*row) for row in rows]


def allocation(store: Store, journal: int, name: str) -> Allocation | None:
    """The allocation with this id, if its lock is in the book."""
    return next(iter(allocations(store, "id = ? AND journal = ?", name, journal)), None)


def fund(store: Store, journal: int, deposit: str) -> int | None:
    """A deposit's fund, which is the position of its first record, if that is in the book."""
    rows = store.query("SELECT fund FROM deposit WHERE id = ? AND journal = ?", deposit, journal)
    return rows[0][0] if rows else None


def event(store: Store, position: int) -> Event:
    """The event at a position."""
    [(body,)] = store.query("SELECT body FROM record WHERE position = ?", position)
    return decode(body)


def terms(store: Store, of: Allocation) -> Locked:
    """An allocation's terms and job."""
    fact = event(store, of.position).fact
    assert isinstance(fact, Locked)
    return fact
