"""Idempotency-Keys for the writes that are no decisions. A decision's key is the ledger's own."""

import time
from collections.abc import Callable
from dataclasses import dataclass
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

    def write(
        self, caller: Caller, change: Callable[[Writer, int], bool], funder: str | None = None
    ) -> Done:
        """Make a change, given the time, in one commit with its key. It says if it did anything.

        `funder` is whose money it is about, unless that is the caller.
        """
        if not caller.is_known(self.service, funder or caller.name):
            self.request.app.state.door.charge_stranger(self.request, len(self.content))
        now = int(time.time())
        with self.service.book.writing() as writer:
            if self.key is None:
                return Done(changed=change(writer, now))
            writer.store.query("DELETE FROM reply WHERE expires < ?", now)
            if first := self._first(writer.store, caller):
                return first
            changed = change(writer, now)
            row = *self._hashed(caller), int(changed), now + KEPT_SECONDS
            writer.store.insert("reply", ("key", "request", "changed", "expires"), [row])
            return Done(changed=changed)

    def first(self, caller: Caller) -> Done | None:
        """The outcome that the key has already, for a change that takes commits of its own."""
        with self.service.book.reading() as store:
            return None if self.key is None else self._first(store, caller)

    def remember(self, caller: Caller, changed: bool = True) -> Done:
        """Tie the key to this request and its outcome."""
        if self.key is None:
            return Done(changed=changed)
        return self.write(caller, lambda _writer, _now: changed)

    def _first(self, store: Store, caller: Caller) -> Done | None:
        key, request = self._hashed(caller)
        rows = store.query("SELECT request, changed FROM reply WHERE key = ?", key)
        if rows and rows[0][0] != request:
            raise Refused("that Idempotency-Key was already used for another request")
        return Done(changed=rows[0][1]) if rows else None

    def _hashed(self, caller: Caller) -> tuple[str, str]:
        hashed = self.service.hashed
        return hashed(f"{caller.name} {caller.own(self.key)}".encode()), hashed(self.content)


async def _attempt(request: Request, service: Served, key: KeyHeader = None) -> Attempt:
    target = f"{request.method} {request.url.path}\n".encode()
    return Attempt(service, request, key, target + await request.body())


Once = Annotated[Attempt, Depends(_attempt)]
