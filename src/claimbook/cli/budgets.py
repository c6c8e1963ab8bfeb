"""`claimbook budget`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Argument, Option, Typer

from claimbook.cli import output
from claimbook.cli.options import BookOption, JsonOption, OptionalRpcOption
from claimbook.cli.party import load_key
from claimbook.ledger.errors import BadInput

if TYPE_CHECKING:
    from claimbook.bridge.parties.keys import Key
    from claimbook.budgets import Budgets
    from claimbook.ledger.assets import Asset
    from claimbook.ledger.budgets.receipts import Receipt
    from claimbook.ledger.budgets.state import Budget

BOOK_KEY_VARIABLE = "CLAIMBOOK_BOOK_KEY"
PAGE = 100
_LAW = "committed", "released", "retained", "outstanding"

budget = Typer(name="budget", help="Grant budgets, and see where they stand.")

BookKeystoreOption = Annotated[
    Path | None,
    Option(
        "--book-keystore",
        metavar="FILE",
        help=f"The book's key, as `init` keeps it. Else {BOOK_KEY_VARIABLE}.",
    ),
]
BudgetId = Annotated[int, Argument(metavar="BUDGET", help="The budget's id.")]
Ceiling = Annotated[str, Argument(metavar="AMOUNT", help="The ceiling, such as 12.50.")]
Spender = Annotated[str, Option(metavar="NAME", help="Who may spend: an address or an opaque id.")]
_EXPIRES = Option(metavar="WHEN", help="Such as 30d, or 2030-02-01.")
Calls = Annotated[int | None, Option(metavar="N", min=0, help="The most calls that it allows.")]
RequestKey = Annotated[
    str | None, Option(metavar="KEY", help="With the same key, a second run changes nothing.")
]


def load_book_key(keystore: Path | None) -> "Key":
    """The book's key, from its keystore or failing that from the environment."""
    from claimbook.bridge.parties.keys import Key

    return load_key(keystore) if keystore else Key.from_environment(BOOK_KEY_VARIABLE)


@budget.command()
def show(
    book: BookOption,
    which: Annotated[
        int | None, Argument(metavar="BUDGET", help="One budget, with its children.")
    ] = None,
    after: Annotated[
        int, Option(metavar="BUDGET", min=0, max=2**53, help="Where the page before ended.")
    ] = 0,
    json: JsonOption = False,
) -> None:
    """Show that reserved = committed + released + retained + outstanding."""
    from claimbook.ledger import assets
    from claimbook.ledger.book import Book
    from claimbook.ledger.budgets import state

    with Book.open(book) as opened, opened.reading() as store:
        own = [] if which is None else [state.budget(store, which)]
        listed = state.page(store, which, after, PAGE + 1)
        keys, registry = state.keyring(store), assets.registry(store)
        now = max(int(time.time()), keys.time if keys else 0)
        shown = [
            (each, state.stopped(state.line(store, each), now) or "active")
            for each in own + listed[:PAGE]
        ]
    more = listed[PAGE - 1].id if len(listed) > PAGE else None
    frozen = bool(keys and keys.frozen)
    if json:
        rows = [
            msgspec.structs.asdict(b.in_text()) | {"asset": registry[b.asset], "status": status}
            for b, status in shown
        ]
        output.say_json({"frozen": frozen, "budgets": rows, "next": more})
        return
    if own:
        _say_budget(*shown.pop(0), registry[own[0].asset])
    if shown:
        _say_table(shown, registry)
    elif not own:
        output.say("There are no budgets.")
    if more:
        output.note(f"There are more: add --after {more}")
    if frozen:
        output.note("Budgets are frozen until an operator runs `claimbook budget confirm`.")


@budget.command()
def grant(
    ceiling: Ceiling,
    token: Annotated[str, Option(metavar="ADDRESS", help="The token that it is in.")],
    spender: Spender,
    meter: Annotated[str, Option(metavar="NAME", help="Who makes the calls and reports costs.")],
    expires: Annotated[str, _EXPIRES],
    book: BookOption,
    calls: Calls = None,
    rpc: OptionalRpcOption = None,
    chain: Annotated[
        int | None, Option(metavar="ID", help="The token's chain, if there is no --rpc.")
    ] = None,
    decimals: Annotated[
        int | None, Option(metavar="N", help="For a new token, unless a node can tell.")
    ] = None,
    book_keystore: BookKeystoreOption = None,
    request_key: RequestKey = None,
    json: JsonOption = False,
) -> None:
    """Grant a spender a ceiling."""
    asset = _asset(token, rpc, chain, decimals)
    with open_budgets(book, book_keystore) as budgets:
        receipt = budgets.grant(
            asset,
            ceiling,
            spender=spender,
            meter=meter,
            expires=expires,
            calls=calls,
            key=request_key,
        )
        say_result(budgets, [receipt], json)


@budget.command()
def share(
    parent: BudgetId,
    ceiling: Ceiling,
    spender: Spender,
    book: BookOption,
    expires: Annotated[str | None, _EXPIRES] = None,
    calls: Calls = None,
    book_keystore: BookKeystoreOption = None,
    request_key: RequestKey = None,
    json: JsonOption = False,
) -> None:
    """Give part of what a budget has available to a child."""
    with open_budgets(book, book_keystore) as budgets:
        receipt = budgets.share(
            parent, ceiling, spender=spender, expires=expires, calls=calls, key=request_key
        )
        say_result(budgets, [receipt], json)


@budget.command()
def narrow(
    which: BudgetId,
    book: BookOption,
    ceiling: Annotated[str | None, Option(metavar="AMOUNT", help="The new ceiling.")] = None,
    expires: Annotated[str | None, _EXPIRES] = None,
    calls: Calls = None,
    book_keystore: BookKeystoreOption = None,
    json: JsonOption = False,
) -> None:
    """Lower a budget's ceiling, expiry or calls."""
    with open_budgets(book, book_keystore) as budgets:
        receipt = budgets.narrow(which, ceiling=ceiling, expires=expires, calls=calls)
        say_result(budgets, [receipt], json)


@budget.command()
def revoke(
    which: BudgetId,
    book: BookOption,
    book_keystore: BookKeystoreOption = None,
    json: JsonOption = False,
) -> None:
    """End a budget and all below it, and return what is neither spent nor held."""
    with open_budgets(book, book_keystore) as budgets:
        say_result(budgets, budgets.revoke(which), json)


@budget.command()
def confirm(
    book: BookOption, book_keystore: BookKeystoreOption = None, json: JsonOption = False
) -> None:
    """Lift a freeze, once every budget is narrowed by what the book may have missed."""
    from claimbook.ledger.budgets.requests import Confirm

    with open_budgets(book, book_keystore) as budgets:
        receipt = budgets.decide(Confirm())
    if json:
        output.say_json({"receipts": [receipt]})
    else:
        output.say("Budgets can be spent again.")


@contextmanager
def open_budgets(book: str, keystore: Path | None) -> Iterator["Budgets"]:
    from claimbook.budgets import Budgets
    from claimbook.ledger.book import Book
    from claimbook.ledger.budgets import state

    with Book.open(book) as opened:
        with opened.reading() as store:
            state.founded(state.keyring(store))
        with Budgets(opened, load_book_key(keystore)) as budgets:
            yield budgets


def _asset(token: str, rpc: list[str] | None, chain: int | None, decimals: int | None) -> "Asset":
    from claimbook.bridge.abi import parse_address
    from claimbook.bridge.nodes import tokens
    from claimbook.bridge.nodes.node import Node
    from claimbook.ledger.assets import Asset

    if chain is not None:
        return Asset(chain, token, None, decimals)
    if not rpc:
        raise BadInput("say which chain the token is on, with --rpc or --chain")
    node = Node(rpc)
    symbol, stated = tokens.describe(node, parse_address(token), node.require_block("latest"))
    if len({decimals, stated} - {None}) > 1:
        raise BadInput(f"the token says that it has {stated} decimals, not {decimals}")
    return Asset(node.chain_id, token, symbol, decimals if stated is None else stated)


def say_result(budgets: "Budgets", receipts: list["Receipt"], json: bool) -> None:
    subject = receipts[0].budgets[-1]
    if json:
        output.say_json({"budget": subject, "receipts": receipts})
        return
    now, show = budgets.show(subject), budgets.token(subject).show
    line = f"Budget {subject} of {now.spender} has {show(now.available)} available."
    if now.revoked:
        line = f"Budget {subject} of {now.spender} is revoked."
    returned = sum(int(receipt.outcome.returned) for receipt in receipts)
    output.say(f"{line} {show(returned)} went back." if returned else line)


def _say_budget(shown: "Budget", status: str, asset: "Asset") -> None:
    from claimbook.bridge.parties.times import format_time

    def amounts(*names: str) -> str:
        return " + ".join(f"{name} {asset.format(getattr(shown, name))}" for name in names)

    parts = [name for name in ("shared", "withheld") if getattr(shown, name)]
    limit = "" if shown.call_limit is None else f" of {shown.call_limit:,}"
    output.say(f"Budget {shown.id}{f', under {shown.parent}' if shown.parent else ''}: {status}")
    output.say(f"  spender {shown.spender}, meter {shown.meter}, in {_unit(asset)}")
    output.say(f"  expires {format_time(shown.expires)}, calls {shown.calls:,}{limit}")
    if shown.bound_to:
        output.say(f"  bound to {shown.bound_to}")
    held = amounts("available", *parts, "committed", "retained", "outstanding")
    output.say(f"  {amounts('ceiling')} = {held}")
    output.say(f"  {amounts('reserved')} = {amounts(*_LAW)}")
    if shown.overrun:
        output.say(f"  its calls cost {asset.format(shown.overrun)} more than was held for them")
    if shown.deficit:
        output.say(f"  overruns of {asset.format(shown.deficit)} are not covered by its own money")


def _say_table(shown: list[tuple["Budget", str]], registry: dict[int, "Asset"]) -> None:
    figures = "ceiling", "available", "reserved", *_LAW
    rows = [
        [
            *(str(b.id), str(b.parent or ""), b.spender, status),
            *(registry[b.asset].format(getattr(b, name)) for name in figures),
            _unit(registry[b.asset]),
        ]
        for b, status in shown
    ]
    output.say_table(("budget", "parent", "spender", "status", *figures, "in"), rows, figures)


def _unit(asset: "Asset") -> str:
    name = asset.symbol or asset.token
    return name if asset.decimals is not None else f"minor units of {name}"
