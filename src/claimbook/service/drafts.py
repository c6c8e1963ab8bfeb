"""Drawing up a job, where the earlier drafts are in the book's notes and not in job files."""

from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

from claimbook.bridge.parties import offers
from claimbook.bridge.parties.agreements import Agreement, AnyJob, hash_reference
from claimbook.bridge.parties.escrow import Deposit, Escrow
from claimbook.bridge.parties.offers import Offer
from claimbook.bridge.sending import operations
from claimbook.bridge.sending.operations import Stage
from claimbook.bridge.terms import State, allocation_id
from claimbook.ledger import notes
from claimbook.ledger.book import Book
from claimbook.ledger.errors import Refused
from claimbook.ledger.store import Store
from claimbook.ledger.writer import Writer
from claimbook.service import keeping
from claimbook.service.callers import Caller
from claimbook.service.forms import OfferForm
from claimbook.service.once import Attempt


class Offered(NamedTuple):
    """A job that is offered out of a deposit."""

    escrow: Escrow
    deposit: Deposit
    form: OfferForm

    @property
    def offer(self) -> Offer:
        """What its form says."""
        names = (field.name for field in fields(Offer) if field.name != "source")
        return Offer(**{name: getattr(self.form, name) for name in names})

    @property
    def allocation(self) -> str:
        """The job's id."""
        return allocation_id(self.deposit.id, hash_reference(self.form.reference))

    def gave(self, job: Agreement) -> bool:
        """Whether that is a draft of this very offer, whenever it was made."""
        again = offers.draft(self.escrow, self.deposit, self.offer, None, job.drafted, job.salt)
        return job == again.model_copy(update={"parent": self.form.parent})

    def kept(self, store: Store) -> Agreement | None:
        """Its draft, if the book has one."""
        bodies = notes.of_kind(store, self.allocation, "agreement").values()
        return next(filter(self.gave, map(Agreement.model_validate_json, bodies)), None)


def draft(book: Book, offered: Offered, parent: AnyJob | None) -> Agreement:
    """The agreement for an offer. If one was kept of the same offer, it is that very one."""
    escrow, deposit, offer = offered.escrow, offered.deposit, offered.offer
    with book.reading() as store:
        kept = offered.kept(store)
    now = escrow.now()
    job = kept or offers.draft(escrow, deposit, offer, parent, now, offers.new_salt())
    offers.require_time(job, offer)
    if (standing := escrow.standing(job)).conflict:
        with book.reading() as store:
            if not kept and (meanwhile := offered.kept(store)):  # a repeat has overtaken this one
                return meanwhile
        # An agreement can be erased, so the job that is locked may be of this very offer.
        raise Refused(
            f"this reference is locked already, as {job.id}: use a new one only for another job"
        )
    if standing.state is State.NONE:
        offers.require_lockable(job, False, deposit, Path(), now)
    return job


def hired(book: Book, offered: Offered) -> Agreement | None:
    """The agreement on which an offer has been hired, whether or not it could be hired now."""
    name = offered.allocation
    with book.reading() as store:
        for operation in operations.select(store, "allocation = ?", name):
            digest = operations.call_of(store, operation).jobs[0].agreement
            if body := notes.find(store, "agreement", {name: digest}).get(name):
                return job if offered.gave(job := Agreement.model_validate_json(body)) else None
            if operation.state is not Stage.VOID:
                raise Refused(
                    f"that reference is hired, as {name}, and its agreement has been erased:"
                    " use a new one only for another job"
                )
    return None


def keep(once: Attempt, caller: Caller, offered: Offered, job: Agreement) -> Agreement:
    """Keep a draft, and give the one that is kept: no other may be locked, or its salt is lost.

    A repeat may have kept its own meanwhile, and one offer has one draft.
    """

    def unless_kept(writer: Writer, now: int) -> bool:
        store = writer.store
        return not offered.kept(store) and keeping.keep_agreement(store, job, caller.name, now)

    once.write(caller, unless_kept, job.funder)
    with once.service.book.reading() as store:
        if kept := offered.kept(store):
            return kept
    raise Refused("the draft that this request made has been erased: use a new Idempotency-Key")
