"""Jobs that the service knows of: agreements in the book's notes, where the CLI has job files."""

import time
from dataclasses import dataclass, fields
from pathlib import Path
from typing import cast

from claimbook.bridge.parties import offers
from claimbook.bridge.parties.agreements import Agreement, hash_reference
from claimbook.bridge.parties.escrow import Deposit, Escrow
from claimbook.bridge.parties.offers import Offer
from claimbook.bridge.reads.allocations import Found
from claimbook.bridge.reads.lives import lock_of
from claimbook.bridge.terms import Job, State, Terms, allocation_id
from claimbook.ledger import notes
from claimbook.ledger.book import Book
from claimbook.ledger.errors import Refused
from claimbook.ledger.store import Store
from claimbook.service.forms import OfferForm


@dataclass(frozen=True)
class _OnChain:
    id: str
    reference: str
    chain: int
    escrow: str
    token: str
    beneficiary: str
    amount: int
    terms: Terms
    job: Job


def for_planning(found: Found) -> Agreement:
    """All that a `Plan` reads of an agreement. The chain has it, so no job file is needed."""
    name, lock, (chain, escrow) = found.life[0].id, lock_of(found.life), found.deposit.source
    token, job = found.deposit.asset.token, lock.job
    known = _OnChain(name, name, chain, escrow, token, job.beneficiary, job.amount, lock.terms, job)
    return cast("Agreement", known)


def draft(
    book: Book, escrow: Escrow, deposit: Deposit, form: OfferForm, parent: Agreement | None
) -> Agreement:
    """The agreement for an offer. If one was kept of the same offer, it is that very one."""
    offer = Offer(**{f.name: getattr(form, f.name) for f in fields(Offer) if f.name != "source"})
    with book.reading() as store:
        name = allocation_id(deposit.id, hash_reference(offer.reference))
        kept = notes.of_kind(store, name, "agreement").values()
    now = escrow.now()
    same = (
        earlier
        for earlier in map(Agreement.model_validate_json, kept)
        if earlier == offers._draft(escrow, deposit, offer, parent, earlier.drafted, earlier.salt)
    )
    job = next(same, None) or offers._draft(escrow, deposit, offer, parent, now, offers._salt())
    offers._require_time(job, offer)
    if (standing := escrow.standing(job)).conflict:
        raise Refused("this reference is locked already, on other terms: use a new one")
    if standing.state is State.NONE:
        offers._require_lockable(job, False, deposit, Path(), now)
    return job


def keep(store: Store, job: Agreement, author: str) -> bool:
    """Keep an agreement for its parties. Returns whether it is new."""
    body = job.model_dump_json().encode()
    return notes.keep(
        store, job.id, "agreement", job.hash, body, author=author, now=int(time.time())
    )
