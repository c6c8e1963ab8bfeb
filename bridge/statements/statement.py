"""A statement: for each asset, the balances at both ends of a period and the entries between.

`statement` adds the period up, and `entries` reads it again line by line. Give both the same cut.
Neither holds more than a page of the history at a time.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import dropwhile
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
from claimbook.bridge.statements.periods import Finality, Period, finality
from claimbook.bridge.statements.scopes import Scope, journals
from claimbook.ledger.assets import Asset
from claimbook.ledger.errors import Refused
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
        """The accounts that it shows. A payee sees only its own."""
        return ("payable", "paid") if self.scope.payee else ACCOUNTS

    @property
    def items(self) -> tuple[Item, ...]:
        """What its entries can be for."""
        return (*EARNINGS, Item.COLLECTION) if self.scope.payee else tuple(Item)


def statement(store: Store, scope: Scope, period: Period, *, most: int | None = None) -> Statement:
    """Add up a period, and all that came before it. It is refused once it passes `most` entries."""
    assets: defaultdict[Asset, Summary] = defaultdict(Summary)
    payee, start = scope.payee, period.start

    def within() -> Iterator[Posting]:
        for posting in finding.until(store, scope, start, period.end):
            if posting.time >= start:
                yield posting
                continue
            for source, target, amount in posting.movements:
                if payee is None or target.endswith(payee):
                    opening = assets[posting.asset].opening
                    _move(opening, account_of(source), account_of(target), amount)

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
) -> Iterator[Entry]:
    """A period's entries by time. To read on, give the last one's time and position as `after`.

    A record's entries share a position, so stop only where the position changes.
    """
    posted = finding.between(store, scope, max(period.start, after[0]), period.end)
    unread = dropwhile(lambda posting: (posting.time, posting.position) <= after, posted)
    return explain(store, unread, scope.payee, references)


def _move(balances: Counter[str], source: str, target: str, amount: int) -> None:
    """Apply a movement. `deposited` grows by what leaves it."""
    balances[source] += amount if source == "deposited" else -amount
    balances[target] += amount
