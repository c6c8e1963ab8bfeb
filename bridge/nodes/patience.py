"""How long to bear with a node, and what it means when that runs out."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import NamedTuple, TypeVar

from claimbook.ledger.errors import Broken, Unavailable

GRACE_SECONDS = 3
"""How long a stop waits for work in hand. A commit that is cut off leaves no trace."""

_T = TypeVar("_T")
_Who = TypeVar("_Who")


class Misled(Unavailable):
    """A node's answers do not fit together. It may be behind, pruned, or on a fork."""


class Diverged(Broken):
    """The chain that the node shows is not the one that the book was made from."""


class Patience(NamedTuple):
    """Times in seconds. The defaults give up on a hopeless node within a minute."""

    timeout: float = 12
    first_pause: float = 0.25
    tries: int = 6
    total: float = 16

    def attempts(self) -> Iterator[int]:
        """Count the tries, with a pause between them that doubles."""
        deadline = time.monotonic() + self.total
        for attempt in range(self.tries):
            yield attempt
            pause = self.first_pause * 2**attempt
            if attempt + 1 == self.tries or time.monotonic() + pause > deadline:
                return
            time.sleep(pause)


class Setbacks:
    """The failures since the last progress."""

    def __init__(self, patience: Patience) -> None:
        self._patience = patience
        self.clear()

    def clear(self) -> None:
        """Start afresh, since something worked."""
        self._attempts = self._patience.attempts()
        self._failures: list[Exception] = []
        self._since, self._deadline = time.monotonic(), math.inf

    @property
    def overdue(self) -> bool:
        """Whether trying again has taken as long as the first try, and all the patience too."""
        return time.monotonic() > self._deadline

    def bear(self, failure: Exception) -> None:
        """Pause before the next try, or raise if there is to be none."""
        if not self._failures:
            next(self._attempts)
            self._deadline = 2 * time.monotonic() - self._since + self._patience.total
        self._failures.append(failure)
        if next(self._attempts, None) is None:
            # A divergence stops the book, so it counts only if every try has shown it.
            doubts = [each for each in self._failures if not isinstance(each, Diverged)]
            if doubts and self.overdue:
                raise Unavailable(str(doubts[-1])) from None  # no time is left to start over
            raise (doubts or self._failures)[-1] from None


def in_background(work: Callable[[], _T]) -> Future[_T]:
    """Start work that only reads. Unlike an executor's, it never holds up the process's exit."""
    future: Future[_T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:  # noqa: BLE001 (whoever waits for it gets the error)
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def hedged(
    ask: Callable[[_Who], _T], queue: Sequence[_Who], seconds: float
) -> Iterator[tuple[_Who, Callable[[], _T]]]:
    """Ask one after another, and after so many seconds all the rest at once, so that any number
    who hang cost one timeout. Each comes with a function that gives its answer or raises."""
    if len(queue) == 1:
        yield queue[0], partial(ask, queue[0])
        return
    unasked, deadline = list(queue), time.monotonic() + seconds
    flights: dict[Future[_T], _Who] = {}
    while unasked or flights:
        while unasked and (not flights or time.monotonic() >= deadline):
            who = unasked.pop(0)
            flights[in_background(partial(ask, who))] = who
        left = max(0, deadline - time.monotonic()) if unasked else None
        for flight in wait(flights, left, FIRST_COMPLETED).done:
            yield flights.pop(flight), flight.result
