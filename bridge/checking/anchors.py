"""Anchors: a book's position and hash, put on chain by its key.

The book records which logs it uses, but not its anchors: each would then call for another.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from claimbook.bridge.abi import contract, to_hex
from claimbook.bridge.checking.anchor_log import AnchorLog, Log
from claimbook.bridge.nodes.node import Node, Reverted
from claimbook.bridge.syncing.cursor import BRIDGE
from claimbook.ledger import gaps
from claimbook.ledger.book import Book
from claimbook.ledger.budgets.state import founded, keyring
from claimbook.ledger.errors import BadInput, Broken, Refused, Unavailable
from claimbook.ledger.fundless import fundless
from claimbook.ledger.heads import NO_END, head_through
from claimbook.ledger.records import EMPTY, Head, Record
from claimbook.ledger.replay import NO_POSTING, Illegal, Posting, Replay
from claimbook.ledger.store import Store
from claimbook.ledger.succession import stored_terms

if TYPE_CHECKING:
    from claimbook.bridge.parties.wallet import Wallet

KIND = "anchor_log"

_RETRY_SECONDS = 60


class Anchored(NamedTuple):
    """What a log holds after `anchor`."""

    log: Log
    signer: str
    head: Head
    transaction: str | None
    """None if the log held it already."""

    def to_json(self) -> dict[str, object]:
        """The form that `claimbook anchor --json` prints."""
        return {
            "chain": self.log.chain,
            "anchor_log": self.log.address,
            "signer": self.signer,
            "position": self.head.position,
            "hash": to_hex(self.head.hash),
            "transaction": self.transaction,
        }


class Logs:
    """Adds to a replay the records that say which logs a book uses."""

    def __init__(self, replay: Replay) -> None:
        self.named: dict[Log, None] = {}
        replay.models[KIND] = self._name

    def _name(self, record: Record) -> Posting:
        log = msgspec.json.decode(record.body, type=Log)
        if log in self.named:
            raise Illegal("records of it", 1, 2, f"anchor log {log.address}")
        self.named[log] = None
        return NO_POSTING


def anchor(book: Book, wallet: "Wallet", address: str | None = None) -> Anchored:
    """Anchor the book's head, in the log at this address or else the last that the book took up.

    The wallet holds the book's key. A key that has been replaced anchors the record that replaced
    it, and so points to its successor's list. It is safe to repeat. Raises `Broken`, and anchors
    nothing, if the book does not hold what this key anchored last.
    """
    signer = wallet.key.address
    with book.reading() as store:
        _answers_through(store, signer)
        known = [log for log in logs(store) if log.chain == wallet.node.chain_id]
    if not address and not known:
        raise BadInput(
            f"the book has no anchor log on chain {wallet.node.chain_id}: name one with"
            " --anchor-log, or deploy one with `claimbook deploy --contract anchor-log`"
        )
    log = AnchorLog(wallet.node, address or known[-1].address)

    wallet.catch_up()
    last = log.latest(signer)  # before the book is read, which can then only be further on
    if last and not _holds(book, signer, last):
        raise Broken(f"the book ends before record {last.position}, which {signer} anchored")
    with book.writing() as writer:  # a reader may see a head that a failover then loses
        if log.log not in logs(writer.store):
            writer.append(KIND, msgspec.json.encode(log.log), actor=BRIDGE)
            writer.flush()
        head = _answers_through(writer.store, signer)
    if last and last.position >= head.position:
        return Anchored(log.log, signer, last, None)

    call = contract("AnchorLog").call("anchor", *head, (last or EMPTY).hash)
    with suppress(Reverted):
        if not (receipt := wallet.transact(log.log.address, call)).reverted:
            return Anchored(log.log, signer, head, receipt.transaction_hash)
    raise Unavailable(f"{signer} has a later anchor than {wallet.node.name} showed: try again")


def keep_anchoring(
    book: Book,
    wallet: "Wallet",
    seconds: float,
    stop: threading.Event,
    report: Callable[[Anchored | Unavailable | Refused], None],
    address: str | None = None,
) -> None:
    """Anchor now, and then every so many seconds if the book has grown, until `stop` is set.

    An outage, or a key with too little ether, is reported and tried again. Anything else is raised.
    """
    with book.reading() as store:
        founded(keyring(store))
    while not stop.is_set():
        try:
            report(anchor(book, wallet, address))
            with book.reading() as store:
                key = founded(keyring(store)).key
        except (Unavailable, Refused) as setback:
            report(setback)
            stop.wait(min(seconds, _RETRY_SECONDS))
            continue
        if key != wallet.key.address:
            raise Refused(f"the book's key is now {key}: go on with that key")
        stop.wait(seconds)


def behind(book: Book, nodes: Sequence[Node], addresses: Sequence[str] = ()) -> Head | None:
    """The furthest of the book's own anchors that lies past its end, as after a restore.

    `addresses` names logs that a copy this old may not know of. Raises `Broken` if the book has
    another record where its key last anchored. A log on a chain with no node is passed over.
    """
    with book.reading() as store:
        keys, known = keyring(store), logs(store)
    if keys is None:
        return None
    served = {node.chain_id for node in nodes}
    found = [AnchorLog.find(nodes, log.address, log.chain) for log in known if log.chain in served]
    found += [AnchorLog.find(nodes, address) for address in addresses]
    latest = filter(None, [log.latest(keys.key) for log in found])
    return max((last for last in latest if not _holds(book, keys.key, last)), default=None)


def logs(store: Store) -> list[Log]:
    """The logs that a book uses, in the order that it took them up."""
    used: list[Log] = []
    for _, kind, body in fundless(store, (KIND, gaps.KIND)):
        if kind == KIND:
            used.append(msgspec.json.decode(body, type=Log))
        elif msgspec.json.decode(body, type=gaps.Gap).lost_anchors:
            used.clear()  # they vouch for a history that was lost
    return used


def hash_at(book: Book, position: int) -> bytes | None:
    """The hash of a record, if the book has got that far by now."""
    with book.reading() as store:
        head = head_through(store, position)
    return head.hash if head.position == position else None


def _holds(book: Book, signer: str, anchored: Head) -> bool:
    position, due = anchored
    if (found := hash_at(book, position)) not in (None, due):
        raise Broken(f"record {position} is not the one that {signer} anchored: run reconcile")
    return found is not None


def _answers_through(store: Store, signer: str) -> Head:
    """The last record that a key may anchor."""
    key, end = founded(keyring(store)).key, NO_END
    for term in reversed(stored_terms(store)):
        if term.key == signer:
            return head_through(store, end)
        end = term.since
    raise BadInput(f"the book's key is {key}, not {signer}")
