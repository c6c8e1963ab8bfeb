"""There is only ever one book that can be written."""

import pytest

from claimbook import Book, Node, Refused, reconcile
from claimbook.bridge.syncing.sync import sync
from claimbook.ledger import copying


@pytest.fixture
def target(postgres):
    return postgres.new_database()


def writable(book):
    try:
        with book.writing():
            return True
    except Refused:
        return False


def test_a_moved_book_is_the_same_book(book, book_url, target, chain, claimbook):
    before = reconcile(book, None)
    ran = claimbook("book", "move", "--book", book_url, target, "--json")
    assert (ran.status, ran.json["hash"]) == (0, "0x" + before.head.hash.hex())
    with Book.open(target) as moved:
        assert reconcile(moved, None) == before == reconcile(book, None)
        assert sync(moved, Node(chain.anvil.url), chain.escrow).caught_up
        with pytest.raises(Refused, match="never"), moved.writing() as writer:
            writer.store.query("DELETE FROM record")

    stale = claimbook(
        "sync", "--book", book_url, "--rpc", chain.anvil.url, "--escrow", chain.escrow
    )
    assert stale.status == 1
    assert "was moved to postgresql://127.0.0.1" in stale.err
    assert claimbook("book", "move", "--book", book_url, target).status == 0


def test_a_sealed_book_cannot_be_moved_somewhere_else_too(book, target, tmp_path):
    with (
        Book.open(target, create=True) as first,
        Book.open(tmp_path / "2.db", create=True) as second,
    ):
        copying.move(book, first)
        with pytest.raises(Refused, match="can only be read"):
            copying.move(book, second)
        assert second.head().position == 0


def test_a_move_cut_short_leaves_one_book_and_can_be_finished(book, target):
    def interrupt(done, total):
        if done == total:
            raise KeyboardInterrupt

    with Book.open(target, create=True) as moved:
        with pytest.raises(KeyboardInterrupt):
            copying.move(book, moved, interrupt)
        assert (writable(book), moved.head().position) == (True, 0)

        with book.writing() as writer:  # as if it had died between its two commits
            writer.store.query("UPDATE claimbook SET closed = ?", f"it was moved to {moved.name}")
        assert copying.move(book, moved) == book.head() == moved.head()
        assert (writable(book), writable(moved)) == (False, True)


def test_a_target_with_a_history_is_refused(book, target):
    with Book.open(target, create=True) as other:
        with other.writing() as writer:
            writer.append("test", b"", actor="test")
        with pytest.raises(Refused, match="already holds"):
            copying.move(book, other)
    with pytest.raises(Refused, match="already holds"):
        copying.move(book, book)
    assert writable(book)
