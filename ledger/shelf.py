"""A mapping for what a replay must remember for good, and seldom needs again."""

import sqlite3
import weakref
from collections.abc import Iterator, MutableMapping
from itertools import islice
from typing import Any, TypeVar

import msgspec

from claimbook.ledger.errors import Unavailable

MOST_AT_HAND = 8192
"""How many values `tidy` leaves in memory."""

_K = TypeVar("_K")
_V = TypeVar("_V")

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -4000;
    CREATE TABLE shelf (place INTEGER PRIMARY KEY, key BLOB UNIQUE, value BLOB);
    BEGIN;"""
_PUT = "INSERT INTO shelf VALUES (NULL, ?1, ?2) ON CONFLICT (key) DO UPDATE SET value = ?2"
_PAGE = "SELECT place, key, value FROM shelf WHERE place > ? ORDER BY place LIMIT 1024"

_encode = msgspec.json.Encoder().encode


class Shelf(MutableMapping[_K, _V]):
    """Keeps its keys in order, as a dict does, and all but the latest in a temporary file.

    A value got by `shelf[key]` may be changed in place until the next `tidy` or walk. One got by
    `peek` or `walk` is only to be read. A shelf that stays small never opens a file.
    """

    def __init__(self, key: type[_K], value: type[_V]) -> None:
        self._at_hand: dict[_K, _V] = {}
        self._file: sqlite3.Connection | None = None
        self._key = msgspec.json.Decoder(key).decode
        self._value = msgspec.json.Decoder(value).decode

    def __getitem__(self, key: _K) -> _V:
        try:
            return self._at_hand[key]
        except KeyError:
            if (value := self.peek(key)) is None:
                raise
        self._at_hand[key] = value
        return value

    def __setitem__(self, key: _K, value: _V) -> None:
        self._at_hand[key] = value

    def __delitem__(self, key: _K) -> None:
        raise TypeError("what is on a shelf stays there")

    def __iter__(self) -> Iterator[_K]:
        return (key for key, _ in self.walk())

    def __len__(self) -> int:
        return sum(1 for _ in self.walk())

    def peek(self, key: _K) -> _V | None:
        """A value, if there is one, without bringing it back into memory."""
        if key in self._at_hand or self._file is None:
            return self._at_hand.get(key)
        rows = self._query("SELECT value FROM shelf WHERE key = ?", _encode(key))
        return self._value(rows[0][0]) if rows else None

    def walk(self) -> Iterator[tuple[_K, _V]]:
        """As `items`, without bringing any back into memory."""
        if self._file is None:
            yield from self._at_hand.items()
            return
        self._put_away(len(self._at_hand))
        rows = self._query(_PAGE, 0)
        while rows:
            yield from ((self._key(key), self._value(value)) for _, key, value in rows)
            rows = self._query(_PAGE, rows[-1][0])

    def tidy(self) -> None:
        """If too many values are in memory, put away those that have been there longest."""
        if len(self._at_hand) > MOST_AT_HAND:
            self._put_away(len(self._at_hand) - MOST_AT_HAND * 3 // 4)

    def _put_away(self, count: int) -> None:
        keys = list(islice(self._at_hand, count))
        rows = ((_encode(key), _encode(self._at_hand.pop(key))) for key in keys)
        try:
            (self._file or self._open()).executemany(_PUT, rows)
        except sqlite3.OperationalError as error:
            raise _unusable(error) from error

    def _query(self, sql: str, parameter: object) -> list[Any]:
        assert self._file
        try:
            return self._file.execute(sql, (parameter,)).fetchall()
        except sqlite3.OperationalError as error:
            raise _unusable(error) from error

    def _open(self) -> sqlite3.Connection:
        # With no name, SQLite makes a file that only this process sees, and that ends with it.
        self._file = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self._file.close)
        self._file.executescript(_SCHEMA)
        return self._file


def _unusable(error: sqlite3.Error) -> Unavailable:
    return Unavailable(f"cannot use a temporary file: {error}. Free some room, or set TMPDIR")
