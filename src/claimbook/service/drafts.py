"""Drawing up a job, where the earlier drafts are in the book's notes and not in job files."""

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
from claimbook.service.forms import OfferForm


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
