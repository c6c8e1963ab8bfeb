"""Idempotency-Keys for the writes that are no decisions. A decision's key is the ledger's own."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import Annotated

from fastapi import Depends, Header, Request

from claimbook.bridge.parties.times import DAY
from claimbook.ledger.budgets.requests import LONGEST_KEY
from claimbook.ledger.errors import Refused
from claimbook.ledger.store import Store
from claimbook.ledger.writer import Writer
from claimbook.service.answers import Done
from claimbook.service.callers import Caller, Served
from claimbook.service.parts import Service

KEPT_SECONDS = 7 * DAY
_FOR_GOOD = 36_500 * DAY

KeyHeader = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        pattern=f"^[ -~]{{1,{LONGEST_KEY}}}$",
        description="With the same key, a repeated request returns its first outcome.",
    ),
]


@dataclass(frozen=True)
class Attempt:
    """One request to write."""

    service: Service
    request: Request
    key: str | None
    content: bytes
    kept: int = KEPT_SECONDS

    def write(
        self, caller: Caller, change: Callable[[Writer, int], bool], funder: str | None = None
    ) -> Done:
        """Make a change, given the time, in one commit with its key. It says if it did anything.

        `funder` is whose money it is about, unless that is the caller.
        """
        if not caller.is_known(self.service, funder or caller.name):
            self.request.app.state.door.charge_stranger(self.request, len(self.content))
        return self.commit(owner(caller.name, caller.chain), change)

    def commit(self, whose: str, change: Callable[[Writer, int], bool], until: float = inf) -> Done:
        """The same with a key of any owner, which lasts `until` a time if that is sooner."""
        now = int(time.time())
        with self.service.book.writing() as writer:
            if self.key is None:
                return Done(changed=change(writer, now))
            writer.store.query("DELETE FROM reply WHERE expires < ?", now)
            if first := self._first(writer.store, whose):
                return first
            changed = change(writer, now)
            row = *self._hashed(whose), int(changed), min(until, now + self.kept)
            writer.store.insert("reply", ("key", "request", "changed", "expires"), [row])
            return Done(changed=changed)

    def first(self, whose: str) -> Done | None:
        """The outcome that the key has already, if any."""
        if self.key is None:
            return None
        with self.service.book.reading() as store:
            return self._first(store, whose)

    def remember(self, caller: Caller, changed: bool = True) -> Done:
        """Tie the key to this request and its outcome."""
        if self.key is None:
            return Done(changed=changed)
        return self.write(caller, lambda _writer, _now: changed)

    def began(self, caller: Caller) -> int:
        """When a decision's key was first used, so that a duration always gives one deadline."""
        if self.key is None:
            return int(time.time())
        replace(self, kept=_FOR_GOOD).remember(caller)
        key, _ = self._hashed(owner(caller.name, caller.chain))
        with self.service.book.reading() as store:
            [(expires,)] = store.query("SELECT expires FROM reply WHERE key = ?", key)
        return int(expires) - _FOR_GOOD

    def _first(self, store: Store, whose: str) -> Done | None:
        key, request = self._hashed(whose)
        rows = store.query("SELECT request, changed FROM reply WHERE key = ?", key)
        if rows and rows[0][0] != request:
            raise Refused("that Idempotency-Key was already used for another request")
        return Done(changed=rows[0][1]) if rows else None

    def _hashed(self, whose: str) -> tuple[str, str]:
        hashed = self.service.hashed
        return hashed(f"{whose}\n{self.key}".encode()), hashed(self.content)


def owner(name: str, chain: int | None) -> str:
    """Whose keys a caller's are. Whoever has its address on another chain cannot use them up."""
    return f"{name} {chain}"


async def _attempt(request: Request, service: Served, key: KeyHeader = None) -> Attempt:
    target = f"{request.method} {request.url.path}\n".encode()
    return Attempt(service, request, key, target + await request.body())


Once = Annotated[Attempt, Depends(_attempt)]
