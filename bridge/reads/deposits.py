"""Deposits: a funder's list, one's totals, and its history."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from claimbook.bridge.checking.report import Amounts
from claimbook.bridge.events import decode
from claimbook.bridge.reads.cut import BAD_PLACE, END, Cut, Held, newest, place
from claimbook.bridge.reads.shapes import DepositView, Moment, Page, Totals
from claimbook.bridge.terms import funder_of
from claimbook.ledger.errors import BadInput
from claimbook.ledger.records import Movement
from claimbook.ledger.store import Store

_BOOKMARK = re.compile("[0-9]{1,18}(-[0-9]{1,36}){4}")


def deposit(cut: Cut, name: str) -> DepositView:
    """One deposit."""
    return _views(cut, [cut.deposit(name)])[0]


def deposits(cut: Cut, funder: str | None, after: str | None, limit: int) -> Page[DepositView]:
    """A funder's deposits, newest first. With none named, those that the viewer funds or manages,
    and for an operator all."""
    before, (name, operator, _) = cut.resumed(*place(after, END)), cut.viewer
    sees = partial(cut.reads_for, funder or name)
    everyones = operator and not funder
    sources: list[tuple[str, ...]] = [("substr(id, 1, 42) = ? AND", funder or name)]
    if not funder:
        sources = [("",)] if operator else [*sources, ("manager = ? AND", name)]
    found: dict[str, int] = {}
    page = f"{cut.within(sees)} AND fund < ? ORDER BY fund DESC LIMIT ?"
    for where, *values in sources:
        select = f"SELECT id, fund FROM deposit WHERE {where} {page}"
        found.update(cut.store.query(select, *values, before, limit + 1))
    for tail in (tail for tail in cut.tails if sees(tail.source.chain)):
        for each in tail.assets if everyones else tail.deposits_of.get(funder or name, ()):
            first = tail.by_deposit[each][0]
            new = each in tail.assets and not cut.is_final(tail.source, first)
            position = cut.stand_in(tail.source, first)
            if new and position < before and funder in (None, funder_of(each)):
                found[each] = position
    ids = sorted(found, key=found.__getitem__, reverse=True)
    held = cut.deposits(ids[:limit])
    shown = [held[each] for each in ids[:limit] if funder or cut.oversees(held[each])]
    more = str(found[ids[limit - 1]]) if len(ids) > limit else None
    return Page[DepositView](items=_views(cut, shown), next=more)


def history(cut: Cut, name: str, after: str | None, limit: int) -> Page[Moment]:
    """A deposit's final events, newest first, each with the totals that it left.

    They are worked out backwards from the balances. `next` carries them on to the page after.
    """
    held = cut.deposit(name)
    if held.fund is None:
        return Page[Moment](items=[], next=None)
    if after is None:
        before, totals = END, _booked(cut.store, [held.fund])[held.fund]
    elif _BOOKMARK.fullmatch(after):
        before, *terms = map(int, after.split("-"))
        totals = Amounts._make([*terms, sum(terms)])
    else:
        raise BadInput(BAD_PLACE)
    rows = newest(cut.store, "SELECT position, body FROM record", "fund", held.fund, before, limit)
    moved: dict[int, list[Movement]] = {position: [] for position, _ in rows}
    for position, source, target, amount in cut.store.query(
        "SELECT position, source, target, amount FROM movement WHERE position = ANY(?)",
        list(moved) or [0],
    ):
        moved[position].append((source, target, int(amount)))
    moments = []
    for position, body in rows:
        if min(totals) < 0:
            raise BadInput(BAD_PLACE)
        moments.append(Moment(event=held.show(decode(body), final=True), totals=_shown(totals)))
        totals = _moved(totals, moved[position], -1)
    ended = not rows or rows[-1][0] == held.fund
    more = None if ended else "-".join(map(str, (rows[-1][0], *totals[:4])))
    return Page[Moment](items=moments, next=more)


def _views(cut: Cut, shown: Sequence[Held]) -> list[DepositView]:
    stored = _booked(cut.store, [each.fund for each in shown if each.fund])
    movements = {tail.source: tail.movements for tail in cut.tails}
    views = []
    for each in shown:
        totals = stored[each.fund] if each.fund else Amounts(0, 0, 0, 0, 0)
        coming = [m for event in each.pending for m in movements[each.source][event.sequence]]
        views.append(
            DepositView(
                id=each.id,
                escrow=each.source.address,
                funder=funder_of(each.id),
                manager=each.manager,
                asset=each.asset,
                booked=_shown(totals) if each.fund else None,
                expected=_shown(_moved(totals, coming, 1)) if each.pending else None,
            )
        )
    return views


def _booked(store: Store, funds: list[int]) -> Mapping[int, Amounts]:
    """A fund has an account for each payee, so what was paid is read as what is nowhere else."""
    balances: dict[int, dict[str, int]] = {fund: {} for fund in funds}
    select = "SELECT fund, name, balance FROM account WHERE fund = ANY(?) AND"
    for fund, account, balance in store.query(
        f"{select} name < 'paid:' UNION ALL {select} name > 'paid;'", funds or [0], funds or [0]
    ):
        balances[fund][account] = int(balance)
    unpaid = {fund: Amounts.from_balances(accounts) for fund, accounts in balances.items()}
    return {fund: a._replace(paid=a.deposited - sum(a[:4])) for fund, a in unpaid.items()}


def _moved(totals: Amounts, movements: Iterable[Movement], sign: int) -> Amounts:
    changes: Counter[str] = Counter()
    for source, target, amount in movements:
        changes.update({source: -amount, target: amount})
    change = Amounts.from_balances(changes)
    return Amounts._make(total + sign * part for total, part in zip(totals, change, strict=True))


def _shown(amounts: Amounts) -> Totals:
    return Totals(**amounts._asdict())
