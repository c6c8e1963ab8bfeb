"""Jobs' references. The chain and the book hold only hashes, so the words come from agreements."""

import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from claimbook.bridge.parties.agreements import Agreement, canonical
from claimbook.bridge.statements.entries import References
from claimbook.ledger import notes
from claimbook.ledger.errors import BadInput
from claimbook.ledger.store import Store

_JOBS_REMEMBERED = 4096
_TAGGED = re.compile(r"-([0-9a-f]{12})\.json$")
"""How `job_file` ends a name: with the start of the allocation's id."""


def from_folder(folder: Path) -> References:
    """Find references in a folder. A file is believed only if it hashes to the agreement.

    A file that still has the name that `lock` gave it is read only if its job comes up.
    """
    names: defaultdict[str, list[str]] = defaultdict(list)
    for path in folder.glob("*.json"):
        if tagged := _TAGGED.search(path.name):
            names[tagged[1]].append(path.name)
        elif job := _read(path):
            names[job.id[2:14]].append(path.name)

    @lru_cache(maxsize=_JOBS_REMEMBERED)
    def reference(allocation: str, agreement: str) -> str | None:
        for name in names.get(allocation[2:14], ()):
            job = _read(folder / name)
            if job and (job.id, job.hash) == (allocation, agreement):
                return canonical(job.reference)
        return None

    return reference


def from_notes(store: Store) -> References:
    """Find references in the agreements that a book keeps as notes."""

    @lru_cache(maxsize=_JOBS_REMEMBERED)
    def reference(allocation: str, agreement: str) -> str | None:
        kept = notes.find(store, "agreement", {allocation: agreement}).get(allocation)
        return canonical(Agreement.model_validate_json(kept).reference) if kept else None

    return reference


def _read(path: Path) -> Agreement | None:
    try:
        return Agreement.read(path) if path.is_file() else None
    except (BadInput, OSError):
        return None
