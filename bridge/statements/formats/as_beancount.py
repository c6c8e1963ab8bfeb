"""Beancount: a file that stands alone, from the funder's side or the payee's, and checks itself.

Beancount reckons with 28 digits, and rounds away any more without a word. An asset whose figures
could pass that is written as two commodities, each well within it.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from claimbook.bridge.statements.entries import Entry, Item
from claimbook.bridge.statements.formats import words
from claimbook.bridge.statements.statement import Statement, Summary
from claimbook.ledger.assets import Asset

_SAFE_BELOW = 10**27  # a digit to spare, for the partial sums within a transaction
_LOT = 10**18
_DAY = timedelta(days=1)
_OPENING, _CARRY = "Equity:Opening", "Equity:Carry"


class _Chart(NamedTuple):
    """Where a statement's figures go in one side's books, each with its sign."""

    balances: Mapping[str, Mapping[str, int]]
    """For each account that is brought forward."""
    totals: Mapping[Item, Mapping[str, int]]
    """For each item that is income, an expense, or a transfer to or from the escrow."""


_FUNDER = _Chart(
    {
        "free": {"Assets:Escrow:Free": 1},
        "locked": {"Assets:Escrow:Locked": 1},
        # An accepted award is spent, but until it is transferred the escrow still holds it.
        "payable": {"Assets:Escrow:Payable": 1, "Liabilities:Payable": -1},
        "refundable": {"Assets:Escrow:Refundable": 1},
        "deposited": {"Equity:Deposited": -1},
        "refunded": {"Equity:Refunded": 1},
    },
    {
        Item.AWARD: {"Expenses:Awards": 1},
        Item.FEE_BORNE: {"Income:DisputeFeesBorne": 1},
        Item.VERIFIER_FEE: {"Expenses:Fees:Verifier": 1},
        Item.DISPUTE_FEE: {"Expenses:Fees:Dispute": 1},
    },
)
_PAYEE = _Chart(
    {"payable": {"Assets:Receivable": 1}, "paid": {"Assets:Received": 1}},
    {
        Item.AWARD: {"Income:Awards": -1},
        Item.FEE_BORNE: {"Expenses:Fees:Dispute": -1},
        Item.VERIFIER_FEE: {"Income:Fees:Verifier": -1},
        Item.DISPUTE_FEE: {"Income:Fees:Dispute": -1},
    },
)


class _Unit(NamedTuple):
    """How an asset is written."""

    asset: Asset
    code: str
    split: bool

    @property
    def commodities(self) -> dict[str, str]:
        """Each commodity's name, and what it counts."""
        if not self.split:
            return {self.code: words.described(self.asset)}
        token = f"token {self.asset.token} on chain {self.asset.chain}"
        return {
            f"{self.code}-E18": f"lots of 10^18 minor units of {token}",
            f"{self.code}-E0": f"minor units of {token}",
        }

    def parts(self, amount: int) -> tuple[int, ...]:
        """An amount in each commodity."""
        if not self.split:
            return (amount,)
        return tuple(part if amount > 0 else -part for part in divmod(abs(amount), _LOT))

    def written(self, parts: Iterable[int]) -> Iterator[tuple[str, str]]:
        """The number and the commodity of each part."""
        numbers = map(str if self.split else self.asset.format, parts)
        return zip(numbers, self.commodities, strict=True)


_Postings = list[tuple[str, tuple[int, ...]]]


def statement(found: Statement, entries: Iterable[Entry]) -> Iterator[str]:
    """The opening balances, a transaction for each event, and an assertion for each account."""
    chart = _PAYEE if found.scope.payee else _FUNDER
    units = {
        asset: _Unit(asset, code, _too_long(chart, found.assets[asset]))
        for asset, code in words.codes(found.assets).items()
    }
    first, last = _days(found)
    accounts = list(_figures(chart, Counter(), Counter()))
    yield from _preamble(found, units.values(), accounts, first - _DAY)

    posted: defaultdict[tuple[Asset, str], int] = defaultdict(int)  # lots, of the split assets

    def transaction(head: Iterable[str], unit: _Unit, postings: _Postings) -> Iterator[str]:
        if postings := [posting for posting in postings if any(posting[1])]:
            yield from ("", *head)
        for account, parts in postings:
            posted[unit.asset, account] += parts[0]
            for number, commodity in unit.written(parts):
                if number != "0":
                    yield f"  {account:<26} {number:>28} {commodity}"

    for asset, summary in found.assets.items():
        unit, figures = units[asset], _figures(chart, summary.opening, Counter())
        opening = [(account, unit.parts(amount)) for account, amount in figures.items()]
        head = [f'{first - _DAY} * "Opening balances"']
        yield from transaction(head, unit, _balanced(opening, _OPENING))

    for _, group in groupby(entries, attrgetter("position")):
        event = list(group)
        unit = units[event[0].asset]
        yield from transaction(_head(found, event), unit, _postings(chart, unit, event))

    for asset, summary in found.assets.items():
        unit, figures = units[asset], _figures(chart, summary.closing, summary.totals)
        if unit.split:
            short = ((name, unit.parts(n)[0] - posted[asset, name]) for name, n in figures.items())
            carried: _Postings = [(name, (lots, -lots * _LOT)) for name, lots in short]
            head = [f'{last} * "Carry between lots and minor units"']
            yield from transaction(head, unit, _balanced(carried, _CARRY))
        yield ""
        # An assertion holds at the start of its day, and is loose unless it is told otherwise.
        for account, amount in figures.items():
            for number, commodity in unit.written(unit.parts(amount)):
                yield f"{last + _DAY} balance {account:<26} {number:>28} ~ 0 {commodity}"


def _too_long(chart: _Chart, summary: Summary) -> bool:
    """The closing figures hold all that ever came in, so they bound every earlier one too."""
    return sum(map(abs, _figures(chart, summary.closing, summary.totals).values())) >= _SAFE_BELOW


def _days(found: Statement) -> tuple[date, date]:
    """The period's first and last day. An open end goes as far as the book does."""
    period = found.period
    known = [period.local(t).date() for t in (*(found.span or ()), found.finality.through or 0)]
    last = period.last or max(*known, period.first or date.min)
    return period.first or min(known[0], last), last


def _preamble(
    found: Statement, units: Iterable[_Unit], accounts: list[str], day: date
) -> Iterator[str]:
    title = f"{words.title(found)}, {words.days(found.period)}, {found.finality.status}"
    yield f"; {words.standing(found.finality, found.period)}"
    yield f'option "title" {_quoted(title)}'
    yield 'option "tolerance_multiplier" "0"'
    opened = [*accounts, _OPENING]
    for unit in units:
        if unit.split:
            opened.append(_CARRY)
            yield from ("", f"; {unit.code} could pass Beancount's 28 digits: it has two parts.")
        for commodity, name in unit.commodities.items():
            yield from ("", f"{day} commodity {commodity}", f"  name: {_quoted(name)}")
            if unit.asset.symbol:
                yield f"  symbol: {_quoted(unit.asset.symbol)}"
    yield ""
    yield from (f"{day} open {account}" for account in dict.fromkeys(opened))


def _figures(
    chart: _Chart, balances: Mapping[str, int], totals: Mapping[Item, int]
) -> dict[str, int]:
    """What each of the chart's accounts must hold."""
    sources = [(balances[name], places) for name, places in chart.balances.items()]
    sources += [(totals[item], places) for item, places in chart.totals.items()]
    return {account: sign * amount for amount, at in sources for account, sign in at.items()}


def _postings(chart: _Chart, unit: _Unit, event: list[Entry]) -> _Postings:
    """An event's postings, with one for each account."""
    sums: dict[str, tuple[int, ...]] = {}
    for entry in event:
        leaving = 1 if entry.source == "deposited" else -1
        for places, direction in (
            (chart.totals.get(entry.item, {}), 1),
            (chart.balances.get(entry.target, {}), 1),
            (chart.balances.get(entry.source, {}), leaving),
        ):
            for account, sign in places.items():
                parts = unit.parts(entry.amount * sign * direction)
                sums[account] = _sum(parts, sums[account]) if account in sums else parts
    return list(sums.items())


def _balanced(postings: _Postings, against: str) -> _Postings:
    return [*postings, (against, tuple(-part for part in _sum(*(p for _, p in postings))))]


def _sum(*amounts: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(sum, zip(*amounts, strict=True)))


def _head(found: Statement, event: list[Entry]) -> Iterator[str]:
    entry = event[0]
    moment = found.period.local(entry.time)
    what = ", ".join(map(words.item, event)).capitalize()
    narration = f"{what}: {entry.reference}" if entry.reference else what
    yield f"{moment.date()} * {_quoted(narration)}"
    metadata = {
        "time": moment.isoformat(),
        "reference": entry.reference,
        "cause": words.cause(entry),
        **{f"{each.item}_to": each.payee for each in event if each.item is not Item.FEE_BORNE},
        "caused_by": entry.actor,
        "transaction": entry.transaction,
        "allocation": entry.allocation,
        "deposit": entry.deposit,
    }
    yield from (f"  {key}: {_quoted(value)}" for key, value in metadata.items() if value)


def _quoted(text: str) -> str:
    """Beancount escapes a quote, a backslash and a new line as JSON does."""
    return json.dumps(text, ensure_ascii=False)
