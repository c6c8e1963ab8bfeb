"""The benchmark of shapes, at a tiny size, and what it has to say of start-up."""

import argparse
import sys

import pytest

from benchmarks import features, remote_features, shapes, shaping
from claimbook import Book, Node, sync

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")


@pytest.mark.parametrize(
    ("name", "counts"),
    [("deposits", (400, 400, 40, 1)), ("open", (1, 400, 400, 1)), ("tokens", (20, 20, 7, 2))],
)
def test_a_chain_has_its_shape(tmp_path, name, counts):
    tables = "deposit", "allocation", "allocation WHERE due IS NOT NULL", "asset"
    with (
        shaping.played(shapes.shapes(400)[name]) as chain,
        Book.open(tmp_path / "book.db", create=True) as book,
    ):
        sync(book, Node(chain.url), chain.escrow)
        with book.reading() as store:
            found = [store.query(f"SELECT count(*) FROM {table}")[0][0] for table in tables]
    assert tuple(found) == counts


def test_every_feature_is_timed_and_a_command_imports_only_what_it_uses(monkeypatch):
    monkeypatch.setattr(shapes, "USES", 1)
    figures = shapes.measure(argparse.Namespace(size=2, postgres=False, only=["open"]))
    assert figures["features"].keys() >= features.COMMANDS.keys() | remote_features.ROUTES.keys()
    assert figures["features"]["work, a page"].keys() == {"Python", "HTTP", "MCP"}
    assert len(list(shapes.table(figures))) > len(figures["features"])

    def importing(module):
        return {name for name, start in figures["start_up"].items() if module in start["imports"]}

    assert importing("eth_account") == {"deposit", "lock", "claim", "verdict"}
    assert importing("sqlalchemy") == {"backup", "move"}  # each copies a book
    assert not importing("web3") | importing("fastapi")
