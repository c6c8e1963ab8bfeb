"""Who is calling. A route that does not ask for a `Caller` is open to all, and few are."""

import asyncio
import threading
import time
from typing import Annotated, Literal, NamedTuple

from fastapi import Depends, Request
from fastapi.openapi.models import HTTPBearer
from fastapi.security.base import SecurityBase

from claimbook.bridge.reads.cut import Viewer
from claimbook.ledger import credentials
from claimbook.ledger.book import Book
from claimbook.ledger.budgets.state import keyring
from claimbook.ledger.credentials import LEASE_SECONDS, SCOPES, digest_of
from claimbook.service import sessions
from claimbook.service.limits import BYTES_A_WRITE, RateLimits, Throttle
from claimbook.service.parts import Service
from claimbook.service.problems import Trouble

_LEASES_KEPT = 65_536


class Caller(NamedTuple):
    """A credential that is in force."""

    name: str
    kind: Literal["wallet", "agent", "operator"]
    scopes: frozenset[str]
    expires: int
    digest: str
    token: int | None = None
    """Its id, unless it is a session."""
    chain: int | None = None
    """For a contract wallet's session, the only chain on which it has authority."""

    @property
    def viewer(self) -> Viewer:
        """As a reader of the book."""
        return Viewer(self.name, self.kind == "operator", self.chain)

    def own(self, key: str | None) -> str | None:
        """Its Idempotency-Key, where whoever has its address on another chain cannot use it up."""
        return key if self.chain is None else key and digest_of(f"{self.chain} {key}")

    def is_known(self, service: Service, funder: str) -> bool:
        """Whether the operator chose this caller, or the funder that it deals with.

        Anyone can sign in, and lock a worthless token for itself. That must not earn it much.
        """
        served = any(sender.serves(funder) for sender in service.senders.values())
        return served or self.kind != "wallet"


class _Lease(NamedTuple):
    caller: "asyncio.Future[Caller | None]"
    ends: float
    is_token: bool


class Door:
    """Checks credentials against the book, at most once a lease. It lives in the event loop."""

    def __init__(self, book: Book, limits: RateLimits) -> None:
        self._book = book
        self._tokens, self._clients = Throttle(limits.a_token), Throttle(limits.a_client)
        self._leases: dict[str, _Lease] = {}
        self._strangers = Throttle(limits.a_stranger, "writes with no token from the operator")
        self._writing = threading.Lock()

    def charge_client(self, request: Request) -> None:
        """Count a request against the address that it comes from."""
        self._clients.charge(_address(request))

    def charge_stranger(self, request: Request, size: int) -> None:
        """Count a write of so many bytes likewise. Any thread may call this one."""
        with self._writing:
            self._strangers.charge(_address(request), 1 + size // BYTES_A_WRITE)

    async def admit(self, request: Request, scope: str | None) -> Caller:
        """The caller, whose credential must have this scope."""
        digest, now = presented(request), time.monotonic()
        lease = self._leases.get(digest)
        if lease and lease.is_token:
            self._tokens.charge(digest)
        else:
            self.charge_client(request)
        if not digest:
            raise Trouble("unauthenticated", "send a token as `Authorization: Bearer TOKEN`")
        if lease is None or now > lease.ends:
            if len(self._leases) >= _LEASES_KEPT:
                self._leases.clear()
            # Not in the routes' threads, which a node that hangs can take up.
            reading = asyncio.ensure_future(asyncio.to_thread(look_up, self._book, digest))
            lease = _Lease(reading, now + LEASE_SECONDS, bool(lease and lease.is_token))
            self._leases[digest] = lease
        found = lease.caller
        caller = found.result() if found.done() else await asyncio.shield(found)
        if caller is None or caller.expires < time.time():
            self._leases.pop(digest, None)
            raise Trouble("unauthenticated", "the token is unknown, revoked or expired")
        if caller.token and not lease.is_token:
            self._leases[digest] = lease._replace(is_token=True)
        if scope and scope not in caller.scopes:
            raise Trouble("forbidden", f"that takes the scope `{scope}`")
        return caller


def look_up(book: Book, digest: str) -> Caller | None:
    """Whose the token with this hash is, unless it has been ended. It may have expired."""
    with book.reading() as store:
        keys = keyring(store)
        if token := credentials.find(store, digest):
            if not credentials.fits(token.kind, token.holder, keys):
                return None
            scopes = frozenset(token.scopes.split())
            return Caller(token.holder, token.kind, scopes, token.expires, digest, token.id)
        if not (session := sessions.find(store, digest)):
            return None
    name, expires, chain = session
    if chain is None and keys and keys.is_operator(name):  # an operator acts on every chain
        return Caller(name, "operator", SCOPES["operator"], expires, digest)
    return Caller(name, "wallet", SCOPES["agent"], expires, digest, chain=chain)


def presented(request: Request) -> str:
    """The hash of a request's bearer token, or nothing if it has none."""
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return digest_of(secret.strip()) if scheme.lower() == "bearer" else ""


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


class Needs(SecurityBase):
    """The dependency that gives a route its caller, and says so in the OpenAPI document."""

    model = HTTPBearer(description="A session's token, or one from `claimbook token`.")
    scheme_name = "bearer"

    def __init__(self, scope: str | None) -> None:
        self.scope = scope

    async def __call__(self, request: Request) -> Caller:
        door: Door = request.app.state.door
        return await door.admit(request, self.scope)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _anyone(request: Request) -> None:
    request.app.state.door.charge_client(request)


Served = Annotated[Service, Depends(_service)]
Anyone = Depends(_anyone)
SignedIn = Annotated[Caller, Depends(Needs(None))]
Reader = Annotated[Caller, Depends(Needs("read"))]
Noter = Annotated[Caller, Depends(Needs("note"))]
