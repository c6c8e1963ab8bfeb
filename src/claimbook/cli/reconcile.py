"""`claimbook reconcile`."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Exit, Option

from claimbook.cli.options import BookOption, JsonOption, OptionalRpcOption
from claimbook.cli.output import say, say_table
from claimbook.ledger.errors import BadInput, Broken, ClaimbookError, Unavailable
from claimbook.ledger.findings import Finding, Tally, Verdict

if TYPE_CHECKING:
    from claimbook.bridge.checking.report import (
        DepositReport,
        EscrowReport,
        Reconciliation,
        TokenReport,
    )
    from claimbook.ledger.assets import Asset
    from claimbook.ledger.book import Book

DEPOSITS_SHOWN = 40
FINDINGS_SHOWN = 40

AnswerForOption = Annotated[
    list[str] | None,
    Option(
        "--answer-for",
        metavar="TOKEN",
        help="A token that you answer for. Once any is listed, others cannot fail the check.",
    ),
]
ReceiptsOption = Annotated[
    list[Path] | None, Option(metavar="FILE", help="Receipts that a client kept, one a line.")
]
SignersOption = Annotated[
    list[str] | None, Option(metavar="ADDRESS", help="A key that you know to be the book's.")
]
AnchorLogsOption = Annotated[
    list[str] | None, Option(metavar="ADDRESS", help="A log that you know the book anchors in.")
]


def reconcile(
    book: BookOption,
    rpc: OptionalRpcOption = None,
    offline: Annotated[bool, Option("--offline", help="Leave the chain out.")] = False,
    token: AnswerForOption = None,
    receipts: ReceiptsOption = None,
    signer: SignersOption = None,
    anchor_log: AnchorLogsOption = None,
    as_of: Annotated[
        str | None,
        Option(
            metavar="POSITION_OR_DATE", help="Show the book as it stood at a record, or a date."
        ),
    ] = None,
    json: JsonOption = False,
) -> None:
    """Check that the stored book, a replay of its history and the chain all agree."""
    from claimbook.bridge.checking import reconcile as reconciliation
    from claimbook.bridge.checking.trust import Trust
    from claimbook.bridge.syncing.chains import nodes_by_chain
    from claimbook.ledger.book import Book

    if not offline and not rpc:
        raise BadInput("give --rpc URL to check against the chain, or --offline to leave it out")
    then = None if as_of is None else _moment(as_of)
    logs = () if offline else anchor_log or ()
    trust = Trust.of(signers=signer or (), anchor_logs=logs, receipts=receipts or ())
    collect_seldom()
    with Book.open(book) as opened:
        nodes = None if offline or not rpc else nodes_by_chain(rpc)[0]
        result = reconciliation.reconcile(
            opened, nodes, tokens=token or (), as_of=then, trust=trust
        )
    if json:
        say_report(result.summary(), result.deposits)
    else:
        if then is not None:
            say(f"As of {'record ' if isinstance(then, int) else ''}{then}:")
        show(result)
    conclude(result.verdict, result.checks)


@contextmanager
def trusting(location: str) -> Iterator["Book"]:
    """Open a book to report on. If the report trips over damage, say where that lies."""
    from claimbook.ledger.book import Book

    with Book.open(location) as book:
        try:
            yield book
        except (ClaimbookError, BrokenPipeError):
            raise
        except Exception:
            from claimbook.bridge.checking.reconcile import reconcile

            if findings := reconcile(book, None).findings:
                raise Broken(f"{findings[0]}: run `claimbook reconcile`") from None
            raise


def collect_seldom() -> None:
    """A replay makes millions of objects and no cycles, so looking for them often is waste."""
    gc.set_threshold(50_000)


def _moment(text: str) -> int | datetime:
    """A position, a time, or the last second of a date. Without a zone, it is UTC."""
    if text.isdecimal() and len(text) < 20:
        return int(text)
    try:
        moment = datetime.fromisoformat(text if ":" in text else f"{text}T23:59:59")
    except ValueError:
        raise BadInput(f"{text!r} is neither a position nor a date such as 2027-01-31") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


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
