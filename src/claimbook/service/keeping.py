"""Keeping agreements and results in the book's notes, and purging drafts that came to nothing."""

from claimbook.bridge.parties.agreements import Agreement
from claimbook.bridge.sending import booked
from claimbook.bridge.syncing.cursor import Source, journal_id, read_cursor
from claimbook.ledger import notes
from claimbook.ledger.book import Book
from claimbook.ledger.notes import Note
from claimbook.ledger.store import Store
from claimbook.service.forms import ResultForm

DRAFTS_A_COMMIT = 500


def keep_agreement(store: Store, job: Agreement, author: str, now: int) -> bool:
    """Keep an agreement for its parties. Returns whether it is new."""
    body, place = job.model_dump_json().encode(), (job.chain, job.escrow)
    note = Note(job.id, "agreement", job.hash, author, now, body, *place, lapses=job.claim_by)
    return notes.keep(store, note)


def keep_result(
    store: Store, source: Source, allocation: str, result: ResultForm, author: str, now: int
) -> bool:
    """Keep a result's reference. Returns whether it is new."""
    body = result.reference.encode()
    return notes.keep(store, Note(allocation, "result", result.digest, author, now, body, *source))


def purge_drafts(book: Book, source: Source) -> bool:
    """Erase some drafts that can never be locked. Returns whether there may be more.

    The escrow locks nothing after its claim deadline. So once the book is complete beyond that, a
    lock that it lacks will never come.
    """
    with book.reading() as store:
        if not (journal := journal_id(store, source)) or not _lapsed(store, source, journal):
            return False
    with book.writing() as writer:
        store = writer.store
        for allocation, digest in _lapsed(store, source, journal):
            lock = booked.allocation(store, journal, allocation)
            if lock and booked.terms(store, lock).job.agreement == digest:
                notes.confirm(store, allocation, digest)
            else:
                notes.discard(store, allocation, digest)
    return True


def _lapsed(store: Store, source: Source, journal: int) -> list[tuple[str, str]]:
    return notes.lapsed(store, *source, read_cursor(store, journal).final_time, DRAFTS_A_COMMIT)
