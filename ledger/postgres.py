"""A book in a PostgreSQL database."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import TextLoader

from claimbook.ledger.errors import BadInput, Broken, ClaimbookError, Refused, Unavailable
from claimbook.ledger.store import Row, overwrite

# Writers take turns, and readers never wait. A writer that stalls loses its turn, so that one
# paused process cannot hold up the others for ever. Its plans are kept for the session, so they
# must not be the scans that suit a book while it is still small.
#
# The row lock makes a writer that changes nothing wait for the standbys too. It may be repeating
# an earlier answer, whose commit is visible here and has reached no standby.
_BEGIN_WRITING = """
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '30s';
    SET LOCAL enable_seqscan = off;
    LOCK TABLE claimbook IN EXCLUSIVE MODE;
    SELECT FROM claimbook WHERE id = 1 FOR UPDATE"""
_BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_SESSION = """
    SET lock_timeout = '60s';
    SET jit = off;
    SET work_mem = '32MB';  -- a sync's batch, which its triggers read again, stays in memory
    SET client_min_messages = warning;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'"""
_BYTEA, _NUMERIC = (psycopg.postgres.types[name].oid for name in ("bytea", "numeric"))
_UNLESS_GIVEN = {"connect_timeout": "10", "keepalives_idle": "20", "tcp_user_timeout": "60000"}


class PostgresStore:
    """See `Store`."""

    dialect = "postgresql"

    def __init__(self, url: str) -> None:
        self._types: dict[tuple[str, str], list[int]] = {}
        try:
            settings: dict[str, Any] = {**_UNLESS_GIVEN, **conninfo_to_dict(url)}
        except psycopg.Error:
            # The parser's own message quotes the URL, password and all.
            raise BadInput("the book's PostgreSQL URL is malformed") from None
        if (
            "@" in settings.get("host", "")
            or not settings.get("port", "0").replace(",", "0").isdigit()
        ):
            raise BadInput("the book's PostgreSQL URL is malformed: percent-encode its password")
        if "," in settings.get("host", ""):
            settings.setdefault("target_session_attrs", "primary")
        with self._translated():
            self._connection = psycopg.connect(autocommit=True, **settings)
            self._connection.adapters.register_loader("numeric", TextLoader)
            self._connection.execute(_SESSION)

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[None]:
        try:
            self.query(_BEGIN_WRITING if write else _BEGIN_READING)
            yield
            self._commit()
        except Exception:
            with suppress(psycopg.Error):
                self._connection.rollback()
            raise

    def query(self, sql: str, *parameters: object) -> list[Row]:
        if parameters:
            sql = sql.replace("%", "%%").replace("?", "%s")
        with self._translated():
            cursor = self._connection.execute(sql.encode(), parameters or None, binary=False)
            return cursor.fetchall() if cursor.description else []

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        if not rows:
            return
        names = ",".join(columns)
        with self._translated():
            types = self._binary_types(table, names)
            statement = f"COPY {table} ({names}) FROM STDIN {'BINARY' if types else ''}"
            with self._connection.cursor().copy(statement.encode()) as copy:
                if types:
                    copy.set_types(types)
                for row in rows:
                    copy.write_row(row)

    def _binary_types(self, table: str, names: str) -> list[int]:
        """The columns' types, if bytes are worth not spelling in hex. Amounts go only as text."""
        if (table, names) not in self._types:
            found = self._connection.execute(f"SELECT {names} FROM {table} LIMIT 0".encode())
            types = [column.type_code for column in found.description or ()]
            self._types[table, names] = types if _BYTEA in types and _NUMERIC not in types else []
        return self._types[table, names]

    def save(self, table: str, rows: Sequence[msgspec.Struct], key: int = 1) -> None:
        if rows:
            columns = rows[0].__struct_fields__
            names = ",".join(columns)
            self.query(
                f"INSERT INTO {table} ({names}) SELECT {names}"
                f" FROM json_populate_recordset(NULL::{table}, ?) {overwrite(columns, key)}",
                msgspec.json.encode(rows).decode(),
            )

    def tables(self) -> set[str]:
        rows = self.query("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        return {name for (name,) in rows}

    def create(self, script: str) -> None:
        self.query(script)

    @contextmanager
    def unguarded(self) -> Iterator[None]:
        tables = sorted(self.tables())
        self.query(";".join(f'ALTER TABLE "{table}" DISABLE TRIGGER USER' for table in tables))
        yield
        self.query(";".join(f'ALTER TABLE "{table}" ENABLE TRIGGER USER' for table in tables))

    def close(self) -> None:
        self._connection.close()

    def _commit(self) -> None:
        """If its wait for a standby is cancelled, PostgreSQL reports success, with a warning."""
        warnings: list[str | None] = []

        def note(warning: psycopg.errors.Diagnostic) -> None:
            warnings.append(warning.message_primary)

        self._connection.add_notice_handler(note)
        try:
            self.query("COMMIT")
        finally:
            self._connection.remove_notice_handler(note)
        if warnings:
            raise Unavailable(f"the book's database may not keep that commit: {warnings[0]}")

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise _explain(error) from None


def _explain(error: psycopg.Error) -> ClaimbookError:
    reason = error.diag.message_primary or str(error).partition("\n")[0]
    match error:
        case psycopg.IntegrityError() | psycopg.DataError():
            return Refused(f"the book refuses that: {reason}")
        case psycopg.errors.InsufficientPrivilege():
            return BadInput(f"cannot use the database as a book: {reason}")
        case psycopg.ProgrammingError():
            return Broken(f"the book's database is damaged: {reason}")
    return Unavailable(f"cannot use the book's database: {reason}")
