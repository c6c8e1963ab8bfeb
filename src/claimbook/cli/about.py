"""The help pages, and `--version`."""

from typing import Annotated, Any

from typer import Context, Exit, Option
from typer.core import TyperArgument

from claimbook.cli import output


def _say_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        output.say(f"claimbook {version('claimbook')}")
        raise Exit


def root(
    _version: Annotated[
        bool,
        Option("--version", is_eager=True, callback=_say_version, help="Show the version."),
    ] = False,
) -> None:
    """Pay AI agents through an on-chain escrow, and keep a book that is provably right."""


def hide_types(command: Any) -> None:
    """Leave out the Python types, such as `<bool>`, that Typer shows beside flags and arguments."""
    for each in command.get_params(Context(command)):
        if isinstance(each, TyperArgument) or each.is_flag:
            vars(each)["display_type_rich"] = lambda **_: None
    for each in getattr(command, "commands", {}).values():
        hide_types(each)
