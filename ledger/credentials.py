"""Tokens, and the readers that a funder lets in. Each change is a record, of hashes and names."""

import secrets
from collections.abc import Collection
from hashlib import sha256
from typing import Literal, NamedTuple

import msgspec

from claimbook.ledger.budgets.requests import INTERNAL, Address, Hash, Name, Number, Time
from claimbook.ledger.budgets.state import Keyring, keyring
from claimbook.ledger.errors import BadInput, Refused
from claimbook.ledger.store import Store
from claimbook.ledger.writer import Writer

Kind = Literal["agent", "operator"]

_ANYONES = frozenset({"read", "note", "hold", "budget", "hire", "relay"})
SCOPES: dict[str, frozenset[str]] = {
    "agent": _ANYONES,
    "operator": _ANYONES | {"metrics", "review"},
}
"""The most that each kind of token can be given."""

TOKEN_PREFIX = "cbt_"
LEASE_SECONDS = 0.25
"""How long a server may go by what it last read of a credential. Whoever revokes one waits this
long before saying so, and by then no server accepts it."""

# A frozen book may have lost the revocation of whatever came before the freeze.
_NOT_FROZEN = "id > coalesce((SELECT frozen FROM keyring WHERE keyring.id = 1), 0)"
_CHAINS = "SELECT chain FROM reader WHERE funder = ? AND reader = ? AND removed IS NULL"


class Issued(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The body of a `token_issued` record."""

    digest: Hash
    kind: Kind
    holder: Name
    scopes: str
    """In order, with a space between each two."""
    expires: Time


class Revoked(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The body of a `token_revoked` record."""

    token: Number


class Leave(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The body of a `reader_added` or `reader_removed` record."""

    funder: Address
    reader: Address
    chain: Number | None = None
    """The only one on which it holds, if the funder spoke as a contract wallet."""


class Credential(NamedTuple):
    """A row of the `credential` table."""

    id: int
    digest: str
    kind: Kind
    holder: str
    scopes: str
    expires: int
    revoked: int | None


def digest_of(token: str) -> str:
    """What is stored of a token. It has 256 random bits, so a slow hash would add nothing."""
    return f"0x{sha256(token.encode()).hexdigest()}"


def issue(
    writer: Writer,
    kind: Kind,
    holder: str,
    scopes: Collection[str],
    *,
    expires: int,
    by: str,
    now: int,
) -> tuple[int, str]:
    """Make a token that acts as `holder`. Returns its id, and the only copy of it."""
    if not scopes or not SCOPES[kind].issuperset(scopes):
        raise BadInput(f"an {kind}'s scopes are some of: {', '.join(sorted(SCOPES[kind]))}")
    if expires <= now:
        raise BadInput("the token's expiry has passed")
    if holder in INTERNAL:
        raise BadInput(f"the name {holder!r} is the book's own")
    token = TOKEN_PREFIX + secrets.token_urlsafe(32)
    issued = Issued(digest_of(token), kind, holder, " ".join(sorted(set(scopes))), expires)
    body = _checked(issued)
    if not fits(kind, holder, keyring(writer.store)):
        is_one = "is" if kind == "agent" else "is not"
        raise Refused(f"{holder} {is_one} one of the book's operators, so it has no {kind}'s token")
    position = writer.append("token_issued", body, actor=by, time=now)
    writer.flush()
    row = (position, *msgspec.structs.astuple(issued), None)
    writer.store.insert("credential", Credential._fields, [row])
    return position, token


def fits(kind: Kind, holder: str, keys: Keyring | None) -> bool:
    """Whether a kind suits its holder, so that no change of operators changes a token's kind."""
    if keys is None or not holder.startswith("0x"):
        return True
    return keys.is_operator(holder) == (kind == "operator")


def revoke(writer: Writer, token: int, *, by: str, now: int) -> bool:
    """End a token for good. Returns whether it was live."""
    found = _credentials(writer.store, "id = ?", token) if 0 < token < 2**53 else []
    if not found:
        raise Refused(f"there is no token {token}")
    if found[0].revoked:
        return False
    position = writer.append("token_revoked", _checked(Revoked(token)), actor=by, time=now)
    writer.store.query("UPDATE credential SET revoked = ? WHERE id = ?", position, token)
    return True


def find(store: Store, digest: str) -> Credential | None:
    """The token with this hash, unless it is revoked or frozen."""
    live = f"digest = ? AND revoked IS NULL AND {_NOT_FROZEN}"
    return next(iter(_credentials(store, live, digest)), None)


def page(store: Store, after: int, limit: int) -> list[Credential]:
    """The next tokens by id."""
    return _credentials(store, "id > ? ORDER BY id LIMIT ?", after, limit)


def add_reader(
    writer: Writer, funder: str, reader: str, now: int, chain: int | None = None
) -> bool:
    """As a funder, on one chain or all, let someone read its deposits. Returns if that is new."""
    leave = Leave(funder, reader, chain)
    body = _checked(leave)
    if reader == funder or leave in _given(writer.store, funder, reader, chain):
        return False
    position = writer.append("reader_added", body, actor=funder, time=now)
    writer.flush()
    row = position, funder, reader, chain
    writer.store.insert("reader", ("id", "funder", "reader", "chain"), [row])
    return True


def remove_reader(
    writer: Writer, funder: str, reader: str, now: int, chain: int | None = None
) -> bool:
    """As a funder, likewise, take that back. Returns whether there was anything to take."""
    given = _given(writer.store, funder, reader, chain)
    for leave in given:
        writer.store.query(
            "UPDATE reader SET removed = ? WHERE funder = ? AND reader = ? AND removed IS NULL"
            " AND coalesce(chain, -1) = coalesce(?, -1)",
            writer.append("reader_removed", _checked(leave), actor=funder, time=now),
            *(funder, reader, leave.chain),
        )
    return bool(given)


def chains_read(store: Store, reader: str, funder: str) -> set[int | None]:
    """The chains on which a funder lets this reader in. None stands for all."""
    return {chain for (chain,) in store.query(f"{_CHAINS} AND {_NOT_FROZEN}", funder, reader)}


def readers(
    store: Store, funder: str, chain: int | None, after: int, limit: int
) -> list[tuple[int, Leave]]:
    """A funder's next leaves by reader, each after its id: those that it gave as the wallet on one
    chain, or with None, in any way."""
    own = "funder = ?" if chain is None else f"funder = ? AND chain = {chain:d}"
    # No row is ever deleted, so a page can go on from a reader who has since been removed.
    last = store.query(f"SELECT reader FROM reader WHERE {own} AND id = ?", funder, after)
    rows = store.query(
        f"SELECT id, reader, chain FROM reader WHERE {own} AND removed IS NULL"
        " AND (reader, id) > (?, ?) ORDER BY reader, id LIMIT ?",
        *(funder, last[0][0] if last else "", after, limit),
    )
    return [(position, Leave(funder, *rest)) for position, *rest in rows]


def funders(
    store: Store, reader: str, chain: int | None, after: int, limit: int
) -> list[tuple[int, Leave]]:
    """A reader's next leaves that hold on one chain, or with None on any, each after its id."""
    holds = "TRUE" if chain is None else f"coalesce(chain, {chain:d}) = {chain:d}"
    rows = store.query(
        "SELECT id, funder, chain FROM reader WHERE reader = ? AND removed IS NULL AND id > ?"
        f" AND {holds} AND {_NOT_FROZEN} ORDER BY id LIMIT ?",
        *(reader, after, limit),
    )
    return [(position, Leave(funder, reader, only)) for position, funder, only in rows]


def _given(store: Store, funder: str, reader: str, chain: int | None) -> list[Leave]:
    """The leaves that a funder gave one reader as the wallet on one chain, or with None, at all."""
    rows = store.query(_CHAINS, funder, reader)
    return [Leave(funder, reader, only) for (only,) in rows if chain in (None, only)]


def _credentials(store: Store, where: str, *parameters: object) -> list[Credential]:
    select = f"SELECT {','.join(Credential._fields)} FROM credential WHERE {where}"
    return list(map(Credential._make, store.query(select, *parameters)))


def _checked(body: msgspec.Struct) -> bytes:
    """A body that holds nothing but what its type allows, and so no free text."""
    encoded = msgspec.json.encode(body)
    try:
        msgspec.json.decode(encoded, type=type(body))
    except msgspec.ValidationError as error:
        raise BadInput(f"that cannot go on record: {error}") from None
    return encoded
