"""JSON, with one entry a line. Amounts are strings of minor units."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import asdict

from claimbook.bridge.statements.entries import Entry
from claimbook.bridge.statements.formats import words
from claimbook.bridge.statements.periods import Finality, Period
from claimbook.bridge.statements.statement import Balances, Statement, accounts_of
from claimbook.bridge.statements.tree import Attribution, Branch
from claimbook.bridge.statements.trial import TrialBalance


def statement(found: Statement, entries: Iterable[Entry]) -> Iterator[str]:
    """A whole statement."""
    yield from _members(summary_values(found))
    yield from array("entries", (entry_values(entry, found.period) for entry in entries))
    yield "}"


def summary_values(found: Statement) -> dict[str, Any]:
    """All of a statement but its entries, as plain values."""
    return {
        "scope": found.scope._asdict(),
        **_period(found.period, found.finality),
        "assets": [
            {
                **asdict(asset),
                "opening": _digits(summary.opening, found.accounts),
                "totals": _digits(summary.totals, found.items),
                "closing": _digits(summary.closing, found.accounts),
            }
            for asset, summary in found.assets.items()
        ],
    }


def balance_values(found: Balances) -> dict[str, Any]:
    """The same without the totals."""
    accounts = accounts_of(found.scope)
    return {
        "scope": found.scope._asdict(),
        **_period(found.period, found.finality),
        "assets": [
            {
                **asdict(asset),
                "opening": _digits(found.opening.get(asset, Counter()), accounts),
                "closing": _digits(closing, accounts),
            }
            for asset, closing in found.closing.items()
        ],
    }


def entry_values(entry: Entry, period: Period) -> dict[str, Any]:
    """An entry as plain values."""
    values = asdict(entry)
    return values | {
        "time": period.local(entry.time).isoformat(),
        "amount": str(entry.amount),
        "asset": asdict(entry.asset),
        "cause": words.cause(entry),
        "escrow": entry.escrow.address,
    }


def trial_balance(trial: TrialBalance) -> Iterator[str]:
    """A trial balance."""
    head = {"position": trial.position, "balanced": trial.balanced}
    yield from _members(_period(trial.period, trial.finality) | head)
    yield from array(
        "lines",
        (
            asdict(asset) | line._asdict() | _digits(line._asdict(), ("debit", "credit"))
            for asset, lines in trial.assets.items()
            for line in lines
        ),
    )
    yield "}"


def tree(branches: Iterable[Branch]) -> Iterator[str]:
    """Trees as one flat list, since no parser follows nesting as deep as a chain can be."""
    by_deposit = Attribution()
    yield "{"
    yield from array("allocations", map(branch_values, by_deposit.counting(branches)), ",")
    yield from array(
        "deposits",
        (
            {"deposit": deposit, "asset": asset, "spending": _digits(spending._asdict())}
            for (deposit, asset), spending in by_deposit.items()
        ),
    )
    yield "}"


def branch_values(branch: Branch) -> dict[str, Any]:
    """A branch as plain values."""
    spending = _digits(branch.spending._asdict())
    return branch._asdict() | {"asset": asdict(branch.asset), "spending": spending}


def _period(period: Period, finality: Finality) -> dict[str, Any]:
    through = finality.through and period.local(finality.through).isoformat()
    return {
        "from": period.first and period.first.isoformat(),
        "to": period.last and period.last.isoformat(),
        "tz": str(period.zone),
        "provisional": finality.provisional,
        "complete_through": through,
    }


def _digits(amounts: Mapping[Any, int], names: Iterable[str] | None = None) -> dict[str, str]:
    return {str(name): str(amounts[name]) for name in names or amounts}


def _members(values: dict[str, Any]) -> Iterator[str]:
    """The start of an object, to which more members are added."""
    *lines, last, _ = msgspec.json.format(msgspec.json.encode(values)).decode().split("\n")
    yield from lines
    yield last + ","


def array(name: str, values: Iterable[object], ending: str = "") -> Iterator[str]:
    """An object's member that is an array, a value a line, so that none has to be kept."""
    line, comma = f'  "{name}": [', ""
    for value in values:
        yield line + comma
        line, comma = f"    {msgspec.json.encode(value).decode()}", ","
    yield line
    yield f"  ]{ending}"
