"""Drafts, and a book that is written from another process."""

import sys

import pytest

from claimbook import BadInput, Book, Refused, Unavailable
from claimbook.ledger import apart, assets, processes, records
from claimbook.ledger.apart import BookApart
from claimbook.ledger.writer import Draft


@pytest.fixture
def book(book_url):
    with Book.open(book_url, create=True) as opened:
        yield opened


@pytest.fixture
def started(monkeypatch):
    """The processes that were started. None may outlive the test."""
    start, children = processes.start, []
    monkeypatch.setattr(processes, "start", lambda m: children.append(start(m)) or children[-1])
    monkeypatch.setattr(apart, "_ROWS_A_MESSAGE", {"sqlite": 100, "postgresql": 100})
    yield children
    assert None not in [child.poll() for child in children]


def fill(draft, overdrawn=None):
    """More than a pipe holds, each record with a movement."""
    fund = draft.open_fund(assets.register(draft, assets.Asset(1, "0x"), "test"))
    for count in range(1, 1050):
        leg = ("free", "paid", 10**9) if count == overdrawn else ("boundary", "free", count)
        draft.append("test", bytes(2000), actor="test", fund=fund, movements=[leg])


def contents(book):
    with book.reading() as store:
        balances = sorted(store.query("SELECT name, balance FROM account"))
        return list(records.history(store)), assets.registry(store), balances


def test_a_draft_stored_from_another_process_makes_the_same_book(book, tmp_path, started):
    fill(draft := Draft(book.head()))
    with BookApart(book) as other, other.writing() as writer:
        writer.adopt(draft)
    with Book.open(tmp_path / "plain.db", create=True) as plain:
        with plain.writing() as writer:
            fill(writer)
        assert contents(book) == contents(plain)
    assert (book.head(), len(started)) == (draft.head, 1)


def test_a_draft_that_another_record_has_overtaken_is_refused(book):
    fill(draft := Draft(book.head()))
    with book.writing() as writer:
        writer.append("test", b"", actor="test")
        with pytest.raises(Refused, match="does not follow record 1"):
            writer.adopt(draft)
    assert book.head().position == 1


def test_a_draft_is_not_adopted_again_after_a_rollback(book):
    def give_up(writer):
        writer.adopt(draft)
        raise KeyError

    fill(draft := Draft(book.head()))
    with pytest.raises(KeyError), book.writing() as writer:
        give_up(writer)
    with pytest.raises(Refused, match="another transaction"), book.writing() as writer:
        writer.adopt(draft)


@pytest.mark.parametrize(
    "interpreter", ["absent", "echo broken; exit 1", 'printf up; exec {} "$@"']
)
def test_whatever_the_interpreter_does_at_its_start_the_book_is_written(
    book, started, tmp_path, monkeypatch, interpreter
):
    if interpreter != "absent":
        (tmp_path / "python").write_text(f"#!/bin/sh\n{interpreter.format(sys.executable)}\n")
        (tmp_path / "python").chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    with BookApart(book) as other, other.writing() as writer:
        fill(writer)
        assert any(child.poll() is None for child in started) == ("exec" in interpreter)
    assert book.head() == writer.head


def refused_in_the_middle(writer, _process):
    fill(writer, overdrawn=5)
    writer.flush()
    fill(writer)


def interrupted(writer, _process):
    fill(writer)
    writer.flush()
    raise KeyboardInterrupt


def abandoned(writer, process):
    """As when the asker is killed: the other ends by itself."""
    fill(writer)
    writer.flush()
    process.stdin.close()
    process.wait(60)


def killed(writer, process):
    fill(writer)
    writer.flush()
    process.kill()


@pytest.mark.parametrize(
    ("mishap", "error", "words"),
    [
        (refused_in_the_middle, Refused, "overdrawn"),
        (interrupted, KeyboardInterrupt, None),
        (abandoned, Unavailable, "ended early"),
        (killed, Unavailable, "ended early"),
    ],
)
def test_after_a_mishap_nothing_is_stored_and_the_lock_is_free(book, started, mishap, error, words):
    with BookApart(book) as other, pytest.raises(error, match=words), other.writing() as writer:
        mishap(writer, started[0])
    with book.writing() as writer:
        assert writer.append("test", b"", actor="test") == 1


@pytest.mark.usefixtures("started")
def test_what_keeps_it_from_the_book_is_passed_on(tmp_path):
    with Book.open(tmp_path / "book.db", create=True) as book:
        book.location = str(tmp_path / "gone.db")
        with BookApart(book) as other, pytest.raises(BadInput, match="no book at"):
            other.head()
