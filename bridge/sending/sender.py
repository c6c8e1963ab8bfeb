"""The sender, as its callers see it."""

import threading
import time
from collections.abc import Callable, Collection
from pathlib import Path

from claimbook.bridge.abi import checksummed, parse_address
from claimbook.bridge.parties.agreements import Agreement
from claimbook.bridge.parties.calls import Call
from claimbook.bridge.parties.escrow import Escrow
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.parties.offers import Offer, agree
from claimbook.bridge.parties.plans import JOBS
from claimbook.bridge.parties.wallet import TIMEOUT, Unknown
from claimbook.bridge.sending import (
    attempts,
    booked,
    evidence,
    hiring,
    nonces,
    operations,
    relaying,
    strays,
)
from claimbook.bridge.sending.attempts import GasLimits
from claimbook.bridge.sending.keeper import Keeper, due_calls
from claimbook.bridge.sending.mandates import party_name
from claimbook.bridge.sending.operations import Operation, Stage
from claimbook.bridge.sending.outbox import Outbox
from claimbook.bridge.terms import funder_of
from claimbook.ledger.book import Book
from claimbook.ledger.budgets.requests import SENDER
from claimbook.ledger.errors import BadInput, ClaimbookError, Refused

INTERVAL = 2.0
"""Seconds between ticks. With nothing in flight, a tick costs two requests to the node."""
KEEP_EVERY = 30
"""Seconds between the keeper's rounds."""


class Sender:
    """Hires, relays and keeps time on one escrow, for the funders that are listed.

    All its state is in the book, so any number of threads, processes and machines may run it with
    one key. Something else must keep the book in sync: outcomes are read from there.
    """

    def __init__(
        self,
        book: Book,
        escrow: Escrow,
        key: Key,
        *,
        funders: Collection[str],
        limits: GasLimits,
        keeper: bool = True,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._funders = frozenset(map(parse_address, funders))
        if not self._funders:
            raise BadInput("the sender serves only the funders that are listed: list one")
        self.address = key.address
        self.trouble: str | None = None
        """What went wrong in the latest tick of `run`, if anything did."""
        self._book, self._escrow = book, escrow
        self._outbox = Outbox(book, escrow, key, limits, clock)
        self._keeper = Keeper(self._outbox, self._funders) if keeper else None
        self._kept = 0

    def draft(
        self,
        deposit: str,
        offer: Offer,
        *,
        folder: str | Path = JOBS,
        parent: Agreement | None = None,
    ) -> Agreement:
        """Write the job file for a hire, or read it if an earlier run did. It sends nothing."""
        return agree(self._escrow, self._escrow.deposit(deposit), [offer], Path(folder), parent)[0]

    def hire(
        self, budget: int, job: Agreement, *, spender: str, key: str | None = None
    ) -> Operation:
        """Lock a job out of a hiring budget. Hiring it again returns the same operation.

        It raises `Denied` if the budget refuses. With a request `key`, that refusal is final too.
        The sender has no key to sign receipts with: `Budgets.hire` adds them.
        """
        spender = party_name(spender)
        if earlier := hiring.hired(self._outbox, budget, job, spender):
            return earlier
        self._require_served(job.chain, job.escrow, job.funder)
        return hiring.hire(self._outbox, budget, job, spender, key)

    def relay(self, call: Call) -> Operation:
        """Send a step for its signer. Relaying it again returns the same operation."""
        self._require_served(call.chain, call.escrow, relaying.funder_behind(call))
        return relaying.relay(self._outbox, call, call.consent.signer if call.signed else SENDER)

    def deliver(self, call: Call, timeout: float = TIMEOUT) -> str:
        """As a `Courier`: relay a call, and wait until it is mined."""
        operation, started = self.relay(call), time.monotonic()
        while not (transaction := self.transaction(operation.id)):
            if self.operation(operation.id).state is Stage.VOID:
                raise Refused(f"operation {operation.id} was not executed, and never can be")
            if (waited := time.monotonic() - started) > timeout:
                raise Unknown(f"operation {operation.id} is not mined after {timeout:g} s")
            time.sleep(min(max(waited / 4, 0.005), INTERVAL))
        return transaction

    def operation(self, operation: int) -> Operation:
        """Where an operation stands in the book."""
        with self._book.reading() as store:
            return operations.find(store, operation)

    def transaction(self, operation: int) -> str | None:
        """The hash of the mined transaction with an operation's call. It may not be final."""
        with self._book.reading() as store:
            tried = attempts.of(store, operations.find(store, operation).id)
        found = evidence.mined(self._escrow.node, [each for each in tried if not each.cancels])
        return found[0].hash if found else None

    def cancel(self, operation: int, actor: str) -> Operation:
        """Outbid an operation at its nonce. Either may land, so the evidence still decides."""
        return self._outbox.cancel(operation, actor)

    def nudge(self, allocation: str, actor: str) -> list[Operation]:
        """Send an allocation's timeout or collections now, even if they have failed before."""
        with self._book.reading() as store:
            if not (found := booked.allocation(store, self._outbox.journal, allocation.lower())):
                raise Refused("the book has no such allocation on this escrow")
            job = booked.terms(store, found)
        self._require_served(self._escrow.chain, self._escrow.address, funder_of(job.terms.deposit))
        sent, refusals = [], []
        for call in due_calls(self._escrow, [job]):
            try:
                sent.append(relaying.relay(self._outbox, call, actor, insist=True))
            except Refused as refusal:  # one payee's failure holds up no other
                refusals.append(refusal)
        if not sent:
            raise refusals[0] if refusals else Refused("nothing is due: the book may be behind")
        return sent

    def serves(self, funder: str) -> bool:
        """Whether a funder is listed."""
        return funder.lower() in self._funders

    def ether(self) -> int:
        """What the key has for gas, in wei."""
        return self._outbox.ether()

    def tick(self) -> list[Operation]:
        """Take in the evidence, push what is not mined, and keep time. Returns what moved on."""
        moved = self._take_in()
        self._send()
        return moved

    def run(
        self,
        stop: threading.Event,
        on_news: Callable[[list[Operation], str | None], None] = lambda _moved, _trouble: None,
        interval: float = INTERVAL,
    ) -> None:
        """Tick until told to stop. No expected error ends it."""
        while not stop.is_set():
            before, moved = self.trouble, []
            try:
                moved = self._take_in()
                self._send()
                self.trouble = None
            except ClaimbookError as error:
                self.trouble = str(error)
            if moved or self.trouble != before:
                on_news(moved, self.trouble)
            stop.wait(interval)

    def _take_in(self) -> list[Operation]:
        outbox, node = self._outbox, self._escrow.node
        with self._book.reading() as store:
            account = nonces.account(store, outbox.id)
        strays.file(self._book, account)
        return evidence.conclude(self._book, node, account, outbox.journal, outbox.now())

    def _send(self) -> None:
        self._outbox.push()
        if self._keeper and abs((now := self._outbox.now()) - self._kept) >= KEEP_EVERY:
            self._kept = now
            self._keeper.keep()

    def _require_served(self, chain: int, escrow: str, funder: str) -> None:
        self._escrow.require_here(chain, escrow, "the call")
        if not self.serves(funder):
            raise Refused(f"this sender does not serve the funder {checksummed(funder)}")
