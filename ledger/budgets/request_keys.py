"""Which decision a request key has, for whoever checks a request before the desk hears it."""

from hashlib import blake2b

from claimbook.ledger.store import Store


def hashed(secret: bytes, actor: str, key: str) -> str:
    """Each actor has keys of its own. Without the secret, a guess at one cannot be checked."""
    return blake2b(f"{actor} {key}".encode(), key=secret, digest_size=16).hexdigest()


def first(store: Store, actor: str, key: str | None) -> int | None:
    """The position of a key's decision, a refusal too. The desk accepts nothing new under it."""
    if key is None or not key.isprintable():
        return None
    for (secret,) in store.query("SELECT secret FROM secret"):
        select = "SELECT position FROM request WHERE key = ?"
        for (position,) in store.query(select, hashed(secret, actor, key)):
            return int(position)
    return None
