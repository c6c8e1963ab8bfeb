"""Fixtures for every test: a development node, and a place for a book on each database."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

import servers
import toolchain


def pytest_configure(config: pytest.Config) -> None:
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
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def book_url(request: pytest.FixtureRequest, tmp_path: Path) -> str:
    """Where a new book can go: the path of a missing SQLite file, then an empty database's URL."""
    if request.param == "sqlite":
        return str(tmp_path / "book.db")
    return request.getfixturevalue("postgres").new_database()
