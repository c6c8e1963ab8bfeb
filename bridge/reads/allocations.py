"""Allocations: one, a deposit's, and a beneficiary's. Each shows what its viewer can do next."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple, cast, get_args

import msgspec

from claimbook.bridge import events as facts
from claimbook.bridge.abi import NOBODY, NOTHING
from claimbook.bridge.checking import model
from claimbook.bridge.parties.times import format_time
from claimbook.bridge.reads.cut import END, Cut, Held, Missing, newest, place
from claimbook.bridge.reads.lives import Life, lives_of, lock_of, parties_of, played
from claimbook.bridge.reads.shapes import AllocationView, EventView, Page, Party, Stage, StepName
from claimbook.bridge.sending import booked
from claimbook.bridge.terms import funder_of
from claimbook.ledger import notes

PARTIES: tuple[Party, ...] = get_args(Party)
"""In the order of the escrow's roles."""
RECORDS_A_PAGE = 1000
"""How far one page of a deposit's allocations looks for locks, through the deposit's records."""

Order = tuple[int, ...]

_OUTLOOKS = {
    "locked": ("The beneficiary can claim", "the funder is refunded"),
    "claimed": ("The verifier can judge", "the claim is {silence}"),
    "decided": ("The funder or the beneficiary can dispute", "the verdict stands"),
    "disputed": ("The arbiter can rule", "the verdict stands"),
}


class Found(NamedTuple):
    """An allocation, with the deposit that backs it."""

    life: Life
    deposit: Held


class _Named(msgspec.Struct):
    reference: str


def find(cut: Cut, name: str) -> Found:
    """An allocation of which the viewer is a party, oversees the deposit, or did the hiring."""
    for found in load(cut, [name]):
        if cut.viewer.reaches(found.deposit.source.chain) and (
            _roles(found.life, cut.viewer.name) or cut.oversees(found.deposit) or _hired(cut, name)
        ):
            return found
    raise Missing("allocation")


def allocation(cut: Cut, name: str) -> AllocationView:
    """One allocation."""
    return views(cut, [find(cut, name)], cut.viewer.name)[0]


def of_deposit(cut: Cut, name: str, after: str | None, limit: int) -> Page[AllocationView]:
    """All that was ever locked on a deposit, newest first."""
    held, before = cut.deposit(name), cut.resumed(*place(after, END))
    select = "SELECT position, kind FROM record"
    records = newest(cut.store, select, "fund", held.fund or 0, before, RECORDS_A_PAGE)
    locks = [position for position, kind in records if kind == "locked"][: limit + 1]
    select = "SELECT id, position FROM allocation WHERE position = ANY(?)"
    found: dict[str, int] = dict(cut.store.query(select, locks or [0]))
    unbooked = (event for event in held.pending if type(event.fact) is facts.Locked)
    found |= {event.id: cut.stand_in(held.source, event) for event in unbooked}
    page = _newest(cut, found, before, limit)
    if page.next is None and len(records) == RECORDS_A_PAGE:
        return Page[AllocationView](items=page.items, next=str(records[-1][0]))
    return page


def open_on(cut: Cut, name: str, after: str | None, limit: int) -> Page[AllocationView]:
    """What is open on a deposit, by deadline."""
    held, start = cut.deposit(name), place(after, 0, 0)
    touched = {event.id for event in held.pending} - {name}
    search = "allocation", "fund = ? AND due IS NOT NULL", held.fund or 0
    found, more = by_deadline(cut, [search], touched, start, limit)
    return Page[AllocationView](items=views(cut, found, cut.viewer.name), next=more)


def of_beneficiary(cut: Cut, after: str | None, limit: int) -> Page[AllocationView]:
    """All that was ever locked for the viewer, newest first."""
    name, before = cut.viewer.name, cut.resumed(*place(after, END))
    select, reached = "SELECT id, position FROM allocation", cut.within(cut.viewer.reaches)
    rows = newest(cut.store, select, "beneficiary", name, before, limit + 1, only=reached)
    found: dict[str, int] = dict(rows)
    for tail in cut.tails:
        for each in tail.allocations_of.get(name, ()):
            life = tail.lives[each]
            if lock_of(life).job.beneficiary == name and not cut.is_final(tail.source, life[0]):
                found[each] = cut.stand_in(tail.source, life[0])
    return _newest(cut, found, before, limit)


def pending(cut: Cut, only: str | None, after: str | None, limit: int) -> Page[EventView]:
    """The events that are not final and that the viewer has a part in, newest first. They are
    those of `only` one deposit, if that is named."""
    (name, operator, _), before = cut.viewer, place(after, END, 0)
    events: dict[Order, tuple[str, facts.Event]] = {}
    for tail in cut.tails:
        own = tail.by_deposit if operator else tail.deposits_of.get(name, {})
        seen = {each for each, held in cut.deposits(own).items() if cut.oversees(held)}
        lives = [tail.lives[each] for each in tail.allocations_of.get(name, ())]
        groups = [(each, tail.by_deposit[each]) for each in seen]
        for deposit, group in groups + [(lock_of(life).terms.deposit, life) for life in lives]:
            for event in group if only in (None, deposit) else ():
                if not cut.is_final(tail.source, event):
                    events[event.time, cut.stand_in(tail.source, event)] = deposit, event
    order = sorted((key for key in events if key < before), reverse=True)
    latest = [events[key] for key in order[:limit]]
    deposits = cut.deposits(deposit for deposit, _ in latest)
    return Page[EventView](
        items=[deposits[deposit].show(event, final=False) for deposit, event in latest],
        next="{}-{}".format(*order[limit - 1]) if len(order) > limit else None,
    )


def by_deadline(
    cut: Cut,
    searches: Iterable[tuple[str | int, ...]],
    touched: Iterable[str],
    start: Order,
    limit: int,
) -> tuple[list[Found], str | None]:
    """One page of open allocations, and where it ended.

    A search is a table, a condition that one of its indexes serves, and that condition's values.
    The book's deadline is out of date for the allocations that are `touched` by a tail.
    """
    tails = {name: tail for tail in cut.tails for name in tail.lives}
    touched, start = list(touched), (*start[:1], cut.resumed(start[1]))
    select = "SELECT id, position FROM allocation WHERE id = ANY(?)"
    positions: dict[str, int] = dict(cut.store.query(select, touched)) if touched else {}
    order: dict[str, Order] = {}
    for name in touched:
        source, life = tails[name].source, tails[name].lives[name]
        if it := played(life).allocations.get(name):
            order[name] = it.due, positions.get(name, cut.stand_in(source, life[0]))
    its = "(SELECT {} FROM allocation WHERE position = listed.position)"
    reached = cut.within(cut.viewer.reaches, its.format("journal"))
    bounds = [("(due, position) > (?, ?)", start)]
    if cut.store.dialect == "sqlite":  # which would walk all that share the deadline: see `newest`
        bounds = [("due = ? AND position > ?", start), ("due > ?", start[:1])]
    for (table, where, *values), (bound, its_values) in product(searches, bounds):
        rows = cut.store.query(
            f"SELECT {its.format('id')}, due, position FROM {table} listed"
            f" WHERE {where} AND {bound} AND {reached} ORDER BY due, position LIMIT ?",
            *(*values, *its_values, limit + 1 + len(positions)),
        )
        order |= {name: tuple(rest) for name, *rest in rows if name not in positions}
    ids = sorted((name for name in order if order[name] > start), key=order.__getitem__)
    more = "{}-{}".format(*order[ids[limit - 1]]) if len(ids) > limit else None
    return load(cut, ids[:limit]), more


def load(cut: Cut, ids: Sequence[str]) -> list[Found]:
    """Those of these allocations that exist, in this order, whoever's they are."""
    lives: dict[str, Life] = {n: t.lives[n] for t in cut.tails for n in ids if n in t.lives}
    if rest := [name for name in ids if name not in lives]:
        lives |= lives_of(cut.store, booked.allocations(cut.store, "id = ANY(?)", rest))
    deposits = cut.deposits(lock_of(life).terms.deposit for life in lives.values())
    return [Found(lives[n], deposits[lock_of(lives[n]).terms.deposit]) for n in ids if n in lives]


def views(cut: Cut, found: Sequence[Found], party: str) -> list[AllocationView]:
    """Allocations, with the roles and the steps of one party."""
    hashes = {each.life[0].id: lock_of(each.life).job.agreement for each in found}
    kept = notes.find(cut.store, "agreement", hashes) if hashes else {}
    return [_view(cut, each, party, kept.get(each.life[0].id)) for each in found]


def _newest(cut: Cut, found: Mapping[str, int], before: int, limit: int) -> Page[AllocationView]:
    ids = sorted((n for n in found if found[n] < before), key=found.__getitem__, reverse=True)
    more = str(found[ids[limit - 1]]) if len(ids) > limit else None
    return Page[AllocationView](
        items=views(cut, load(cut, ids[:limit]), cut.viewer.name), next=more
    )


def _view(cut: Cut, found: Found, party: str, agreement: bytes | None) -> AllocationView:
    life, deposit = found
    name, terms, job = life[0].id, lock_of(life).terms, lock_of(life).job
    escrow = played(life)
    it = escrow.allocations.get(name)
    final = [event for event in life if cut.is_final(deposit.source, event)]
    claimed = next((e.fact for e in life if type(e.fact) is facts.Claimed), None)
    awards = [e.fact.award for e in life if isinstance(e.fact, facts.Decided | facts.Settled)]
    return AllocationView(
        id=name,
        escrow=deposit.source.address,
        deposit=deposit.id,
        parent=None if terms.parent == NOTHING else terms.parent,
        asset=deposit.asset,
        funder=funder_of(deposit.id),
        beneficiary=job.beneficiary,
        verifier=terms.verifier,
        arbiter=None if terms.arbiter == NOBODY else terms.arbiter,
        amount=job.amount,
        verifier_fee=terms.verifier_fee,
        dispute_fee=terms.dispute_fee,
        silence="pays" if terms.silence_pays else "refunds",
        agreement=job.agreement,
        reference=msgspec.json.decode(agreement, type=_Named).reference if agreement else None,
        state=_stage(life),
        booked_state=_stage(final) if final else None,
        claim=claimed.amount if claimed else None,
        award=awards[-1] if awards else None,
        result=claimed.result if claimed and claimed.result != NOTHING else None,
        owed={PARTIES[role]: share for role, share in enumerate(it.owed if it else ()) if share},
        deadline=it.due if it else None,
        outlook=_outlook(it, cut.now),
        roles=_roles(life, party),
        steps=list(_steps(escrow, name, party, cut.now)),
        events=[deposit.show(event, final=n < len(final)) for n, event in enumerate(life)],
    )


def _stage(life: Life) -> Stage:
    it = played(life).allocations.get(life[0].id)
    return cast("Stage", it.state if it else "settled")


def _roles(life: Life, party: str) -> list[Party]:
    holders = zip(PARTIES, parties_of(life), strict=True)
    return [role for role, holder in holders if holder == party != NOBODY]


def _steps(escrow: model.Escrow, name: str, party: str, now: int) -> Iterator[StepName]:
    if it := escrow.allocations.get(name):
        for step in model.Step:
            with suppress(model.NotAllowed):
                escrow.decide(name, step, party, now, it.claim)
                yield cast("StepName", step.name.lower())
        if any(it.owed):
            yield "collect"


def _outlook(it: model.Allocation | None, now: int) -> str:
    if it is None:
        return "It is settled."
    if it.state == "settled":
        return "It is settled, but a transfer failed. Anyone can collect it for its owner."
    can, otherwise = _OUTLOOKS[it.state]
    otherwise = otherwise.format(silence="awarded in full" if it.terms.silence_pays else "denied")
    if now > it.due:
        return f"Its deadline passed at {format_time(it.due)}. Once it is expired, {otherwise}."
    return f"{can} until {format_time(it.due)}. After that, {otherwise}."


def _hired(cut: Cut, name: str) -> bool:
    hired = (
        "SELECT 1 FROM operation JOIN hold ON hold.id = operation.hold"
        " JOIN budget ON budget.id = hold.budget WHERE allocation = ? AND spender = ?"
    )
    return bool(cut.store.query(hired, name, cut.viewer.name))
