"""The meter's block round one call: whatever ends it, no money that may be spent is freed."""

import asyncio
import secrets
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Protocol, Self

from claimbook.bridge.parties.money import Amount, Token
from claimbook.bridge.parties.times import parse_duration
from claimbook.ledger.budgets.receipts import Receipt
from claimbook.ledger.budgets.requests import Ask, Dispatch, Reconcile, Reserve, Retain, Reverse
from claimbook.ledger.errors import BadInput, ClaimbookError, Unavailable

PAUSES = 0.1, 0.5, 2
"""The seconds between tries, while the book is out of reach."""

Script = Generator[Ask, Receipt, None]
"""What to ask, given each answer. It does no I/O, so that plain and asyncio code share it."""

_closing: set[asyncio.Task[None]] = set()  # the event loop itself holds a task only weakly


class Decider(Protocol):
    """Wherever decisions are made. A refusal is a receipt too, and `Unavailable` means unknown."""

    def decide(self, ask: Ask) -> Receipt: ...
    async def decide_async(self, ask: Ask) -> Receipt: ...


@dataclass(frozen=True)
class Meter:
    """Makes calls against one budget. Threads and tasks may share it."""

    decider: Decider
    budget: int
    name: str
    token: Token

    def call(
        self, at_most: Amount, *, within: str | timedelta = "5m", key: str | None = None
    ) -> "MeteredCall":
        """A block that is reserved and dispatched before it starts. With a key, it runs once."""
        return MeteredCall(self, self._reserve(at_most, within, key), dispatching=True)

    def hold(
        self, at_most: Amount, *, within: str | timedelta = "5m", key: str | None = None
    ) -> "MeteredCall":
        """A block that is only reserved. It must `dispatch` before anything can cost money."""
        return MeteredCall(self, self._reserve(at_most, within, key), dispatching=False)

    def _reserve(self, at_most: Amount, within: str | timedelta, key: str | None) -> Ask:
        request = Reserve(self.budget, f"{self.token.units(at_most):d}", parse_duration(within))
        return Ask(self.name, request, secrets.token_hex(16) if key is None else key)


class MeteredCall:
    """One hold, for one `with` or `async with` block. A refusal raises `Denied`.

    When the block ends, by an error or not, the hold is reconciled if its cost was reported,
    retained if it was dispatched, and otherwise reversed.
    """

    def __init__(self, meter: Meter, reserve: Ask, *, dispatching: bool) -> None:
        self.id = 0
        """The hold's id, once it is reserved."""
        self.receipts: list[Receipt] = []
        self._meter, self._reserve, self._dispatching = meter, reserve, dispatching
        # Even under the same request key, two blocks are not one dispatch: only one may work.
        self._nonce = secrets.token_hex(16)
        self._cost: int | None = None
        self._entered = self._over = self._sent = self._dispatched = False

    def cost(self, amount: Amount) -> None:
        """Report what the whole call cost, even if that is more than was held."""
        self._require_running()
        self._cost = None  # if this figure cannot be read, an earlier one must not stand in for it
        self._cost = self._meter.token.units(amount)

    def dispatch(self) -> None:
        """Record that the work may now happen. Do not start it unless this returns."""
        self._require_running()
        self._run(self._dispatch())

    async def dispatch_async(self) -> None:
        """As `dispatch`, without blocking the event loop."""
        self._require_running()
        await self._run_async(self._dispatch())

    def __enter__(self) -> Self:
        script = self._start()
        try:
            self._run(script)
        except BaseException as error:
            self.__exit__(None, error, None)
            raise
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        try:
            self._run(self._close())
        except ClaimbookError as failure:
            self._left_open(failure, error)

    async def __aenter__(self) -> Self:
        script = self._start()
        try:
            await self._run_async(script)
        except BaseException as error:
            await self.__aexit__(None, error, None)
            raise
        return self

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        closing = asyncio.create_task(self._run_async(self._close()))
        _closing.add(closing)
        closing.add_done_callback(_closing.discard)
        try:
            await asyncio.shield(closing)  # a cancellation must not lose a cost that is known
        except ClaimbookError as failure:
            self._left_open(failure, error)

    def _start(self) -> Script:
        if self._entered:
            raise BadInput("a metered call serves one block: ask the meter for another")
        self._entered = True
        return self._open()

    def _open(self) -> Script:
        self.id = (yield self._reserve).accepted().position
        if self._dispatching:
            yield from self._dispatch()

    def _dispatch(self) -> Script:
        if not self._dispatched:
            self._sent = True
            receipt = yield self._ask(Dispatch(self.id))
            self._sent = self._dispatched = not receipt.outcome.refused
            receipt.accepted()

    def _close(self) -> Script:
        self._over = True
        if not self.id:
            return  # if it was reserved after all, its deadline reverses it
        if self._cost is not None:
            yield from self._dispatch()
            (yield self._ask(Reconcile(self.id, f"{self._cost:d}"))).accepted()
        elif self._dispatched:
            yield self._ask(Retain(self.id))
        else:
            reversal = yield self._ask(Reverse(self.id))
            if self._sent and reversal.outcome.refused == "dispatched":  # its reply was lost
                yield self._ask(Retain(self.id))

    def _ask(self, step: Dispatch | Reconcile | Retain | Reverse) -> Ask:
        return Ask(self._meter.name, step, f"{self._nonce} {type(step).__name__}")

    def _require_running(self) -> None:
        if not self.id or self._over:
            raise BadInput("a metered call can be used only within its `with` block")

    def _left_open(self, failure: ClaimbookError, error: BaseException | None) -> None:
        """Say what could not be recorded, without hiding the block's own error."""
        cost = "unknown" if self._cost is None else self._meter.token.show(self._cost)
        note = f"hold {self.id} was not closed, and its cost is {cost}"
        if error is None:
            failure.add_note(note)
            raise failure
        error.add_note(f"{note}: {failure}")

    def _run(self, script: Script) -> None:
        with suppress(StopIteration):
            ask = next(script)
            while True:
                self.receipts.append(self._insist(ask))
                ask = script.send(self.receipts[-1])

    async def _run_async(self, script: Script) -> None:
        with suppress(StopIteration):
            ask = next(script)
            while True:
                self.receipts.append(await self._insist_async(ask))
                ask = script.send(self.receipts[-1])

    def _insist(self, ask: Ask) -> Receipt:
        for pause in PAUSES:
            with suppress(Unavailable):
                return self._meter.decider.decide(ask)
            time.sleep(pause)
        return self._meter.decider.decide(ask)

    async def _insist_async(self, ask: Ask) -> Receipt:
        for pause in PAUSES:
            with suppress(Unavailable):
                return await self._meter.decider.decide_async(ask)
            await asyncio.sleep(pause)
        return await self._meter.decider.decide_async(ask)
