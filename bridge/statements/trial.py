"""The trial balance: every account of the book, summed by kind, for each asset."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from claimbook.bridge.statements.entries import account_of
from claimbook.bridge.statements.periods import Finality, Period, finality
from claimbook.bridge.statements.statement import ACCOUNTS
from claimbook.bridge.syncing.cursor import sources
from claimbook.ledger import assets, records
from claimbook.ledger.assets import Asset
from claimbook.ledger.records import BOUNDARY
from claimbook.ledger.store import Store

_STRIDE = 8192
_DEPOSITS = "deposited", *ACCOUNTS[:-1]
_BUDGETS = "granted", "available", "outstanding", "retained", "withheld", "committed"
_ORDER = {account: place for place, account in enumerate((*_DEPOSITS, *_BUDGETS))}

_Part = tuple[int, bool, str, int]
"""An asset's id, whether the fund is a deposit, an account's name, and an amount credited."""


class Line(NamedTuple):
    """All the accounts of one kind. Money came in on the debit side, and stands on the other."""

    section: str
    """`deposits`, which mirror the chain, or `budgets`, which are ceilings and hold no tokens."""
    account: str
    debit: int
    credit: int


class TrialBalance(NamedTuple):
    """The book at the end of a period's last day, or as it stands if the period has no end."""

    period: Period
    finality: Finality
    position: int
    assets: dict[Asset, list[Line]]

    @property
    def balanced(self) -> bool:
        """Whether debits equal credits, in each section of each asset."""
        sums: Counter[tuple[Asset, str]] = Counter()
        for asset, lines in self.assets.items():
            for line in lines:
                sums[asset, line.section] += line.debit - line.credit
        return not any(sums.values())


def trial_balance(store: Store, period: Period) -> TrialBalance:
    """Sum the stored balances, or for a date, the movements up to its end."""
    head = records.head(store).position
    credited: defaultdict[int, Counter[tuple[str, str]]] = defaultdict(Counter)
    parts = _moved(store, head, period.end) if period.last else _stored(store, head)
    for asset, is_deposit, name, amount in parts:
        account = "granted" if name == BOUNDARY and not is_deposit else account_of(name)
        credited[asset]["deposits" if is_deposit else "budgets", account] += amount
    lines = {
        asset: sorted(
            (Line(*key, max(-net, 0), max(net, 0)) for key, net in credited[number].items() if net),
            key=lambda line: (line.section == "budgets", _ORDER.get(line.account, len(_ORDER))),
        )
        for number, asset in assets.registry(store).items()
        if number in credited
    }
    return TrialBalance(period, finality(store, sources(store), period), head, lines)


def _stored(store: Store, head: int) -> Iterator[_Part]:
    for after in range(0, head, _STRIDE):
        for asset, is_deposit, name, balance in store.query(
            f"SELECT {_fund('account')}, name, balance FROM account WHERE fund > ? AND fund <= ?",
            *(after, after + _STRIDE),
        ):
            yield asset, is_deposit, name, -int(balance) if name == BOUNDARY else int(balance)


def _moved(store: Store, head: int, end: int) -> Iterator[_Part]:
    for after in range(0, head, _STRIDE):
        for asset, is_deposit, source, target, amount in store.query(
            f"SELECT {_fund('movement')}, source, target, amount FROM movement"
            " WHERE position > ? AND position <= ?"
            " AND (SELECT time FROM record WHERE record.position = movement.position) < ?",
            *(after, after + _STRIDE, end),
        ):
            yield asset, is_deposit, source, -int(amount)
            yield asset, is_deposit, target, int(amount)


def _fund(table: str) -> str:
    """The columns that give a row's asset, and whether its fund is a deposit."""
    return (
        f"(SELECT asset FROM fund WHERE id = {table}.fund),"
        f" (SELECT count(*) FROM deposit WHERE deposit.fund = {table}.fund)"
    )
