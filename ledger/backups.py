"""A backup: one cut of a book, in a SQLite file that can be read and never written."""

import os
import tempfile
from contextlib import closing
from pathlib import Path

from claimbook.ledger.book import Book
from claimbook.ledger.copying import Progress, copy
from claimbook.ledger.errors import BadInput, Unavailable
from claimbook.ledger.folders import flush_folder
from claimbook.ledger.records import Head
from claimbook.ledger.sqlite import SqliteStore

SEAL = "it is a backup, and `claimbook book restore` makes a book of it"


def back_up(book: Book, file: str | os.PathLike[str], on_progress: Progress | None = None) -> Head:
    """Write one cut of a book while writers go on. It appears whole, and replaces no file."""
    if "://" in os.fspath(file):
        raise BadInput("a backup goes into a file, not to a URL")
    path = Path(file).expanduser()
    try:
        if path.exists():
            raise FileExistsError
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".backup-") as scratch:
            draft = Path(scratch, path.name)
            draft.touch(mode=0o600)  # it holds the book's secrets and its notes
            head = _fill(draft, book, on_progress)
            os.link(draft, path)
        flush_folder(path.parent)
    except FileExistsError:
        raise BadInput(f"{path} exists: a backup goes into a new file") from None
    except (PermissionError, FileNotFoundError, NotADirectoryError) as error:
        raise BadInput(f"cannot create {path}: {error.strerror}") from None
    except OSError as error:
        raise Unavailable(f"cannot write {path}: {error.strerror}") from None
    return head


def _fill(draft: Path, book: Book, on_progress: Progress | None) -> Head:
    with Book.open(draft, create=True) as backup, backup.writing() as writer, book.reading() as cut:
        head = copy(cut, writer.store, on_progress)
        writer.store.query("UPDATE claimbook SET closed = ?", SEAL)
    # With no write-ahead log it is one file, which can be read where nothing can be written.
    with closing(SqliteStore(draft, create=False)) as store:
        store.query("PRAGMA journal_mode = DELETE")
    return head
