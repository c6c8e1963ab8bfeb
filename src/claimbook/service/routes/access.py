"""Signing in and out, and a funder's readers."""

import time
from functools import partial
from importlib.metadata import version

from fastapi import APIRouter, Request
from starlette.concurrency import run_in_threadpool

from claimbook.bridge.reads import deposits
from claimbook.bridge.reads.cut import asset_view, place
from claimbook.bridge.reads.shapes import Page
from claimbook.ledger import assets, credentials
from claimbook.ledger.budgets.state import keyring
from claimbook.ledger.credentials import LEASE_SECONDS, Leave
from claimbook.ledger.errors import BadInput, Refused
from claimbook.ledger.writer import Writer
from claimbook.service import sessions
from claimbook.service.answers import (
    About,
    Challenge,
    Done,
    EscrowInfo,
    Identity,
    ReadGrant,
    Session,
)
from claimbook.service.callers import (
    Anyone,
    Caller,
    Reader,
    Served,
    SignedIn,
    look_up,
    presented,
)
from claimbook.service.forms import ChallengeForm, SignInForm
from claimbook.service.once import Once, owner
from claimbook.service.parts import Service
from claimbook.service.problems import Trouble
from claimbook.service.routes.parameters import PAGE, After, Limit, Party

router = APIRouter(prefix="/api", tags=["access"])
VERSION = version("claimbook")


@router.get("/about", dependencies=[Anyone])
def about(service: Served) -> About:
    """What a page or a client needs before it signs in."""
    with service.book.reading() as store:
        keys = keyring(store)
        listed = store.query(
            "SELECT chain, token, symbol, decimals FROM asset"
            " WHERE chain = ANY(?) AND token = ANY(?) ORDER BY id",
            *(list(service.nodes), service.tokens or [""]),
        )
    return About(
        version=VERSION,
        escrows=[EscrowInfo(**source._asdict()) for source in service.followed],
        tokens=[asset_view(assets.Asset(*row)) for row in listed],
        book=keys.book if keys else None,
        book_key=service.book_key.address if service.book_key else None,
        sender=next((sender.address for sender in service.senders.values()), None),
    )


@router.post("/challenges", dependencies=[Anyone])
def challenge(form: ChallengeForm, service: Served, request: Request) -> Challenge:
    """A message to sign in with. It lasts ten minutes, and serves once."""
    chain = next(iter(service.nodes)) if form.chain is None else form.chain
    if chain not in service.nodes:
        raise BadInput(f"this service follows nothing on chain {chain}")
    origin, now = _origin(service, request), int(time.time())
    return Challenge(message=sessions.challenge(service.pepper, origin, form.address, chain, now))


@router.post("/session", dependencies=[Anyone])
def sign_in(form: SignInForm, service: Served, request: Request, once: Once) -> Session:
    """Open a session of twelve hours.

    Under a random Idempotency-Key of at least 20 characters, it can be repeated while the challenge
    lasts.
    """
    proof = sessions.prove(
        *(service.pepper, _origin(service, request), service.nodes),
        *(form.message, form.signature, int(time.time())),
    )
    token = sessions.new_token(service.pepper, proof, form.signature, once.key)
    once.commit(
        owner(proof.address, proof.chain),
        lambda writer, now: sessions.begin(writer.store, proof, token, now),
        proof.expires,
    )
    if (caller := look_up(service.book, credentials.digest_of(token))) is None:
        raise Trouble("unauthenticated", sessions.SPENT)  # it has signed out, or the key is short
    return Session(token=token, **dict(_identity(caller)))


@router.get("/session")
async def identity(caller: SignedIn) -> Identity:
    """Who the caller is."""
    return _identity(caller)


@router.delete("/session", openapi_extra={"security": [{"bearer": []}]})
async def sign_out(request: Request, once: Once) -> Done:
    """End the caller's session, or revoke its token. Once this returns, no copy accepts it."""
    token = presented(request)  # it owns the key, so that a repeat can be known with the token gone
    try:
        caller: Caller = await request.app.state.door.admit(request, None)
    except Trouble as trouble:
        if trouble.kind != "unauthenticated" or not await run_in_threadpool(once.first, token):
            raise
    else:
        await run_in_threadpool(once.commit, token, partial(_end, caller), caller.expires)
    await run_in_threadpool(time.sleep, LEASE_SECONDS)
    return Done(changed=True)


@router.get("/readers")
def readers(
    caller: Reader, service: Served, after: After = None, limit: Limit = PAGE
) -> Page[ReadGrant]:
    """Whom the caller lets read its deposits, by address."""
    [start] = place(after, 0)
    with service.book.reading() as store:
        found = credentials.readers(store, caller.name, caller.chain, start, limit + 1)
    return _grants(found, limit)


@router.put("/readers/{reader}")
def add_reader(reader: Party, caller: SignedIn, service: Served, once: Once) -> Done:
    """Let an address read the caller's deposits, their allocations and their statements."""
    _require_wallet(caller)
    with service.cut(caller.viewer) as cut:
        if not deposits.deposits(cut, caller.name, None, 1).items:
            raise Refused("only a funder has readers: make a deposit first")

    def add(writer: Writer, now: int) -> bool:
        return credentials.add_reader(writer, caller.name, reader, now, caller.chain)

    return once.write(caller, add)


@router.delete("/readers/{reader}")
def remove_reader(reader: Party, caller: SignedIn, once: Once) -> Done:
    """Take that back."""
    _require_wallet(caller)

    def remove(writer: Writer, now: int) -> bool:
        return credentials.remove_reader(writer, caller.name, reader, now, caller.chain)

    return once.write(caller, remove)


@router.get("/funders")
def funders(
    caller: Reader, service: Served, after: After = None, limit: Limit = PAGE
) -> Page[ReadGrant]:
    """Who lets the caller read their deposits."""
    [start] = place(after, 0)
    with service.book.reading() as store:
        found = credentials.funders(store, caller.name, caller.chain, start, limit + 1)
    return _grants(found, limit)


def _end(caller: Caller, writer: Writer, now: int) -> bool:
    if caller.token:
        credentials.revoke(writer, caller.token, by=caller.name, now=now)
    else:
        sessions.end(writer.store, caller.digest)
    return True


def _identity(caller: Caller) -> Identity:
    return Identity(
        name=caller.name,
        kind=caller.kind,
        scopes=sorted(caller.scopes),
        expires=caller.expires,
        chain=caller.chain,
    )


def _grants(found: list[tuple[int, Leave]], limit: int) -> Page[ReadGrant]:
    return Page[ReadGrant](
        items=[ReadGrant.model_validate(it, from_attributes=True) for _, it in found[:limit]],
        next=str(found[limit - 1][0]) if len(found) > limit else None,
    )


def _origin(service: Service, request: Request) -> str:
    """With a public URL it is that alone, or a page on a user's own loopback could sign in here."""
    return service.public_url or f"http://{request.headers['host'].lower()}"


def _require_wallet(caller: Caller) -> None:
    if caller.token:  # or a token could hand out access that outlives it
        raise Trouble("forbidden", "only a wallet that has signed in chooses its readers")
