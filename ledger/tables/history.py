"""The history, and the double-entry book that it keeps.

Whatever a record brings into being (a journal, an asset, a fund) has that record's position as
its id. So ids are covered by the hash chain, and two books of the same history agree on them.
"""

from sqlalchemy import CheckConstraint, Index, UniqueConstraint

from claimbook.ledger.tables.columns import (
    APPEND_ONLY,
    IN_ORDER,
    PERMANENT,
    Table,
    exact,
    money,
    number,
    word,
)


class Claimbook(Table, table=True):
    """The one row that makes a database a book."""

    __table_args__ = (CheckConstraint("id = 1", name="one_book"), {"info": PERMANENT})

    id: int = number(primary_key=True)
    format: int = number()
    closed: str | None = word()
    """Why the book takes no more records, if it does not."""


class Record(Table, table=True):
    """One fact, at its place in the book's one order."""

    __table_args__ = (
        UniqueConstraint("journal", "sequence", name="coordinate_once"),
        CheckConstraint("(journal IS NULL) = (sequence IS NULL)", name="whole_coordinate"),
        Index("record_by_fund", "fund", "position"),
        {"info": IN_ORDER},
    )

    position: int = number(primary_key=True)
    kind: str = word()
    time: int | None = number()
    actor: str = word()
    journal: int | None = number()
    sequence: int | None = number()
    fund: int | None = number()
    subject: int | None = number()
    body: bytes
    hash: bytes


class Journal(Table, table=True):
    """An outside source of numbered events."""

    __table_args__ = (UniqueConstraint("chain", "address"), {"info": APPEND_ONLY})

    id: int = number(primary_key=True)
    chain: int = number()
    address: str = word()


class Asset(Table, table=True):
    """The registry of tokens, and the only place that holds precision."""

    __table_args__ = (
        UniqueConstraint("chain", "token"),
        CheckConstraint("decimals >= 0", name="decimals_are_a_count"),
        {"info": APPEND_ONLY},
    )

    id: int = number(primary_key=True)
    chain: int = number()
    token: str = word()
    symbol: str | None = word()
    decimals: int | None = number()


class Fund(Table, table=True):
    """A closed set of accounts in one asset."""

    __table_args__ = ({"info": APPEND_ONLY},)

    id: int = number(primary_key=True)
    asset: int = number(foreign_key="asset.id")


class Movement(Table, table=True):
    """An amount that goes from one account of a fund to another: a debit and its credit."""

    __table_args__ = (
        *exact("amount", positive=True),
        CheckConstraint("source <> target", name="two_accounts"),
        CheckConstraint("leg BETWEEN 0 AND 255", name="few_legs"),
        {"info": IN_ORDER, "sqlite_with_rowid": False},
    )

    position: int = number(primary_key=True)
    leg: int = number(primary_key=True)
    fund: int = number()
    source: str = word()
    target: str = word()
    amount: int = money()


class Account(Table, table=True):
    """A balance. The store itself works it out from the movements, and nothing else can."""

    __table_args__ = ({"sqlite_with_rowid": False},)

    fund: int = number(primary_key=True)
    name: str = word(primary_key=True)
    balance: int = money()
    """What it holds; for the boundary account, what has come in through it."""
    applied: int = number()
    """Its latest movement, as `position * 256 + leg`."""
