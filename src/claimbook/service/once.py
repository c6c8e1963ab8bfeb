"""Idempotency-Keys for the writes that are no decisions. A decision's key is the ledger's own."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header, Request

from claimbook.bridge.times import DAY
from claimbook.ledger.budgets.requests import LONGEST_KEY
from claimbook.ledger.errors import Refused
from claimbook.ledger.writer import Writer
from claimbook.service.callers import Caller, Served
from claimbook.service.parts import Service
from claimbook.service.schemas import Done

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
    key: str | None
    content: bytes

    def write(self, caller: Caller, change: Callable[[Writer, int], bool]) -> Done:
        """Make a change, given the time, in one commit with its key. It says if it did anything."""
        now = int(time.time())
        key = self.service.hashed(f"{caller.name} {self.key}".encode())
        request = self.service.hashed(self.content)
        with self.service.book.writing() as writer:
            if self.key is None:
                return Done(changed=change(writer, now))
            store = writer.store
            store.query("DELETE FROM reply WHERE expires < ?", now)
            for first, changed in store.query(
                "SELECT request, changed FROM reply WHERE key = ?", key
            ):
                if first != request:
                    raise Refused("that Idempotency-Key was already used for another request")
                return Done(changed=changed)
            changed = change(writer, now)
            row = key, request, int(changed), now + KEPT_SECONDS
            store.insert("reply", ("key", "request", "changed", "expires"), [row])
            return Done(changed=changed)

    def bind(self, caller: Caller) -> None:
        """Tie the key to this request, whose content alone makes it safe to repeat."""
        if self.key is not None:
            self.write(caller, lambda _writer, _now: True)


async def _attempt(request: Request, service: Served, key: KeyHeader = None) -> Attempt:
    target = f"{request.method} {request.url.path}\n".encode()
    return Attempt(service, key, target + await request.body())


Once = Annotated[Attempt, Depends(_attempt)]
