"""Seeded sequences of every kind of request against the real store, checked after each step.

    BUDGET_SEQUENCES=10000 pytest tests/budgets/test_sequences.py

What is expected comes from the answers alone, as a client could work it out. It is held against
the budget rows, the hold rows, and the balances that the store itself keeps.
"""

import os
import random
from collections import Counter
from dataclasses import dataclass, field

from claimbook import reconcile
from claimbook.ledger.budgets import requests as ask
from claimbook.ledger.budgets import state

SEQUENCES = int(os.environ.get("BUDGET_SEQUENCES", "100"))
STEPS = 20
ENDINGS = ask.Reverse, ask.Reconcile, ask.Commit, ask.Release
ENDED = "reversed", "reconciled"


@dataclass
class Held:
    budget: int
    amount: int
    state: str = "reserved"
    committed: int = 0
    overrun: int = field(default=0, compare=False)

    @property
    def at_worst(self):
        """What it has really cost, or may yet."""
        return self.committed + self.overrun if self.state in ENDED else self.amount


class Sequence:
    """One tree of budgets, and what its clients have been told."""

    def __init__(self, office, seed, seen):
        self.office, self.random, self.seen = office, random.Random(seed), seen
        self.unit = self.random.choice([1, 1, 10**18 + 1, 2**104])
        self.granted = 100 * self.unit
        calls = self.random.choice([None, None, 2, 4])
        self.root = office.grant(self.granted, calls=calls, expires=office.now + 200)
        self.rows = {self.root: office.read(state.budget, self.root)}
        self.holds, self.keyed = {}, []

    def step(self):
        office, roll = self.office, self.random.random()
        if roll < 0.08:
            office.now += self.random.choice([-30, 30, 61, 150])
            decisions = office.sweep()
        elif roll < 0.14 and self.keyed:
            actor, request, key, first = self.random.choice(self.keyed)
            head = office.book.head()
            assert office.ask(actor, request, key) == first
            assert office.book.head() == head
            decisions = []
        else:
            actor, request = self.request()
            actor = self.random.choice(["agent", "stranger"]) if roll > 0.95 else actor
            key = f"{self.root} {len(self.keyed)}"
            decisions = [office.ask(actor, request, key)]
            self.keyed.append((actor, request, key, decisions[0]))
        for decision in decisions:
            self.seen[decision.outcome.refused or type(decision.request)] += 1
            if decision.budgets[:1] == (self.root,):
                self.take(decision)
        office.read(self.check)

    def request(self):
        pick, operators = self.random.choice, self.office.operators
        budget, amount = pick(list(self.rows)), str(self.random.randint(1, 50) * self.unit)
        if not self.holds or self.random.random() < 0.4:
            return pick(
                [("meter", ask.Reserve(budget, amount, 60))] * 7
                + [("agent", ask.Share(budget, amount, "child", calls=pick([None, 1])))] * 3
                + [("funder", ask.Narrow(budget, amount)), ("funder", ask.Revoke(budget))]
            )
        hold = pick(list(self.holds))
        if self.holds[hold].state == "retained" and self.random.random() < 0.4:
            return operators[0].address, self.office.releasing(hold, *map(pick, [operators] * 2))
        return pick(
            [("meter", ask.Dispatch(hold))] * 4
            + [("meter", ask.Reconcile(hold, amount)), ("meter", ask.Retain(hold))] * 2
            + [("meter", ask.Reverse(hold)), (operators[0].address, ask.Commit(hold))]
        )

    def take(self, decision):
        request, outcome = decision.request, decision.outcome
        if type(request) is ask.Reserve and outcome.refused in (None, "insufficient"):
            affordable = int(request.amount) <= self.rows[request.budget].available
            assert affordable == (not outcome.refused)
        if outcome.refused:
            return
        if type(request) is ask.Reserve:
            assert not any(self.rows[above].revoked for above in decision.budgets)
            self.holds[decision.position] = Held(request.budget, int(request.amount))
        elif isinstance(request, ask.Step):
            assert decision.actor not in ("agent", "stranger")
            self.advance(self.holds[request.hold], request)
        if type(request) in (ask.Reserve, ask.Dispatch):
            assert all(self.at_worst(id_) <= self.rows[id_].ceiling for id_ in decision.budgets)

    def at_worst(self, budget):
        own = sum(held.at_worst for held in self.holds.values() if held.budget == budget)
        return own + sum(self.at_worst(b.id) for b in self.rows.values() if b.parent == budget)

    def advance(self, held, request):
        match held.state, request:
            case "reserved", ask.Dispatch():
                held.state = "dispatched"
            case "reserved", ask.Reverse():
                held.state = "reversed"
            case "dispatched", ask.Retain():
                held.state = "retained"
            case "dispatched" | "retained", ask.Reconcile(cost=cost):
                held.state, held.committed = "reconciled", min(int(cost), held.amount)
                held.overrun = int(cost) - held.committed
            case "retained", ask.Commit():
                held.state, held.committed = "reconciled", held.amount
            case "retained", ask.Release(signatures=signatures) if len(set(signatures)) == 2:
                held.state = "reconciled"
            case _:
                raise AssertionError(f"{request} was accepted for {held}")

    def check(self, store):
        self.rows = {row.id: row for row in state.budgets(store, "id >= ?", self.root)}
        stored = state.holds(store, "id > ?", self.root)
        assert {
            hold.id: Held(hold.budget, int(hold.amount), hold.state, int(hold.committed or 0))
            for hold in stored
        } == self.holds
        accounts = store.query("SELECT name, balance FROM account WHERE fund = ?", self.root)
        balances = Counter({name: int(balance) for name, balance in accounts})
        assert balances["boundary"] == self.rows[self.root].ceiling <= self.granted
        for row in self.rows.values():
            self.check_budget(row, balances)

    def check_budget(self, row, balances):
        told = Counter()
        for held in (held for held in self.holds.values() if held.budget == row.id):
            ended = held.state in ENDED
            rest = (
                "released" if ended else "retained" if held.state == "retained" else "outstanding"
            )
            told.update(reserved=held.amount, committed=held.committed, overrun=held.overrun)
            told[rest] += held.amount - held.committed
        law = "committed", "released", "retained", "outstanding"
        assert row.reserved == told["reserved"] == sum(getattr(row, name) for name in law)
        assert [getattr(row, name) for name in law] == [told[name] for name in law]

        kept = "available", "withheld", "committed", "retained", "outstanding"
        own = [balances[f"{name}:{row.id}"] for name in kept]
        assert own == [getattr(row, name) for name in kept]
        children = [child for child in self.rows.values() if child.parent == row.id]
        assert sum(child.ceiling for child in children) == row.shared == row.ceiling - sum(own)
        assert row.spent == row.committed + sum(child.spent for child in children)
        calls = sum(h.budget == row.id and h.state != "reversed" for h in self.holds.values())
        assert row.calls == calls + sum(child.calls for child in children)
        assert row.call_limit is None or row.calls <= row.call_limit
        assert not (row.revoked and row.available)
        assert row.overrun == told["overrun"]
        assert row.withheld + row.deficit == row.overrun + sum(child.deficit for child in children)
        assert not (row.deficit and row.available)


def test_the_law_holds_after_every_step(office):
    seen = Counter()
    for seed in range(SEQUENCES):
        office.now = max(office.now, office.read(state.keyring).time)
        sequence = Sequence(office, seed, seen)
        for _ in range(STEPS):
            sequence.step()

    steps = {ask.Share, ask.Narrow, ask.Revoke, ask.Reserve, ask.Dispatch, ask.Retain, *ENDINGS}
    refusals = "unknown unauthorised revoked expired wider calls insufficient ended dispatched"
    refusals += " undispatched unretained signatures overspent"
    assert steps | set(refusals.split()) <= set(seen)
    times = office.sql("SELECT time FROM record WHERE time IS NOT NULL ORDER BY position")
    assert times == sorted(times)
    assert reconcile(office.book, None).findings == []
