"""The jobs folder: the only files that a tool's argument can reach."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from claimbook.bridge.nodes.node import Rejected
from claimbook.bridge.parties.agreements import Agreement
from claimbook.bridge.parties.escrow import Escrow, Standing
from claimbook.bridge.terms import Job, State, Terms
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


class _Filed(NamedTuple):
    """What is remembered of a job file. Its words may be long, so they are read when wanted."""

    id: str
    terms: Terms
    job: Job
    parties: tuple[str | None, ...]


class JobFiles:
    """A folder's jobs on one escrow. Any other file is passed over, so none can hide the rest.

    A folder only grows, so a file is read once for each change to it, and the node is no longer
    asked about a job that is over. Threads may share this.
    """

    def __init__(self, folder: Path, escrow: Escrow) -> None:
        self._folder, self._escrow = folder, escrow
        self._known: dict[tuple[str, int, int], _Filed | None] = {}
        """By name, size and time of change."""
        self._ended: dict[_Filed, int] = {}
        """The chain's time at which each was first seen settled and paid."""
        self._over: set[_Filed] = set()
        self._lock = threading.Lock()

    def read(self, name: str) -> Agreement | None:
        """The job in a file, if it has one."""
        with suppress(BadInput):
            job = Agreement.read(file_in(self._folder, name))
            self._escrow.require_job(job)
            return job
        return None

    def with_id(self, allocation: str) -> Iterator[Agreement]:
        """The jobs that state an id, first from the files that `lock` would have named so."""

        def names() -> Iterator[str]:
            yield from sorted(e.name for e in self._entries() if allocation[2:14] in e.name)
            yield from (name for name, filed in self._index() if filed.id == allocation)

        return (job for job in map(self.read, names()) if job and job.id == allocation)

    def open_for(self, party: str) -> dict[str, Standing]:
        """By file, a party's jobs that have a step to come or a share to collect."""
        escrow, index = self._escrow, self._index()
        with self._lock:
            names = {it: name for name, it in index if party in it.parties and it not in self._over}
            final, found = self._final_time(), {}
            standings = escrow.look_up([(each.terms, each.job) for each in names])
            now = escrow.now()
            for (filed, name), standing in zip(names.items(), standings, strict=True):
                if standing.deadline or standing.owed:
                    found[name] = standing
                if standing.state is not State.SETTLED or standing.owed:
                    self._ended.pop(filed, None)
                elif self._ended.setdefault(filed, now) < final:  # so no reorg can open it again
                    self._over.add(filed)
        return found

    def _final_time(self) -> int:
        with suppress(Rejected):
            if block := self._escrow.node.block("finalized"):
                return block.time
        return 0

    def _entries(self) -> list[os.DirEntry[str]]:
        entries = []
        with suppress(OSError), os.scandir(self._folder) as listing:
            entries = list(islice((e for e in listing if e.name.endswith(".json")), MOST_FILES + 1))
        if len(entries) > MOST_FILES:
            raise BadInput(
                f"the jobs folder has over {MOST_FILES} job files: move settled ones away"
            )
        return entries

    def _index(self) -> list[tuple[str, _Filed]]:
        before, known = self._known, {}
        for entry in self._entries():
            with suppress(OSError):
                key = entry.name, entry.stat().st_size, entry.stat().st_ctime_ns
                known[key] = before[key] if key in before else self._filed(entry.name)
        self._known = known
        return sorted((name, filed) for (name, *_), filed in known.items() if filed)

    def _filed(self, name: str) -> _Filed | None:
        if (job := self.read(name)) is None:
            return None
        parties = job.beneficiary, job.verifier, job.arbiter, job.funder
        return _Filed(job.id, job.terms, job.job, parties)
