"""Drawing up a job, where the earlier drafts are in the book's notes and not in job files."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

from claimbook.bridge.parties import offers
from claimbook.bridge.parties.agreements import Agreement, AnyJob, hash_reference
from claimbook.bridge.parties.escrow import Deposit, Escrow
from claimbook.bridge.parties.offers import Offer
from claimbook.bridge.terms import State, allocation_id
from claimbook.ledger import notes
from claimbook.ledger.book import Book
from claimbook.ledger.errors import Refused
from claimbook.service import keeping
from claimbook.service.callers import Caller
from claimbook.service.forms import OfferForm
from claimbook.service.once import Attempt


def draft(
    book: Book, escrow: Escrow, deposit: Deposit, form: OfferForm, parent: AnyJob | None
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
        if earlier == offers.draft(escrow, deposit, offer, parent, earlier.drafted, earlier.salt)
    )
    job = next(same, None) or offers.draft(escrow, deposit, offer, parent, now, offers.new_salt())
    offers.require_time(job, offer)
    if (standing := escrow.standing(job)).conflict:
        raise Refused("this reference is locked already, on other terms: use a new one")
    if standing.state is State.NONE:
        offers.require_lockable(job, False, deposit, Path(), now)
    return job


def keep(
    once: Attempt, caller: Caller, job: Agreement, again: Callable[[], Agreement]
) -> Agreement:
    """Keep a draft, and give the one that is kept: no other may be locked, or its salt is lost.

    A repeat under the same key may have kept its own meanwhile, which drafting `again` finds.
    """

    def is_kept(drafted: Agreement) -> bool:
        with once.service.book.reading() as store:
            return drafted.hash in notes.of_kind(store, drafted.id, "agreement")

    once.write(
        caller, lambda w, now: keeping.keep_agreement(w.store, job, caller.name, now), job.funder
    )
    if is_kept(job):
        return job
    if is_kept(first := again()):
        return first
    raise Refused("the draft that this Idempotency-Key made has been erased: use a new key")
