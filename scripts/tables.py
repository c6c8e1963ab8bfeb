"""Write the SQL of the book's tables from their SQLModel classes.

It ships in the wheel, so a book's format does not depend on the SQLAlchemy that a user has, and
making a book does not wait for that to load.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlalchemy import PrimaryKeyConstraint, Table, UniqueConstraint, create_mock_engine
from sqlalchemy.schema import CreateIndex, CreateTable

from claimbook.ledger import tables

FILES = {
    dialect: Path(tables.__file__).with_name(f"_tables.{dialect}.sql")
    for dialect in ("sqlite", "postgresql")
}

_HEADING = "-- Written by scripts/tables.py from the modules beside it. Change those, and run it."
_REFUSE = """
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN RAISE integrity_constraint_violation USING MESSAGE = TG_ARGV[0]; END $$"""


def script(dialect: str) -> str:
    """The tables, with their own indexes and the triggers that keep their rows."""
    speaker = create_mock_engine(f"{dialect}://", print).dialect
    statements = [_REFUSE] if dialect == "postgresql" else []
    for table in tables.ALL:
        indexes = sorted(table.indexes, key=lambda index: str(index.name))
        parts: list[Any] = [CreateTable(table), *map(CreateIndex, indexes)]
        statements += [str(part.compile(dialect=speaker)) for part in parts]
        statements += _refusals(table, dialect)
    text = "\n\n".join([_HEADING, *(f"{statement.strip()};" for statement in statements)])
    return "".join(f"{line.rstrip()}\n" for line in text.splitlines())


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


if __name__ == "__main__":
    for name, file in FILES.items():
        file.write_text(script(name), encoding="utf-8")
