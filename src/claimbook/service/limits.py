"""How much a caller may ask."""

import time
from collections import OrderedDict
from typing import NamedTuple

from claimbook.service.problems import Trouble

REQUEST_SECONDS = 30
"""How long a client has to send a whole request, or to take some more of an answer."""
LARGEST_HEAD = 64 << 10
LARGEST_BODY = 512 << 10
LARGEST_PAGE = 500
BYTES_A_WRITE = 4096
"""Each so many bytes of a request count as one more write."""
_CALLERS_REMEMBERED = 65_536


class Rate(NamedTuple):
    """Requests a second, and how many may come at once after a pause."""

    a_second: float
    burst: int


class RateLimits(NamedTuple):
    """For each copy of the service."""

    a_token: Rate = Rate(10_000, 10_000)
    a_client: Rate = Rate(50, 500)
    """For all else from one IP address, signed in or not: a new wallet costs nothing."""
    a_stranger: Rate = Rate(0.02, 2000)
    """Writes from one IP address, by wallets that the operator does not know. They stay on disk."""


class Throttle:
    """A token bucket for each caller. One thread at a time may use it."""

    def __init__(self, rate: Rate, what: str = "requests") -> None:
        self._rate, self._what = rate, what
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def charge(self, caller: str, cost: int = 1) -> None:
        """Count a request, or raise if it is one too many."""
        (a_second, burst), now = self._rate, time.monotonic()
        left, then = self._buckets.pop(caller, (burst, now))
        left = min(burst, left + (now - then) * a_second)
        self._buckets[caller] = left - cost * (left >= cost), now
        if len(self._buckets) > _CALLERS_REMEMBERED:
            self._buckets.popitem(last=False)
        if left < cost:
            limit = f"{a_second:g} a second, or {burst} at once"
            raise Trouble("too-fast", f"the limit for {self._what} is {limit}")
