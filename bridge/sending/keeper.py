"""The keeper sends the timeouts and collections that are due. Anyone may, so it needs no leave."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from claimbook.bridge.abi import NOBODY
from claimbook.bridge.events import Locked
from claimbook.bridge.nodes.node import Rejected
from claimbook.bridge.parties.calls import Call
from claimbook.bridge.parties.escrow import Escrow
from claimbook.bridge.parties.plans import STEP_GAS, Plan
from claimbook.bridge.sending import booked, relaying
from claimbook.bridge.sending.outbox import Busy, Outbox
from claimbook.bridge.syncing.cursor import read_cursor
from claimbook.bridge.terms import Move
from claimbook.ledger.budgets.requests import SENDER
from claimbook.ledger.errors import Refused

AT_ONCE = 200


class Keeper:
    """Goes round the overdue allocations a page at a time, so those that stay hold up no others."""

    def __init__(self, outbox: Outbox, funders: Collection[str]) -> None:
        self._outbox, self._funders = outbox, sorted(funders)
        self._after = (0, 0)

    def keep(self) -> None:
        """Send what is due on the next page. What would fail is simulated, and costs nothing."""
        outbox = self._outbox
        with outbox.book.reading() as store:
            place = read_cursor(store, outbox.journal)
            page = booked.allocations(
                store,
                "journal = ? AND due < ? AND (due, position) > (?, ?) AND (SELECT substr(id, 1, 42)"
                " FROM deposit WHERE deposit.fund = allocation.fund) = ANY(?)"
                f" ORDER BY due, position LIMIT {AT_ONCE}",
                *(outbox.journal, 0 if place.halted else place.final_time),
                *(*self._after, self._funders),
            )
            jobs = [booked.terms(store, each) for each in page]
        self._after = (page[-1].due or 0, page[-1].position) if len(page) == AT_ONCE else (0, 0)
        for call in due_calls(outbox.escrow, jobs):
            # These are about one call, and hold up no other.
            with suppress(Refused, Rejected, Busy):
                relaying.relay(outbox, call, SENDER)


def due_calls(escrow: Escrow, jobs: Sequence[Locked]) -> list[Call]:
    """The timeouts and collections that the escrow would take now. The book may be behind it."""
    if not jobs:
        return []
    now, standings = escrow.now(), escrow.look_up([(each.terms, each.job) for each in jobs])
    late = [each for each in standings if each.deadline is not None and each.deadline < now]
    late.sort(key=lambda each: each.job.beneficiary)  # one transfer pays a run of them
    batches = Plan(escrow, NOBODY).batches(
        [(each.terms, Move(each.job)) for each in late], STEP_GAS
    )
    place = escrow.chain, escrow.address
    return [Call(*place, "expire", batch) for batch in batches] + [
        Call(*place, "collect", (each.terms, each.job, role))
        for each in standings
        for role in each.owed
    ]
