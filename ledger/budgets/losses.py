"""What clients' receipts show that a restored book has lost, and taking that off its budgets."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from claimbook.ledger.budgets import requests as ask
from claimbook.ledger.budgets import state
from claimbook.ledger.budgets.deciding import decide
from claimbook.ledger.budgets.decisions import Decision
from claimbook.ledger.budgets.receipts import Receipt
from claimbook.ledger.budgets.requests import Ask, Narrow, Revoke
from claimbook.ledger.budgets.state import Budget
from claimbook.ledger.errors import BadInput
from claimbook.ledger.store import Store
from claimbook.ledger.succession import stored_terms
from claimbook.ledger.writer import Writer


@dataclass
class Loss:
    """What became of one budget in the gap."""

    spent: int = 0
    """By it and all below it. A hold whose end no receipt shows counts in full."""
    calls: int = 0
    narrowings: list[Narrow] = field(default_factory=list)
    ended: bool = False
    """It was revoked or closed, or made a call whose amount no receipt shows."""

    def remedy(self, budget: Budget) -> Narrow | Revoke:
        """The request after which the budget has no more than it had before the loss."""
        ceilings = [int(each.ceiling) for each in self.narrowings if each.ceiling is not None]
        ceiling = min([budget.ceiling, *ceilings]) - self.spent
        # If less is available than must go, what is held or shared could come back and refill it.
        if self.ended or budget.ceiling - ceiling > budget.available:
            return Revoke(budget.id)
        expiries = [each.expires for each in self.narrowings if each.expires is not None]
        limits = [budget.call_limit, *(each.calls for each in self.narrowings)]
        calls = min((max(0, n - self.calls) for n in limits if n is not None), default=None)
        return Narrow(budget.id, str(ceiling), min([budget.expires, *expiries]), calls)


@dataclass
class Losses:
    """All that some receipts show."""

    decisions: int = 0
    """How many of them the book lacks."""
    budgets: defaultdict[int, Loss] = field(default_factory=lambda: defaultdict(Loss))
    """Those that the book has."""


def shown_by(receipts: Iterable[Receipt], store: Store, after: int) -> Losses:
    """The decisions past record `after` that the book lacks. Each receipt must be genuine."""
    book, keys = state.founded(state.keyring(store)).book, {t.key for t in stored_terms(store)}
    holds: defaultdict[int, list[Receipt]] = defaultdict(list)
    losses, seen = Losses(), set[str]()
    for receipt in receipts:
        if receipt.position <= after:
            continue
        if receipt.book != book or receipt.signer() not in keys:
            raise BadInput(
                f"the receipt for record {receipt.position} is not signed by this book's key:"
                " if the key was rotated after the backup, rotate it again first"
            )
        if receipt.hash in seen or _is_recorded(store, receipt):
            continue
        seen.add(receipt.hash)
        losses.decisions += 1
        if receipt.outcome.refused or not receipt.budgets or receipt.budgets[0] > after:
            continue
        request = receipt.request
        if receipt.steps:
            holds[receipt.steps[0]].append(receipt)
        elif isinstance(request, ask.Close):
            allocation = state.budget(store, receipt.budgets[0]).bound_to or ""
            for root in state.bound_to(store, allocation):
                losses.budgets[root.id].ended = True
        elif isinstance(request, Revoke) and request.budget <= after:
            losses.budgets[request.budget].ended = True
        elif isinstance(request, Narrow) and request.budget <= after:
            losses.budgets[request.budget].narrowings.append(request)
    for hold, steps in holds.items():
        line = [budget for budget in steps[0].budgets if budget <= after]
        _charge(losses, line, steps, still_held=hold <= after)
    return losses


def make_good(writer: Writer, losses: Losses, actor: str) -> list[Decision]:
    """Narrow or revoke each budget. Children go first, as what they give up returns to parents."""
    decisions = []
    for budget_id in sorted(losses.budgets, reverse=True):
        if not (budget := state.budget(writer.store, budget_id)).revoked:
            remedy = losses.budgets[budget_id].remedy(budget)
            decisions += [decide(writer, [Ask(actor, remedy)])[0].accepted()]
    return decisions


def _charge(losses: Losses, line: list[int], steps: list[Receipt], *, still_held: bool) -> None:
    """Add one hold's lost steps to each budget of its line."""
    end = next((s for s in steps if (s.outcome.committed, s.outcome.released) != ("0", "0")), None)
    held = next((int(s.request.amount) for s in steps if isinstance(s.request, ask.Reserve)), 0)
    if still_held:  # the book has the hold, and keeps its amount out of the budget
        spent, calls = int(end.outcome.overrun) if end else 0, 0
    elif end:
        spent = int(end.outcome.committed) + int(end.outcome.overrun)
        calls = 0 if isinstance(end.request, ask.Reverse) else 1
    else:
        spent, calls = held, 1
    for budget in line if spent or calls else ():
        loss = losses.budgets[budget]
        loss.spent += spent
        loss.calls += calls
        loss.ended |= not (still_held or end or held)


def _is_recorded(store: Store, receipt: Receipt) -> bool:
    rows = store.query("SELECT hash FROM record WHERE position = ?", receipt.position)
    return any(digest.hex() == receipt.hash for (digest,) in rows)
