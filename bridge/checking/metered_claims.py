"""Holding each metered claim on the chain against its allocation's budgets."""

from claimbook.bridge import events as facts
from claimbook.bridge.checking.replay import Escrows
from claimbook.bridge.events import decode
from claimbook.ledger.budgets.model import Budgets, Place, place_of
from claimbook.ledger.records import Record
from claimbook.ledger.replay import Replay

CLAIMS = "claims"
"""The check that a claim on the chain is what its allocation's holds committed."""


class MeteredClaims:
    """Watches a replay in which the escrows and the budgets are already plugged in."""

    def __init__(self, replay: Replay, escrows: Escrows, budgets: Budgets) -> None:
        self._findings, self._escrows, self._budgets = replay.findings, escrows, budgets
        self._closed_at: dict[Place, int] = {}
        replay.listen("claimed", self._on_claim)
        replay.listen("close", self._on_close)

    def _on_close(self, record: Record) -> None:
        budget = self._budgets.budgets.get(record.fund or 0)
        if budget and budget.binding and budget.closed == record.position:
            place = place_of(budget.binding)
            self._closed_at[place] = self._committed(place)

    def _on_claim(self, record: Record) -> None:
        if self._budgets.bound:
            event, escrow = decode(record.body), self._escrows.journals[record.journal or 0].escrow
            place = escrow.chain, escrow.address, event.id
            if place in self._budgets.bound and isinstance(event.fact, facts.Claimed):
                self._check(place, event.fact.amount, record.position)

    def _check(self, place: Place, claim: int, position: int) -> None:
        """A claim made without closing the budget first is held to what was committed by then."""
        self._findings.cases[CLAIMS] += 1
        fixed, committed = self._closed_at.pop(place, None), self._committed(place)
        if claim > committed or fixed not in (None, claim):
            due = f"at most {committed}" if fixed is None else fixed
            what = "claim, by its committed holds"
            self._findings.add(CLAIMS, f"allocation {place[2]}", what, due, claim, position)

    def _committed(self, place: Place) -> int:
        return sum(root.totals["spent"] for root in self._budgets.bound[place])
