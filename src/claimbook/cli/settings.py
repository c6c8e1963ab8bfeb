"""Where an option comes from when it is not typed: a variable, and failing that, claimbook.toml.

`--daily-gas` is `CLAIMBOOK_DAILY_GAS` in the environment and `daily-gas` in the file. There, a key
at the top serves every command, and a key under `[sender]` that command alone.

What a step does with money is set only under its own command's name, as `CLAIMBOOK_LOCK_AMOUNT` or
under `[lock]`. Or else an amount that was meant for `lock` would cut every `claim` short, for good.
"""

import os
import tomllib
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from typer.core import TyperGroup, TyperOption

from claimbook.ledger.amounts import LARGEST
from claimbook.ledger.errors import BadInput

FILE = Path("claimbook.toml")

_MOVING_MONEY = {
    *("deposit", "lock", "withdraw", "appoint", "claim", "give-up", "verdict", "dispute", "rule"),
    *("expire", "collect", "relay", "budget", "meter", "mandate"),
}
# All that those commands take from a general setting: where things are, and how to get there.
SURROUNDINGS = {
    *("rpc", "relay", "escrow", "book", "book-id", "jobs", "keystore", "book-keystore"),
    *("safe-address", "max-fee", "timeout", "json"),
}


def defaults(root: TyperGroup) -> dict[str, Any]:
    """Give every option its variable, and return the file's values, command by command."""
    try:
        table = tomllib.loads(FILE.read_text(encoding="utf-8-sig")) if FILE.exists() else {}
    except (OSError, ValueError, RecursionError) as error:
        raise BadInput(f"cannot read {FILE}: {error}") from None
    return _defaults(root, (), table, {})[0]


def _defaults(
    command: Any, path: tuple[str, ...], table: dict[str, Any], inherited: dict[str, Any]
) -> tuple[dict[str, Any], set[str]]:
    """A command's values, and the names of all the options at or below it."""
    own = _values(table)
    values = inherited | own
    options = {
        _name(max(each.opts, key=len)): each
        for each in command.params
        if isinstance(each, TyperOption) and not each.is_eager
    }
    found: dict[str, Any] = {}
    for name, option in options.items():
        general = not path or path[0] not in _MOVING_MONEY or name in SURROUNDINGS
        option.envvar = _variable(name) if general else _variable(*path, name)
        option.show_envvar = False
        if name.endswith("keystore") and os.environ.get(_variable(name.removesuffix("store"))):
            continue  # the key in a variable comes before the file's keystore
        if name in (values if general else own):
            found[str(option.name)] = _as_typed(name, values[name], many=option.multiple)
        elif not general and (name in inherited or os.environ.get(_variable(name))):
            # This is called only if that command runs without the option.
            found[str(option.name)] = partial(_too_general, path, name)

    names, below = set(options), getattr(command, "commands", {})
    for name, each in below.items():
        section = table.get(name)
        found[name], its_names = _defaults(
            each, (*path, name), section if isinstance(section, dict) else {}, values
        )
        names |= its_names

    for key, value in table.items():
        if key not in below if isinstance(value, dict) else _name(key) not in names:
            raise BadInput(f"{FILE} sets {key!r}, which is no option or command there")
    return found, names


def _values(table: dict[str, Any]) -> dict[str, Any]:
    values = {}
    for key, value in table.items():
        if not isinstance(value, dict):
            if _name(key) in values:
                raise BadInput(f"{FILE} sets {_name(key)!r} twice, in two spellings")
            values[_name(key)] = value
    return values


def _too_general(path: tuple[str, ...], name: str) -> NoReturn:
    source = _variable(name) if os.environ.get(_variable(name)) else f"{name!r} in {FILE}"
    raise BadInput(
        f"{source} may be meant for another command than `{' '.join(path)}`: type --{name}, "
        f"set {_variable(*path, name)}, or put it under [{'.'.join(path)}]"
    )


def _variable(*words: str) -> str:
    return "_".join(("claimbook", *words)).upper().replace("-", "_")


def _name(spelling: str) -> str:
    return spelling.removeprefix("--").replace("_", "-").lower()


def _as_typed(name: str, value: object, *, many: bool) -> object:
    """A value as it would have been typed, so that the option reads it in its one way."""
    if not isinstance(value, list):
        return [_text(name, value)] if many else _text(name, value)
    return [_text(name, each) for each in value] if many else partial(_not_one, name)


def _text(name: str, value: object) -> str:
    if isinstance(value, float):
        raise BadInput(f"{FILE} has the number {value}, which may have been rounded: quote it")
    if isinstance(value, int) and value > LARGEST:  # TOML reads a bare 0x… as a number
        raise BadInput(f"{FILE} gives {name!r} as a number, and an address or id is text: quote it")
    return str(value)


def _not_one(name: str) -> NoReturn:
    raise BadInput(f"{FILE} gives {name!r} several values, and this command takes one")
