"""The life of a hold. Each rule checks its refusals in order, and only then changes anything.

reserved ──dispatch──▶ dispatched ──retain──▶ retained
   │ reverse              │ reconcile, settle    │ reconcile, settle, commit, release
   ▼                      ▼                      ▼
reversed               reconciled             reconciled
"""

from claimbook.ledger.budgets import requests
from claimbook.ledger.budgets.case import ACCEPTED, Case, Refusal, require
from claimbook.ledger.budgets.decisions import Outcome
from claimbook.ledger.budgets.keys import operators_signing, release_message
from claimbook.ledger.budgets.requests import SENDER, SWEEP, Hiring, Job
from claimbook.ledger.budgets.state import Hold


def reserve(case: Case, request: requests.Reserve) -> Outcome:
    line, amount = case.about_budget(request.budget), int(request.amount)
    budget = line[-1]
    require(case.actor in (budget.meter, budget.spender), "unauthorised")
    case.require_live()
    if request.job or budget.meter == SENDER:
        _check_job(case, request.job)
    for each in line:
        require(each.call_limit is None or each.calls < each.call_limit, "calls")
    require(amount <= budget.available, "insufficient")

    for each in line:
        each.calls += 1
    budget.available -= amount
    budget.reserved += amount
    budget.outstanding += amount
    case.hold = Hold(case.position, budget.id, request.amount, case.time + request.seconds)
    case.move(f"available:{budget.id}", f"outstanding:{budget.id}", amount)
    return ACCEPTED


def _check_job(case: Case, job: Job | None) -> None:
    terms = case.standing.binding(case.line[0])
    if not job or not isinstance(terms, Hiring):
        raise Refusal("wrong_kind")
    # An arbiter can overrule the verifier, so it takes the funder's leave just as much.
    require({job.verifier, job.arbiter} <= {*terms.verifiers, None}, "judge")
    require(job.seconds <= terms.longest_job, "too_long")


def dispatch(case: Case, request: requests.Dispatch) -> Outcome:
    # A frozen book may have lost the dispatch of any hold, so the sweep assumes that there was one.
    assumed = case.actor == SWEEP and case.keys.frozen
    hold = _open(case, request.hold, or_else=assumed)
    require(not hold.dispatched, "dispatched")
    if not assumed:
        case.require_live()
        require(case.time <= hold.deadline, "late")

    hold.dispatched = case.position
    return ACCEPTED


def reverse(case: Case, request: requests.Reverse) -> Outcome:
    hold = _open(case, request.hold, or_else=case.actor == SWEEP)
    require(not hold.dispatched, "dispatched")
    require(case.actor != SWEEP or case.time > hold.deadline, "early")

    for budget in case.line:
        budget.calls -= 1
    return _end(case, hold, 0)


def retain(case: Case, request: requests.Retain) -> Outcome:
    hold = _open(case, request.hold, or_else=case.actor == SWEEP)
    require(hold.dispatched, "undispatched")
    require(not hold.retained, "retained")
    require(case.actor != SWEEP or case.time > hold.deadline, "early")

    budget, amount = case.line[-1], int(hold.amount)
    hold.retained = case.position
    budget.outstanding -= amount
    budget.retained += amount
    case.move(f"outstanding:{budget.id}", f"retained:{budget.id}", amount)
    return ACCEPTED


def reconcile(case: Case, request: requests.Reconcile) -> Outcome:
    hold = _open(case, request.hold)
    require(case.actor != SENDER, "wrong_kind")
    require(hold.dispatched, "undispatched")
    return _end(case, hold, int(request.cost))


def settle(case: Case, request: requests.Settle) -> Outcome:
    hold = _open(case, request.hold)
    require(case.actor == SENDER, "wrong_kind")
    require(hold.dispatched, "undispatched")
    require((hold.dispatched or 0) < request.evidence < case.position, "evidence")
    return _end(case, hold, int(request.cost))


def commit(case: Case, request: requests.Commit) -> Outcome:
    hold = _under_review(case, request.hold)
    return _end(case, hold, int(hold.amount))


def release(case: Case, request: requests.Release) -> Outcome:
    hold = _under_review(case, request.hold)
    message = release_message(case.keys, hold)
    require(operators_signing(case.keys, message, request.signatures) >= 2, "signatures")
    return _end(case, hold, 0)


def _open(case: Case, hold_id: int, *, or_else: object = False) -> Hold:
    """A hold that has not ended, for its meter, or else for one who has other leave."""
    hold = case.about_hold(hold_id)
    require(or_else or case.actor == case.line[0].meter, "unauthorised")
    require(not hold.ended, "ended")
    return hold


def _under_review(case: Case, hold_id: int) -> Hold:
    hold = case.about_hold(hold_id)
    actor, budget = case.actor, case.line[-1]
    require(case.keys.is_operator(actor) and actor != budget.spender, "unauthorised")
    require(not hold.ended, "ended")
    require(budget.meter != SENDER, "wrong_kind")
    require(hold.retained, "unretained")
    return hold


def _end(case: Case, hold: Hold, cost: int) -> Outcome:
    """Commit the cost, at most the hold. What is released comes from the hold's own amount."""
    budget, amount = case.line[-1], int(hold.amount)
    committed = min(cost, amount)
    released, overrun = amount - committed, cost - committed
    if hold.retained:
        source = f"retained:{budget.id}"
        budget.retained -= amount
    else:
        source = f"outstanding:{budget.id}"
        budget.outstanding -= amount
    hold.ended, hold.committed = case.position, str(committed)
    budget.committed += committed
    budget.released += released
    budget.overrun += overrun
    for each in case.line:
        each.spent += committed
    case.move(source, f"committed:{budget.id}", committed)
    case.give_back(case.line, source, released)
    case.cover(overrun)
    return Outcome(None, hold.committed, str(released), str(overrun))
