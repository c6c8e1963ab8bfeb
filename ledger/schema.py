"""The SQL that makes an empty book."""

from collections.abc import Iterator
from importlib import resources
from typing import Any

from sqlalchemy import PrimaryKeyConstraint, Table, UniqueConstraint, create_mock_engine

from claimbook.ledger import tables

_REFUSE = """
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE integrity_constraint_violation USING MESSAGE = TG_ARGV[0]; END $$"""


def script(dialect: str, format_version: int) -> str:
    """Tables, indexes, triggers and views, for `sqlite` or `postgresql`."""
    statements = [_REFUSE] if dialect == "postgresql" else []

    def collect(statement: Any, *_: object, **__: object) -> None:
        statements.append(str(statement.compile(dialect=engine.dialect)))

    engine = create_mock_engine(f"{dialect}://", collect)
    tables.Table.metadata.create_all(engine, checkfirst=False)
    statements.append(f"INSERT INTO claimbook (id, format) VALUES (1, {format_version})")
    for table in all_tables():
        statements += _refusals(table, dialect)
    for file in sorted(resources.files(tables).iterdir(), key=lambda file: file.name):
        if file.name.partition(".")[2] in ("sql", f"{dialect}.sql"):
            statements.append(file.read_text(encoding="utf-8"))
    return ";\n".join(statements) + ";"


def all_tables() -> list[Table]:
    """Every table, each after those that it refers to."""
    return tables.Table.metadata.sorted_tables


def _refusals(table: Table, dialect: str) -> Iterator[str]:
    """Triggers for the statements that a table's `info` says it refuses."""
    for verb in table.info.get("refuses", ()):
        start = f"CREATE TRIGGER {table}_refuses_{verb.lower()} BEFORE"
        reason = f"'{table} rows are never {verb.lower()}d'"
        if dialect == "sqlite":
            # REPLACE deletes without firing a trigger, so it is stopped as the INSERT that it is.
            event = (
                f"INSERT ON {table} {_taken(table)}" if verb == "REPLACE" else f"{verb} ON {table}"
            )
            yield f"{start} {event} BEGIN SELECT RAISE(ABORT, {reason}); END"
        elif verb != "REPLACE":
            event = "DELETE OR TRUNCATE" if verb == "DELETE" else verb
            yield f"{start} {event} ON {table} EXECUTE FUNCTION refuse({reason})"


def _taken(table: Table) -> str:
    keys = sorted(
        " AND ".join(f"{column.name} = NEW.{column.name}" for column in constraint.columns)
        for constraint in table.constraints
        if isinstance(constraint, PrimaryKeyConstraint | UniqueConstraint)
    )
    return "WHEN " + " OR ".join(f"EXISTS (SELECT 1 FROM {table} WHERE {key})" for key in keys)
