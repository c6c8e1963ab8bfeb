"""Making a book of a backup. The chain's events come back by syncing, and nothing else does."""

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from claimbook.bridge.checking import anchors
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.sending import nonces
from claimbook.ledger import gaps
from claimbook.ledger.backups import SEAL
from claimbook.ledger.book import Book
from claimbook.ledger.budgets.requests import SWEEP
from claimbook.ledger.budgets.state import keyring
from claimbook.ledger.copying import Progress, closed, copy
from claimbook.ledger.errors import BadInput, Broken, Refused
from claimbook.ledger.writer import Writer


class Restored(NamedTuple):
    """A book that was restored, and what in it waits for the operator."""

    book: str
    after: int
    """The backup's last record."""
    position: int
    """The record of the gap."""
    frozen: bool
    senders: list[int]
    lost_anchors: bool


def restore(
    backup: Book,
    location: str | os.PathLike[str],
    nodes: Sequence[Node] = (),
    *,
    anchor_logs: Sequence[str] = (),
    accept_loss: int | None = None,
    on_progress: Progress | None = None,
) -> Restored:
    """Fill an empty book, record the gap, and freeze budgets, tokens and senders, in one commit.

    A backup that is behind its own anchor or its sender's nonce is refused, unless `accept_loss` is
    its last position. `anchor_logs` names logs that the book may have taken up after the backup.
    """
    if closed(backup) != SEAL:
        raise BadInput(f"{backup.name} is not a backup: make one with `claimbook book backup`")
    after = backup.head().position
    if accept_loss not in (None, after):
        raise BadInput(f"the backup ends at record {after}, not at {accept_loss}")
    if anchor_logs and not nodes:
        raise BadInput("an anchor log is read from a node: give --rpc URL")
    anchored, sent = _signs_of_loss(backup, nodes, anchor_logs)
    if (anchored or sent) and accept_loss is None:
        raise Refused(
            f"the backup is behind the chain: {'; '.join(anchored + sent)}. Restore a later one."
            " If there is none, stop all that uses the book's keys, and run this again with"
            f" --accept-loss {after}: all stays frozen until you confirm it"
        )

    gap, now = gaps.Gap(after, bool(anchored), bool(sent)), int(time.time())
    with Book.open(location, create=True) as book, book.writing() as empty:
        store = empty.store
        with backup.reading() as cut:
            copy(cut, store, on_progress)
        writer = Writer(store)  # the history now ends where the backup's does
        gaps.freeze(writer, now)
        nonces.freeze(writer, SWEEP)
        position = gaps.record(writer, gap, now)
        writer.flush()
        frozen, senders = bool(keyring(store)), [each.id for each in nonces.accounts(store)]
    return Restored(book.name, after, position, frozen, senders, gap.lost_anchors)


def require_current(book: Book, nodes: Sequence[Node]) -> None:
    """Raise `Broken` if these nodes show a book to be an old copy, whose budgets are still live."""
    if anchor := anchors.behind(book, nodes):
        raise Broken(
            f"the book's key has anchored record {anchor.position}, and the book ends before"
            " it: it is an old copy. Back it up, and restore that"
        )
    for node in nodes:
        nonces.require_not_behind(book, node)


def _signs_of_loss(
    backup: Book, nodes: Sequence[Node], anchor_logs: Sequence[str]
) -> tuple[list[str], list[str]]:
    """In what ways the backup is behind its anchors, and behind its senders."""
    with backup.reading() as store:
        senders, logs = nonces.accounts(store), anchors.logs(store)
    serving = {node.chain_id: node for node in nodes}
    chains = {each.chain for each in senders} | {each.chain for each in logs}
    if unserved := chains - serving.keys():
        raise BadInput(f"the book anchors or sends on chain {min(unserved)}: give --rpc URL for it")
    try:
        anchor = anchors.behind(backup, nodes, anchor_logs)
        anchored = [f"its key has anchored record {anchor.position}"] if anchor else []
    except Broken:
        anchored = ["its key has anchored another history"]
    sent = [
        f"the sender {each.address} has used nonces that it knows nothing of"
        for each in senders
        if nonces.behind(backup, serving[each.chain], each)
    ]
    return anchored, sent
