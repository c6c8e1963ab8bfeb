"""The bytecode and the SQL that ship in the wheel are what their sources compile to."""

import subprocess
import sys

import artifacts
import tables


def test_the_committed_artifacts_are_fresh():
    command = [sys.executable, artifacts.__file__, "--check"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_the_committed_tables_are_fresh():
    for dialect, file in tables.FILES.items():
        assert file.read_text(encoding="utf-8") == tables.script(dialect), "run scripts/tables.py"
