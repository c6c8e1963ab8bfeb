"""How a check's report is printed, and the exit status that it comes to."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import msgspec
from typer import Exit

from claimbook.cli.output import say, say_table
from claimbook.ledger.errors import Unavailable
from claimbook.ledger.findings import Finding, Tally, Verdict

if TYPE_CHECKING:
    from claimbook.bridge.checking.report import (
        DepositReport,
        EscrowReport,
        Reconciliation,
        TokenReport,
    )
    from claimbook.ledger.assets import Asset

DEPOSITS_SHOWN = 40
FINDINGS_SHOWN = 40


def say_report(summary: dict[str, object], deposits: Iterable["DepositReport"]) -> None:
    """Print a report as JSON, with one deposit a line, and never hold them all."""
    opening = msgspec.json.format(msgspec.json.encode(summary)).decode().removesuffix("\n}")
    print(opening, '  "deposits": [', sep=",\n", end="")
    for index, deposit in enumerate(deposits):
        line = msgspec.json.encode(deposit.to_json()).decode()
        print(f"{',' if index else ''}\n    {line}", end="")
    print("\n  ]\n}")


def show(result: "Reconciliation") -> None:
    """Print a reconciliation for a person."""
    _show_deposits(result)
    show_escrows(result)
    show_checks(result.checks, result.findings)
    offline = any(escrow.block is None for escrow in result.escrows)
    caveat = ", not checked against the chain" if offline else ""
    say(f"Verdict: {result.verdict}, as of record {result.head.position:,}{caveat}")


def show_escrows(result: "Reconciliation") -> None:
    """Print how far the history has got with each escrow, and what the escrow holds."""
    for token in result.tokens:
        say(_token_line(token))
    for escrow in result.escrows:
        say(_escrow_line(escrow))
    say()


def show_checks(checks: list[Tally], findings: list[Finding]) -> None:
    """Print how each check went, and what was found."""
    rows = [(tally.check, f"{tally.cases:,}", tally.result) for tally in checks]
    say_table(("check", "cases", "result"), rows, numeric={"cases"})
    say()
    for finding in findings[:FINDINGS_SHOWN]:
        say(str(finding))
    if (more := sum(tally.findings for tally in checks) - FINDINGS_SHOWN) > 0:
        say(f"and {more:,} more findings")
    if findings:
        say()


def conclude(verdict: Verdict, checks: list[Tally]) -> None:
    """End a check with the exit status of its verdict."""
    if verdict is Verdict.BROKEN:
        raise Exit(1)
    if verdict is Verdict.UNCHECKED:
        raise Unavailable(next(t.result for t in checks if t.result.startswith("unchecked")))


def _show_deposits(result: "Reconciliation") -> None:
    if not result.deposits:
        return
    totals: dict[Asset, list[int]] = {}
    for deposit in result.deposits:
        total = totals.setdefault(deposit.asset, [0] * 5)
        total[:] = map(sum, zip(total, deposit.amounts, strict=True))
    rows = [
        (deposit.id, _label(deposit.asset), *map(deposit.asset.format, deposit.amounts))
        for deposit in result.deposits[-DEPOSITS_SHOWN:]
    ]
    if len(result.deposits) > 1:
        rows += [
            (f"all in {asset.token}", _label(asset), *map(asset.format, total))
            for asset, total in totals.items()
        ]
    terms = ("paid", "refunded", "locked", "free", "deposited")
    say_table(("deposit", "token", *terms), rows, numeric=terms)
    if (earlier := len(result.deposits) - DEPOSITS_SHOWN) > 0:
        say(f"{earlier:,} earlier deposits are in the totals; --json lists them all")
    say()


def _label(asset: "Asset") -> str:
    return (asset.symbol or "?") + (" (minor units)" if asset.decimals is None else "")


def _token_line(token: "TokenReport") -> str:
    amount, surplus = token.asset.format, token.surplus
    if surplus is None:
        holding = "will not give its balance"
    elif surplus:
        holding = f"{'surplus' if surplus > 0 else 'SHORTFALL'} of {amount(abs(surplus))}"
    else:
        holding = "held exactly"
    aside = "" if token.counts else " (not answered for)"
    name = f"{_label(token.asset)} {token.asset.token}"
    return f"{name}: {amount(token.owed)} locked or free, {holding}{aside}"


def _escrow_line(escrow: "EscrowReport") -> str:
    line = f"Escrow {escrow.address} on chain {escrow.chain}: {escrow.events:,} events booked"
    if escrow.lag is not None:
        line += f", {escrow.lag:,} behind, {escrow.not_final:,} not yet final"
    return line + (f"; halted: {escrow.halted}" if escrow.halted else "")
