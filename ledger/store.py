"""What the book needs of a database connection.

SQL is written once for both databases: `?` marks a parameter, and `= ANY(?)` takes a list.
Amounts go in and come out as decimal strings.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import msgspec

Row = tuple[Any, ...]


class Store(Protocol):
    """One connection, for one thread at a time. Its failures are `ClaimbookError`s."""

    dialect: str

    def transaction(self, *, write: bool) -> AbstractContextManager[None]:
        """One consistent cut. A writer waits its turn, and its commit is durable.

        An error rolls it back. After an interrupt the store must be closed instead.
        """

    def query(self, sql: str, *parameters: object) -> list[Row]:
        """Run one statement, and return its rows if it has any."""

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        """Add rows, in order."""

    def save(self, table: str, rows: Sequence[msgspec.Struct], key: int = 1) -> None:
        """Add or overwrite rows. A row's fields are columns, and the first `key` identify it."""

    def tables(self) -> set[str]:
        """The names of the tables that exist."""

    def create(self, script: str) -> None:
        """Run the statements that make a book: all of them, or none."""

    def unguarded(self) -> AbstractContextManager[None]:
        """Suspend every trigger within a write transaction, to repair what is derived."""

    def close(self) -> None:
        """Close the connection."""


def overwrite(columns: Sequence[str], key: int) -> str:
    """The clause that turns an insert into `Store.save`."""
    changes = ", ".join(f"{column} = excluded.{column}" for column in columns[key:])
    return f"ON CONFLICT ({', '.join(columns[:key])}) DO UPDATE SET {changes}"


def pages(store: Store, table: str, columns: Sequence[str], key: int = 1) -> Iterator[list[Row]]:
    """A whole table, a page at a time, in the order of its first `key` columns."""
    keys = ",".join(columns[:key])
    select, order = f"SELECT {','.join(columns)} FROM {table}", f"ORDER BY {keys} LIMIT 8192"
    after = f"WHERE ({keys}) > ({','.join('?' * key)})"
    rows = store.query(f"{select} {order}")
    while rows:
        yield rows
        rows = store.query(f"{select} {after} {order}", *rows[-1][:key])
