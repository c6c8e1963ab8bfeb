"""Fixtures for every test: a development node, a place for a book, and the command line."""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pytest

import servers
import toolchain


class Ran(NamedTuple):
    """What a command left."""

    status: int
    out: str
    err: str

    @property
    def json(self) -> Any:
        return json.loads(self.out)


def pytest_configure(config: pytest.Config) -> None:
    # The developer's own node, book and keys must reach no command that a test runs.
    for name in [name for name in os.environ if name.startswith("CLAIMBOOK_")]:
        del os.environ[name]
    if config.pluginmanager.has_plugin("ape_test"):
        os.environ.update(toolchain.environment())


@pytest.fixture
def anvil() -> Iterator[servers.Anvil]:
    """A new node whose `finalized` block trails its head by two."""
    with servers.anvil() as node:
        yield node


@pytest.fixture(scope="session")
def postgres() -> Iterator[servers.Postgres]:
    """One cluster for all the tests of a worker."""
    if servers.postgres_programs() is None:
        if os.environ.get("CI"):
            pytest.fail("PostgreSQL is not installed, and CI skips nothing")
        pytest.skip("PostgreSQL is not installed (no initdb found)")
    with servers.postgres() as server:
        # It would come at any moment, and change the plans whose work some tests count.
        server.sql("ALTER SYSTEM SET autovacuum = off")
        server.sql("SELECT pg_reload_conf()")
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def book_url(request: pytest.FixtureRequest, tmp_path: Path) -> str:
    """Where a new book can go: the path of a missing SQLite file, then an empty database's URL."""
    if request.param == "sqlite":
        return str(tmp_path / "book.db")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def claimbook(capsys: pytest.CaptureFixture[str]) -> Callable[..., Ran]:
    """Runs a command in this process. With a `status`, it must end with that."""
    from claimbook.cli import main

    def run(*arguments: object, status: int | None = None) -> Ran:
        with pytest.raises(SystemExit) as exited:
            main(list(map(str, arguments)))
        ran = Ran(exited.value.code, *capsys.readouterr())
        assert status in (None, ran.status), ran.err
        return ran

    return run
