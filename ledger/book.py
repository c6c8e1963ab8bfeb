"""Opening a book, and its two kinds of transaction."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from claimbook.ledger import records, schema
from claimbook.ledger.errors import BadInput, Broken, ClaimbookError, Refused, Unavailable
from claimbook.ledger.sqlite import SqliteStore
from claimbook.ledger.store import Store
from claimbook.ledger.writer import Writer

FORMAT = 1
"""The format that this release writes, and the newest that it reads."""

_IDLE_CONNECTIONS = 8


class Book:
    """A book. Threads may share it, and it reconnects after the database has been away."""

    def __init__(self, location: str) -> None:
        self.location = location
        """What it was opened with. That may hold a password, so only `name` is for showing."""
        self._idle: list[Store] = []

    @classmethod
    def open(cls, location: str | os.PathLike[str], *, create: bool = False) -> Self:
        """Open the book in a SQLite file or at a postgresql:// URL, making one there if asked."""
        book = cls(os.fspath(location))
        store = connect(book.location, create=create)
        try:
            if create and not store.tables():
                _create(store)
            book._check_format(store)
        except BaseException:
            store.close()
            raise
        book._idle.append(store)
        return book

    @property
    def name(self) -> str:
        """Where the book is, with no password."""
        if not _is_url(self.location):
            return self.location
        # Either mark may be part of a password, so only what lies between the two is safe to show.
        scheme, _, rest = self.location.partition("://")
        return f"{scheme}://{rest[rest.rfind('@') + 1 : (rest + '?').find('?')]}"

    @contextmanager
    def reading(self) -> Iterator[Store]:
        """One consistent cut of the book, while writers go on."""
        with self._borrowed() as store, store.transaction(write=False):
            yield store

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """The sole right to write. All is durable when the block ends, or nothing is."""
        with self._borrowed() as store, store.transaction(write=True):
            [(closed,)] = store.query("SELECT closed FROM claimbook")
            if closed is not None:
                raise Refused(f"the book at {self.name} can only be read: {closed}")
            writer = Writer(store)
            yield writer
            writer.flush()

    def head(self) -> records.Head:
        """The position and hash of the latest record."""
        with self.reading() as store:
            return records.head(store)

    def close(self) -> None:
        """Close the connections that are not in use."""
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _borrowed(self) -> Iterator[Store]:
        try:
            store = self._idle.pop()
        except IndexError:
            store = self._connect()
        reusable = False
        try:
            yield store
            reusable = True
        except Unavailable:
            self.close()  # if the database went away, the idle connections went with it
            raise
        except ClaimbookError:
            reusable = True
            raise
        finally:
            if reusable and len(self._idle) < _IDLE_CONNECTIONS:
                self._idle.append(store)
            else:
                store.close()

    def _connect(self) -> Store:
        return connect(self.location)

    def _check_format(self, store: Store) -> None:
        if "claimbook" not in (tables := store.tables()):
            holds = "it holds another program's tables" if tables else "it is empty"
            raise BadInput(f"{self.name} is not a book: {holds}")
        formats = store.query("SELECT format FROM claimbook")
        if not formats:
            raise Broken(f"the book at {self.name} is damaged: it states no format")
        if (found := formats[0][0]) != FORMAT:
            raise BadInput(
                f"the book at {self.name} has format {found}, and this release reads format"
                f" {FORMAT}: upgrade Claimbook"
            )


def connect(location: str, *, create: bool = False) -> Store:
    """One connection to the database at a book's location."""
    if not _is_url(location):
        path = os.path.expanduser(location)  # noqa: PTH111 (this one never raises)
        return SqliteStore(Path(path), create=create)
    if not location.startswith(("postgresql://", "postgres://")):
        raise BadInput("a book is a file's path or a postgresql:// URL")
    try:
        from claimbook.ledger.postgres import PostgresStore
    except ImportError:
        raise BadInput("PostgreSQL needs Claimbook's `postgres` extra: install it") from None
    return PostgresStore(location)


def _is_url(location: str) -> bool:
    return "://" in location


def _create(store: Store) -> None:
    try:
        store.create(schema.script(store.dialect, FORMAT))
    except ClaimbookError:
        if "claimbook" not in store.tables():  # or else another process made it first
            raise
