"""Signing in with a wallet, by EIP-4361. Any copy of the service can finish what another began.

A challenge is stored nowhere: its nonce carries a keyed hash of the rest of it, so asking for one
costs the book nothing. The session that it opens is stored under that nonce, which spends it.
"""

import hmac
import secrets
from datetime import UTC, datetime
from urllib.parse import urlsplit

from claimbook.bridge.abi import checksummed, keccak
from claimbook.bridge.nodes.node import Node, Rejected
from claimbook.bridge.parties import contract_wallets
from claimbook.ledger.book import Book
from claimbook.ledger.credentials import digest_of
from claimbook.ledger.signatures import signer_of
from claimbook.ledger.store import Store
from claimbook.service.problems import Trouble

SESSION_PREFIX = "cbs_"
CHALLENGE_SECONDS = 600
SESSION_SECONDS = 12 * 3600
STATEMENT = "Sign in to Claimbook. This moves no money."


def pepper(book: Book) -> bytes:
    """The secret that all copies share. The first of them makes it."""
    select = "SELECT secret FROM pepper"
    with book.reading() as store:
        rows = store.query(select)
    if not rows:
        with book.writing() as writer:
            if not (rows := writer.store.query(select)):
                rows = [(secrets.token_bytes(32),)]
                writer.store.query("INSERT INTO pepper VALUES (1, ?)", *rows[0])
    return bytes(rows[0][0])


def challenge(secret: bytes, origin: str, address: str, chain: int, now: int) -> str:
    """A message for this address to sign, which serves at this origin alone."""
    return _message(secret, origin, address, chain, now, secrets.token_hex(8))


def sign_in(
    book: Book,
    secret: bytes,
    origin: str,
    nodes: dict[int, Node],
    message: str,
    signature: str,
    now: int,
) -> str:
    """Open a session, and return its token. A contract wallet's holds on one chain alone."""
    from siwe import SiweMessage

    try:
        said = SiweMessage.from_message(message, abnf=False)
        issued, address = int(datetime.fromisoformat(said.issued_at).timestamp()), said.address
        due = _message(secret, origin, address.lower(), said.chain_id, issued, said.nonce[:16])
    except (ValueError, OverflowError, OSError):
        due = ""
    if not due or not hmac.compare_digest(due.encode(), message.encode()):
        raise Trouble("unauthenticated", "that is not a challenge of this service")
    if now > issued + CHALLENGE_SECONDS:
        raise Trouble("unauthenticated", "the challenge has expired: ask for another")
    party, node = address.lower(), nodes.get(said.chain_id)
    # The key comes first: an EIP-7702 account has code, and still signs with its key.
    if signer_of(message, signature) == party:
        chain = None
    elif node and _wallet_accepts(node, party, message, signature):
        chain = said.chain_id
    else:
        raise Trouble("unauthenticated", f"the signature is not that of {address}")

    token, expires = SESSION_PREFIX + secrets.token_urlsafe(32), now + SESSION_SECONDS
    with book.writing() as writer:
        store = writer.store
        store.query("DELETE FROM session WHERE expires < ?", now)
        spent = store.query("SELECT 1 FROM session WHERE nonce = ?", said.nonce)
        if not spent:
            row = said.nonce, digest_of(token), party, expires, chain
            store.insert("session", ("nonce", "digest", "address", "expires", "chain"), [row])
    if spent:
        raise Trouble("unauthenticated", "the challenge has been used: ask for another")
    return token


def find(store: Store, digest: str) -> tuple[str, int, int | None] | None:
    """The address, the expiry and the chain of the session whose token has this hash."""
    rows = store.query("SELECT address, expires, chain FROM session WHERE digest = ?", digest)
    return rows[0] if rows else None


def end(store: Store, digest: str) -> None:
    """Sign out."""
    store.query("UPDATE session SET digest = NULL WHERE digest = ?", digest)


def _message(secret: bytes, origin: str, address: str, chain: int, issued: int, salt: str) -> str:
    from siwe import ISO8601Datetime, SiweMessage

    def moment(seconds: int) -> ISO8601Datetime:
        return ISO8601Datetime.from_datetime(datetime.fromtimestamp(seconds, UTC))

    seal = hmac.digest(secret, f"{origin} {address} {chain} {issued} {salt}".encode(), "sha256")
    fields = {
        "scheme": urlsplit(origin).scheme,
        "domain": urlsplit(origin).netloc,
        "address": checksummed(address),
        "statement": STATEMENT,
        "uri": origin,
        "version": "1",
        "chain_id": chain,
        "nonce": salt + seal[:16].hex(),
        "issued_at": moment(issued),
        "expiration_time": moment(issued + CHALLENGE_SECONDS),
    }
    return str(SiweMessage.model_validate(fields).prepare_message())


def _wallet_accepts(node: Node, wallet: str, message: str, signature: str) -> bool:
    text = message.encode()
    digest = keccak(b"\x19Ethereum Signed Message:\n%d%b" % (len(text), text))
    try:
        return contract_wallets.accepts(node, wallet, digest, signature)
    except Rejected:
        return False
