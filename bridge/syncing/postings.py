"""The records and postings that finalized events cause.

Each deposit is a fund. Money enters it through `boundary` and is `free`; a lock moves it to
`locked`; and it ends in `paid:PAYEE` or `refunded`. A share whose transfer failed waits on the way,
in `payable:PAYEE` or `refundable`, and counts as locked.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from claimbook.bridge import events as facts
from claimbook.bridge.events import Event, Observation, decode
from claimbook.bridge.journal import Mark, continues, mark_of, sequence_of
from claimbook.bridge.syncing.cursor import BRIDGE, Source, read_cursor
from claimbook.bridge.syncing.standing import Allocation, Changes, Look, Standing
from claimbook.bridge.terms import Role
from claimbook.ledger import assets, records
from claimbook.ledger.assets import Asset
from claimbook.ledger.errors import Broken
from claimbook.ledger.records import BOUNDARY, Movement
from claimbook.ledger.writer import Draft, Writer

KINDS = {kind: kind.__name__.lower() for kind in facts.Fact.__args__}
"""The kind of record that holds each kind of event."""

_FUNDER = int(Role.FUNDER)
_RUN = 512
"""So many are decoded at a time. They are used and dropped within the processor's cache."""


class Postings(NamedTuple):
    """All that a run of events adds to the book, and what the next run needs to know of that."""

    draft: Draft
    changes: Changes
    posted: int
    mark: Mark
    assets: dict[str, int]
    standing: Standing

    def store(self, writer: Writer) -> None:
        """Write it. The book must stand where the draft begins."""
        writer.adopt(self.draft)
        writer.flush()
        self.changes.save(writer.store)


def draft_postings(
    look: Look,
    journal: int,
    source: Source,
    observed: Sequence[Observation],
    describe: Callable[[list[str]], dict[str, Asset]],
    storing: Postings | None = None,
) -> Postings:
    """Work out what the events that the book lacks would add, after what is being stored.

    Each look may see a later cut. That does no harm: if anything but `storing` has been added in
    between, the book is past the head that the draft follows.
    """
    with look() as store:
        head = records.head(store)
        if storing and storing.draft.after == head:
            head, mark = storing.draft.head, storing.mark
        else:
            storing, mark = None, read_cursor(store, journal).mark
    new = _after(mark, observed, source)
    draft, standing = Draft(head), Standing(look, journal)
    asset_ids = dict(storing.assets) if storing else {}
    for start in range(0, len(new), _RUN):
        events = [decode(each.body) for each in new[start : start + _RUN]]
        standing.load(events, storing.standing if storing else None)
        tokens = {event.fact.token for event in events if type(event.fact) is facts.Deposited}
        if others := list(tokens.difference(asset_ids)):
            with look() as store:
                asset_ids |= assets.ids(store, source.chain, others)
        described = describe(sorted(tokens.difference(asset_ids)))
        _append(draft, journal, events, standing, asset_ids, described)
    mark = mark_of(new[-1]) if new else mark
    return Postings(draft, standing.changes(), len(new), mark, asset_ids, standing)


def _append(
    draft: Draft,
    journal: int,
    events: list[Event],
    standing: Standing,
    asset_ids: dict[str, int],
    described: dict[str, Asset],
) -> None:
    for event in events:
        fact = event.fact
        if type(fact) is facts.Deposited:
            # An asset is registered just before its first deposit, wherever a batch happens to
            # begin, so that the same events always give the same history.
            if fact.token not in asset_ids:
                asset_ids[fact.token] = assets.register(draft, described[fact.token], BRIDGE)
            draft.open_fund(asset_ids[fact.token])
        fund, allocation = standing.advance(event, draft.next_position)
        draft.append(
            KINDS[type(fact)],
            event.body,
            actor=event.by,
            time=event.time,
            journal=journal,
            sequence=event.sequence,
            fund=fund,
            subject=allocation.position if allocation else None,
            movements=_movements(fact, allocation),
        )


def _after(mark: Mark, events: Sequence[Observation], source: Source) -> Sequence[Observation]:
    """The events that the book lacks. Another bridge may have posted some or all of them."""
    if not events:
        return events
    known = sequence_of(mark) - events[0].sequence + 1
    if known > len(events):
        return []
    if known == len(events):
        agrees = mark_of(events[-1]) == mark
    else:
        agrees = known >= 0 and continues(mark, events[known])
    if not agrees:
        raise Broken(
            f"the events of {source.address} do not continue the book's,"
            f" which end at number {sequence_of(mark)}"
        )
    return events[known:]


def _movements(fact: facts.Fact, allocation: Allocation | None) -> Sequence[Movement]:
    """The posting rules. A `match` would cost a sync a few hundredths of its time."""
    if type(fact) is facts.Locked:
        ceiling = fact.job.amount + fact.terms.verifier_fee + fact.terms.dispute_fee
        return [("free", "locked", ceiling)]
    if type(fact) is facts.Settled and allocation:
        return [
            ("locked", _account(allocation, role, fact.unpaid), share)
            for role, share in enumerate(fact.shares)
            if share
        ]
    if type(fact) is facts.Deposited:
        return [(BOUNDARY, "free", fact.amount)]
    if type(fact) is facts.Withdrawn:
        return [("free", "refunded", fact.amount)]
    if type(fact) is facts.Collected and allocation:
        owed, paid = (_account(allocation, fact.role, unpaid) for unpaid in (1 << fact.role, 0))
        return [(owed, paid, fact.amount)]
    return ()


def _account(allocation: Allocation, role: int, unpaid: int) -> str:
    """Where a role's share lies, given the roles that are still owed theirs."""
    owed = unpaid >> role & 1
    if role == _FUNDER:
        return "refundable" if owed else "refunded"
    payee = (allocation.beneficiary, allocation.verifier, allocation.arbiter)[role]
    return f"payable:{payee}" if owed else f"paid:{payee}"
