"""A stray is a finalized lock by a sender's key that no hold explains.

The book keeps it like any event. It means that the key is used elsewhere, or that the book has lost
decisions, and a budget may then have more left than it should.
"""

from claimbook.bridge.events import Locked, decode
from claimbook.bridge.sending import nonces, operations
from claimbook.bridge.sending.nonces import Account
from claimbook.bridge.sending.operations import Stage
from claimbook.ledger import records
from claimbook.ledger.book import Book
from claimbook.ledger.errors import Refused
from claimbook.ledger.store import Store


def unfiled(store: Store, sender: Account) -> list[tuple[int, int]]:
    """The position and time of each stray in the part of the history that is not searched yet."""
    [(searched,)] = store.query("SELECT position FROM watch WHERE sender = ?", sender.id)
    rows = store.query(
        "SELECT position, time, body FROM record WHERE position > ? AND kind = 'locked'"
        " AND actor = ? AND (SELECT chain FROM journal WHERE id = record.journal) = ?",
        *(searched, sender.address, sender.chain),
    )
    return [(at, time) for at, time, body in rows if not _explained(store, sender, at, body)]


def file(book: Book, sender: Account) -> None:
    """Keep what `unfiled` finds, so that nobody has to search that far back again."""
    with book.reading() as store:
        [(searched,)] = store.query("SELECT position FROM watch WHERE sender = ?", sender.id)
        head, found = records.head(store).position, unfiled(store, sender)
    if head == searched:
        return
    with book.writing() as writer:
        if writer.store.query(
            "UPDATE watch SET position = ? WHERE sender = ? AND position = ? RETURNING sender",
            *(head, sender.id, searched),
        ):
            writer.store.insert("stray", ("position", "time"), found)


def acknowledge(book: Book, position: int, actor: str) -> None:
    """Record that an operator has looked into a stray. That moves no money."""
    with book.reading() as store:
        senders = nonces.accounts(store)
    for sender in senders:
        file(book, sender)
    with book.writing() as writer:
        rows = 0 < position < 2**63 and writer.store.query(
            "SELECT sender.id FROM stray JOIN record USING (position)"
            " JOIN journal ON journal.id = record.journal"
            " JOIN sender ON sender.address = actor AND sender.chain = journal.chain"
            " WHERE position = ? AND acknowledged IS NULL",
            position,
        )
        if not rows:
            raise Refused(f"record {position} is not an unexplained event")
        noted = nonces.record(writer, rows[0][0], "acknowledge", actor, event=position)
        writer.store.query("UPDATE stray SET acknowledged = ? WHERE position = ?", noted, position)


def _explained(store: Store, sender: Account, position: int, body: bytes) -> bool:
    event = decode(body)
    where = "allocation = ? AND sender = ? AND id < ?"
    for hire in operations.select(store, where, event.id, sender.id, position):
        call = operations.call_of(store, hire)
        return hire.state is not Stage.VOID and event.fact == Locked(
            call.named["terms"], *call.jobs
        )
    return False
