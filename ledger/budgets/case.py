"""One request while it is being decided: who asks, about what, and what moves."""

from claimbook.ledger.budgets.decisions import Outcome
from claimbook.ledger.budgets.requests import SWEEP
from claimbook.ledger.budgets.standing import Line, Standing
from claimbook.ledger.budgets.state import Hold, Keyring, stopped
from claimbook.ledger.records import BOUNDARY, Movement

ACCEPTED = Outcome()


class Refusal(Exception):
    """Ends a rule with one of `REASONS`. A rule raises it before it has changed anything."""


def require(condition: object, reason: str) -> None:
    """Refuse, unless the condition holds."""
    if not condition:
        raise Refusal(reason)


class Case:
    """What a rule sees, and where it leaves the subject and the movements of the record."""

    __slots__ = "actor", "hold", "keys", "line", "movements", "position", "standing", "time"

    def __init__(self, standing: Standing, keys: Keyring, actor: str, position: int) -> None:
        self.standing, self.keys, self.actor, self.position = standing, keys, actor, position
        self.time = keys.time
        self.line: Line = ()
        self.hold: Hold | None = None
        self.movements: list[Movement] = []

    def about_budget(self, budget_id: int) -> Line:
        """Find the budget. To someone with no part in it, it does not exist."""
        line = self.standing.line(budget_id)
        if not line or not (self.actor in (line[0].meter, SWEEP) or self.oversees(line)):
            raise Refusal("unknown")
        self.line = line
        return line

    def about_hold(self, hold_id: int) -> Hold:
        """Find the hold, and its budget."""
        hold = self.standing.hold(hold_id)
        if hold is None:
            raise Refusal("unknown")
        self.about_budget(hold.budget)
        self.hold = hold
        return hold

    def oversees(self, line: Line) -> bool:
        """Whether the actor granted or spends any budget of the line, or is an operator."""
        actor = self.actor
        return any(actor in (b.grantor, b.spender) for b in line) or self.keys.is_operator(actor)

    def require_live(self) -> None:
        """Refuse, unless the budget may take on new work."""
        require(not self.keys.frozen, "frozen")
        if reason := stopped(self.line, self.time):
            raise Refusal(reason)

    def move(self, source: str, target: str, amount: int) -> None:
        """Add a movement, unless it is of nothing."""
        if amount:
            self.movements.append((source, target, amount))

    def give_back(self, line: Line, source: str, amount: int, *, leaving: bool = False) -> None:
        """Make an amount available again, in the nearest budget of a line that is not revoked.

        It lowers the ceiling of each budget that it leaves, and past the root it leaves the fund.
        """
        own = line[-1]
        for budget in reversed(line):
            if budget is not own:
                budget.shared -= amount
            if not budget.revoked and not (leaving and budget is own):
                budget.available += amount
                return self.move(source, f"available:{budget.id}", amount)
            budget.ceiling -= amount
        return self.move(source, BOUNDARY, amount)

    def cover(self, overrun: int = 0) -> None:
        """Withhold what overruns have cost, once there is a new one or money has come back.

        That money is gone, though it was never held. What a budget cannot cover is its deficit,
        for which its parent stands in, and is repaid if the budget can cover it after all.
        """
        change = overrun
        for budget in reversed(self.line):
            if not (change or budget.deficit):
                continue
            due = budget.deficit + change
            taken = min(due, budget.available)
            change, budget.deficit = due - taken - budget.deficit, due - taken
            budget.withheld += taken
            if taken < 0:
                line = self.standing.line(budget.id)
                self.give_back(line, f"withheld:{budget.id}", -taken)
            else:
                budget.available -= taken
                self.move(f"available:{budget.id}", f"withheld:{budget.id}", taken)
