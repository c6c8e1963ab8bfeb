"""The rows that a batch of decisions touches: read at once, changed in memory, written at once."""

from collections.abc import Iterable

from claimbook.ledger.budgets import state
from claimbook.ledger.budgets.requests import Binding
from claimbook.ledger.budgets.state import Budget, Hold
from claimbook.ledger.writer import Writer

Line = tuple[Budget, ...]
"""A budget after all those above it: the root comes first."""


class Standing:
    """Budgets and holds as they stand within one transaction."""

    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self._store = writer.store
        self._holds: dict[int, Hold] = {}
        self._budgets: dict[int, Budget] = {}
        self._lines: dict[int, Line] = {}
        self._bindings: dict[int, Binding | None] = {}
        self._changed_holds: dict[int, Hold] = {}
        self._changed_lines: dict[int, Line] = {}

    def read(self, budgets: Iterable[int], holds: Iterable[int] = ()) -> None:
        """Fetch these, the holds' budgets, and all the budgets above."""
        wanted = set(budgets)
        if missing := list(set(holds).difference(self._holds)):
            for hold in state.holds(self._store, "id = ANY(?)", missing):
                self._holds[hold.id] = hold
                wanted.add(hold.budget)
        while missing := list(wanted.difference(self._budgets)):
            found = state.budgets(self._store, "id = ANY(?)", missing)
            self._budgets.update((budget.id, budget) for budget in found)
            wanted = {budget.parent for budget in found if budget.parent}

    def hold(self, hold_id: int) -> Hold | None:
        """A hold that was read or added."""
        return self._holds.get(hold_id)

    def line(self, budget_id: int) -> Line:
        """The line down to a budget that was read or added; empty if there is none."""
        if not (line := self._lines.get(budget_id, ())) and budget_id in self._budgets:
            budget = self._budgets[budget_id]
            above = self.line(budget.parent) if budget.parent else ()
            line = self._lines[budget_id] = (*above, budget)
        return line

    def binding(self, root: Budget) -> Binding | None:
        """What a tree is bound to."""
        if root.bound_to and root.id not in self._bindings:
            self._bindings[root.id] = state.binding(self._store, root.id)
        return self._bindings.get(root.id)

    def bound_to(self, place: str) -> list[Budget]:
        """The roots that are bound to one allocation or deposit."""
        for root in state.bound_to(self._store, place):
            self._budgets.setdefault(root.id, root)
        return [root for root in self._budgets.values() if root.bound_to == place]

    def add(self, budget: Budget, binding: Binding | None = None) -> Line:
        """Take in a new budget."""
        self._budgets[budget.id] = budget
        if binding:
            self._bindings[budget.id] = binding
        return self.line(budget.id)

    def changed(self, line: Line, hold: Hold | None = None) -> None:
        """Note what has to be written."""
        if line:
            self._changed_lines[line[-1].id] = line
        if hold:
            self._holds[hold.id] = self._changed_holds[hold.id] = hold

    def save(self) -> None:
        """Write what changed, each budget after its parent."""
        budgets = {budget.id: budget for line in self._changed_lines.values() for budget in line}
        self._store.save("budget", [budget.in_text() for budget in budgets.values()])
        self._store.save("hold", list(self._changed_holds.values()))
