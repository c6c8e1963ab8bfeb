"""The stored state of deposits and allocations, kept in step with a batch of events."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from copy import copy
from typing import NamedTuple, TypeVar

import msgspec

from claimbook.bridge import events as facts
from claimbook.bridge.abi import NOBODY, NOTHING
from claimbook.bridge.events import Event
from claimbook.ledger.errors import Broken
from claimbook.ledger.store import Row, Store

Look = Callable[[], AbstractContextManager[Store]]
"""Gives a cut of the book."""


class Deposit(msgspec.Struct, gc=False):
    """A row of the `deposit` table."""

    fund: int
    id: str
    journal: int
    manager: str | None = None


class Allocation(msgspec.Struct, gc=False):
    """A row of the `allocation` table."""

    position: int
    id: str
    journal: int
    fund: int
    parent: str | None
    beneficiary: str
    verifier: str
    arbiter: str | None
    verdict_window: int
    dispute_window: int
    ruling_window: int
    state: str
    due: int | None
    unpaid: int
    latest: int


_Kind = TypeVar("_Kind", Deposit, Allocation)


class Changes(NamedTuple):
    """The rows that a batch writes."""

    deposits: list[Deposit]
    advanced: list[Allocation]
    added: list[Row]

    def save(self, store: Store) -> None:
        """Write them."""
        store.save("deposit", self.deposits)
        store.save("allocation", self.advanced)
        store.insert("allocation", Allocation.__struct_fields__, self.added)


class Standing:
    """The rows that a batch touches: read in runs, changed in memory, written in three queries."""

    def __init__(self, look: Look, journal: int) -> None:
        self._look, self._journal = look, journal
        self._deposits: dict[str, Deposit] = {}
        self._allocations: dict[str, Allocation] = {}
        self._changed_deposits: dict[str, Deposit] = {}
        self._new: set[str] = set()

    def load(self, events: Sequence[Event], before: "Standing | None") -> None:
        """Get the rows that these events need. `before` has some that may not be stored yet."""
        deposits, allocations, new = set(), set(), self._new
        for event in events:
            kind = type(fact := event.fact)
            if type(fact) is facts.Locked:
                deposits.add(fact.terms.deposit)
                new.add(event.id)
            elif kind is facts.Deposited:
                new.add(event.id)
            elif kind in facts.OF_A_DEPOSIT:
                deposits.add(event.id)
            else:
                allocations.add(event.id)
        before = before or self
        self._read(Deposit, deposits - new, self._deposits, before._deposits)
        self._read(Allocation, allocations - new, self._allocations, before._allocations)

    def advance(self, event: Event, position: int) -> tuple[int, Allocation | None]:
        """Take in the event that has this position. Returns its fund and its allocation, if any."""
        try:
            if type(fact := event.fact) is facts.Locked:
                allocation = self._allocations[event.id] = self._lock(event.id, fact, position)
            elif type(fact) in facts.OF_A_DEPOSIT:
                return self._advance_deposit(event, position).fund, None
            else:
                allocation = self._allocations[event.id]
                _advance_allocation(allocation, event, position)
        except KeyError as missing:
            raise Broken(
                f"event {event.sequence} is about {missing.args[0]}, which the book has lost:"
                " run `claimbook reconcile`"
            ) from None
        return allocation.fund, allocation

    def changes(self) -> Changes:
        """What there is to write."""
        # Each statement should change few pages. Most of an open row's indexes follow its position,
        # as the rows do already. A closed row's costliest is that of ids.
        rows = sorted(self._allocations.values(), key=lambda row: "" if row.due else row.id)
        return Changes(
            list(self._changed_deposits.values()),
            [row for row in rows if row.id not in self._new],
            [msgspec.structs.astuple(row) for row in rows if row.id in self._new],
        )

    def _read(
        self, kind: type[_Kind], ids: set[str], into: dict[str, _Kind], earlier: dict[str, _Kind]
    ) -> None:
        ids = ids.difference(into)
        into |= {each: copy(earlier[each]) for each in ids if each in earlier}
        if stored := list(ids.difference(into)):
            with self._look() as store:
                rows = store.query(
                    f"SELECT {','.join(kind.__struct_fields__)} FROM {kind.__name__.lower()}"
                    " WHERE id = ANY(?) AND journal = ?",
                    *(stored, self._journal),
                )
            into |= {row[1]: kind(*row) for row in rows}

    def _advance_deposit(self, event: Event, position: int) -> Deposit:
        if type(event.fact) is facts.Deposited:
            self._deposits[event.id] = Deposit(position, event.id, self._journal)
        deposit = self._changed_deposits[event.id] = self._deposits[event.id]
        if type(event.fact) is facts.Appointed:
            deposit.manager = None if event.fact.manager == NOBODY else event.fact.manager
        return deposit

    def _lock(self, allocation: str, fact: facts.Locked, position: int) -> Allocation:
        terms, job = fact.terms, fact.job
        return Allocation(
            position=position,
            id=allocation,
            journal=self._journal,
            fund=self._deposits[terms.deposit].fund,
            parent=None if terms.parent == NOTHING else terms.parent,
            beneficiary=job.beneficiary,
            verifier=terms.verifier,
            arbiter=None if terms.arbiter == NOBODY else terms.arbiter,
            verdict_window=terms.verdict_window,
            dispute_window=terms.dispute_window,
            ruling_window=terms.ruling_window,
            state="locked",
            due=job.claim_by,
            unpaid=0,
            latest=position,
        )


def _advance_allocation(allocation: Allocation, event: Event, position: int) -> None:
    allocation.latest = position
    fact = event.fact
    if type(fact) is facts.Settled:
        allocation.state, allocation.unpaid = "settled", fact.unpaid
        allocation.due = event.time if fact.unpaid else None
    elif type(fact) is facts.Claimed:
        allocation.state, allocation.due = "claimed", event.time + allocation.verdict_window
    elif type(fact) is facts.Decided:
        allocation.state, allocation.due = "decided", event.time + allocation.dispute_window
    elif type(fact) is facts.Disputed:
        allocation.state, allocation.due = "disputed", event.time + allocation.ruling_window
    elif type(fact) is facts.Collected:
        allocation.unpaid &= ~(1 << fact.role)
        allocation.due = allocation.due if allocation.unpaid else None
