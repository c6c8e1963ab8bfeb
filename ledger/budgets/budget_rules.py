"""The life of a budget. Each rule checks its refusals in order, and only then changes anything."""

from claimbook.ledger.budgets.case import ACCEPTED, Case, require
from claimbook.ledger.budgets.decisions import Outcome
from claimbook.ledger.budgets.requests import Close, Grant, Hiring, Metering, Narrow, Revoke, Share
from claimbook.ledger.budgets.state import Budget, place_of
from claimbook.ledger.records import BOUNDARY

DEEPEST = 8
"""The most budgets in one line."""


def grant(case: Case, request: Grant) -> Outcome:
    writer, binding, ceiling = case.standing.writer, request.binding, int(request.ceiling)
    require(writer.store.query("SELECT 1 FROM asset WHERE id = ?", request.asset), "unknown")
    require(not case.keys.frozen, "frozen")
    require(request.expires >= case.time, "expired")
    require(request.spender != request.meter, "own_meter")
    if isinstance(binding, Metering):
        _check_metering(case, request, binding)
    elif isinstance(binding, Hiring):
        others = map(case.standing.binding, case.standing.bound_to(place_of(binding)))
        used = (other.nonce for other in others if isinstance(other, Hiring))
        require(binding.nonce not in used, "nonce_used")

    root = Budget(
        id=case.position,
        fund=writer.open_fund(request.asset),
        asset=request.asset,
        parent=None,
        grantor=case.actor,
        spender=request.spender,
        meter=request.meter,
        expires=request.expires,
        call_limit=request.calls,
        bound_to=place_of(binding) if binding else None,
        ceiling=ceiling,
        available=ceiling,
    )
    case.line = case.standing.add(root, binding)
    case.move(BOUNDARY, f"available:{root.id}", ceiling)
    return ACCEPTED


def _check_metering(case: Case, request: Grant, binding: Metering) -> None:
    others = case.standing.bound_to(place_of(binding))
    for other in others[:1]:  # they all agree with each other
        require(not other.closed, "closed")
        require((other.asset, case.standing.binding(other)) == (request.asset, binding), "mismatch")
    require(request.expires < binding.claim_by, "outlives_claim")
    ceilings = sum(other.ceiling + other.deficit for other in others) + int(request.ceiling)
    require(ceilings <= int(binding.amount), "over_allocation")


def share(case: Case, request: Share) -> Outcome:
    line, ceiling = case.about_budget(request.budget), int(request.ceiling)
    parent = line[-1]
    expires = parent.expires if request.expires is None else request.expires
    require(case.oversees(line), "unauthorised")
    case.require_live()
    require(expires >= case.time, "expired")
    require(request.spender != parent.meter, "own_meter")
    require(len(line) < DEEPEST, "too_deep")
    require(expires <= parent.expires, "wider")
    require(ceiling <= parent.available, "insufficient")

    child = Budget(
        id=case.position,
        fund=parent.fund,
        asset=parent.asset,
        parent=parent.id,
        grantor=case.actor,
        spender=request.spender,
        meter=parent.meter,  # or a spender could name a meter that does as it is told
        expires=expires,
        call_limit=request.calls,
        ceiling=ceiling,
        available=ceiling,
    )
    parent.available -= ceiling
    parent.shared += ceiling
    case.line = case.standing.add(child)
    case.move(f"available:{parent.id}", f"available:{child.id}", ceiling)
    return ACCEPTED


def narrow(case: Case, request: Narrow) -> Outcome:
    budget = _overseen(case, request.budget)
    cut = 0 if request.ceiling is None else budget.ceiling - int(request.ceiling)
    expires = budget.expires if request.expires is None else request.expires
    limits = [limit for limit in (request.calls, budget.call_limit) if limit is not None]
    require(cut >= 0 and expires <= budget.expires and limits == sorted(limits), "wider")
    require(cut <= budget.available, "insufficient")

    budget.expires, budget.call_limit = expires, min(limits, default=None)
    return _take_back(case, budget, cut)


def revoke(case: Case, request: Revoke) -> Outcome:
    budget = _overseen(case, request.budget)

    budget.revoked = case.position
    return _take_back(case, budget, budget.available)


def close(case: Case, request: Close) -> Outcome:
    root = case.about_budget(request.budget)[0]
    actor = case.actor
    require(actor in (root.grantor, root.meter) or case.keys.is_operator(actor), "unauthorised")
    require(isinstance(case.standing.binding(root), Metering), "wrong_kind")
    require(not case.keys.frozen, "frozen")
    require(not root.closed, "closed")

    roots = case.standing.bound_to(root.bound_to or "")
    for each in roots:
        each.closed = case.position
        case.standing.changed((each,))
    return Outcome(claim=str(sum(each.spent for each in roots)))


def _overseen(case: Case, budget_id: int) -> Budget:
    line = case.about_budget(budget_id)
    require(case.oversees(line), "unauthorised")
    require(not line[-1].revoked, "revoked")
    return line[-1]


def _take_back(case: Case, budget: Budget, amount: int) -> Outcome:
    budget.available -= amount
    case.give_back(case.line, f"available:{budget.id}", amount, leaving=True)
    case.cover()
    return Outcome(returned=str(amount))
