"""Who may ask what of the book. Credentials and readers follow from the history; the rest is
outside it, and may be erased."""

from typing import Any

from sqlalchemy import CheckConstraint, Index, UniqueConstraint, text

from claimbook.ledger.tables.columns import APPEND_ONLY, PERMANENT, Table, number, word


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": text(condition), "postgresql_where": text(condition)}


class Credential(Table, table=True):
    """A token, by its hash. All that can happen to it is that it is revoked, once."""

    __table_args__ = (UniqueConstraint("digest"), {"info": PERMANENT})

    id: int = number(primary_key=True)
    digest: str = word()
    kind: str = word()
    holder: str = word()
    scopes: str = word()
    expires: int = number()
    revoked: int | None = number()


class Reader(Table, table=True):
    """A funder's leave for someone to read its deposits."""

    __table_args__ = (
        Index("readers_of_a_funder", "funder", "reader", **_where("removed IS NULL")),
        Index("funders_of_a_reader", "reader", "id", **_where("removed IS NULL")),
        {"info": PERMANENT},
    )

    id: int = number(primary_key=True)
    funder: str = word()
    reader: str = word()
    chain: int | None = number()
    """The only one on which it holds, if a contract wallet gave it."""
    removed: int | None = number()


class Note(Table, table=True):
    """Free text about an allocation, under the hash that the chain has of it."""

    __table_args__ = (
        Index("notes_by_author", "author", "time"),
        Index("drafts_by_deadline", "chain", "escrow", "lapses", **_where("lapses IS NOT NULL")),
    )

    allocation: str = word(primary_key=True)
    kind: str = word(primary_key=True)
    hash: str = word(primary_key=True)
    author: str = word()
    time: int = number()
    body: bytes
    chain: int = number()
    escrow: str = word()
    lapses: int | None = number()
    """The last time at which an agreement can be locked, until the book has found that it was."""


class Pepper(Table, table=True):
    """What every copy of the service makes nonces with. It is in no record and no export."""

    __table_args__ = (CheckConstraint("id = 1", name="one_pepper"), {"info": APPEND_ONLY})

    id: int = number(primary_key=True)
    secret: bytes


class Session(Table, table=True):
    """A wallet that has signed in. The row outlasts its challenge, which thus serves once."""

    __table_args__ = (UniqueConstraint("digest"), Index("sessions_by_expiry", "expires"))

    nonce: str = word(primary_key=True)
    """The hash of its challenge's."""
    digest: str | None = word()
    """The hash of its token, until it signs out."""
    address: str = word()
    expires: int = number()
    chain: int | None = number()
    """Where it was checked, if it is a contract wallet."""


class Reply(Table, table=True):
    """The first outcome of a write that is no decision, by the keyed hash of its request key."""

    __table_args__ = (Index("replies_by_expiry", "expires"),)

    key: str = word(primary_key=True)
    request: str = word()
    """A keyed hash too."""
    changed: int = number()
    expires: int = number()
