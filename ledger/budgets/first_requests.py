"""What a replay must remember of every request key, in 24 bytes each."""

from collections import defaultdict
from hashlib import blake2b

import msgspec

from claimbook.ledger.budgets.requests import Request
from claimbook.ledger.shelf import Shelf

MOST_IN_MEMORY = 2**20
"""Later keys go on a shelf, which takes no more room and several times as long."""

_KEY, _REQUEST = 16, 8
_BUCKETS = 2**14
_encode = msgspec.msgpack.Encoder().encode


class FirstRequests:
    """For each key, a digest of its first request. A dict would take six times the room."""

    def __init__(self) -> None:
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)
        self._room, self._later = MOST_IN_MEMORY, Shelf(bytes, bytes)

    def repeats(self, key: str, request: Request) -> bool | None:
        """Whether this is the key's first request again. None if the key is new, and now is not."""
        name, asked = _name(key), hash(_encode(request)).to_bytes(_REQUEST, signed=True)
        if first := self._first(name):
            return first == asked
        if self._room:
            self._room -= 1
            self._buckets[hash(name) % _BUCKETS] += name + asked
        else:
            self._later[name] = asked
            self._later.tidy()
        return None

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self._first(_name(key)) is not None

    def _first(self, name: bytes) -> bytes | None:
        bucket = self._buckets[hash(name) % _BUCKETS]
        if (start := bucket.find(name)) >= 0:
            return bytes(bucket[start + _KEY : start + _KEY + _REQUEST])
        return None if self._room else self._later.peek(name)


def _name(key: str) -> bytes:
    return blake2b(key.encode(), digest_size=_KEY).digest()
