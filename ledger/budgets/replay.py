"""The budgets' part of a replay: each decision, refusals too, is made again by the model."""

import msgspec

from claimbook.ledger.budgets import model
from claimbook.ledger.budgets.decisions import Body, Outcome, decode_body
from claimbook.ledger.budgets.first_requests import FirstRequests
from claimbook.ledger.budgets.model import Budget, Case, Hold
from claimbook.ledger.budgets.requests import KINDS, Found, Step
from claimbook.ledger.records import Record
from claimbook.ledger.replay import Fund, Illegal, Posting, Replay
from claimbook.ledger.store import Row
from claimbook.ledger.stored import Stored

DECISIONS = "decisions"
"""The check that each decision and each refusal was due."""
BUDGETS = "budgets"
"""The check of `reserved = committed + released + retained + outstanding`, and of the shares."""

_ACCOUNTS = ("available", "withheld", "committed", "retained", "outstanding")
_TOTALS = (*_ACCOUNTS, "shared", "deficit", "reserved", "released", "overrun", "spent")
_BUDGET = (
    *("id", "fund", "asset", "parent", "grantor", "spender", "meter", "expires", "call_limit"),
    *("bound_to", "calls", "revoked", "closed", "ceiling", *_TOTALS),
)
_HOLD = ("id", "budget", "amount", "deadline", "dispatched", "retained", "ended", "committed")
_KEYRING = ("id", "book", "key", "operators", "since", "frozen", "time")


class Decisions:
    """Adds budgets, holds and the book's keys to a replay."""

    def __init__(self, replay: Replay, stored: Stored) -> None:
        self.model = model.Budgets(replay.assets)
        self._replay, self._time = replay, 0
        self._first_requests = FirstRequests()
        self._expect_keyring = stored.table("keyring", _KEYRING, lambda _: "the book's keys")
        self._expect_budget = stored.table("budget", _BUDGET, lambda row: f"budget {row[0]}")
        self._expect_hold = stored.table("hold", _HOLD, lambda r: f"hold {r[0]} of budget {r[1]}")
        self._expect_request = stored.table(
            "request",
            ("key", "position"),
            lambda row: f"request key {row[0]}",
            self._first_requests,
        )
        replay.models.update(dict.fromkeys(KINDS.values(), self._decide))

    def finish(self) -> None:
        """Check the law, and say how all that is still open must be stored."""
        keys = self.model
        if keys.since:
            operators = " ".join(keys.operators)
            row = (1, keys.book, keys.key, operators, keys.since, keys.frozen, self._time)
            self._expect_keyring(row)
        for budget in self.model.budgets.values():
            self._check_law(budget)
            self._expect_budget(_budget_row(budget))
        for hold in self.model.holds.values():
            self._expect_hold(_hold_row(hold))

    def _decide(self, record: Record) -> Posting:
        body, findings = decode_body(record.body), self._replay.findings
        request, time = body.request, record.time or 0
        findings.cases[DECISIONS] += 1
        if KINDS[type(request)] != record.kind:
            raise Illegal("kind of record", KINDS[type(request)], record.kind)
        if not self.model.since and type(request) is not Found:
            raise Illegal("first decision", "found", record.kind)
        if time < self._time:
            what, least = "time", f"{self._time} or later"
            findings.add(DECISIONS, _name(record, body), what, least, time, record.position)
        self._time = max(self._time, time)

        case = Case(record.position, self._time, record.actor)
        due = self._by_key(record, body) or self.model.decide(case, request)
        budget, hold = case.budget, case.hold
        root = budget.line[0].id if budget else None
        if budget and root == record.position:
            self._replay.funds[root] = Fund(f"budget {root}", budget.asset)
        if hold and hold.ended:
            self._expect_hold(_hold_row(hold))
        if due != body.outcome:
            what, outcomes = f"outcome of {record.kind}", (_describe(due), _describe(body.outcome))
            findings.add(DECISIONS, _name(record, body), what, *outcomes, record.position)
        return root, hold.id if hold else budget.id if budget else None, case.movements

    def _by_key(self, record: Record, body: Body) -> Outcome | None:
        """A request key is decided once. Nothing but a conflict may ever follow under it."""
        if body.key is None:
            return None
        repeats = self._first_requests.repeats(body.key, body.request)
        if repeats is None:
            self._expect_request((body.key, record.position))
            return None
        if repeats:
            what, due = "a repeated request", "its first outcome, and no record"
            found = _describe(body.outcome)
            self._replay.findings.add(
                DECISIONS, _name(record, body), what, due, found, record.position
            )
            return body.outcome
        return Outcome("conflict")

    def _check_law(self, budget: Budget) -> None:
        """By the accounts as they were posted, against what the model reserved and released."""
        findings, totals = self._replay.findings, budget.totals
        balances = self._replay.funds[budget.line[0].id].balances
        posted = {account: balances.get(f"{account}:{budget.id}", 0) for account in _ACCOUNTS}
        held = posted["committed"] + posted["retained"] + posted["outstanding"]
        findings.cases[BUDGETS] += 1
        findings.compare(
            BUDGETS,
            f"budget {budget.id}",
            ("committed + released + retained + outstanding", "its own money and its shares"),
            (totals["reserved"], budget.ceiling),
            (held + totals["released"], sum(posted.values()) + totals["shared"]),
        )


def _name(record: Record, body: Body) -> str:
    if isinstance(body.request, Step):
        return f"hold {body.request.hold}"
    budget = getattr(body.request, "budget", record.fund)
    if record.kind == "reserve" and not body.outcome.refused:
        return f"hold {record.position} of budget {budget}"
    return f"budget {budget}" if budget else "the book"


def _describe(outcome: Outcome) -> str:
    if outcome.refused:
        return f"the refusal {outcome.refused!r}"
    amounts = (f"{name} {amount}" for name, amount in msgspec.to_builtins(outcome).items())
    return ", ".join(("acceptance", *amounts))


def _budget_row(budget: Budget) -> Row:
    parent = budget.above[-1].id if budget.above else None
    bound = budget.binding and not parent and ":".join(map(str, model.place_of(budget.binding)))
    return (
        *(budget.id, budget.line[0].id, budget.asset, parent),
        *(budget.grantor, budget.spender, budget.meter, budget.expires, budget.call_limit),
        *(bound or None, budget.calls, budget.revoked, budget.closed, str(budget.ceiling)),
        *(str(budget.totals[total]) for total in _TOTALS),
    )


def _hold_row(hold: Hold) -> Row:
    committed = None if hold.committed is None else str(hold.committed)
    steps = hold.dispatched, hold.retained, hold.ended
    return hold.id, hold.budget.id, str(hold.amount), hold.deadline, *steps, committed
