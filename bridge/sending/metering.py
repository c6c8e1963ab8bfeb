"""Metering to money: a budget is bound to a locked allocation, and its total becomes one claim."""

from typing import TYPE_CHECKING

from claimbook.bridge.parties.agreements import Agreement
from claimbook.bridge.parties.money import Amount, Token, Units
from claimbook.bridge.parties.outcomes import Report
from claimbook.bridge.parties.plans import Result
from claimbook.bridge.parties.times import HOUR
from claimbook.bridge.sending import booked
from claimbook.bridge.sending.mandates import party_name
from claimbook.bridge.syncing.cursor import Source, journal_id
from claimbook.bridge.terms import State, funder_of
from claimbook.ledger import assets
from claimbook.ledger.book import Book
from claimbook.ledger.budgets import request_keys, state
from claimbook.ledger.budgets.decisions import Denied
from claimbook.ledger.budgets.desk import Desk
from claimbook.ledger.budgets.requests import Ask, Close, Grant, Metering
from claimbook.ledger.errors import Refused

if TYPE_CHECKING:
    from claimbook.bridge.parties.client import Client

TIME_TO_CLAIM = HOUR
"""How long before the claim deadline a budget expires, unless it says otherwise."""


def metering_grant(
    book: Book,
    source: Source,
    allocation: str,
    *,
    grantor: str,
    spender: str,
    meter: str | None = None,
    ceiling: Amount | None = None,
    expires: int | None = None,
    calls: int | None = None,
    key: str | None = None,
) -> Ask:
    """The request for a budget on an allocation, whose terms come from the book and not the caller.

    Unless they are given, the meter is the beneficiary and the ceiling is the whole amount.
    """
    grantor = party_name(grantor)
    with book.reading() as store:
        found = booked.allocation(store, journal_id(store, source) or 0, allocation.lower())
        if found is None:
            raise Refused("the allocation is not in the book: its lock may not be final yet")
        locked, keys = booked.terms(store, found), state.founded(state.keyring(store))
        [(asset, manager)] = store.query(
            "SELECT asset, manager FROM deposit JOIN fund ON fund.id = fund WHERE fund = ?",
            found.fund,
        )
        token = Token.of(assets.registry(store)[asset])
        first = request_keys.first(store, grantor, key)
        asked = first and state.body(store, first).request
    job = locked.job
    grant = Grant(
        asset=asset,
        ceiling=f"{job.amount if ceiling is None else token.units(ceiling):d}",
        spender=party_name(spender),
        meter=party_name(meter or job.beneficiary),
        expires=job.claim_by - TIME_TO_CLAIM if expires is None else expires,
        calls=calls,
        binding=Metering(*source, found.id, str(job.amount), job.claim_by),
    )
    if grant != asked:  # a repeat gets its first outcome, whatever has happened since
        parties = funder_of(locked.terms.deposit), manager, found.beneficiary
        if grantor not in parties and not keys.is_operator(grantor):
            raise Refused("only a party to the allocation, or an operator, can bind a budget to it")
        if found.state != "locked":
            raise Refused(f"the allocation is {found.state} already")
    return Ask(grantor, grant, key)


def metered_total(book: Book, desk: Desk, source: Source, allocation: str, actor: str) -> Units:
    """Close an allocation's budgets, and return what they committed. It is the same ever after."""
    with book.reading() as store:
        roots = state.bound_to(store, state.place(*source, allocation.lower()))
        operator = state.founded(state.keyring(store)).is_operator(actor)
    own = [root for root in roots if operator or actor in (root.grantor, root.meter)]
    if not own:
        raise Refused("the caller neither granted nor meters a budget on that allocation")
    if not own[0].closed:
        try:
            desk.decide(Ask(actor, Close(own[0].id))).accepted()
        except Denied as denial:
            if denial.reason != "closed":  # or else another caller has just closed it
                raise
    with book.reading() as store:
        closed = state.budget(store, own[0].id).closed
        assert closed
        return Units(state.body(store, closed).outcome.claim)


def claim_metered(
    book: Book, desk: Desk, client: "Client", job: Agreement, *, result: Result = None
) -> Report:
    """As beneficiary, claim the committed total. What is still held is not claimed."""
    # Closing cannot be undone, so it waits for what can be checked first.
    if client.address != job.beneficiary:
        raise Refused("only the job's beneficiary can claim it")
    if client.escrow.standing(job).state is State.NONE:
        raise Refused("nothing is locked on the terms of that job file")
    total = metered_total(book, desk, Source(job.chain, job.escrow), job.id, client.address)
    return client.claim(job, total, result=result)
