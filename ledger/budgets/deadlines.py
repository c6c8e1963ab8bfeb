"""What happens to holds that nobody closes."""

from claimbook.ledger.budgets import state
from claimbook.ledger.budgets.deciding import Sitting
from claimbook.ledger.budgets.decisions import Decision
from claimbook.ledger.budgets.requests import SWEEP, Ask, Retain, Reverse
from claimbook.ledger.budgets.state import Hold
from claimbook.ledger.store import Store
from claimbook.ledger.writer import Writer

AT_ONCE = 1000


def sweep(writer: Writer, now: float | None = None) -> list[Decision]:
    """Reverse what was never dispatched and retain what was, for up to `AT_ONCE` overdue holds."""
    sitting = Sitting(writer, now)
    due = state.holds(
        writer.store,
        "ended IS NULL AND retained IS NULL AND deadline < ? ORDER BY deadline, id LIMIT ?",
        sitting.keys.time,
        AT_ONCE,
    )
    return sitting.decide([Ask(SWEEP, (Retain if h.dispatched else Reverse)(h.id)) for h in due])


def overdue(
    store: Store, now: float, limit: int = AT_ONCE, after: Hold | None = None
) -> list[Hold]:
    """The open holds that are past their deadline, oldest first. `after` ends the page before."""
    keys = state.keyring(store)
    return state.holds(
        store,
        "ended IS NULL AND deadline < ? AND (deadline, id) > (?, ?) ORDER BY deadline, id LIMIT ?",
        max(int(now), keys.time if keys else 0),
        *((after.deadline, after.id) if after else (0, 0)),
        limit,
    )
