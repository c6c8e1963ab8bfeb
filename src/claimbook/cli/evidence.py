"""`claimbook export` and `claimbook verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from claimbook.cli.budgets import BookKeystoreOption, load_book_key
from claimbook.cli.options import BookOption, JsonOption, OptionalRpcOption
from claimbook.cli.output import progress, say, say_json, say_table
from claimbook.cli.reconcile import (
    AnchorLogsOption,
    AnswerForOption,
    ReceiptsOption,
    SignersOption,
    collect_seldom,
    trusting,
)
from claimbook.cli.reports import conclude, say_report, show_checks, show_escrows
from claimbook.ledger.errors import BadInput

if TYPE_CHECKING:
    from claimbook.bridge.checking.verify import Verification
    from claimbook.bridge.checking.witnesses import Proof
    from claimbook.ledger.signatures import Signer


def export(
    book: BookOption,
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    book_keystore: BookKeystoreOption = None,
    through: Annotated[
        int | None,
        Option(metavar="POSITION", min=1, max=2**53, help="End here, such as at an anchor."),
    ] = None,
    unsigned: Annotated[
        bool, Option("--unsigned", help="Go without the book's key, and so without its word.")
    ] = False,
    json: JsonOption = False,
) -> None:
    """Write the book's history as a package that anyone can verify, signed if it has a key."""
    from claimbook.ledger import evidence

    def key() -> "Signer":

        try:
            return load_book_key(book_keystore).signer
        except BadInput as error:
            raise BadInput(f"the book's key signs an export, unless --unsigned: {error}") from None

    with trusting(book) as opened, progress("Exporting") as advance:
        manifest = evidence.export(
            opened, folder, key, through=through, unsigned=unsigned, on_progress=advance
        )
    signed_by = manifest.signer()
    if json:
        head = {"position": manifest.position, "hash": manifest.hash}
        say_json({"folder": str(folder), **head, "signer": signed_by})
    else:
        signed = f"signed by {signed_by}" if signed_by else "not signed"
        say(f"Wrote {manifest.position:,} records to {folder}, {signed}")


def verify(
    folder: Annotated[Path, Argument(metavar="DIR", help="As `export` wrote it.")],
    rpc: OptionalRpcOption = None,
    signer: SignersOption = None,
    event: Annotated[
        list[str] | None,
        Option(metavar="[ESCROW:]LINK", help="An event's `link`, as an explorer shows it."),
    ] = None,
    anchor: Annotated[
        list[str] | None,
        Option(metavar="POSITION:HASH", help="An anchor, or where an earlier export ended."),
    ] = None,
    anchor_log: AnchorLogsOption = None,
    receipts: ReceiptsOption = None,
    token: AnswerForOption = None,
    json: JsonOption = False,
) -> None:
    """Replay an export, and hold it against what you know from elsewhere. It needs no database."""
    from claimbook.bridge.checking import verify as verification
    from claimbook.bridge.checking.trust import Trust
    from claimbook.bridge.syncing.chains import nodes_by_chain

    trust = Trust.of(
        signers=signer or (),
        events=event or (),
        anchors=anchor or (),
        anchor_logs=anchor_log or (),
        receipts=receipts or (),
    )
    nodes = nodes_by_chain(rpc)[0] if rpc else None
    collect_seldom()
    with progress("Verifying") as advance:
        result = verification.verify(folder, trust, nodes, tokens=token or (), on_progress=advance)
    if json:
        say_report(result.summary(), result.report.deposits)
    else:
        _show(result)
    conclude(result.verdict, result.report.checks)


def _show(result: "Verification") -> None:
    report, last = result.report, result.report.head.position
    show_escrows(report)
    show_checks(report.checks, report.findings)
    if result.proofs:
        rows = [(proof.source, _extent(proof, result)) for proof in result.proofs]
        say_table(("checked against", "which proves"), rows)
        say()
    if result.proven < last and any(proof.records or proof.events for proof in result.proofs):
        but = ", but for those events," if any(proof.events for proof in result.proofs) else ""
        say(f"Records {result.proven + 1:,} to {last:,}{but} rest on the package's own word.")
    say(f"Verdict: {result.verdict}, as of record {last:,}")


def _extent(proof: "Proof", result: "Verification") -> str:
    if proof.events:
        total = max(each.events for each in result.report.escrows if each.address == proof.escrow)
        extent = f"events 1 to {proof.events:,} of {total:,} of escrow {proof.escrow}"
    elif proof.records:
        extent = f"records 1 to {proof.records:,} of {result.report.head.position:,}"
    else:
        extent = "nothing"
    return f"{extent} ({proof.note})" if proof.note else extent
