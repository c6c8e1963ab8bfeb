"""`claimbook review`, and a subcommand for each way out."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from claimbook.cli import output
from claimbook.cli.budgets import BookKeystoreOption, load_book_key, open_budgets
from claimbook.cli.options import BookOption, JsonOption, RpcOption
from claimbook.cli.party import MAX_FEE, KeystoreOption, MaxFeeOption, load_key
from claimbook.cli.sender import (
    DailyGasOption,
    FundersOption,
    SenderKeystoreOption,
    Sending,
    say_operations,
)
from claimbook.ledger.errors import BadInput, Refused

if TYPE_CHECKING:
    from claimbook.ledger.book import Book
    from claimbook.ledger.budgets.requests import Commit, Release

review = Typer(name="review")

HoldId = Annotated[int, Argument(metavar="HOLD", help="The hold's id.")]


@review.callback(invoke_without_command=True)
def listing(
    context: Context,
    book: Annotated[
        str | None, Option(metavar="PATH_OR_URL", help="A SQLite file, or a postgresql:// URL.")
    ] = None,
    after: Annotated[str | None, Option(metavar="PLACE", help="Where a page ended.")] = None,
    limit: Annotated[int, Option(metavar="N", help="The most items on a page.")] = 100,
    json: JsonOption = False,
) -> None:
    """List what is past its deadline or unexplained, oldest first, each with its way out."""
    if context.invoked_subcommand:
        return
    if book is None:
        raise BadInput("say which book, with --book")
    from claimbook.bridge.parties.times import format_time
    from claimbook.bridge.sending.review import review as read_page
    from claimbook.ledger.book import Book

    with Book.open(book) as opened:
        page = read_page(opened, time.time(), after=after, limit=limit)
    if json:
        output.say_json(page._asdict())
        return
    for item in page.items:
        output.say(f"{format_time(item.since)}  {item.kind} {item.id}: {item.what}")
        for way in item.ways:
            output.say(f"    claimbook review {way}" + ("" if way == "look" else f" {item.id}"))
    if not page.items:
        output.say("There is nothing to review.")
    if page.next:
        output.note(f"There are more: add --after {page.next}")


@review.command()
def look(rpc: RpcOption, book: BookOption, json: JsonOption = False) -> None:
    """Sync, and end each operation whose outcome the chain now shows."""
    from claimbook.bridge.nodes.node import Node
    from claimbook.bridge.sending.review import look_again
    from claimbook.ledger.book import Book

    with Book.open(book) as opened:
        say_operations(look_again(opened, Node(rpc), time.time()), json)


@review.command("expire", help="Send the timeout of an allocation that is past its deadline.")
@review.command("collect", help="Try a failed payout again.")
def nudge(
    allocation: Annotated[str, Argument(metavar="ALLOCATION", help="The allocation's id.")],
    rpc: RpcOption,
    book: BookOption,
    funder: FundersOption,
    daily_gas: DailyGasOption,
    max_fee: MaxFeeOption = MAX_FEE,
    sender_keystore: SenderKeystoreOption = None,
    keystore: KeystoreOption = None,
    book_keystore: BookKeystoreOption = None,
    json: JsonOption = False,
) -> None:
    """Send whatever is due on an allocation."""
    sending = Sending(rpc, funder, daily_gas, max_fee, sender_keystore)
    with as_operator(book, keystore, book_keystore) as (opened, actor):
        say_operations(sending.open_for(opened, allocation).nudge(allocation, actor), json)


@review.command()
def cancel(
    operation: Annotated[int, Argument(metavar="OPERATION", help="The operation's id.")],
    rpc: RpcOption,
    book: BookOption,
    funder: FundersOption,
    daily_gas: DailyGasOption,
    max_fee: MaxFeeOption = MAX_FEE,
    sender_keystore: SenderKeystoreOption = None,
    keystore: KeystoreOption = None,
    book_keystore: BookKeystoreOption = None,
    json: JsonOption = False,
) -> None:
    """Outbid a stuck operation at its nonce. Its hold is released once that is final."""
    sending = Sending(rpc, funder, daily_gas, max_fee, sender_keystore)
    with as_operator(book, keystore, book_keystore) as (opened, actor):
        say_operations([sending.open_for(opened, operation).cancel(operation, actor)], json)


@review.command()
def commit(
    hold: HoldId,
    book: BookOption,
    keystore: KeystoreOption = None,
    book_keystore: BookKeystoreOption = None,
    json: JsonOption = False,
) -> None:
    """Commit a retained hold in full, when no evidence of its cost can be had."""
    from claimbook.ledger.budgets.requests import Commit

    _close(Commit(hold), book, keystore, book_keystore, json)


@review.command()
def sign(
    hold: HoldId, book: BookOption, keystore: KeystoreOption = None, json: JsonOption = False
) -> None:
    """As one operator, sign for the release of a retained hold."""
    from claimbook.ledger.book import Book
    from claimbook.ledger.budgets import state
    from claimbook.ledger.budgets.keys import release_message

    with Book.open(book) as opened, opened.reading() as store:
        keys = state.founded(state.keyring(store))
        message = release_message(keys, state.hold(store, hold))
    if (key := load_key(keystore)).address not in keys.operators.split():
        raise Refused(f"{key.address} is not one of the book's operators")
    output.say_signature(message, key.signer.sign(message), json=json)


@review.command()
def release(
    hold: HoldId,
    book: BookOption,
    signature: Annotated[
        list[str] | None, Option(metavar="HEX", help="From `review sign`. Give two.")
    ] = None,
    keystore: KeystoreOption = None,
    book_keystore: BookKeystoreOption = None,
    json: JsonOption = False,
) -> None:
    """Release a retained hold, with the signatures of two operators."""
    from claimbook.ledger.budgets.requests import Release

    if not signature:
        raise BadInput(
            f"give a --signature from each of two operators: `claimbook review sign {hold}`"
        )
    request = Release(hold, tuple(each.lower() for each in signature))
    _close(request, book, keystore, book_keystore, json)


@review.command()
def recheck(
    escrow: Annotated[str, Argument(metavar="ESCROW", help="The escrow's address.")],
    rpc: RpcOption,
    book: BookOption,
    json: JsonOption = False,
) -> None:
    """Lift the halt of a sync, if the chain continues the book after all."""
    from claimbook.cli.sync import sync

    sync(rpc, [escrow], book, recheck=True, json=json)


@review.command()
def resume(
    sender: Annotated[int, Argument(metavar="SENDER", help="The sender's id.")],
    rpc: RpcOption,
    book: BookOption,
    keystore: KeystoreOption = None,
    book_keystore: BookKeystoreOption = None,
    json: JsonOption = False,
) -> None:
    """Let a frozen sender go on, once nothing else uses its key."""
    from claimbook.bridge.nodes.node import Node
    from claimbook.bridge.sending import nonces

    with as_operator(book, keystore, book_keystore) as (opened, actor):
        account = nonces.resume(opened, Node(rpc), sender, actor)
    if json:
        output.say_json(account._asdict())
    else:
        output.say(f"The sender {account.address} goes on at nonce {account.floor}.")


@review.command()
def acknowledge(
    record: Annotated[int, Argument(metavar="RECORD", help="The event's position.")],
    book: BookOption,
    keystore: KeystoreOption = None,
    book_keystore: BookKeystoreOption = None,
    json: JsonOption = False,
) -> None:
    """Record that an unexplained event has been looked into. Narrow its budget first."""
    from claimbook.bridge.sending import strays

    with as_operator(book, keystore, book_keystore) as (opened, actor):
        strays.acknowledge(opened, record, actor)
    if json:
        output.say_json({"acknowledged": record})
    else:
        output.say(f"Record {record} stays in the book, and is no longer listed.")


def _own_key(keystore: Path | None) -> str | None:
    """The address of the caller's own key, if there is one."""
    from claimbook.bridge.parties.keys import KEY_VARIABLE

    return load_key(keystore).address if keystore or os.environ.get(KEY_VARIABLE) else None


@contextmanager
def as_operator(
    book: str, keystore: Path | None, book_keystore: Path | None
) -> Iterator[tuple["Book", str]]:
    """The book, and whom its history will name: an operator by their own key, or else its key."""
    from claimbook.ledger.book import Book
    from claimbook.ledger.budgets import state

    with Book.open(book) as opened:
        with opened.reading() as store:
            keys = state.keyring(store)
        if keys is None:  # a sender needs no `init`, and its book then has no operators
            actor = load_key(keystore).address
        else:
            actor = _own_key(keystore) or load_book_key(book_keystore).address
            if not keys.is_operator(actor):
                raise Refused(f"{actor} is not one of the book's operators")
        yield opened, actor


def _close(
    request: "Commit | Release",
    book: str,
    keystore: Path | None,
    book_keystore: Path | None,
    json: bool,
) -> None:
    with open_budgets(book, book_keystore) as budgets:
        budgets.sweep()
        receipt = budgets.decide(request, by=_own_key(keystore))
        show, outcome = budgets.token(receipt.budgets[-1]).show, receipt.outcome
    if json:
        output.say_json({"receipts": [receipt]})
    else:
        committed, released = show(int(outcome.committed)), show(int(outcome.released))
        output.say(f"Hold {request.hold}: committed {committed}, released {released}.")
