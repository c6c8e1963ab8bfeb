"""A statement: for each asset, the balances at both ends of a period and the entries between.

`statement` adds the period up, and `entries` reads it again line by line. Give both the same cut.
Neither holds more than a page of the history at a time.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import gcd
from typing import NamedTuple

from claimbook.bridge.statements import finding
from claimbook.bridge.statements.entries import (
    Entry,
    Item,
    Posting,
    References,
    account_of,
    explain,
)
from claimbook.bridge.statements.periods import NEVER, Finality, Period, finality
from claimbook.bridge.statements.scopes import Scope, journals
from claimbook.ledger.assets import Asset
from claimbook.ledger.errors import Refused
from claimbook.ledger.records import Movement
from claimbook.ledger.store import Store

ACCOUNTS = "free", "locked", "payable", "refundable", "paid", "refunded", "deposited"
"""The last is the sum of the others. `locked` leaves out what is `payable` or `refundable`."""

EARNINGS = Item.AWARD, Item.FEE_BORNE, Item.VERIFIER_FEE, Item.DISPUTE_FEE
"""What payees are due, and so what funders spend."""


@dataclass
class Summary:
    """One asset's balances by account, and what the period's entries come to by item."""

    opening: Counter[str] = field(default_factory=Counter)
    change: Counter[str] = field(default_factory=Counter)
    totals: Counter[Item] = field(default_factory=Counter)
    largest: int = 0
    grain: int = 0
    """The largest entry, and what divides them all: with these a stream can be laid out."""

    @property
    def closing(self) -> dict[str, int]:
        """The balances at the period's end."""
        return {account: self.opening[account] + self.change[account] for account in ACCOUNTS}


class Statement(NamedTuple):
    """All of a statement but its entries."""

    scope: Scope
    period: Period
    finality: Finality
    assets: dict[Asset, Summary]
    entries: int
    span: tuple[int, int] | None
    """The times of the first entry and the last."""

    @property
    def accounts(self) -> tuple[str, ...]:
        """The accounts that it shows."""
        return accounts_of(self.scope)

    @property
    def items(self) -> tuple[Item, ...]:
        """What its entries can be for."""
        return (*EARNINGS, Item.COLLECTION) if self.scope.payee else tuple(Item)


class Balances(NamedTuple):
    """The two ends of a statement, for each asset in which anything had moved by then."""

    scope: Scope
    period: Period
    finality: Finality
    opening: dict[Asset, Counter[str]]
    closing: dict[Asset, Counter[str]]


def accounts_of(scope: Scope) -> tuple[str, ...]:
    """The accounts that a statement shows. A payee sees only its own."""
    return ("payable", "paid") if scope.payee else ACCOUNTS


def balances(store: Store, scope: Scope, period: Period) -> Balances:
    """Both come from folios, so unlike `statement` this does not read the entries between."""

    def before(moment: int) -> dict[Asset, Counter[str]]:
        held: defaultdict[Asset, Counter[str]] = defaultdict(Counter)
        for posting in finding.until(store, scope, moment, moment) if moment else ():
            for movement in _movements(posting, scope.payee):
                _move(held[posting.asset], *movement)
        return dict(held)

    final = finality(store, journals(store, scope), period)
    return Balances(scope, period, final, before(period.start), before(period.end))


def statement(store: Store, scope: Scope, period: Period, *, most: int | None = None) -> Statement:
    """Add up a period, and all that came before it. It is refused once it passes `most` entries."""
    assets: defaultdict[Asset, Summary] = defaultdict(Summary)
    payee, start = scope.payee, period.start

    def within() -> Iterator[Posting]:
        for posting in finding.until(store, scope, start, period.end):
            if posting.time >= start:
                yield posting
                continue
            for movement in _movements(posting, payee):
                _move(assets[posting.asset].opening, *movement)

    count, span = 0, None
    for entry in explain(store, within(), payee):
        if count == most:
            raise Refused(f"a statement has at most {most:,} entries: ask for fewer days")
        summary = assets[entry.asset]
        _move(summary.change, entry.source, entry.target, entry.amount)
        summary.totals[entry.item] += entry.amount
        summary.largest = max(summary.largest, entry.amount)
        summary.grain = gcd(summary.grain, entry.amount)
        count, span = count + 1, (span[0] if span else entry.time, entry.time)
    final = finality(store, journals(store, scope), period)
    return Statement(scope, period, final, dict(assets), count, span)


def entries(
    store: Store,
    scope: Scope,
    period: Period,
    references: References | None = None,
    *,
    after: tuple[int, int] = (0, 0),
    through: int = NEVER,
) -> Iterator[Entry]:
    """A period's entries by time. To read on, give the last one's time and position as `after`.

    A record's entries share a position, so stop only where the position changes. Records past the
    position `through` are left out, as they were by a cut that ended there.
    """
    posted = finding.between(store, scope, period.start, period.end, after, through)
    return explain(store, posted, scope.payee, references)


def _movements(posting: Posting, payee: str | None) -> Iterator[Movement]:
    """Between a statement's accounts; with a payee, those that reach its own."""
    for source, target, amount in posting.movements:
        if payee is None or target.endswith(payee):
            yield account_of(source), account_of(target), amount


def _move(held: Counter[str], source: str, target: str, amount: int) -> None:
    """Apply a movement. `deposited` grows by what leaves it."""
    held[source] += amount if source == "deposited" else -amount
    held[target] += amount
