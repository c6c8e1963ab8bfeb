"""Who may ask what of the book. Credentials and readers follow from the history; the rest is
outside it, and may be erased."""

from sqlalchemy import CheckConstraint, Index, UniqueConstraint, text

from claimbook.ledger.tables.columns import APPEND_ONLY, PERMANENT, Table, number, word

_LIVE = {"sqlite_where": text("removed IS NULL"), "postgresql_where": text("removed IS NULL")}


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
        Index("readers_of_a_funder", "funder", "reader", **_LIVE),  # type: ignore[arg-type]
        Index("funders_of_a_reader", "reader", "id", **_LIVE),  # type: ignore[arg-type]
        {"info": PERMANENT},
    )

    id: int = number(primary_key=True)
    funder: str = word()
    reader: str = word()
    removed: int | None = number()


class Note(Table, table=True):
    """Free text about an allocation, under the hash that the chain has of it."""

    __table_args__ = (Index("notes_by_author", "author", "time"),)

    allocation: str = word(primary_key=True)
    kind: str = word(primary_key=True)
    hash: str = word(primary_key=True)
    author: str = word()
    time: int = number()
    body: bytes


class Pepper(Table, table=True):
    """What every copy of the service makes nonces with. It is in no record and no export."""

    __table_args__ = (CheckConstraint("id = 1", name="one_pepper"), {"info": APPEND_ONLY})

    id: int = number(primary_key=True)
    secret: bytes


class Session(Table, table=True):
    """A wallet that has signed in. The row outlasts its challenge, which thus serves once."""

    __table_args__ = (UniqueConstraint("digest"), Index("sessions_by_expiry", "expires"))

    nonce: str = word(primary_key=True)
    digest: str | None = word()
    """The hash of its token, until it signs out."""
    address: str = word()
    expires: int = number()


class Reply(Table, table=True):
    """The first outcome of a write that is no decision, by the keyed hash of its request key."""

    __table_args__ = (Index("replies_by_expiry", "expires"),)

    key: str = word(primary_key=True)
    request: str = word()
    """A keyed hash too."""
    changed: int = number()
    expires: int = number()
