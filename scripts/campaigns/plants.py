"""Bugs that the campaign must catch. They are patched into a temporary copy of the package."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import claimbook


class Patch(NamedTuple):
    """Text that a file of the package holds exactly once, and what takes its place."""

    file: str
    old: str
    new: str


_DESK = "ledger/budgets/desk.py"

PLANTS = {
    # The budgets are read first, and the lock is taken only to write the result.
    "check-without-lock": (
        Patch(
            _DESK,
            "        with self._book.writing() as writer:\n            now = ",
            "        from claimbook.ledger.budgets import state\n"
            "        with self._book.reading() as store:\n"
            "            early = {b.id: b for b in state.budgets(store, 'revoked IS NULL')}\n"
            "        with self._book.writing() as writer:\n"
            "            writer.early = early\n"
            "            now = ",
        ),
        Patch(
            "ledger/budgets/hold_rules.py",
            'require(amount <= budget.available, "insufficient")',
            "early = getattr(case.standing.writer, 'early', {}).get(budget.id, budget)\n"
            '    require(amount <= early.available, "insufficient")',
        ),
    ),
    "reply-before-commit": (
        Patch(
            _DESK,
            "for ask in call.asks])\n",
            "for ask in call.asks])\n"
            "            receipts = iter(issue(self._key, sitting.keys.book, decisions))\n"
            "            while calls:\n"
            "                call = calls.pop(0)\n"
            "                call.answer.set_result(list(islice(receipts, len(call.asks))))\n",
        ),
    ),
    # A book's place in a journal is its latest event's record. This commits it before its postings.
    "cursor-apart": (
        Patch(
            "ledger/writer.py",
            "            self.store.insert(table, columns, some)\n",
            "            self.store.insert(table, columns, some)\n"
            "            if table == 'record' and any(record[4] for record in some):\n"
            "                self.store.query('COMMIT')\n"
            "                self.store.query('BEGIN; LOCK TABLE claimbook IN EXCLUSIVE MODE')\n",
        ),
    ),
    # It shows only with a standby.
    "repeat-without-standby": (Patch("ledger/postgres.py", " WHERE id = 1 FOR UPDATE", ""),),
}


@contextmanager
def planted(bug: str | None) -> Iterator[Path | None]:
    """A folder for PYTHONPATH that holds the package with this bug, or None for no bug."""
    if bug is None:
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="claimbook-planted-") as folder:
        package = shutil.copytree(Path(claimbook.__file__).parent, Path(folder, "claimbook"))
        for file, old, new in PLANTS[bug]:
            text = (package / file).read_text()
            if text.count(old) != 1:
                raise LookupError(f"{file} has changed, and {bug} no longer fits it")
            (package / file).write_text(text.replace(old, new))
        yield Path(folder)
