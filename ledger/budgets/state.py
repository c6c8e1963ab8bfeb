"""The stored state of budgets, holds and the book's keys. All of it follows from the history."""

from collections.abc import Sequence
from itertools import starmap
from typing import Any

import msgspec

from claimbook.ledger.budgets.decisions import Body, decode_body
from claimbook.ledger.budgets.requests import Binding, Grant, Metering
from claimbook.ledger.errors import Refused
from claimbook.ledger.store import Row, Store

AMOUNTS = (
    *("ceiling", "available", "shared", "withheld", "deficit"),
    *("reserved", "committed", "released", "retained", "outstanding", "overrun", "spent"),
)
"""The fields of a budget that are amounts."""


class Keyring(msgspec.Struct, gc=False):
    """The one row of the `keyring` table."""

    id: int
    book: str
    key: str
    operators: str
    """Their addresses, with a space between each two."""
    since: int
    """The position of the record that set these keys."""
    frozen: int | None
    """The position of the freeze that is in force."""
    time: int
    """The time of the latest decision."""

    def is_operator(self, actor: str) -> bool:
        """Whether this actor runs the book. Its key may act as an operator, but not sign as one."""
        return actor == self.key or actor in self.operators.split()


class Budget(msgspec.Struct, gc=False):
    """A row of the `budget` table.

    `ceiling = available + shared + withheld + committed + retained + outstanding`, and
    `reserved = committed + released + retained + outstanding`.
    """

    id: int
    fund: int
    asset: int
    parent: int | None
    grantor: str
    spender: str
    meter: str
    expires: int
    call_limit: int | None
    bound_to: str | None = None
    """On a root, the `place` of its allocation or deposit."""
    calls: int = 0
    """Its holds and its descendants' that were not reversed."""
    revoked: int | None = None
    closed: int | None = None
    """The positions of the records that revoked it and, on a root, closed it for its claim."""
    ceiling: int = 0
    available: int = 0
    shared: int = 0
    """The sum of its children's ceilings."""
    withheld: int = 0
    deficit: int = 0
    """Its `overrun` and its children's deficits: what its own money has covered, and the rest."""
    reserved: int = 0
    committed: int = 0
    released: int = 0
    retained: int = 0
    outstanding: int = 0
    overrun: int = 0
    spent: int = 0
    """What it and its descendants have committed."""

    def in_text(self) -> "Budget":
        """A copy to store or to write as JSON, whose amounts are strings."""
        return msgspec.structs.replace(self, **{name: str(getattr(self, name)) for name in AMOUNTS})


class Hold(msgspec.Struct, gc=False):
    """A row of the `hold` table. Each step that it has taken is there as that record's position."""

    id: int
    budget: int
    amount: str
    deadline: int
    dispatched: int | None = None
    retained: int | None = None
    ended: int | None = None
    committed: str | None = None
    """Once it has ended, how much of it was committed. The rest was released."""

    @property
    def steps(self) -> list[int]:
        """The positions of its accepted steps, from its reservation on."""
        return [step for step in (self.id, self.dispatched, self.retained, self.ended) if step]

    @property
    def state(self) -> str:
        """`reserved`, `dispatched`, `retained`, or at the end `reversed` or `reconciled`."""
        if self.ended:
            return "reconciled" if self.dispatched else "reversed"
        return "retained" if self.retained else "dispatched" if self.dispatched else "reserved"


def place(chain: int, escrow: str, name: str) -> str:
    """An allocation or a deposit, as `Budget.bound_to` names it."""
    return f"{chain}:{escrow}:{name}"


def place_of(binding: Binding) -> str:
    """What a binding binds to."""
    name = binding.allocation if isinstance(binding, Metering) else binding.deposit
    return place(binding.chain, binding.escrow, name)


def keyring(store: Store) -> Keyring | None:
    """The book's keys, if it has been given any."""
    rows = _select(store, Keyring, "id = 1")
    return Keyring(*rows[0]) if rows else None


def founded(keys: Keyring | None) -> Keyring:
    """The keys, which the book must have."""
    if keys is None:
        raise Refused("the book has no key yet: run `claimbook init`")
    return keys


def budgets(store: Store, where: str, *parameters: object) -> list[Budget]:
    """The budgets that meet a condition in SQL."""
    plain = len(Budget.__struct_fields__) - len(AMOUNTS)
    rows = _select(store, Budget, where, *parameters)
    return list(starmap(Budget, ((*row[:plain], *map(int, row[plain:])) for row in rows)))


def holds(store: Store, where: str, *parameters: object) -> list[Hold]:
    """The holds that meet a condition in SQL."""
    return [Hold(*row) for row in _select(store, Hold, where, *parameters)]


def budget(store: Store, budget_id: int) -> Budget:
    """One budget, which must exist."""
    if 0 < budget_id < 2**63 and (found := budgets(store, "id = ?", budget_id)):
        return found[0]
    raise Refused(f"there is no budget {budget_id}")


def hold(store: Store, hold_id: int) -> Hold:
    """One hold, which must exist."""
    if 0 < hold_id < 2**63 and (found := holds(store, "id = ?", hold_id)):
        return found[0]
    raise Refused(f"there is no hold {hold_id}")


def page(store: Store, parent: int | None, after: int, limit: int) -> list[Budget]:
    """The next budgets by id: one budget's children, or with no parent, all."""
    if parent is None:
        return budgets(store, "id > ? ORDER BY id LIMIT ?", after, limit)
    return budgets(store, "parent = ? AND id > ? ORDER BY id LIMIT ?", parent, after, limit)


def line(store: Store, last: Budget) -> list[Budget]:
    """A budget after all those above it."""
    return [*line(store, budget(store, last.parent)), last] if last.parent else [last]


def stopped(line: Sequence[Budget], now: int) -> str | None:
    """The refusal that new work would meet in the last budget of a line, if any."""
    reason, overspent = "closed" if line[0].closed else None, None
    for each in line:
        if each.revoked:
            return "revoked"
        if now > each.expires:
            reason = reason or "expired"
        if each.deficit:
            overspent = "overspent"
    return reason or overspent


def bound_to(store: Store, where: str) -> list[Budget]:
    """The root budgets that are bound to a `place`, oldest first."""
    return budgets(store, "bound_to = ? ORDER BY id", where)


def descendants(store: Store, budget_id: int) -> list[Budget]:
    """Every budget below this one, each after its parent."""
    found: list[Budget] = []
    parents = [budget_id]
    while parents:
        level = budgets(store, "parent = ANY(?) ORDER BY id", parents)
        found += level
        parents = [each.id for each in level]
    return found


def body(store: Store, position: int) -> Body:
    """What was asked at a decision's position, and the outcome."""
    [(raw,)] = store.query("SELECT body FROM record WHERE position = ?", position)
    return decode_body(raw)


def binding(store: Store, fund: int) -> Binding | None:
    """What a tree of budgets is bound to. The record of its grant is the only copy."""
    grant = body(store, fund).request
    return grant.binding if type(grant) is Grant else None


def _select(store: Store, kind: Any, where: str, *parameters: object) -> list[Row]:
    columns, table = ",".join(kind.__struct_fields__), kind.__name__.lower()
    return store.query(f"SELECT {columns} FROM {table} WHERE {where}", *parameters)
