"""A book in a SQLite file."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from operator import iconcat
from pathlib import Path

import msgspec

from claimbook.ledger.errors import BadInput, Broken, ClaimbookError, Refused, Unavailable
from claimbook.ledger.store import Row, overwrite

WAIT_SECONDS = 60
"""How long a writer waits for its turn."""

# The page size, which makes a large commit cheaper, must come before the cache is counted in pages.
_SETTINGS = """
    PRAGMA page_size = 16384;
    PRAGMA cache_size = -24000;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA temp_store = MEMORY;
    PRAGMA foreign_keys = ON;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;"""
# A statement copies its rows, and each page that it changes. So few stay in the processor's cache.
_ROWS_A_STATEMENT = 512
_FEW = 16

# These change no value. They spare sqlite3 a vain search for an adapter, once for each parameter.
sqlite3.register_adapter(bytes, bytes)
sqlite3.register_adapter(type(None), lambda _: None)


class SqliteStore:
    """See `Store`."""

    dialect = "sqlite"

    def __init__(self, path: Path, *, create: bool) -> None:
        self._path = path
        new = not path.exists()
        if new and not create:
            raise BadInput(f"there is no book at {path}")
        uri = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
        with self._translated():
            self._connection = sqlite3.connect(
                uri, uri=True, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._connection.executescript(_SETTINGS)
        if new:
            with suppress(PermissionError):  # not every file system has modes
                path.chmod(0o600)  # it will hold secrets and notes, and its log takes its mode

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[None]:
        # A transaction that reads first fails at once if it then has to wait to write.
        self.query("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield
            self.query("COMMIT")
        except Exception:
            with suppress(sqlite3.Error):
                self._connection.rollback()
            raise

    def query(self, sql: str, *parameters: object) -> list[Row]:
        sql = sql.replace("= ANY(?)", "IN (SELECT value FROM json_each(?))")
        values = [msgspec.json.encode(p).decode() if type(p) is list else p for p in parameters]
        with self._translated():
            return self._connection.execute(sql, values).fetchall()

    def insert(
        self, table: str, columns: Sequence[str], rows: Sequence[Row], ending: str = ""
    ) -> None:
        # Many rows a statement, since each statement gives up the interpreter's lock and must win
        # it back. Their number is small or a power of two, so that few have to be prepared.
        row = f"({','.join('?' * len(columns))})"
        start, most = 0, _ROWS_A_STATEMENT
        with self._translated():
            while left := len(rows) - start:
                count = left if left <= _FEW else 1 << (min(left, most).bit_length() - 1)
                values = ",".join([row] * count)
                self._connection.execute(
                    f"INSERT INTO {table} ({','.join(columns)}) VALUES {values} {ending}",
                    reduce(iconcat, rows[start : start + count], []),
                )
                start += count

    def save(self, table: str, rows: Sequence[msgspec.Struct], key: int = 1) -> None:
        if rows:
            columns = rows[0].__struct_fields__
            values = list(map(msgspec.structs.astuple, rows))
            self.insert(table, columns, values, overwrite(columns, key))

    def tables(self) -> set[str]:
        return {name for (name,) in self.query("SELECT name FROM sqlite_master WHERE type='table'")}

    def create(self, script: str) -> None:
        with self._translated():
            self._use_write_ahead_log()
            try:
                self._connection.executescript(f"BEGIN IMMEDIATE; {script} COMMIT;")
            finally:
                self._connection.rollback()

    @contextmanager
    def unguarded(self) -> Iterator[None]:
        triggers = self.query("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'")
        for name, _ in triggers:
            self.query(f'DROP TRIGGER "{name}"')
        yield
        for _, definition in triggers:
            self.query(definition)

    def close(self) -> None:
        self._connection.close()

    def _use_write_ahead_log(self) -> None:
        """Let readers and the writer go on side by side. This switch never waits by itself."""
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError:
            raise
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    def _explain(self, error: sqlite3.DatabaseError) -> ClaimbookError:
        # Text that is not UTF-8 is the one fault that comes without a code.
        match getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF:
            case sqlite3.SQLITE_CONSTRAINT:
                return Refused(f"the book refuses that: {error}")
            case sqlite3.SQLITE_NOTADB:
                return BadInput(f"{self._path} is not a book: it is not a SQLite file")
            case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY:
                return BadInput(f"cannot use {self._path} as a book: {error}")
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_ERROR:
                return Broken(f"the book at {self._path} is damaged: {error}")
            case sqlite3.SQLITE_IOERR:
                return Unavailable(f"cannot write or read {self._path}: {error}. Is the disk full?")
        return Unavailable(f"cannot use the book at {self._path}: {error}")
