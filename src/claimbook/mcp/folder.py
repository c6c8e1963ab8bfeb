"""The jobs folder: the only files that a tool's argument can reach."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from claimbook.bridge.parties.agreements import Agreement
from claimbook.bridge.parties.escrow import Escrow
from claimbook.ledger.errors import BadInput

MOST_FILES = 10_000


def file_in(folder: Path, name: str) -> Path:
    """The plain file of this name. What lies outside, by a link too, looks like what is missing."""
    with suppress(OSError, ValueError, RuntimeError):
        path = (folder / name).resolve()
        if path.is_relative_to(folder.resolve()) and path.is_file():
            return path
    raise BadInput("the jobs folder has no file of that name")


def sha256_of(folder: Path, name: str) -> str:
    """A file's hash."""
    try:
        with file_in(folder, name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise BadInput(f"cannot read that file: {error.strerror}") from None


def jobs_in(folder: Path, escrow: Escrow, likely: str = "") -> Iterator[Agreement]:
    """The jobs on one escrow. Any other file is passed over, so none can hide the rest.

    Files with `likely` in their names come first.
    """
    names = sorted(path.name for path in islice(folder.glob("*.json"), MOST_FILES + 1))
    if len(names) > MOST_FILES:
        raise BadInput(f"the jobs folder has over {MOST_FILES} job files: move settled ones away")
    for name in sorted(names, key=lambda name: likely not in name):
        with suppress(BadInput):
            job = Agreement.read(file_in(folder, name))
            escrow.require_here(job.chain, job.escrow, name)
            yield job
