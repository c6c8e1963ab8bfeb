"""Keeping a book up with one escrow, for as long as it takes, whatever goes away and comes back."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from functools import partial
from typing import Any, NamedTuple

from claimbook.bridge.nodes.node import Block
from claimbook.bridge.syncing.cursor import Source
from claimbook.bridge.syncing.sync import EVENTS_A_COMMIT, Bridge, Waiting
from claimbook.ledger.book import Book
from claimbook.ledger.errors import ClaimbookError, Unavailable

INTERVAL = 0.5
"""Seconds between looks at the finalized block, which cost one request to each node."""
LOOKS_A_REFRESH = 30
"""While that block stands still, the head and the book are looked at only this often."""


class Phase(StrEnum):
    """What a follower is doing."""

    SYNCING = "syncing"
    CAUGHT_UP = "caught_up"
    WAITING = "waiting"
    FAILING = "failing"
    """The node or the database is out of reach, and it keeps trying."""
    HALTED = "halted"
    """It needs a person, and goes on by itself once they have mended things."""


class Status(NamedTuple):
    """A follower at one moment."""

    source: Source
    phase: Phase = Phase.SYNCING
    sequence: int = 0
    lag: int = 0
    """How many of the escrow's events the book lacks. Once caught up, none of them is final."""
    finalized: Block | None = None
    """The block through which the book was last found complete."""
    confirmed: bool = False
    waiting: Waiting | None = None
    error: str | None = None
    node_errors: int = 0

    @property
    def finalized_age(self) -> float:
        """Seconds since that block. It grows when the node is down, and when a cache has frozen."""
        return max(0, time.time() - self.finalized.time) if self.finalized else math.inf

    def as_json(self) -> dict[str, Any]:
        """The status as plain values."""
        return {
            "chain": self.source.chain,
            "escrow": self.source.address,
            "phase": self.phase,
            "sequence": self.sequence,
            "lag": self.lag,
            "finalized_block": self.finalized and self.finalized.number,
            "finalized_age": self.finalized and round(self.finalized_age),
            "confirmed": self.confirmed,
            "waiting": self.waiting,
            "error": self.error,
            "node_errors": self.node_errors,
        }


class _Stopped(Exception):
    """Ends a long sync between two commits."""


class Follower:
    """Runs in one thread, while any other reads `status`."""

    def __init__(
        self,
        book: Book,
        bridge: Bridge,
        on_change: Callable[[Status], None] = lambda _status: None,
        interval: float = INTERVAL,
    ) -> None:
        self.status = Status(bridge.source)
        self._book = book
        self._bridge = bridge
        self._on_change = on_change
        self._interval = interval
        self._looks = 0

    def run(self, stop: threading.Event) -> None:
        """Follow until told to stop. No expected error ends it."""
        with suppress(_Stopped):
            while not stop.is_set():
                start = time.monotonic()
                try:
                    self._look(stop)
                except ClaimbookError as error:
                    phase = Phase.FAILING if isinstance(error, Unavailable) else Phase.HALTED
                    self._update(phase=phase, waiting=None, error=str(error))
                stop.wait(start + self._interval - time.monotonic())

    def _look(self, stop: threading.Event) -> None:
        self._looks += 1
        if self.status.phase is Phase.CAUGHT_UP and self._looks % LOOKS_A_REFRESH:
            with suppress(Unavailable):  # the sync will have more patience
                if self._bridge.finality.read().block == self.status.finalized:
                    return
        report = self._bridge.sync(self._book, partial(self._progress, stop))
        self._update(
            phase=Phase.CAUGHT_UP if report.caught_up else Phase.WAITING,
            sequence=report.sequence,
            lag=report.pending,
            finalized=report.finalized if report.caught_up else self.status.finalized,
            confirmed=report.confirmed,
            waiting=report.waiting,
            error=None,
        )

    def _progress(self, stop: threading.Event, done: int, total: int) -> None:
        if done - self.status.sequence >= EVENTS_A_COMMIT:  # less is the steady state
            self._update(phase=Phase.SYNCING, sequence=done, lag=total - done, error=None)
        if stop.is_set():
            raise _Stopped

    def _update(self, **changes: Any) -> None:
        before = self.status
        self.status = now = before._replace(**changes, node_errors=self._bridge.node.errors)
        news = ("phase", "sequence", "confirmed", "waiting", "error")
        if any(getattr(now, name) != getattr(before, name) for name in news):
            self._on_change(now)
