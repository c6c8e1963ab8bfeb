"""Posting finalized events to the book, each at most once.

Each deposit is a fund. Money enters it through `boundary` and is `free`; a lock moves it to
`locked`; and it ends in `paid:PAYEE` or `refunded`. A share whose transfer failed waits on the way,
in `payable:PAYEE` or `refundable`, and counts as locked.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from claimbook.bridge import events as facts
from claimbook.bridge.events import Event
from claimbook.bridge.journal import Mark, continues, mark_of, sequence_of
from claimbook.bridge.syncing.cursor import BRIDGE, Source, follow, read_cursor
from claimbook.bridge.syncing.standing import Allocation, Standing
from claimbook.bridge.terms import Role
from claimbook.ledger import assets
from claimbook.ledger.assets import Asset
from claimbook.ledger.book import Book
from claimbook.ledger.errors import Broken
from claimbook.ledger.records import BOUNDARY, Movement
from claimbook.ledger.store import RUN
from claimbook.ledger.writer import Writer

Describe = Callable[[list[str]], Iterable[tuple[str | None, int | None]]]
"""Gives a token's symbol and decimals, as far as it has them."""

KINDS = {kind: kind.__name__.lower() for kind in facts.Fact.__args__}
"""The kind of record that holds each kind of event."""

_FUNDER = int(Role.FUNDER)


class FinalBlock(Protocol):
    """A finalized block."""

    @property
    def number(self) -> int: ...
    @property
    def time(self) -> int: ...


def post(
    book: Book,
    source: Source,
    events: Sequence[Event],
    describe: Describe,
    complete_through: FinalBlock | None = None,
    on_storing: Callable[[], object] | None = None,
) -> int:
    """Post a verified run of finalized events in one transaction, and return how many were new.

    `complete_through` is a block at or below which the escrow has no events after these.
    `on_storing` is called once the database has enough to work on, and little else is left.
    """
    tokens = sorted({event.fact.token for event in events if type(event.fact) is facts.Deposited})
    described = _describe_new_tokens(book, source, tokens, describe)
    with book.writing() as writer:
        journal = follow(writer, source)
        place = read_cursor(writer.store, journal)
        if place.halted:
            raise Broken(f"the sync of {source.address} is halted: {place.halted}")
        new = _after(place.mark, events, source)
        standing = _append(writer, journal, source, new, tokens, described)
        if on_storing:
            on_storing()
        writer.flush()
        standing.save()
        if complete_through and complete_through.number > place.final_block:
            writer.store.query(
                "UPDATE cursor SET final_block = ?, final_time = ? WHERE journal = ?",
                complete_through.number,
                complete_through.time,
                journal,
            )
    return len(new)


def _describe_new_tokens(
    book: Book, source: Source, tokens: list[str], describe: Describe
) -> dict[str, Asset]:
    """Ask the node before the transaction, so that no other writer waits on it."""
    if not tokens:
        return {}
    with book.reading() as store:
        known = assets.ids(store, source.chain, tokens)
    new = [token for token in tokens if token not in known]
    return {t: Asset(source.chain, t, *said) for t, said in zip(new, describe(new), strict=True)}


def _after(mark: Mark, events: Sequence[Event], source: Source) -> Sequence[Event]:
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


def _append(
    writer: Writer,
    journal: int,
    source: Source,
    events: Sequence[Event],
    tokens: list[str],
    described: dict[str, Asset],
) -> Standing:
    asset_ids = assets.ids(writer.store, source.chain, tokens) if tokens else {}
    standing = Standing(writer.store, journal, events)
    for count, event in enumerate(events, 1):
        fact = event.fact
        if type(fact) is facts.Deposited:
            # An asset is registered just before its first deposit, wherever a batch happens to
            # begin, so that the same events always give the same history.
            if fact.token not in asset_ids:
                asset_ids[fact.token] = assets.register(writer, described[fact.token], BRIDGE)
            writer.open_fund(asset_ids[fact.token])
        fund, allocation = standing.advance(event, writer.next_position)
        writer.append(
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
        if count % RUN == 0:
            writer.flush_behind()
    return standing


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
