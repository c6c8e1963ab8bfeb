"""Relaying: the sender pays the gas of someone else's step, and lends it none of its own rights."""

from dataclasses import replace
from functools import partial

from claimbook.bridge.parties.calls import Call
from claimbook.bridge.parties.times import DAY, HOUR, format_time
from claimbook.bridge.sending import operations
from claimbook.bridge.sending.operations import Operation, Stage
from claimbook.bridge.sending.outbox import Outbox
from claimbook.bridge.terms import Consent, funder_of
from claimbook.ledger.errors import Refused
from claimbook.ledger.store import Store

LONGEST_SIGNATURE = 30 * DAY
"""An operation stays open while its signature works, so that must end."""

ANYONE_MAY = "expire", "collect"
"""The steps that take no signature."""


def funder_behind(call: Call) -> str:
    """Whose money a call is about."""
    named = call.named
    return (
        call.consent.signer
        if "ref" in named
        else funder_of(named.get("id") or named["terms"].deposit)
    )


def relay(outbox: Outbox, call: Call, actor: str, *, insist: bool = False) -> Operation:
    """Send a signed step, a timeout or a collection, unless it is under way or done.

    What failed on chain waits longer each time before it is tried again, unless one `insist`s.
    """
    if call.function == "collect" or not call.signed:
        call = replace(call, consent=Consent())
    # An unsigned step is the step of whoever sends it, and the sender is a manager.
    if not call.signed and call.function not in ANYONE_MAY:
        raise Refused("the call is not signed, so sending it would make it the sender's own step")
    if call.consent.signer == outbox.address:
        raise Refused("the sender relays no step in its own name")
    earlier = partial(_earlier, call, None if insist else outbox.now())
    if found := outbox.durably(earlier):
        return found
    if call.consent.expiry > max(outbox.now(), outbox.escrow.now()) + LONGEST_SIGNATURE:
        raise Refused(
            f"the sender relays no signature that works for over {LONGEST_SIGNATURE // DAY} days"
        )
    # The signature covers the deposit's nonce, but the call's data does not state it.
    if "id" in call.named and call.nonce != outbox.escrow.deposit(call.named["id"]).nonce:
        with outbox.book.reading() as store:
            if found := earlier(store):
                return found
        raise Refused("the step was not signed for the deposit as it now stands: sign it again")
    return outbox.send(call, actor, earlier)


def _earlier(call: Call, now: int | None, store: Store) -> Operation | None:
    digest = operations.digest_of(call)
    same = operations.select(store, "intent = ? ORDER BY id DESC", operations.intent_of(call))
    for each in same:
        # One job can time out twice, in two states, by the very same call.
        done = each.state is Stage.EXECUTED and call.function != "expire"
        if each.in_flight or done or (call.signed and each.digest == digest):
            return each
    failures = [each for each in same if each.state is Stage.VOID]
    if failures and now is not None and not call.signed:
        [(failed,)] = store.query("SELECT time FROM record WHERE position = ?", failures[0].latest)
        if now < (again := failed + HOUR * 4 ** min(len(failures) - 1, 8)):
            raise Refused(
                f"that failed on chain, and is not sent again before {format_time(again)}"
            )
    return None
