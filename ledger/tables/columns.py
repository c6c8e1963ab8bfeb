"""The kinds of table and column that the book is made of."""

from typing import Any

from sqlalchemy import BigInteger, CheckConstraint, Integer, Numeric, Text
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

PERMANENT = {"refuses": ("DELETE", "REPLACE")}
"""A table's `info`, if its rows may change but never go."""

APPEND_ONLY = {"refuses": ("UPDATE", "DELETE", "REPLACE")}
"""A table's `info`, if its rows are written once."""

IN_ORDER = {"refuses": ("UPDATE", "DELETE")}
"""As `APPEND_ONLY`, where a trigger of the table's own takes only the row that comes next."""


class Table(SQLModel, registry=registry()):
    """The base of every table. Its registry is apart from that of a user's own models."""


def number(**options: Any) -> Any:
    """A 64-bit integer. SQLite makes a key the row's own id only if it is spelled INTEGER."""
    kind: Any = BigInteger().with_variant(Integer(), "sqlite")
    return Field(sa_type=kind, sa_column_kwargs={"autoincrement": False}, **options)


def word(**options: Any) -> Any:
    """A name, id or address, compared byte by byte on every database."""
    kind: Any = Text().with_variant(Text(collation="C"), "postgresql")
    return Field(sa_type=kind, **options)


def money(**options: Any) -> Any:
    """An amount. SQLite would turn a large number into a float, so there it is decimal text."""
    kind: Any = Numeric().with_variant(Text(), "sqlite")
    return Field(sa_type=kind, **options)


def exact(column: str, *, positive: bool = False) -> tuple[CheckConstraint, ...]:
    """Hold a `money` column to whole numbers of at most 34 digits."""
    name, zero = f"{column}_is_exact", "" if positive else f"{column} = '0' OR "
    on_sqlite = (
        f"{zero}{column} >= '1' AND {column} < ':'"  # text, and not a blob, that starts with 1 to 9
        f" AND length({column}) <= 34 AND {column} NOT GLOB '*[^0-9]*'"
    )
    on_postgresql = f"{column} >= {int(positive)} AND {column} < 1e34 AND scale({column}) = 0"
    return (
        CheckConstraint(on_sqlite, name=name).ddl_if(dialect="sqlite"),
        CheckConstraint(on_postgresql, name=name).ddl_if(dialect="postgresql"),
    )
