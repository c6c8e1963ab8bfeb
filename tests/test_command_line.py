"""`claimbook` as a process: what it loads, and how it ends."""

import os
import subprocess
import sys

import pytest

from claimbook import Book


@pytest.mark.parametrize("words", [["--help"], ["claim", "--help"]])
def test_help_loads_no_machinery(tmp_path, words):
    command = [sys.executable, "-X", "importtime", "-m", "claimbook", *words]
    env = os.environ | {"CLAIMBOOK_AMOUNT": "1"}
    ran = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"web3", "eth_account", "sqlalchemy", "sqlmodel"}


def test_output_cut_short_has_the_status_for_could_not_finish(tmp_path):
    Book.open(tmp_path / "book.db", create=True).close()
    gone, output = os.pipe()
    os.close(gone)
    line = [sys.executable, "-um", "claimbook", "reconcile", "--offline", "--book", "book.db"]
    with os.fdopen(output) as pipe:
        assert subprocess.run(line, cwd=tmp_path, stdout=pipe, check=False).returncode == 3
