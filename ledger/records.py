"""A record of the history, and the hash that chains it to all before it."""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import NamedTuple

import msgspec

from claimbook.ledger.store import Store

BOUNDARY = "boundary"
"""The account through which money enters a fund."""

Movement = tuple[str, str, int]
"""An amount that goes from one account of a fund to another: (source, target, amount)."""

Leg = tuple[str, str, str]
"""A movement as it is stored and hashed, with its amount in decimal digits."""

COLUMNS = (
    *("position", "kind", "time", "actor", "journal", "sequence", "fund", "subject"),
    *("body", "hash"),
)

_PAGE = 1024  # few enough to be used while they are in the processor's cache
_encode = msgspec.json.Encoder().encode


class Record(msgspec.Struct, array_like=True, gc=False):
    """One fact in the history, with the posting that it caused."""

    position: int
    kind: str
    time: int | None
    actor: str
    """Who caused it."""
    journal: int | None
    sequence: int | None
    """With the journal, the coordinate of an event that was observed outside."""
    fund: int | None
    subject: int | None
    """What it is about within the fund, as the position of that thing's first record."""
    body: bytes
    hash: bytes
    legs: Sequence[Leg] = ()

    def hash_after(self, previous: bytes) -> bytes:
        """The hash that this record must have, given the one before it."""
        fields = msgspec.structs.astuple(self)
        return chain_hash(previous, fields[:8], self.legs, self.body)


class Head(NamedTuple):
    """The latest record. Its hash commits to the whole history."""

    position: int
    hash: bytes


EMPTY = Head(0, bytes(32))


def chain_hash(
    previous: bytes, header: tuple[object, ...], legs: Sequence[Leg], body: bytes
) -> bytes:
    """SHA-256 of the previous hash, then `[header, legs]` as compact JSON, then the body."""
    return sha256(previous + _encode((header, legs)) + body).digest()


def head(store: Store) -> Head:
    """Where the history ends."""
    rows = store.query("SELECT position, hash FROM record ORDER BY position DESC LIMIT 1")
    return Head(*rows[0]) if rows else EMPTY


def history(store: Store, after: int = 0, through: int | None = None) -> Iterator[Record]:
    """Stream the records in order, each with its legs."""
    last = head(store).position if through is None else through
    while after < last:
        rows = store.query(
            f"SELECT {','.join(COLUMNS)} FROM record WHERE position > ? AND position <= ?"
            f" ORDER BY position LIMIT {_PAGE}",
            after,
            last,
        )
        if not rows:
            return
        legs: dict[int, list[Leg]] = {}
        for position, source, target, amount in store.query(
            "SELECT position, source, target, amount FROM movement"
            " WHERE position > ? AND position <= ? ORDER BY position, leg",
            after,
            rows[-1][0],
        ):
            legs.setdefault(position, []).append((source, target, amount))
        for row in rows:
            record = Record(*row)
            record.legs = legs.get(record.position, ())
            yield record
        after = rows[-1][0]
