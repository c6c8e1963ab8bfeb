"""What happens to holds that nobody closes."""

from claimbook.ledger.budgets import state
from claimbook.ledger.budgets.deciding import Sitting
from claimbook.ledger.budgets.decisions import Decision
from claimbook.ledger.budgets.requests import SWEEP, Ask, Retain, Reverse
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
