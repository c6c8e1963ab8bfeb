"""Where an option comes from when it is not typed: a variable, and failing that, claimbook.toml.

`--verdict-window` is `CLAIMBOOK_VERDICT_WINDOW` in the environment and `verdict-window` in the
file. There, a key at the top serves every command, and a key under `[lock]` that command alone.
"""

import tomllib
from pathlib import Path
from typing import Any

from typer.core import TyperGroup, TyperOption

from claimbook.ledger.errors import BadInput

FILE = Path("claimbook.toml")


def defaults(root: TyperGroup) -> dict[str, Any]:
    """Give every option its variable, and return the file's values, command by command."""
    try:
        table = tomllib.loads(FILE.read_text(encoding="utf-8-sig")) if FILE.exists() else {}
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read {FILE}: {error}") from None
    return _defaults(root, table, {})[0]


def _defaults(
    command: Any, table: dict[str, Any], inherited: dict[str, Any]
) -> tuple[dict[str, Any], set[str]]:
    """A command's values, and the names of all the options at or below it."""
    own = {_name(key): value for key, value in table.items() if not isinstance(value, dict)}
    values = inherited | own
    found: dict[str, Any] = {}
    names = set()
    for option in command.params:
        if isinstance(option, TyperOption) and option.name:
            name = _name(max(option.opts, key=len))
            names.add(name)
            option.envvar, option.show_envvar = f"CLAIMBOOK_{name.upper().replace('-', '_')}", False
            if name in values:
                found[option.name] = _as_typed(values[name], many=option.multiple)

    below = getattr(command, "commands", {})
    for name, each in below.items():
        section = table.get(name)
        found[name], its_names = _defaults(
            each, section if isinstance(section, dict) else {}, values
        )
        names |= its_names

    for key, value in table.items():
        if key not in below if isinstance(value, dict) else _name(key) not in names:
            raise BadInput(f"{FILE} sets {key!r}, which is no option or command there")
    return found, names


def _name(spelling: str) -> str:
    return spelling.removeprefix("--").replace("_", "-").lower()


def _as_typed(value: object, *, many: bool) -> object:
    """A value as it would have been typed, so that the option reads it in its one way."""
    if isinstance(value, float):
        raise BadInput(f"{FILE} has the number {value}, which may have been rounded: quote it")
    if isinstance(value, list):
        return [_as_typed(each, many=False) for each in value]
    return [str(value)] if many else str(value)
