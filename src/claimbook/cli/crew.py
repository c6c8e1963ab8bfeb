"""The threads of a command that runs until it is stopped."""

import signal
import threading
import time
from collections.abc import Callable
from concurrent import futures
from functools import partial

from claimbook.log import log


class Crew:
    """Threads that work until SIGTERM or SIGINT, or until one of them fails."""

    def __init__(self) -> None:
        self._stop, self._signals = threading.Event(), list[int]()
        self._runs: list[futures.Future[None]] = []
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda received, _frame: self._signals.append(received))

    def start(self, work: Callable[[threading.Event], None]) -> None:
        """Begin work that ends soon after the event that it is given is set."""
        from claimbook.bridge.nodes.patience import in_background

        self._runs.append(in_background(partial(work, self._stop)))

    def wait(self, pointless: Callable[[], bool] = bool) -> bool:
        """Let them work, then stop them. Returns whether a signal ended it."""
        from claimbook.bridge.nodes.patience import GRACE_SECONDS

        while not (self._signals or pointless() or any(map(_failed, self._runs))):
            time.sleep(0.1)
        self._stop.set()
        for run in futures.wait(self._runs, timeout=GRACE_SECONDS).done:
            run.result()
        log("info", "stopped")
        return bool(self._signals)


def _failed(run: futures.Future[None]) -> bool:
    return run.done() and run.exception() is not None
