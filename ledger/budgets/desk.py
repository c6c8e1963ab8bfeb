"""The front where callers ask. Those who wait at the same time share a commit and a signature."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from copy import copy
from itertools import islice
from typing import NamedTuple, Self

from claimbook.ledger import gaps
from claimbook.ledger.book import Book
from claimbook.ledger.budgets import deadlines, state
from claimbook.ledger.budgets.deciding import Sitting, recorded
from claimbook.ledger.budgets.receipts import Receipt, issue
from claimbook.ledger.budgets.requests import INTERNAL, Ask, Confirm
from claimbook.ledger.budgets.standing import Standing
from claimbook.ledger.errors import BadInput, Refused, Unavailable
from claimbook.ledger.signatures import Signer
from claimbook.ledger.store import Store

LARGEST_BATCH = 4096
MOST_WAITING = 65_536
SWEEP_SECONDS = 1


class _Call(NamedTuple):
    asks: Sequence[Ask]
    answer: Future[list[Receipt]]


class Desk:
    """Decides for threads and asyncio tasks alike, and applies deadlines as it goes.

    An ask that was submitted is decided, even if its caller stops waiting. After `Unavailable` it
    may or may not have been: ask again with the same key.
    """

    def __init__(self, book: Book, key: Signer, clock: Callable[[], float] = time.time) -> None:
        self._book, self._key, self._clock = book, key, clock
        self._calls: deque[_Call] = deque()
        self._waiting = 0
        self._closed = False
        self._swept = 0.0
        self._news = threading.Condition(threading.Lock())
        self._worker = threading.Thread(target=self._work, name="claimbook-desk", daemon=True)
        self._worker.start()

    def decide(self, ask: Ask) -> Receipt:
        """The receipt for one request, accepted or refused."""
        return self.submit([ask]).result()[0]

    async def decide_async(self, ask: Ask) -> Receipt:
        """As `decide`, without blocking the event loop."""
        return (await asyncio.wrap_future(self.submit([ask])))[0]

    def submit(self, asks: Sequence[Ask]) -> Future[list[Receipt]]:
        """Queue requests that are to be decided in order, in one commit."""
        if not 0 < len(asks) <= LARGEST_BATCH:
            raise BadInput(f"a batch is 1 to {LARGEST_BATCH} requests, not {len(asks)}")
        if not INTERNAL.isdisjoint([ask.actor for ask in asks]):
            raise BadInput(f"these names are the book's own: {', '.join(sorted(INTERNAL))}")
        if not (self._closed or self._worker.is_alive()):
            raise BadInput("a desk does not survive a fork: open one in each process")
        call = _Call(tuple(asks), Future())
        call.answer.set_running_or_notify_cancel()
        with self._news:
            if self._closed:
                raise Unavailable("the desk is closed")
            if self._waiting + len(asks) > MOST_WAITING:
                raise Unavailable(f"{self._waiting} requests are waiting already: try again")
            self._calls.append(call)
            self._waiting += len(asks)
            self._news.notify()
        return call.answer

    def receipts(self, positions: list[int]) -> list[Receipt]:
        """Sign decisions that were made with no key at hand, as the sender's and a sweep's are."""
        with self._book.writing() as writer:  # a reader may see what is not durable yet
            keys = self._own(state.founded(state.keyring(writer.store)))
            decisions = [decision for _, decision in recorded(Standing(writer), positions)]
        return issue(self._key, keys.book, decisions)

    def close(self) -> None:
        """Decide what is waiting, and take no more."""
        with self._news:
            self._closed = True
            self._news.notify()
        self._worker.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _work(self) -> None:
        while True:
            with self._news:
                self._news.wait_for(lambda: self._calls or self._closed)
                if not self._calls:
                    return
            self._serve([], together=True)

    def _serve(self, calls: list[_Call], *, together: bool) -> None:
        try:
            receipts = iter(self._commit(calls, together=together))
        except Exception as error:  # noqa: BLE001 (each caller gets it)
            if together and not calls:
                calls += self._take()
            if together and not isinstance(error, Unavailable):
                for call in calls:  # nothing was committed, so find whose fault it is
                    self._serve([call], together=False)
            else:
                for call in calls:  # each may add notes of its own to the error
                    call.answer.set_exception(copy(error) if together else error)
        else:
            for call in calls:
                call.answer.set_result(list(islice(receipts, len(call.asks))))

    def _commit(self, calls: list[_Call], *, together: bool) -> list[Receipt]:
        with self._book.writing() as writer:
            now = self._clock()
            if together and abs(now - self._swept) >= SWEEP_SECONDS:
                self._swept = now
                deadlines.sweep(writer, now)
            sitting = Sitting(writer, now)
            keys = self._own(sitting.keys)
            if together:
                calls += self._take()  # as late as can be, so that more have arrived
            if keys.frozen:
                _keep_gaps_open(writer.store, calls)
            decisions = sitting.decide([ask for call in calls for ask in call.asks])
        return issue(self._key, keys.book, decisions)

    def _own(self, keys: state.Keyring) -> state.Keyring:
        if keys.key != self._key.address:
            raise Refused(f"the book's key is {keys.key}, not {self._key.address}")
        return keys

    def _take(self) -> list[_Call]:
        taken, room = [], LARGEST_BATCH
        with self._news:
            while self._calls and len(self._calls[0].asks) <= room:
                taken.append(self._calls.popleft())
                room -= len(taken[-1].asks)
            self._waiting -= LARGEST_BATCH - room
        return taken


def _keep_gaps_open(store: Store, calls: list[_Call]) -> None:
    """Only `gaps.confirm` lifts the freeze of a restore, since it takes the losses off first."""
    lifting = any(type(ask.request) is Confirm for call in calls for ask in call.asks)
    if lifting and gaps.unconfirmed(store):
        raise Refused("the book was restored: `claimbook book confirm` shows what to confirm")
