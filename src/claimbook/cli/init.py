"""`claimbook init`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Option

from claimbook.cli import output, settings
from claimbook.cli.options import BookOption, JsonOption
from claimbook.cli.party import new_password
from claimbook.ledger.errors import BadInput, Refused

if TYPE_CHECKING:
    from claimbook.bridge.parties.keys import Key


def init(
    book: BookOption = "claimbook.db",
    operator: Annotated[
        list[str] | None,
        Option(metavar="ADDRESS", help="An operator. Give two or more, or two keys are made."),
    ] = None,
    keys: Annotated[Path, Option(metavar="DIR", help="Where the keystores go.")] = Path("keys"),
    json: JsonOption = False,
) -> None:
    """Make a book's keys, its set of operators, and claimbook.toml."""
    from claimbook.bridge.abi import checksummed, parse_address
    from claimbook.budgets import found
    from claimbook.ledger.book import Book
    from claimbook.ledger.budgets import state

    operators = list(map(parse_address, operator or ()))
    if operators and not 2 <= len(set(operators)) == len(operators) <= 16:
        raise BadInput("give 2 to 16 different operators: releasing a hold takes two of them")
    roles = ["book", "sender", *(() if operators else ("operator-1", "operator-2"))]
    files = {role: keys / f"{role}.json" for role in roles}
    with Book.open(book, create=True) as opened:
        with opened.reading() as store:
            if present := state.keyring(store):
                raise Refused(f"the book at {opened.name} already has the key {present.key}")
        chosen = new_password("A password for the keys: ")
        # The keys are on the disk before the book names them, and a second run takes them up.
        made = {role: _key(file, chosen) for role, file in files.items()}
        operators = operators or [made[role].address for role in roles[2:]]
        # A URL that differs from the book's name holds a password or options: it stays out.
        place = {"book": book} if opened.name == book else {}
        values = place | {f"{role}-keystore": str(files[role]) for role in roles[:2]}
        written = _configure(values)
        found(opened, made["book"], operators)

    if json:
        held = {role: {"address": made[role].address, "file": str(files[role])} for role in roles}
        output.say_json({"book": opened.name, "keys": held, "operators": operators})
    else:
        output.say(f"The book at {opened.name} has its key and {len(operators)} operators.")
        rows = [(role, checksummed(made[role].address), str(files[role])) for role in roles]
        output.say_table(("key", "address", "keystore"), rows)
    if not written:
        output.note(f"{settings.FILE} is unchanged: see that it names {', '.join(values)}.")
    if not place:
        output.note(f"The book's URL is not in {settings.FILE}: set CLAIMBOOK_BOOK.")
    if not operator:
        output.note("Hand each operator's keystore to its own person, and keep no copy here.")


def _key(file: Path, chosen: str) -> "Key":
    from claimbook.bridge.parties.keys import Key

    if file.exists():
        return Key.from_keystore(file, chosen)
    key = Key.generate()
    key.save(file, chosen)
    return key


def _configure(values: dict[str, str]) -> bool:
    """Write the settings file, unless there is one. A JSON string is a TOML string too."""
    lines = (f"{name} = {msgspec.json.encode(value).decode()}\n" for name, value in values.items())
    try:
        with settings.FILE.open("x", encoding="utf-8") as file:
            file.writelines(lines)
    except FileExistsError:
        return False
    except OSError as error:
        raise BadInput(f"cannot create {settings.FILE}: {error.strerror}") from None
    return True
