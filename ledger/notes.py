"""Free text about an allocation. It is outside the hashed history, so that it can be erased."""

from collections.abc import Mapping
from typing import Literal

from claimbook.ledger.errors import Refused
from claimbook.ledger.store import Store

Kind = Literal["agreement", "result"]

MOST_OF_A_KIND = 16
"""For one allocation: drafts that were never locked, or results that were never claimed."""
MOST_NOTES_A_DAY = 10_000
MOST_BYTES_A_DAY = 32 << 20
"""For one author."""


def keep(
    store: Store, allocation: str, kind: Kind, digest: str, body: bytes, *, author: str, now: int
) -> bool:
    """Keep a note under the hash that the chain has, or will have. Returns whether it is new."""
    others = of_kind(store, allocation, kind)
    if digest in others:
        if others[digest] != body:
            raise Refused(f"another {kind} is kept under that hash: erase it first")
        return False
    if len(others) >= MOST_OF_A_KIND:
        raise Refused(f"an allocation keeps at most {MOST_OF_A_KIND} notes of a kind")
    [(count, size)] = store.query(
        "SELECT count(*), coalesce(sum(length(body)), 0) FROM note WHERE author = ? AND time > ?",
        author,
        now - 86_400,
    )
    if count >= MOST_NOTES_A_DAY or size + len(body) > MOST_BYTES_A_DAY:
        raise Refused(
            f"an author keeps at most {MOST_NOTES_A_DAY:,} notes and"
            f" {MOST_BYTES_A_DAY >> 20} MiB in a day"
        )
    columns = "allocation", "kind", "hash", "author", "time", "body"
    store.insert("note", columns, [(allocation, kind, digest, author, now, body)])
    return True


def of_kind(store: Store, allocation: str, kind: Kind) -> dict[str, bytes]:
    """An allocation's notes of one kind, by hash."""
    select = "SELECT hash, body FROM note WHERE allocation = ? AND kind = ?"
    return dict(store.query(select, allocation, kind))


def find(store: Store, kind: Kind, hashes: Mapping[str, str]) -> dict[str, bytes]:
    """Given one hash for each of some allocations, the notes that are kept, by allocation."""
    rows = store.query(
        "SELECT allocation, hash, body FROM note WHERE allocation = ANY(?) AND kind = ?",
        list(hashes),
        kind,
    )
    return {allocation: body for allocation, digest, body in rows if hashes[allocation] == digest}


def erase(store: Store, allocation: str, author: str | None) -> bool:
    """Erase an author's notes on an allocation, or everyone's. Returns whether there were any."""
    delete = "DELETE FROM note WHERE allocation = ? AND author = coalesce(?, author) RETURNING 1"
    return bool(store.query(delete, allocation, author))
