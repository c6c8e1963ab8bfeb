"""`claimbook token`."""

import time
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from claimbook.cli import output
from claimbook.cli.budgets import BookKeystoreOption
from claimbook.cli.options import BookOption, JsonOption
from claimbook.cli.party import KeystoreOption
from claimbook.cli.review import as_operator

PAGE = 1000

token = Typer(name="token", help="Issue and revoke the tokens that the service accepts.")


@token.command()
def issue(
    holder: Annotated[
        str, Argument(metavar="HOLDER", help="Whom it acts as: an address or an opaque id.")
    ],
    book: BookOption,
    kind: Annotated[
        Literal["agent", "operator"], Option(help="An operator's token reads everything.")
    ] = "agent",
    scope: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="read (the default), note, hold, budget, hire, relay; for an operator also"
            " metrics and review. Repeat it for more than one.",
        ),
    ] = None,
    expires: Annotated[str, Option(metavar="WHEN", help="Such as 30d, or 2030-02-01.")] = "90d",
    keystore: KeystoreOption = None,
    book_keystore: BookKeystoreOption = None,
    json: JsonOption = False,
) -> None:
    """Print a new token. The book keeps only its hash."""
    from claimbook.bridge.parties.times import format_time, parse_deadline
    from claimbook.bridge.sending.mandates import party_name
    from claimbook.ledger import credentials

    now, scopes = int(time.time()), sorted(set(scope or ["read"]))
    name, until = party_name(holder), parse_deadline(expires, now)
    with as_operator(book, keystore, book_keystore) as (opened, actor), opened.writing() as writer:
        made = credentials.issue(writer, kind, name, scopes, expires=until, by=actor, now=now)
    if json:
        output.say_json({"id": made[0], "token": made[1], "scopes": scopes, "expires": until})
    else:
        output.note(f"Token {made[0]} ({', '.join(scopes)}) works until {format_time(until)}.")
        output.say(made[1])


@token.command()
def revoke(
    which: Annotated[int, Argument(metavar="ID", help="The token's id.")],
    book: BookOption,
    keystore: KeystoreOption = None,
    book_keystore: BookKeystoreOption = None,
    json: JsonOption = False,
) -> None:
    """End a token for good. Once this returns, no server accepts it."""
    from claimbook.ledger import credentials

    with as_operator(book, keystore, book_keystore) as (opened, actor), opened.writing() as writer:
        changed = credentials.revoke(writer, which, by=actor, now=int(time.time()))
    time.sleep(credentials.LEASE_SECONDS)
    if json:
        output.say_json({"id": which, "changed": changed})
    else:
        output.say(f"Token {which} {'is now' if changed else 'was already'} revoked.")


@token.command("list")
def listing(
    book: BookOption,
    after: Annotated[
        int, Option(metavar="ID", min=0, max=2**53, help="Where the page before ended.")
    ] = 0,
    json: JsonOption = False,
) -> None:
    """List the tokens that were issued."""
    from claimbook.bridge.parties.times import format_time
    from claimbook.ledger import credentials
    from claimbook.ledger.book import Book

    with Book.open(book) as opened, opened.reading() as store:
        found = credentials.page(store, after, PAGE + 1)
    shown, more = found[:PAGE], found[PAGE - 1].id if len(found) > PAGE else None
    if json:
        output.say_json({"tokens": [each._asdict() for each in shown], "next": more})
        return
    rows = [
        (str(t.id), t.kind, t.holder, t.scopes, "revoked" if t.revoked else format_time(t.expires))
        for t in shown
    ]
    output.say_table(("id", "kind", "holder", "scopes", "until"), rows)
    if more:
        output.note(f"There are more: add --after {more}")
