"""CSV: one rectangle, in which each row says what kind it is and whether it is final."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date

from claimbook.bridge.statements.entries import Entry
from claimbook.bridge.statements.formats import words
from claimbook.bridge.statements.statement import Statement
from claimbook.bridge.statements.tree import Branch, Spending
from claimbook.bridge.statements.trial import TrialBalance
from claimbook.ledger.assets import Asset

_ASSET = "symbol", "chain", "token", "decimals"
_STATEMENT = (
    *("row", "status", "date", "time", "item", "amount", "symbol", "reference", "from", "to"),
    *("payee", "cause", "caused_by", "transaction", "allocation", "deposit", *_ASSET[1:]),
    *("escrow", "sequence", "block", "position", "exact"),
)
_TRIAL = "status", "date", "section", "account", "debit", "credit", *_ASSET, "exact"
_TREE = (
    *("depth", "reference", "state", *Spending._fields, *_ASSET),
    *("allocation", "parent", "beneficiary", "deposit"),
)

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# A cell that starts with no letter may be a formula, a number or a date, and a few words are
# values too. Where a semicolon is the separator, what follows one starts a cell.
_LIVE = re.compile(
    rf"^(?=[\W\d_]|(?:true|false)\s*$|{_MONTH}[\W\d]+$)|(?<=;)(?=[\s\"]*[-=+@])", re.IGNORECASE
)

_Cells = dict[str, object]


def statement(found: Statement, entries: Iterable[Entry]) -> Iterator[str]:
    """A row that names the statement, then the opening balances, the entries and the closing."""
    period = found.period

    def balances(row: str, day: date | None, asset: Asset, held: Mapping[str, int]) -> list[_Cells]:
        head: _Cells = {"row": row, "date": day}
        return [head | {"item": name} | _amount(asset, held[name]) for name in found.accounts]

    def rows() -> Iterator[_Cells]:
        about = words.title(found), words.days(period), words.standing(found.finality, period)
        yield {"row": "statement", "item": ". ".join(about)}
        for asset, summary in found.assets.items():
            yield from balances("opening", period.first, asset, summary.opening)
        for entry in entries:
            day, _, time = period.local(entry.time).isoformat().partition("T")
            yield {"row": "entry", "date": day, "time": time} | _entry(entry)
        for asset, summary in found.assets.items():
            yield from balances("closing", period.last, asset, summary.closing)

    status = {"status": found.finality.status}
    return _lines(_STATEMENT, (row | status for row in rows()))


def trial_balance(trial: TrialBalance) -> Iterator[str]:
    """A row for each kind of account in each asset."""
    when: _Cells = {"status": trial.finality.status, "date": trial.period.last}
    rows = [
        when
        | {"section": line.section, "account": line.account}
        | _amount(asset, line.debit or line.credit, "debit" if line.debit else "credit")
        for asset, lines in trial.assets.items()
        for line in lines
    ]
    return _lines(_TRIAL, rows or [when])


def tree(branches: Iterable[Branch]) -> Iterator[str]:
    """A row for each allocation."""
    rows = (
        branch._asdict()
        | {name: branch.asset.format(n) for name, n in branch.spending._asdict().items()}
        | {"reference": _text(branch.reference)}
        | _asset(branch.asset)
        for branch in branches
    )
    return _lines(_TREE, rows)


def _entry(entry: Entry) -> _Cells:
    return _amount(entry.asset, entry.amount) | {
        "item": entry.item,
        "reference": _text(entry.reference),
        "from": entry.source,
        "to": entry.target,
        "payee": entry.payee,
        "cause": words.cause(entry),
        "caused_by": entry.actor,
        "transaction": entry.transaction,
        "allocation": entry.allocation,
        "deposit": entry.deposit,
        "escrow": entry.escrow.address,
        "sequence": entry.sequence,
        "block": entry.block,
        "position": entry.position,
    }


def _amount(asset: Asset, amount: int, column: str = "amount") -> _Cells:
    """A spreadsheet keeps 15 digits of a number, so each amount is given as text too."""
    digits = asset.format(amount)
    return _asset(asset) | {column: digits, "exact": f"'{digits}"}


def _asset(asset: Asset) -> _Cells:
    values = _text(asset.symbol), asset.chain, asset.token, asset.decimals
    return dict(zip(_ASSET, values, strict=True))


def _text(outside: str | None) -> str | None:
    return outside and _LIVE.sub("'", outside)


def _lines(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> Iterator[str]:
    yield ",".join(columns)
    for row in rows:
        line = io.StringIO()
        csv.writer(line).writerow(map(row.get, columns))
        yield line.getvalue().removesuffix("\r\n")
