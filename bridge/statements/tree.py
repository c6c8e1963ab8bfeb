"""Allocations and their children. A child is paid from its own deposit, never by its parent."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from claimbook.bridge.statements.entries import Entry, References, explain, postings
from claimbook.bridge.statements.finding import pages
from claimbook.bridge.statements.periods import NEVER
from claimbook.bridge.statements.scopes import parse_id, shortened
from claimbook.ledger.assets import Asset
from claimbook.ledger.errors import BadInput, Broken
from claimbook.ledger.store import Row, Store

# Asked for `parent = id`, PostgreSQL scans the table for each row once a parent has many children.
_ALLOCATIONS = (
    "SELECT position, fund, latest, (SELECT kind FROM record WHERE position = latest),"
    " state, id, parent, beneficiary,"
    " (SELECT child.parent = allocation.id FROM allocation AS child"
    " WHERE child.parent >= allocation.id ORDER BY child.parent LIMIT 1) FROM allocation"
)


class Spending(NamedTuple):
    """Where what was locked now stands. Fees are part of `paid` and `payable`."""

    paid: int = 0
    payable: int = 0
    locked: int = 0
    refundable: int = 0
    refunded: int = 0

    def plus(self, other: "Spending") -> "Spending":
        """The sum with more spending from the same deposit."""
        return Spending(*map(sum, zip(self, other, strict=True)))


class Branch(NamedTuple):
    """One allocation in a tree. Its spending is its own, with nothing of its children's."""

    depth: int
    allocation: str
    parent: str | None
    reference: str | None
    beneficiary: str
    state: str
    deposit: str
    asset: Asset
    spending: Spending
    has_children: bool


def tree(
    store: Store, root: str | None = None, references: References | None = None
) -> Iterator[Branch]:
    """An allocation and all below it, each parent before its children. With no root, every tree."""
    if root is None:
        has_child = "id IN (SELECT parent FROM allocation WHERE parent IS NOT NULL)"
        roots = _branches(store, 0, references, f"parent IS NULL AND {has_child}")
    else:
        root = parse_id(root, "an allocation")
        if not store.query("SELECT 1 FROM allocation WHERE id = ?", root):
            raise BadInput(f"the book has no allocation {shortened(root)}: is it final and synced?")
        roots = _branches(store, 0, references, "id = ?", root)
    return _walk(store, roots, references)


class Attribution(dict[tuple[str, Asset], Spending]):
    """The spending of the branches seen so far, by the deposit that bore it."""

    def counting(self, branches: Iterable[Branch]) -> Iterator[Branch]:
        """The same branches, added up on their way."""
        for branch in branches:
            key = branch.deposit, branch.asset
            self[key] = self.get(key, Spending()).plus(branch.spending)
            yield branch


def _walk(store: Store, roots: Iterator[Branch], references: References | None) -> Iterator[Branch]:
    # Anyone can make a chain of children deeper than Python's stack.
    levels, path = [roots], {"": None}
    while levels:
        if (branch := next(levels[-1], None)) is None:
            levels.pop()
            path.popitem()
            continue
        if branch.allocation in path:
            raise Broken(f"{branch.allocation} is its own ancestor: run `claimbook reconcile`")
        yield branch
        if branch.has_children:
            path[branch.allocation] = None
            levels.append(
                _branches(store, len(levels), references, "parent = ?", branch.allocation)
            )


def _branches(
    store: Store, depth: int, references: References | None, where: str, *parameters: str
) -> Iterator[Branch]:
    sql = f"{_ALLOCATIONS} WHERE {where} AND position > ? ORDER BY position"
    for page in pages(store, sql, *parameters):
        locks, balances = _money(store, page, references)
        for *_, state, allocation, parent, beneficiary, has_children in page:
            lock, held = locks[allocation], balances[allocation]
            yield Branch(
                depth=depth,
                allocation=allocation,
                parent=parent,
                reference=lock.reference,
                beneficiary=beneficiary,
                state=state,
                deposit=lock.deposit,
                asset=lock.asset,
                spending=Spending(*(held[account] for account in Spending._fields)),
                has_children=bool(has_children),
            )


def _money(
    store: Store, page: list[Row], references: References | None
) -> tuple[dict[str | None, Entry], dict[str | None, Counter[str]]]:
    """Each allocation's lock, and what its own entries have left in each account."""
    records = sorted(each for lock, paid in _payouts(store, page).items() for each in (lock, *paid))
    locks: dict[str | None, Entry] = {}
    balances: dict[str | None, Counter[str]] = {}
    for entry in explain(store, postings(store, iter(records), 0, NEVER), None, references):
        locks.setdefault(entry.allocation, entry)
        held = balances.setdefault(entry.allocation, Counter())
        held.update({entry.source: -entry.amount, entry.target: entry.amount})
    return locks, balances


def _payouts(store: Store, allocations: list[Row]) -> dict[int, list[int]]:
    """Each allocation's settlement and collections."""
    found: dict[int, list[int]] = {}
    collected: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for allocation, fund, latest, kind, *_ in allocations:
        found[allocation] = [latest] if kind == "settled" else []
        if kind == "collected":
            collected[fund][allocation] = latest
    # Only after a collection is the settlement not the latest record, and has to be looked for.
    for fund, ends in collected.items():
        for subject, position in store.query(
            "SELECT subject, position FROM record WHERE fund = ? AND position BETWEEN ? AND ?"
            " AND subject = ANY(?) AND kind IN ('settled', 'collected') ORDER BY position",
            *(fund, min(ends), max(ends.values()), list(ends)),
        ):
            found[subject].append(position)
    return found
