"""Signing in with a wallet, by EIP-4361. Any copy of the service can finish what another began.

A challenge is stored nowhere: its nonce carries a keyed hash of the rest of it, so asking for one
costs the book nothing. Its session is stored under that nonce's hash, which spends it.
"""

import hmac
import secrets
from datetime import UTC, datetime
from typing import NamedTuple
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
SHORTEST_KEY = 20
SPENT = (
    "the challenge has been used: ask for another. A sign-in is repeated only under an"
    f" Idempotency-Key of at least {SHORTEST_KEY} random characters"
)
_SALT_BYTES = 16


class Proof(NamedTuple):
    """A challenge that its address has signed."""

    nonce: str
    address: str
    chain: int | None
    """For a contract wallet, the only one on which it has been checked."""
    expires: int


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
    return _message(secret, origin, address, chain, now, secrets.token_hex(_SALT_BYTES))


def prove(
    secret: bytes, origin: str, nodes: dict[int, Node], message: str, signature: str, now: int
) -> Proof:
    """Check a signed challenge, but for whether it is spent."""
    from siwe import SiweMessage

    try:
        said = SiweMessage.from_message(message, abnf=False)
        issued, address = int(datetime.fromisoformat(said.issued_at).timestamp()), said.address
        salt = said.nonce[: 2 * _SALT_BYTES]
        due = _message(secret, origin, address.lower(), said.chain_id, issued, salt)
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
    return Proof(said.nonce, party, chain, issued + CHALLENGE_SECONDS)


def new_token(secret: bytes, proof: Proof, signature: str, key: str | None) -> str:
    """The same again for the same request key, so that no token has to be stored for a repeat.

    The book has the secret, but neither the nonce nor the signature: a copy of it gives no token.
    Others may have those two, as a Safe's service does. So a key short enough to guess is left out.
    """
    private = key if key and len(key) >= SHORTEST_KEY else secrets.token_hex()
    seed = f"session\n{proof.nonce}\n{signature}\n{private}"
    return SESSION_PREFIX + hmac.digest(secret, seed.encode(), "sha256").hex()


def begin(store: Store, proof: Proof, token: str, now: int) -> bool:
    """Spend a challenge on a session. Returns True, as a change that is made does."""
    nonce = digest_of(proof.nonce)
    store.query("DELETE FROM session WHERE expires < ?", now)
    if store.query("SELECT 1 FROM session WHERE nonce = ?", nonce):
        raise Trouble("unauthenticated", SPENT)
    row = nonce, digest_of(token), proof.address, now + SESSION_SECONDS, proof.chain
    store.insert("session", ("nonce", "digest", "address", "expires", "chain"), [row])
    return True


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
