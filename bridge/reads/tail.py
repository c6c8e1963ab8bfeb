"""What an escrow has logged beyond the book. It is kept in memory, and nothing is posted of it."""

import math
import threading
import time
from collections import defaultdict
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace

from claimbook.bridge import events as facts
from claimbook.bridge.events import Event
from claimbook.bridge.journal import mark_of, sequence_of
from claimbook.bridge.nodes import tokens
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.nodes.patience import in_background
from claimbook.bridge.reads.lives import lives_of, lock_of, parties_of, played
from claimbook.bridge.sending import booked
from claimbook.bridge.syncing.cursor import Cursor, Source, journal_id, read_cursor
from claimbook.bridge.syncing.reader import Reader, Tip
from claimbook.bridge.terms import funder_of
from claimbook.ledger.assets import Asset
from claimbook.ledger.book import Book
from claimbook.ledger.errors import ClaimbookError, Unavailable
from claimbook.ledger.records import Movement
from claimbook.ledger.store import Store

LONGEST = 50_000
"""A book that is further behind than this many events is shown without them."""
FRESH_SECONDS = 0.25
WAIT_SECONDS = 1.5


@dataclass(frozen=True)
class Tail:
    """An escrow's events from some cut of the book up to a recent block. Nothing changes it."""

    source: Source
    time: int = 0
    """That block's."""
    events: list[Event] = field(default_factory=list)
    movements: dict[int, list[Movement]] = field(default_factory=dict)
    """What each would post, by sequence number."""
    lives: dict[str, list[Event]] = field(default_factory=dict)
    """Each allocation that they touch, from its lock on."""
    by_deposit: dict[str, list[Event]] = field(default_factory=dict)
    assets: dict[str, Asset] = field(default_factory=dict)
    """That of each deposit that they make."""
    deposits_of: dict[str, dict[str, None]] = field(default_factory=dict)
    allocations_of: dict[str, dict[str, None]] = field(default_factory=dict)
    """By address, the ids of what they touch and it is a party to."""


class Watcher:
    """Reads an escrow's tail when someone asks for it, once for all who ask at the same time."""

    def __init__(self, book: Book, node: Node, source: Source) -> None:
        self._book, self._node, self._reader = book, node, Reader(node, source.address)
        self._tail = Tail(source)
        self._lock = threading.Lock()
        self._reading: Future[None] | None = None
        self._began = self._ended = -math.inf
        self._failing = False

    def recent(self) -> Tail:
        """The tail as of just now. A node that is slow or down gives the last one known instead."""
        with self._lock:
            idle = self._reading is None or self._reading.done()
            if idle and time.monotonic() - self._ended > FRESH_SECONDS:
                self._began, self._reading = time.monotonic(), in_background(self._try)
            reading, left = self._reading, self._began + WAIT_SECONDS - time.monotonic()
        if reading and not self._failing and wait([reading], max(0, left)).done:
            reading.result()
        return self._tail

    def read(self) -> Tail:
        """The tail as of now, whatever that takes."""
        old, tip = self._tail, self._reader.tip()
        with self._book.reading() as store:
            journal = journal_id(store, old.source)
            start = read_cursor(store, journal) if journal else Cursor()
        events = self._events(start, tip)
        if events == old.events:
            self._tail = replace(old, time=tip.block.time)
            return self._tail
        known = {asset.token: asset for asset in old.assets.values()}
        deposited = {e.id: e.fact.token for e in events if type(e.fact) is facts.Deposited}
        new = sorted(set(deposited.values()) - known.keys())
        for token, said in zip(new, tokens.describe_all(self._node, new, tip.block), strict=True):
            known[token] = Asset(old.source.chain, token, *said)
        assets = {deposit: known[token] for deposit, token in deposited.items()}
        with self._book.reading() as store:
            lives = _lives(store, journal or 0, events)
        self._tail = _indexed(Tail(old.source, tip.block.time, events, {}, lives, {}, assets))
        return self._tail

    def _try(self) -> None:
        try:
            self.read()
            self._failing = False
        except ClaimbookError:
            self._failing = True  # the follower meets the same trouble, and reports it
        finally:
            self._ended = time.monotonic()

    def _events(self, start: Cursor, tip: Tip) -> list[Event]:
        booked_through = sequence_of(start.mark)
        if start.halted or sequence_of(tip.head.mark) - booked_through > LONGEST:
            return []
        if tip.head.mark == start.mark:
            return []
        kept = [event for event in self._tail.events if event.sequence > booked_through]
        if kept and kept[0].sequence > booked_through + 1:
            kept = []  # a failover took what the book had before them
        if kept and mark_of(kept[-1]) == tip.head.mark:
            return kept
        if kept:
            try:
                self._reader.require_canonical(kept[-1])
                start = Cursor(mark_of(kept[-1]), *kept[-1].provenance[:2])
            except Unavailable:
                kept = []  # a reorg took them
        return kept + [seen.decoded() for batch in self._reader.read(start, tip) for seen in batch]


def _lives(store: Store, journal: int, events: list[Event]) -> dict[str, list[Event]]:
    steps = [event for event in events if type(event.fact) not in facts.OF_A_DEPOSIT]
    ids = list({event.id for event in steps})
    rows = booked.allocations(store, "id = ANY(?) AND journal = ?", ids, journal) if ids else []
    # The book may have taken some of the events in meanwhile.
    lives = {
        name: [event for event in life if event.sequence < events[0].sequence]
        for name, life in lives_of(store, rows).items()
    }
    for event in steps:
        lives.setdefault(event.id, []).append(event)
    return lives


def _indexed(tail: Tail) -> Tail:
    first = tail.events[0].sequence if tail.events else 0
    escrow = played([e for life in tail.lives.values() for e in life if e.sequence < first])
    by_deposit = defaultdict(list)
    for event in tail.events:
        tail.movements[event.sequence] = escrow.apply(event.id, event.fact, event.by, event.time)
        life = tail.lives.get(event.id)
        by_deposit[lock_of(life).terms.deposit if life else event.id].append(event)
        if type(event.fact) is facts.Appointed:
            tail.deposits_of.setdefault(event.fact.manager, {})[event.id] = None
    tail.by_deposit.update(by_deposit)
    for deposit in by_deposit:
        tail.deposits_of.setdefault(funder_of(deposit), {})[deposit] = None
    for name, life in tail.lives.items():
        for party in parties_of(life):
            tail.allocations_of.setdefault(party, {})[name] = None
    return tail
