"""Free text about an allocation. It is outside the hashed history, so that it can be erased."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from claimbook.ledger.errors import Refused
from claimbook.ledger.store import Store

Kind = Literal["agreement", "result"]

MOST_OF_A_KIND = 16
"""For one allocation: drafts that were never locked, or results that were never claimed."""
MOST_NOTES_A_DAY = 10_000
MOST_BYTES_A_DAY = 32 << 20
"""For one author."""

_AN_AGREEMENT = "allocation = ? AND kind = 'agreement' AND hash = ?"


class Note(NamedTuple):
    """A row of the `note` table."""

    allocation: str
    kind: Kind
    hash: str
    author: str
    time: int
    body: bytes
    chain: int
    escrow: str
    lapses: int | None = None


def keep(store: Store, note: Note) -> bool:
    """Keep a note under the hash that the chain has, or will have. Returns whether it is new."""
    others = of_kind(store, note.allocation, note.kind)
    if note.hash in others:
        if others[note.hash] != note.body:
            raise Refused(f"another {note.kind} is kept under that hash: erase it first")
        return False
    if len(others) >= MOST_OF_A_KIND:
        raise Refused(f"an allocation keeps at most {MOST_OF_A_KIND} notes of a kind")
    [(count, size)] = store.query(
        "SELECT count(*), coalesce(sum(length(body)), 0) FROM note WHERE author = ? AND time > ?",
        note.author,
        note.time - 86_400,
    )
    if count >= MOST_NOTES_A_DAY or size + len(note.body) > MOST_BYTES_A_DAY:
        raise Refused(
            f"an author keeps at most {MOST_NOTES_A_DAY:,} notes and"
            f" {MOST_BYTES_A_DAY >> 20} MiB in a day"
        )
    store.insert("note", Note._fields, [note])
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


def erase(store: Store, allocation: str, author: str | None, chain: int | None) -> bool:
    """Erase notes on an allocation, and return whether there were any. None stands for any."""
    delete = (
        "DELETE FROM note WHERE allocation = ? AND author = coalesce(?, author)"
        " AND chain = coalesce(?, chain) RETURNING 1"
    )
    return bool(store.query(delete, allocation, author, chain))


def lapsed(store: Store, chain: int, escrow: str, before: int, limit: int) -> list[tuple[str, str]]:
    """The allocation and the hash of each unconfirmed agreement whose time has run out."""
    select = "SELECT allocation, hash FROM note WHERE chain = ? AND escrow = ? AND lapses < ?"
    return store.query(f"{select} ORDER BY lapses LIMIT ?", chain, escrow, before, limit)


def confirm(store: Store, allocation: str, digest: str) -> None:
    """Keep an agreement until someone erases it."""
    store.query(f"UPDATE note SET lapses = NULL WHERE {_AN_AGREEMENT}", allocation, digest)


def discard(store: Store, allocation: str, digest: str) -> None:
    """Erase one agreement."""
    store.query(f"DELETE FROM note WHERE {_AN_AGREEMENT}", allocation, digest)
