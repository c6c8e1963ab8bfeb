"""An allocation's events, and where they leave it. The escrow's model has the rules."""

from collections import defaultdict
from collections.abc import Sequence

from claimbook.bridge.checking import model
from claimbook.bridge.events import Collected, Event, Locked, decode
from claimbook.bridge.syncing.standing import Allocation
from claimbook.bridge.terms import funder_of
from claimbook.ledger.store import Store

Life = Sequence[Event]
"""An allocation's events in order, from its lock on."""

_MIDWAY = "kind IN ('claimed', 'decided', 'disputed')"  # as the index has it


def lives_of(store: Store, rows: Sequence[Allocation]) -> dict[str, list[Event]]:
    """The booked events of these allocations, by id."""
    select = "SELECT position, body FROM record WHERE"
    ends = list({position for row in rows for position in (row.position, row.latest)})
    moved = [row.position for row in rows if row.latest != row.position]
    bodies: dict[int, bytes] = (
        dict(store.query(f"{select} position = ANY(?)", ends)) if ends else {}
    )
    if moved:
        bodies.update(store.query(f"{select} subject = ANY(?) AND {_MIDWAY}", moved))
    events = {position: decode(body) for position, body in bodies.items()}
    for row in rows:
        if type(events[row.latest].fact) is Collected:  # too rare to be worth an index
            between = f"{select} fund = ? AND position > ? AND position < ? AND subject = ?"
            found = store.query(between, row.fund, row.position, row.latest, row.position)
            events.update((position, decode(body)) for position, body in found)
    lives: dict[str, list[Event]] = {row.id: [] for row in rows}
    for position in sorted(events):
        lives[events[position].id].append(events[position])
    return lives


def lock_of(life: Life) -> Locked:
    """An allocation's terms and job."""
    fact = life[0].fact
    assert isinstance(fact, Locked)
    return fact


def parties_of(life: Life) -> tuple[str, str, str, str]:
    """Who has each `Role` in an allocation. An arbiter may be nobody."""
    terms, job = lock_of(life).terms, lock_of(life).job
    return job.beneficiary, terms.verifier, terms.arbiter, funder_of(terms.deposit)


def played(events: Sequence[Event]) -> model.Escrow:
    """A model that knows of these events alone, and so not what any deposit holds."""
    escrow = model.Escrow(0, "")
    escrow.deposits = defaultdict(lambda: model.Deposit("", 0, 0))
    for event in events:
        escrow.apply(event.id, event.fact, event.by, event.time)
    return escrow
