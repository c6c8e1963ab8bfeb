"""The rules of budgets and holds, stated a second time: in memory, and apart from the writer.

docs/budgets.md is their specification. Each method checks its refusals in order, and only then
changes anything.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from typing import Any

from claimbook.ledger.budgets import requests as ask
from claimbook.ledger.budgets.decisions import Outcome
from claimbook.ledger.budgets.requests import SWEEP, Binding, Hiring, Metering
from claimbook.ledger.records import BOUNDARY, Movement
from claimbook.ledger.shelf import Shelf
from claimbook.ledger.signatures import signer_of

Place = tuple[int, str, str]
"""An allocation or a deposit: its chain, its escrow and its id."""


class Due(Exception):
    """A refusal is due."""


@dataclass(slots=True, eq=False)
class Budget:
    id: int
    above: tuple["Budget", ...]
    """From the root down to its parent."""
    asset: int
    binding: Binding | None
    grantor: str
    spender: str
    meter: str
    expires: int
    call_limit: int | None
    ceiling: int
    calls: int = 0
    revoked: int | None = None
    closed: int | None = None
    totals: defaultdict[str, int] = field(default_factory=lambda: defaultdict(int))
    """Its accounts and its running totals. `owed` is its overruns and its children's deficits."""

    @property
    def line(self) -> tuple["Budget", ...]:
        return (*self.above, self)


@dataclass(slots=True)
class Hold:
    id: int
    budget: Budget
    amount: int = 0
    deadline: int = 0
    job: ask.Job | None = None
    dispatched: int | None = None
    retained: int | None = None
    ended: int | None = None
    committed: int | None = None


@dataclass(slots=True)
class Case:
    """One request, and what it turns out to be about and to move."""

    position: int
    time: int
    actor: str
    budget: Budget | None = None
    hold: Hold | None = None
    movements: list[Movement] = field(default_factory=list)


class Budgets:
    """Every budget, and the holds that are open. Of each other hold it shelves the budget."""

    def __init__(self, assets: Container[int]) -> None:
        self.book = self.key = ""
        self.operators: tuple[str, ...] = ()
        self.since = 0
        self.frozen: int | None = None
        self.budgets: dict[int, Budget] = {}
        self.holds: dict[int, Hold] = {}
        self.bound: dict[Place, list[Budget]] = {}
        self._assets = assets
        self._ended = Shelf(int, int)
        self._rules: dict[type, Callable[[Case, Any], Outcome | None]] = {
            kind: getattr(self, f"_{name}") for kind, name in ask.KINDS.items()
        }

    def decide(self, case: Case, request: ask.Request) -> Outcome:
        """What is due, with its effects applied and its movements put into the case."""
        try:
            return self._rules[type(request)](case, request) or _ACCEPTED
        except Due as refusal:
            return Outcome(refusal.args[0])

    # Keys

    def _found(self, case: Case, request: ask.Found) -> None:
        _refuse(self.since, "founded")
        self._set_keys(case, request)
        self.book = request.book

    def _rotate(self, case: Case, request: ask.Rotate) -> None:
        lines = f"Replaces: {self.since}", f"Key: {request.key}"
        operators = f"Operators: {' '.join(request.operators)}"
        signers = self._signers(request.signatures, "rotation", *lines, operators)
        key_alone = self.key in signers and set(request.operators) == set(self.operators)
        _refuse(len(signers & set(self.operators)) < 2 and not key_alone, "signatures")
        self._set_keys(case, request)

    def _freeze(self, case: Case, _: ask.Freeze) -> None:
        _refuse(case.actor != SWEEP and not self._operates(case), "unauthorised")
        self.frozen = case.position

    def _confirm(self, case: Case, _: ask.Confirm) -> None:
        _refuse(not self._operates(case), "unauthorised")
        _refuse(not self.frozen, "unfrozen")
        self.frozen = None

    def _set_keys(self, case: Case, request: ask.Found | ask.Rotate) -> None:
        _refuse(len({request.key, *request.operators}) <= len(request.operators), "same_keys")
        self.key, self.operators, self.since = request.key, request.operators, case.position

    def _signers(self, signatures: Iterable[str], what: str, *lines: str) -> set[str | None]:
        message = "\n".join((f"Claimbook {what}", f"Book: {self.book}", *lines))
        return {signer_of(message, signature) for signature in signatures}

    # Budgets

    def _grant(self, case: Case, request: ask.Grant) -> None:
        binding, ceiling = request.binding, int(request.ceiling)
        _refuse(request.asset not in self._assets, "unknown")
        _refuse(self.frozen, "frozen")
        _refuse(request.expires < case.time, "expired")
        _refuse(request.spender == request.meter, "own_meter")
        others = self.bound.get(place_of(binding), []) if binding else []
        if isinstance(binding, Metering):
            _refuse(any(other.closed for other in others), "closed")
            same = all((o.asset, o.binding) == (request.asset, binding) for o in others)
            _refuse(not same, "mismatch")
            _refuse(request.expires >= binding.claim_by, "outlives_claim")
            taken = sum(other.ceiling + other.totals["deficit"] for other in others)
            _refuse(ceiling + taken > int(binding.amount), "over_allocation")
        elif binding:
            nonces = [o.binding.nonce for o in others if isinstance(o.binding, Hiring)]
            _refuse(binding.nonce in nonces, "nonce_used")

        parties = case.actor, request.spender, request.meter
        limits = request.expires, request.calls, ceiling
        root = Budget(case.position, (), request.asset, binding, *parties, *limits)
        case.budget = self.budgets[root.id] = root
        if binding:
            self.bound[place_of(binding)] = [*others, root]
        _move(case, None, (root, "available"), ceiling)

    def _share(self, case: Case, request: ask.Share) -> None:
        parent, ceiling = self._overseen(case, request.budget), int(request.ceiling)
        expires = parent.expires if request.expires is None else request.expires
        self._require_live(case, parent)
        _refuse(expires < case.time, "expired")
        _refuse(request.spender == parent.meter, "own_meter")
        _refuse(len(parent.line) >= 8, "too_deep")
        _refuse(expires > parent.expires, "wider")
        _refuse(ceiling > parent.totals["available"], "insufficient")

        parties = case.actor, request.spender, parent.meter
        limits = expires, request.calls, ceiling
        child = Budget(case.position, parent.line, parent.asset, parent.binding, *parties, *limits)
        case.budget = self.budgets[child.id] = child
        parent.totals["shared"] += ceiling
        _move(case, (parent, "available"), (child, "available"), ceiling)

    def _narrow(self, case: Case, request: ask.Narrow) -> Outcome:
        budget = self._overseen(case, request.budget)
        _refuse(budget.revoked, "revoked")
        fall = 0 if request.ceiling is None else budget.ceiling - int(request.ceiling)
        expires = budget.expires if request.expires is None else request.expires
        calls = budget.call_limit if request.calls is None else request.calls
        more_calls = budget.call_limit is not None and (calls or 0) > budget.call_limit
        _refuse(fall < 0 or expires > budget.expires or more_calls, "wider")
        _refuse(fall > budget.totals["available"], "insufficient")
        budget.expires, budget.call_limit = expires, calls
        _send_home(case, budget, "available", fall, leaving=True)
        _withhold(case, budget)
        return Outcome(returned=str(fall))

    def _revoke(self, case: Case, request: ask.Revoke) -> Outcome:
        budget = self._overseen(case, request.budget)
        _refuse(budget.revoked, "revoked")
        budget.revoked, available = case.position, budget.totals["available"]
        _send_home(case, budget, "available", available)
        _withhold(case, budget)
        return Outcome(returned=str(available))

    def _close(self, case: Case, request: ask.Close) -> Outcome:
        root = self._known(case, self.budgets.get(request.budget)).line[0]
        entitled = case.actor in (root.grantor, root.meter) or self._operates(case)
        _refuse(not entitled, "unauthorised")
        if not isinstance(root.binding, Metering):
            raise Due("wrong_kind")
        _refuse(self.frozen, "frozen")
        _refuse(root.closed, "closed")
        roots = self.bound[place_of(root.binding)]
        for each in roots:
            each.closed = case.position
        return Outcome(claim=str(sum(each.totals["spent"] for each in roots)))

    # Holds

    def _reserve(self, case: Case, request: ask.Reserve) -> None:
        budget, amount = self._known(case, self.budgets.get(request.budget)), int(request.amount)
        _refuse(case.actor not in (budget.spender, budget.meter), "unauthorised")
        self._require_live(case, budget)
        job, binding = request.job, budget.binding
        _refuse(bool(job) != isinstance(binding, Hiring), "wrong_kind")
        if job and isinstance(binding, Hiring):
            _refuse({job.verifier, job.arbiter} - {None, *binding.verifiers}, "judge")
            _refuse(job.seconds > binding.longest_job, "too_long")
        for each in (line := budget.line):
            _refuse(each.call_limit is not None and each.calls >= each.call_limit, "calls")
        _refuse(amount > budget.totals["available"], "insufficient")

        hold = Hold(case.position, budget, amount, case.time + request.seconds, job)
        case.hold = self.holds[hold.id] = hold
        for each in line:
            each.calls += 1
        budget.totals["reserved"] += amount
        _move(case, (budget, "available"), (budget, "outstanding"), amount)

    def _dispatch(self, case: Case, request: ask.Dispatch) -> None:
        hold = self._open(case, request, sweep_too=bool(self.frozen))
        _refuse(hold.dispatched, "dispatched")
        if case.actor != SWEEP:
            self._require_live(case, hold.budget)
            _refuse(case.time > hold.deadline, "late")
        hold.dispatched = case.position

    def _reverse(self, case: Case, request: ask.Reverse) -> Outcome:
        hold = self._open(case, request, sweep_too=True)
        _refuse(hold.dispatched, "dispatched")
        _refuse(case.actor == SWEEP and case.time <= hold.deadline, "early")
        for each in hold.budget.line:
            each.calls -= 1
        return self._end(case, hold, 0)

    def _retain(self, case: Case, request: ask.Retain) -> None:
        hold = self._open(case, request, sweep_too=True)
        _refuse(not hold.dispatched, "undispatched")
        _refuse(hold.retained, "retained")
        _refuse(case.actor == SWEEP and case.time <= hold.deadline, "early")
        hold.retained = case.position
        _move(case, (hold.budget, "outstanding"), (hold.budget, "retained"), hold.amount)

    def _reconcile(self, case: Case, request: ask.Reconcile) -> Outcome:
        hold = self._open(case, request)
        _refuse(hold.job, "wrong_kind")
        _refuse(not hold.dispatched, "undispatched")
        return self._end(case, hold, int(request.cost))

    def _settle(self, case: Case, request: ask.Settle) -> Outcome:
        hold = self._open(case, request)
        _refuse(not hold.job, "wrong_kind")
        _refuse(not hold.dispatched, "undispatched")
        _refuse(not (hold.dispatched or 0) < request.evidence < case.position, "evidence")
        return self._end(case, hold, int(request.cost))

    def _commit(self, case: Case, request: ask.Commit) -> Outcome:
        hold = self._reviewed(case, request)
        return self._end(case, hold, hold.amount)

    def _release(self, case: Case, request: ask.Release) -> Outcome:
        hold = self._reviewed(case, request)
        lines = f"Hold: {hold.id}", f"Budget: {hold.budget.id}", f"Amount: {hold.amount}"
        signers = self._signers(request.signatures, "release", *lines, f"Deadline: {hold.deadline}")
        _refuse(len(signers & set(self.operators)) < 2, "signatures")
        return self._end(case, hold, 0)

    def _end(self, case: Case, hold: Hold, cost: int) -> Outcome:
        budget, held_in = hold.budget, "retained" if hold.retained else "outstanding"
        committed = min(cost, hold.amount)
        released, overrun = hold.amount - committed, cost - committed
        hold.ended, hold.committed = case.position, committed
        del self.holds[hold.id]
        self._ended[hold.id] = budget.id
        self._ended.tidy()
        for each in budget.line:
            each.totals["spent"] += committed
        budget.totals["released"] += released
        budget.totals["overrun"] += overrun
        _move(case, (budget, held_in), (budget, "committed"), committed)
        _send_home(case, budget, held_in, released)
        budget.totals["owed"] += overrun
        _withhold(case, budget)
        return Outcome(committed=str(committed), released=str(released), overrun=str(overrun))

    # Who may ask, and when

    def _operates(self, case: Case) -> bool:
        return case.actor == self.key or case.actor in self.operators

    def _oversees(self, case: Case, budget: Budget) -> bool:
        return self._operates(case) or any(
            case.actor in (b.grantor, b.spender) for b in budget.line
        )

    def _known(self, case: Case, budget: Budget | None) -> Budget:
        if not budget or not (case.actor in (budget.meter, SWEEP) or self._oversees(case, budget)):
            raise Due("unknown")
        case.budget = budget
        return budget

    def _overseen(self, case: Case, budget_id: int) -> Budget:
        budget = self._known(case, self.budgets.get(budget_id))
        _refuse(not self._oversees(case, budget), "unauthorised")
        return budget

    def _require_live(self, case: Case, budget: Budget) -> None:
        line = budget.line
        _refuse(self.frozen, "frozen")
        _refuse(any(each.revoked for each in line), "revoked")
        _refuse(line[0].closed, "closed")
        _refuse(any(case.time > each.expires for each in line), "expired")
        _refuse(any(each.totals["deficit"] for each in line), "overspent")

    def _known_hold(self, case: Case, hold_id: int) -> Hold:
        if (hold := self.holds.get(hold_id)) is None:
            if (budget := self._ended.peek(hold_id)) is None:
                raise Due("unknown")
            hold = Hold(hold_id, self.budgets[budget])
        self._known(case, hold.budget)
        case.hold = hold
        return hold

    def _open(self, case: Case, request: ask.Step, *, sweep_too: bool = False) -> Hold:
        hold = self._known_hold(case, request.hold)
        swept = sweep_too and case.actor == SWEEP
        _refuse(case.actor != hold.budget.meter and not swept, "unauthorised")
        _refuse(hold.id not in self.holds, "ended")
        return hold

    def _reviewed(self, case: Case, request: ask.Step) -> Hold:
        hold = self._known_hold(case, request.hold)
        _refuse(not self._operates(case) or case.actor == hold.budget.spender, "unauthorised")
        _refuse(hold.id not in self.holds, "ended")
        _refuse(hold.job, "wrong_kind")
        _refuse(not hold.retained, "unretained")
        return hold


_ACCEPTED = Outcome()
_Account = tuple[Budget, str] | None
"""One of a budget's accounts, or the boundary."""


def place_of(binding: Binding) -> Place:
    """What a binding names."""
    name = binding.allocation if isinstance(binding, Metering) else binding.deposit
    return binding.chain, binding.escrow, name


def _move(case: Case, source: _Account, target: _Account, amount: int) -> None:
    if not amount:
        return
    names = []
    for account, change in (source, -amount), (target, amount):
        if account:
            account[0].totals[account[1]] += change
        names.append(f"{account[1]}:{account[0].id}" if account else BOUNDARY)
    case.movements.append((names[0], names[1], amount))


def _send_home(
    case: Case, budget: Budget, source: str, amount: int, *, leaving: bool = False
) -> None:
    """Return money to the nearest budget that is not revoked. Each one that it leaves shrinks."""
    home: _Account = None
    for each in reversed(budget.line):
        if not each.revoked and not (leaving and each is budget):
            home = each, "available"
            break
        each.ceiling -= amount
        if each.above:
            each.above[-1].totals["shared"] -= amount
    _move(case, (budget, source), home, amount)


def _withhold(case: Case, budget: Budget) -> None:
    """From a budget upward, have each withhold just what it owes, as far as its money goes."""
    for each in reversed(budget.line):
        totals = each.totals
        if (short := totals["owed"] - totals["withheld"]) > 0:
            _move(case, (each, "available"), (each, "withheld"), min(short, totals["available"]))
        elif short:
            _send_home(case, each, "withheld", -short)
        deficit = totals["owed"] - totals["withheld"]
        if each.above:
            each.above[-1].totals["owed"] += deficit - totals["deficit"]
        totals["deficit"] = deficit


def _refuse(condition: object, reason: str) -> None:
    if condition:
        raise Due(reason)
