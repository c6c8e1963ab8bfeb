"""`claimbook reconcile`."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from claimbook.cli.options import BookOption, JsonOption, OptionalRpcOption
from claimbook.cli.output import say
from claimbook.cli.reports import conclude, say_report, show
from claimbook.ledger.errors import BadInput, Broken, ClaimbookError

if TYPE_CHECKING:
    from claimbook.ledger.book import Book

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
