"""Making keystores, and reading a key's address."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Typer

from claimbook.cli import anchor, output
from claimbook.cli.options import JsonOption
from claimbook.cli.party import KeystoreOption, load_key, new_password

if TYPE_CHECKING:
    from claimbook.bridge.parties.keys import Key

key = Typer(name="key", help="Make a keystore, show a key's address, or replace the book's key.")
key.command()(anchor.rotate)

NewFile = Annotated[Path, Argument(metavar="FILE", help="The keystore to create.")]


@key.command()
def new(file: NewFile, as_json: JsonOption = False) -> None:
    """Make a key, and keep it in a keystore."""
    from claimbook.bridge.parties.keys import Key

    _keep(Key.generate(), file, as_json)


@key.command("import")
def import_(file: NewFile, as_json: JsonOption = False) -> None:
    """Keep the key from CLAIMBOOK_KEY in a keystore."""
    _keep(load_key(None), file, as_json)


@key.command()
def address(keystore: KeystoreOption = None, as_json: JsonOption = False) -> None:
    """Show the address of the key in use."""
    _say(load_key(keystore), as_json)


def _keep(secret: "Key", file: Path, as_json: bool) -> None:
    secret.save(file, new_password("New password: "))
    _say(secret, as_json)


def _say(secret: "Key", as_json: bool) -> None:
    from claimbook.bridge.abi import checksummed

    if as_json:
        output.say_json({"address": secret.address})
    else:
        output.say(checksummed(secret.address))
