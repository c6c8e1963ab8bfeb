"""`claimbook book`: looking after the book itself."""

import shlex
import time
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from claimbook.cli.budgets import BookKeystoreOption, load_book_key
from claimbook.cli.options import BookOption, JsonOption, OptionalRpcOption
from claimbook.cli.output import progress, say, say_json, say_table
from claimbook.cli.reconcile import AnchorLogsOption, ReceiptsOption

if TYPE_CHECKING:
    from claimbook.ledger.assets import Asset
    from claimbook.ledger.budgets.state import Budget
    from claimbook.ledger.gaps import Pending

book = Typer(name="book", help="Back up, restore, move or rebuild a book.")


@book.command()
def backup(
    book: BookOption,
    file: Annotated[str, Argument(metavar="FILE", help="A new file.")],
    json: JsonOption = False,
) -> None:
    """Write one cut of the book to a SQLite file that can only be read. Writers go on."""
    from claimbook.ledger.backups import back_up
    from claimbook.ledger.book import Book

    with Book.open(book) as opened, progress("Backing up") as bar:
        head = back_up(opened, file, bar)
    if json:
        say_json({"file": file, "position": head.position, "hash": "0x" + head.hash.hex()})
    else:
        say(f"Backed up {head.position:,} records to {file}.")


@book.command()
def restore(
    file: Annotated[str, Argument(metavar="FILE", help="As `backup` wrote it.")],
    book: BookOption,
    rpc: OptionalRpcOption = None,
    anchor_log: AnchorLogsOption = None,
    accept_loss: Annotated[
        int | None,
        Option(metavar="POSITION", help="Give up all that the chain shows after this record."),
    ] = None,
    json: JsonOption = False,
) -> None:
    """Fill an empty book from a backup. Budgets, tokens and the sender start out frozen."""
    from claimbook.bridge.checking import restoring
    from claimbook.bridge.syncing.chains import nodes_by_chain
    from claimbook.ledger.book import Book

    nodes = nodes_by_chain(rpc)[0] if rpc else []
    with Book.open(file) as source, progress("Restoring") as bar:
        done = restoring.restore(
            source,
            book,
            nodes,
            anchor_logs=anchor_log or (),
            accept_loss=accept_loss,
            on_progress=bar,
        )
    if json:
        say_json(done._asdict())
        return
    say(f"Restored {done.after:,} records to {done.book}. Record {done.position:,} marks the gap.")
    say("Next:")
    say("  name it as the `book` in claimbook.toml or CLAIMBOOK_BOOK, in place of the old one")
    say("  claimbook sync, which brings the chain's events back")
    if done.frozen:
        say("  claimbook book confirm, until which budgets and tokens are frozen")
    for sender in done.senders:
        say(f"  claimbook review resume {sender}, until which that sender is frozen")
    if done.lost_anchors:
        say("  claimbook deploy --contract anchor-log --another, and anchor there. Tell auditors")


@book.command()
def confirm(
    book: BookOption,
    restore: Annotated[
        int | None,
        Argument(metavar="RECORD", help="The restore's record. Without it, nothing changes."),
    ] = None,
    receipts: ReceiptsOption = None,
    book_keystore: BookKeystoreOption = None,
    json: JsonOption = False,
) -> None:
    """Show what a restore has frozen, and then lift the freeze, less what receipts show spent."""
    from claimbook.bridge.checking.trust import read_receipts
    from claimbook.ledger import assets, gaps
    from claimbook.ledger.book import Book

    with Book.open(book) as opened:
        pending = gaps.pending(opened, read_receipts(receipts or ()), int(time.time()))
        if restore is not None:
            gaps.confirm(opened, restore, pending.losses, load_book_key(book_keystore).address)
        with opened.reading() as store:
            registry = assets.registry(store)
    if json:
        say_json({"confirmed": restore is not None} | pending.to_json())
        return
    _show_pending(pending, registry)
    if restore is not None:
        say("Confirmed. Budgets and tokens work again.")
        return
    say("Nothing has changed. For what no receipt shows, run `claimbook budget narrow`,")
    say("`budget revoke` or `token revoke` on this book now. Then:")
    where = shlex.quote(book) if book == opened.name else "URL"  # its secrets are not shown
    evidence = "".join(f" --receipts {shlex.quote(str(file))}" for file in receipts or ())
    say(f"  claimbook book confirm {pending.restore} --book {where}{evidence}")


@book.command()
def move(
    book: BookOption,
    target: Annotated[
        str, Argument(metavar="TARGET", help="An empty database's URL, or a new file.")
    ],
    json: JsonOption = False,
) -> None:
    """Take the book to another database, prove that its hash is the same, and seal the source."""
    from claimbook.ledger import copying
    from claimbook.ledger.book import Book

    with Book.open(book) as old, Book.open(target, create=True) as new, progress("Moving") as bar:
        head = copying.move(old, new, bar)
    digest = "0x" + head.hash.hex()
    if json:
        say_json(
            {"source": old.name, "target": new.name, "position": head.position, "hash": digest}
        )
    else:
        say(f"Moved {head.position:,} records to {new.name}. Both hash to {digest}.")
        say(f"{old.name} is sealed, and can only be read.")


@book.command()
def rebuild(book: BookOption, json: JsonOption = False) -> None:
    """Work every balance and state out again from the history, and put right any that differ."""
    from claimbook.bridge.checking import rebuild as rebuilding
    from claimbook.ledger.book import Book

    with Book.open(book) as opened:
        repaired = rebuilding.rebuild(opened)
    if json:
        say_json({"repaired": repaired})
        return
    for finding in repaired:
        say(f"Repaired {finding}")
    say("Every balance and state follows from the history.")


def _show_pending(pending: "Pending", registry: dict[int, "Asset"]) -> None:
    from claimbook.bridge.parties.times import format_time

    say(f"The restore lost whatever was decided after record {pending.after:,}.")
    say(f"The receipts given show {pending.losses.decisions:,} lost decisions.")
    budgets = [_budget_row(each, pending, registry[each.asset]) for each in pending.budgets]
    tokens = [(str(t.id), t.holder, t.scopes, format_time(t.expires)) for t in pending.tokens]
    figures = "ceiling", "available", "spent since"
    for headings, rows in (
        (("budget", "spender", "in", *figures, "on confirming"), budgets),
        (("token", "holder", "scopes", "expires"), tokens),
        (("funder", "lets in"), pending.readers),
    ):
        if rows:
            say()
            say_table(headings, rows, figures)
    say()
    if pending.lost_nonces:
        say("The chain showed transactions that the book lacks. Sync, and look in `claimbook")
        say("review` for locks that no hold explains: a hiring budget has spent those too.")


def _budget_row(budget: "Budget", pending: "Pending", asset: "Asset") -> tuple[str, ...]:
    loss = pending.losses.budgets.get(budget.id)
    amounts = budget.ceiling, budget.available, loss.spent if loss else 0
    ceiling = pending.ceilings[budget.id]
    fate = "revoked" if ceiling is None else f"narrowed to {asset.format(ceiling)}"
    row = str(budget.id), budget.spender, asset.symbol or asset.token
    return *row, *map(asset.format, amounts), fate if loss else "as it stands"
