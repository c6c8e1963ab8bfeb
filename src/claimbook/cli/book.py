"""`claimbook book`: looking after the book itself."""

from typing import Annotated

from typer import Argument, Typer

from claimbook.cli.options import BookOption, JsonOption
from claimbook.cli.output import progress, say, say_json

book = Typer(name="book", help="Move or rebuild a book.")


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
    from claimbook.bridge import rebuild as rebuilding
    from claimbook.ledger.book import Book

    with Book.open(book) as opened:
        repaired = rebuilding.rebuild(opened)
    if json:
        say_json({"repaired": repaired})
        return
    for finding in repaired:
        say(f"Repaired {finding}")
    say("Every balance and state follows from the history.")
