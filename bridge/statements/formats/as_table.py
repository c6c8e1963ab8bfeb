"""Tables for a person. No amount is ever cut or rounded, and the points of a column line up."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from math import gcd
from operator import attrgetter

from claimbook.bridge.statements.entries import Entry, Item
from claimbook.bridge.statements.formats import words
from claimbook.bridge.statements.statement import EARNINGS, Statement, Summary
from claimbook.bridge.statements.tree import Attribution, Branch, Spending
from claimbook.bridge.statements.trial import Line, TrialBalance
from claimbook.ledger.assets import Asset

DEEPEST_INDENT = 12

_ACCOUNTS = {
    "free": "Free",
    "locked": "Locked for open jobs",
    "payable": "Accepted but unpaid",
    "refundable": "Refunds not yet sent",
    "paid": "Paid, to date",
    "refunded": "Back with the funder, to date",
    "deposited": "Deposited, to date",
}
_TOTALS = {
    Item.AWARD: "Awards",
    Item.FEE_BORNE: "Dispute fees borne by beneficiary",
    Item.VERIFIER_FEE: "Verifier fees",
    Item.DISPUTE_FEE: "Dispute fees",
    Item.DEPOSIT: "Deposits",
    Item.LOCK: "Locked",
    Item.REFUND: "Refunds",
    Item.WITHDRAWAL: "Withdrawals",
    Item.COLLECTION: "Late transfers of amounts owed",
}


def statement(found: Statement, entries: Iterable[Entry]) -> Iterator[str]:
    """Each asset's balances and totals, and then the entries under their transactions."""
    period, labels = found.period, _labels(found.assets)
    yield words.title(found)
    yield f"From {words.days(period)}"
    yield words.standing(found.finality, period)
    for asset, summary in found.assets.items():
        yield from ("", f"{labels[asset]}: {words.described(asset)}", "")
        yield from _summary(found, asset, summary)
    yield from ("", f"Entries: {found.entries:,}" if found.entries else "No entries in the period.")

    places = {asset: _places(asset, [each.grain]) for asset, each in found.assets.items()}
    widths = {a: len(_number(a, -each.largest, places[a])) for a, each in found.assets.items()}
    for (time, transaction, actor), group in groupby(
        entries, attrgetter("time", "transaction", "actor")
    ):
        yield from ("", f"{period.local(time).isoformat(' ')}  {transaction}  by {actor}")
        for entry in group:
            asset = entry.asset
            amount = _number(asset, entry.amount, places[asset]).rjust(widths[asset])
            yield f"  {words.item(entry):<17} {amount} {labels[asset]}  {_remarks(found, entry)}"


def trial_balance(trial: TrialBalance) -> Iterator[str]:
    """Each asset's debits and credits, with deposits and budgets apart."""
    period, labels = trial.period, _labels(trial.assets)
    when = f"at the end of {period.last} ({period.zone})" if period.last else "to date"
    yield f"Trial balance {when}, from a book of {trial.position:,} records"
    yield words.standing(trial.finality, period)
    for asset, lines in trial.assets.items():
        places = _places(asset, (line.debit + line.credit for line in lines))
        rows: list[Sequence[str]] = []
        for section, group in groupby(lines, attrgetter("section")):
            own = list(group)
            total = Line(section, "total", sum(n.debit for n in own), sum(n.credit for n in own))
            rows += [(), (section.capitalize(), "Debit", "Credit")]
            for _, account, *sides in (*own, total):
                amounts = (_number(asset, side, places) if side else "" for side in sides)
                rows.append((f"  {account.capitalize()}", *amounts))
        yield from ("", f"{labels[asset]}: {words.described(asset)}", *_columns(rows))
    yield ""
    yield "Debits equal credits." if trial.balanced else "DEBITS DO NOT EQUAL CREDITS."


def tree(branches: Iterable[Branch]) -> Iterator[str]:
    """Each allocation under its parent, and then what each deposit bore."""
    by_deposit = Attribution()
    for branch in by_deposit.counting(branches):
        indent = "    " * min(branch.depth, DEEPEST_INDENT)
        level = f"(level {branch.depth:,}) " if branch.depth > DEEPEST_INDENT else ""
        name = f'"{branch.reference}"  ' if branch.reference else ""
        yield f"{indent}- {level}{name}{branch.allocation}  {branch.state}"
        yield f"{indent}  for {branch.beneficiary} from deposit {branch.deposit}"
        yield f"{indent}  {_spent(branch.asset, branch.spending)}"
    if not by_deposit:
        yield "No allocation has children."
        return
    yield from ("", "By deposit, for these allocations alone:")
    for (deposit, asset), spending in by_deposit.items():
        yield from ("", f"{deposit}  {words.described(asset)}", f"  {_spent(asset, spending)}")


def _summary(found: Statement, asset: Asset, summary: Summary) -> Iterator[str]:
    opening, closing = summary.opening, summary.closing
    places = _places(asset, (summary.grain, *(opening[name] for name in found.accounts)))

    def row(label: str, *amounts: int | None) -> Sequence[str]:
        blanks = {None: "", 0: "-"}
        return f"  {label}", *(_number(asset, n, places) if n else blanks[n] for n in amounts)

    def totals(items: Iterable[Item]) -> list[Sequence[str]]:
        return [row(_TOTALS[item], None, summary.totals[item], None) for item in items]

    net = "Earned" if found.scope.payee else "Spent"
    return _columns(
        [
            ("Balances", "Opening", "Change", "Closing"),
            *(row(_ACCOUNTS[n], opening[n], summary.change[n], closing[n]) for n in found.accounts),
            (),
            (f"{net} in the period", "", "", ""),
            *totals(EARNINGS),
            row("Total", None, sum(summary.totals[item] for item in EARNINGS), None),
            (),
            ("Other movements", "", "", ""),
            *totals(item for item in found.items if item not in EARNINGS),
        ]
    )


def _remarks(found: Statement, entry: Entry) -> str:
    if entry.allocation is None:
        return f"deposit {entry.deposit}"
    # A job with no known reference goes by the start of its id, as its file does.
    remarks = [f'"{entry.reference}"' if entry.reference else f"job {entry.allocation[:14]}"]
    if entry.payee and not found.scope.payee:
        remarks.append(f"{'by' if entry.item is Item.FEE_BORNE else 'to'} {entry.payee}")
    if cause := words.cause(entry):
        remarks.append(cause.replace("_", " "))
    if entry.target in ("payable", "refundable") and entry.item is not Item.FEE_BORNE:
        remarks.append("TRANSFER FAILED")
    return "  ".join(remarks)


def _spent(asset: Asset, spending: Spending) -> str:
    symbol = asset.symbol or asset.token
    unit = f"minor units of {symbol}" if asset.decimals is None else symbol
    parts = (
        f"{name} {_number(asset, amount, _places(asset, [amount]))}"
        for name, amount in spending._asdict().items()
        if amount
    )
    return f"{', '.join(parts)} {unit}"


def _labels(assets: Collection[Asset]) -> dict[Asset, str]:
    """Each asset's symbol, or its code where the symbol would not tell it from the others."""
    uses = Counter(asset.symbol for asset in assets)
    plain = {s: s for s, n in uses.items() if n == 1 and s and s.isascii() and s.isalnum()}
    return {asset: plain.get(asset.symbol or "", c) for asset, c in words.codes(assets).items()}


def _places(asset: Asset, amounts: Iterable[int]) -> int:
    """How many decimals it takes to write all of these exactly."""
    needed = len(asset.format(gcd(*amounts)).partition(".")[2])
    return max(needed, min(asset.decimals or 0, 2))


def _number(asset: Asset, amount: int, places: int) -> str:
    whole, _, part = asset.format(abs(amount)).partition(".")
    return f"{'-' * (amount < 0)}{int(whole):,}.{part.ljust(places, '0')}".removesuffix(".")


def _columns(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """A column of labels, and columns of figures. An empty row is an empty line."""
    widths = [max(map(len, column)) for column in zip(*filter(None, rows), strict=True)]
    for row in rows:
        cells = enumerate(zip(row, widths, strict=False))
        yield "   ".join(c.rjust(w) if n else c.ljust(w) for n, (c, w) in cells).rstrip()
