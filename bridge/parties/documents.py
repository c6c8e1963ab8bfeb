"""The JSON documents that parties hand to each other: their field types, and their files."""

import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    StringConstraints,
    ValidationError,
)

from claimbook.bridge.abi import parse_address
from claimbook.ledger.errors import BadInput
from claimbook.ledger.folders import flush_folder

LARGEST_FILE = 32 * 2**20
_WRITERS = 16  # a disk flushes many waiting files about as fast as one


def _address(text: str) -> str:
    try:
        return parse_address(text)
    except BadInput as error:
        raise ValueError(str(error)) from None


def _digits(value: object) -> object:
    return int(value) if isinstance(value, str) and re.fullmatch("[0-9]{1,78}", value) else value


Address = Annotated[str, AfterValidator(_address)]
Hash = Annotated[str, StringConstraints(pattern="^0x[0-9a-fA-F]{64}$", to_lower=True)]
Number = Annotated[int, Field(strict=True, ge=0, lt=2**53)]
"""A count or a time, small enough to be exact as a JSON number."""
Whole = Annotated[
    int,
    Field(strict=True, ge=0, lt=2**256),
    BeforeValidator(_digits),
    PlainSerializer(str, when_used="json"),
]
"""A whole number of any size, such as an amount in minor units. It is a string in JSON."""


class Document(BaseModel):
    """A frozen record that may have come from anyone."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def of(cls, value: object, what: str) -> Self:
        """Validate plain values. The error names `what` they are, and the first bad field."""
        if not isinstance(value, dict):
            raise BadInput(f"{what}: expected a JSON object")
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))[:60]
            cause = first["msg"].removeprefix("Value error, ")
            raise BadInput(f"{what}: {place}: {cause}" if place else f"{what}: {cause}") from None


def read_text(path: Path) -> str:
    """The text of a UTF-8 file of a sane size."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            text = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text: save it as UTF-8") from None
    if len(text) > LARGEST_FILE:
        raise BadInput(f"{path} is larger than the limit of {LARGEST_FILE >> 20} MiB")
    return text


def read_json(path: Path) -> Any:
    """The values in a JSON file."""
    text = read_text(path)
    try:
        values = msgspec.json.decode(text)
        json.loads(text, object_pairs_hook=_require_distinct)  # msgspec takes the last of two
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise BadInput(f"cannot read {path}: {error}") from None
    return values


def _require_distinct(pairs: list[tuple[str, object]]) -> None:
    """Or else a person could read one task in a job file, and the chain hold another's hash."""
    for name, count in Counter(name for name, _ in pairs).most_common(1):
        if count > 1:
            raise ValueError(f"it gives {name[:60]!r} twice")


def create(files: Mapping[Path, object]) -> None:
    """Write new JSON files that only their owner can read. None replaces a file that exists.

    Each appears whole or not at all, and all are on the disk when this returns.
    """
    folders = {path.parent for path in files}
    try:
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(_WRITERS) as writers:
            list(writers.map(_create, files, files.values()))
        for folder in folders | {folder.parent for folder in folders}:
            flush_folder(folder)
    except OSError as error:
        name = error.filename2 or error.filename or next(iter(files))
        raise BadInput(f"cannot create {name}: {error.strerror}") from None


def _create(path: Path, value: object) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".") as file:
        file.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
        file.flush()
        os.fsync(file.fileno())
        os.link(file.name, path)
