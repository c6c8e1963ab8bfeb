"""Opening a book, and its transactions."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import servers
from claimbook import BadInput, Book, ClaimbookError, Unavailable
from claimbook.ledger import records


def append(book, body=b""):
    with book.writing() as writer:
        return writer.append("test", body, actor="test")


def test_a_missing_book_is_not_made_unasked(tmp_path):
    with pytest.raises(BadInput, match="there is no book at"):
        Book.open(tmp_path / "book.db")
    assert list(tmp_path.iterdir()) == []


def test_a_new_book_is_its_owners_alone(tmp_path):
    with Book.open(tmp_path / "book.db", create=True) as book:
        append(book)
        assert [file.stat().st_mode & 0o777 for file in tmp_path.iterdir()] == [0o600] * 3
    (tmp_path / "book.db").chmod(0o640)
    with Book.open(tmp_path / "book.db", create=True):
        assert (tmp_path / "book.db").stat().st_mode & 0o777 == 0o640


def test_a_file_that_is_no_book_is_left_as_it_is(tmp_path):
    text, other = tmp_path / "notes.txt", tmp_path / "other.db"
    text.write_text("Dear diary\n" * 100)
    with closing(sqlite3.connect(other)) as db:
        db.execute("CREATE TABLE account (name)")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path, cause in (text, "not a SQLite file"), (other, "another program's tables"):
        with pytest.raises(BadInput, match=cause):
            Book.open(path, create=True)
    with pytest.raises(BadInput, match="cannot use"):
        Book.open(tmp_path, create=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_newer_format_is_refused(book_url):
    with Book.open(book_url, create=True) as book, book.writing() as writer:
        writer.store.query("UPDATE claimbook SET format = 2")
    with pytest.raises(BadInput, match=r"has format 2.*upgrade"):
        Book.open(book_url, create=True)


def test_those_who_make_a_book_at_once_share_one(book_url):
    def start(_):
        with Book.open(book_url, create=True) as book:
            return append(book)

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(start, range(4))) == [1, 2, 3, 4]


def test_a_failed_transaction_leaves_nothing(book_url):
    def fail_after_flushing():
        with book.writing() as writer:
            writer.append("test", b"", actor="test")
            writer.flush()
            raise KeyboardInterrupt

    with Book.open(book_url, create=True) as book:
        with pytest.raises(KeyboardInterrupt):
            fail_after_flushing()
        assert append(book) == 1


def test_a_reader_keeps_its_cut_while_a_writer_goes_on(book_url):
    with Book.open(book_url, create=True) as book:
        append(book, b"\x00\\\n\xff")
        with book.reading() as store:
            assert records.head(store).position == 1
            append(book)
            assert [record.body for record in records.history(store)] == [b"\x00\\\n\xff"]
        assert book.head().position == 2


def test_commits_are_durable_by_default(book_url):
    with Book.open(book_url, create=True) as book, book.writing() as writer:
        if writer.store.dialect == "sqlite":
            assert writer.store.query("PRAGMA synchronous") == [(2,)]
        else:
            assert writer.store.query("SHOW synchronous_commit") == [("on",)]


def test_a_database_that_turned_durability_off_gets_it_back(postgres):
    url = postgres.new_database() + "?options=-csynchronous_commit%3Doff"
    with Book.open(url, create=True) as book, book.writing() as writer:
        assert writer.store.query("SHOW synchronous_commit") == [("on",)]


def test_a_book_outlives_a_restart_of_its_database(postgres):
    with Book.open(postgres.new_database(), create=True) as book:
        append(book)
        postgres.restart()
        with pytest.raises(Unavailable):
            append(book)
        assert append(book) == 2


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@127.0.0.1:{port}/book",
        "postgresql://me:hun@ter2@127.0.0.1:{port}/book",
        "postgresql://me:hunter2%zz@127.0.0.1:{port}/book",
        "postgresql://127.0.0.1:{port}/book?password=hunter2",
        "postgresql://127.0.0.1:{port}/book?passwrd=hunter2",
        "postgresql://127.0.0.1:{port}/book?password=hun@ter2",
        "mysql://me:hunter2@127.0.0.1:{port}/book",
    ],
)
def test_a_password_reaches_no_error(url):
    url = url.format(port=servers.free_port())
    with pytest.raises(ClaimbookError) as raised:
        Book.open(url)
    assert "ter2" not in f"{raised.value} {raised.value.__cause__} {Book(url).name}"
