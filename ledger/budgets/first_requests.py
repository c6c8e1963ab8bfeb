"""What a replay must remember of every request key, in 24 bytes each."""

from collections import defaultdict
from hashlib import blake2b

import msgspec

from claimbook.ledger.budgets.requests import Request

_KEY, _REQUEST = 16, 8
_BUCKETS = 2**14
_encode = msgspec.msgpack.Encoder().encode


class FirstRequests:
    """For each key, a digest of its first request. A dict would take six times the room."""

    def __init__(self) -> None:
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)

    def repeats(self, key: str, request: Request) -> bool | None:
        """Whether this is the key's first request again. None if the key is new, and now is not."""
        name = blake2b(key.encode(), digest_size=_KEY).digest()
        asked = hash(_encode(request)).to_bytes(_REQUEST, signed=True)
        bucket = self._buckets[hash(name) % _BUCKETS]
        if (start := bucket.find(name)) < 0:
            bucket += name + asked
            return None
        return bucket.startswith(asked, start + _KEY)
