"""Getting operations mined. Each transaction is committed to the book before any node sees it.

So the book's write lock is the only lock, a crash loses nothing, and any process that has the key
can carry on where another stopped. No node is asked anything while that lock is held.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from claimbook.bridge.abi import checksummed, to_hex
from claimbook.bridge.nodes.node import Rejected, Reverted
from claimbook.bridge.parties.calls import Call
from claimbook.bridge.parties.escrow import Escrow
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.parties.outcomes import foresee
from claimbook.bridge.parties.wallet import Room, unsigned
from claimbook.bridge.sending import attempts, nonces, operations, surcharges
from claimbook.bridge.sending.attempts import GWEI, Attempt, Bid, GasCapReached, GasLimits
from claimbook.bridge.sending.nonces import Account
from claimbook.bridge.sending.operations import IN_FLIGHT, PATIENCE, Operation, Stage
from claimbook.bridge.syncing.cursor import Source, follow
from claimbook.ledger.book import Book
from claimbook.ledger.budgets.decisions import Decision
from claimbook.ledger.budgets.requests import SENDER
from claimbook.ledger.errors import Refused, Unavailable
from claimbook.ledger.store import Store
from claimbook.ledger.writer import Writer

MOST_UNMINED = 64
"""Nodes drop what one account queues beyond about this many."""

Earlier = Callable[[Store], Operation | None]
"""Finds the operation that already answers a request."""
Reserve = Callable[[Writer], Decision]
"""Decides on a hold, in the transaction that stores the operation."""

_T = TypeVar("_T")


class Busy(Unavailable):
    """What is waiting to be mined stands in a call's way."""


class Outbox:
    """One key's transactions to one escrow. Threads and processes may share the key and book."""

    def __init__(
        self, book: Book, escrow: Escrow, key: Key, limits: GasLimits, clock: Callable[[], float]
    ) -> None:
        import eth_account  # noqa: F401 (now, since two threads that load it first can both fail)

        self.book, self.escrow, self.address = book, escrow, key.address
        self._node, self._key, self._limits, self._clock = escrow.node, key, limits, clock
        floor = nonces.used(self._node, key.address, "latest")
        with book.writing() as writer:
            self.journal = follow(writer, Source(escrow.chain, escrow.address))
            self.id = nonces.enlist(writer, escrow.chain, key.address, floor)

    def now(self) -> int:
        """The time by this machine's clock."""
        return int(self._clock())

    def ether(self) -> int:
        """What the key has for gas, in wei."""
        return int(self._node.request("eth_getBalance", self.address, "latest", into=str), 16)

    def durably(self, find: Callable[[Store], _T]) -> _T:
        """What a search finds, once no failover can lose it. Only a writer waits for standbys."""
        with self.book.reading() as store:
            if not (found := find(store)):
                return found
        with self.book.writing() as writer:
            return find(writer.store)

    def send(
        self, call: Call, actor: str, earlier: Earlier, reserve: Reserve | None = None
    ) -> Operation:
        """Simulate a call, store it with its signed transaction, and broadcast that."""
        if found := self.durably(earlier):
            return found
        self._require_ready()
        # Read before the simulation, so that each operation is in either the one or the other.
        mined = nonces.used(self._node, self.address, "latest")
        try:
            bid, surcharge = self._simulate(call)
        except (Refused, Busy):
            if found := self.durably(earlier):  # its twin has been mined meanwhile
                return found
            raise
        with self.book.writing() as writer:
            if found := earlier(writer.store):
                return found
            nonce = nonces.next_nonce(writer.store, self._unfrozen(writer.store))
            self._require_room(writer.store, call, mined)
            decision = reserve(writer) if reserve else None
            if not (decision and decision.outcome.refused):
                if decision:
                    root, gwei = decision.budgets[0], bid.gwei + surcharge
                    attempts.require_share(
                        writer.store, self.id, root, gwei, self.now(), self._limits
                    )
                operation = operations.begin(
                    writer,
                    call,
                    sender=self.id,
                    party=call.consent.signer if call.signed else self.address,
                    nonce=nonce,
                    journal=self.journal,
                    hold=decision.position if decision else None,
                    actor=actor,
                    now=self.now(),
                )
                attempt = self._sign(writer.store, operation, bid, surcharge)
        if decision:
            decision.accepted()  # raised only now, when a refusal is on record
        with suppress(Unavailable):  # `push` sends the same bytes again
            self._broadcast(attempt)
        return operation

    def push(self) -> None:
        """Broadcast again all that is not mined, at a higher fee where it has waited too long."""
        self._require_ready()
        mined = nonces.used(self._node, self.address, "latest")
        waiting = self.durably(
            lambda store: [(op, attempts.of(store, op.id)) for op in self._unmined(store, mined)]
        )
        troubles: list[Unavailable] = []
        market: Bid | None = None
        for operation, (*_, last) in waiting:
            attempt = last
            if self.now() - last.time >= self._limits.raise_after:
                market = market or self._market()
                # Paying more is no help to one that only waits for the nonce before it.
                if operation.nonce == mined or market.fee > last.bid.fee:
                    try:
                        attempt = self._raise(operation, last, market)
                    except GasCapReached as trouble:
                        troubles.append(trouble)
            try:
                self._broadcast(attempt)
            except Rejected as trouble:
                if nonces.used(self._node, self.address, "latest") <= operation.nonce:
                    troubles.append(trouble)
        if troubles:
            raise troubles[0]

    def cancel(self, operation_id: int, actor: str) -> Operation:
        """Outbid an operation with an empty transaction. Whichever of them is mined decides."""
        self._require_ready()
        mined, market = nonces.used(self._node, self.address, "latest"), self._market()
        surcharge = surcharges.surcharge(self._node, b"", market.gas)
        with self.book.writing() as writer:
            self._unfrozen(writer.store)
            operation = operations.find(writer.store, operation_id)
            if operation.sender != self.id:
                raise Refused(f"operation {operation_id} was sent by another key")
            if operation.state is Stage.CANCELLING:
                return operation
            if not operation.in_flight or operation.nonce < mined:
                raise Refused(f"it is too late: the nonce of operation {operation_id} is used")
            last = attempts.of(writer.store, operation.id)[-1]
            bid = market.outbidding(last.bid, self._limits.highest(cancels=True))
            if bid is None:
                raise Refused("a cancellation has to offer more than the fee cap: raise the cap")
            now = self.now()
            operation = operations.move(
                writer, operation, Stage.CANCELLING, {}, now, due=now + PATIENCE, actor=actor
            )
            attempt = self._sign(writer.store, operation, bid, surcharge)
        with suppress(Unavailable):
            self._broadcast(attempt)
        return operation

    def _require_ready(self) -> None:
        with self.book.reading() as store:
            account = self._unfrozen(store)
        if why := nonces.behind(self.book, self._node, account):
            with self.book.writing() as writer:
                nonces.freeze(writer, SENDER, [nonces.account(writer.store, self.id)])
            raise Refused(f"{why}. It is frozen: see `claimbook review`")

    def _unfrozen(self, store: Store) -> Account:
        nonces.require_own_key(store, self.address)
        if (account := nonces.account(store, self.id)).frozen:
            raise Refused("the sender is frozen: see `claimbook review`")
        return account

    def _simulate(self, call: Call) -> tuple[Bid, int]:
        """The bid and surcharge of a call that would change something if it were mined now."""
        rows = foresee(self.escrow, call, self.address)
        if None not in rows:
            raise Refused(next(row.text for row in rows if row))
        try:
            market = Bid.of(unsigned(self._node, self.address, call.escrow, call.data))
        except Reverted:  # some nodes estimate on top of their pool
            raise Busy("another step has come in between: try again") from None
        bid = market.capped(self._limits.highest(cancels=False))
        if bid != market:
            base_fee = Room.latest(self._node).base_fee_per_gas
            if bid.fee < (market.fee if base_fee is None else int(base_fee, 16)):
                raise Unavailable("gas costs more than the sender's fee cap: try again later")
        surcharge = surcharges.surcharge(self._node, call.data, bid.gas)
        if self.ether() < bid.gas * bid.fee + surcharge * GWEI:
            raise Unavailable(f"the sender, {checksummed(self.address)}, is out of ether for gas")
        return bid, surcharge

    def _require_room(self, store: Store, call: Call, mined: int) -> None:
        """A simulation cannot see what is not mined, so no two such calls may be about one job."""
        waiting = self._unmined(store, mined)
        if len(waiting) >= MOST_UNMINED:
            raise Busy(f"{len(waiting)} transactions are waiting to be mined: try again")
        subjects = self._subjects(call)
        for other in waiting:
            if subjects & self._subjects(operations.call_of(store, other)):
                raise Busy("another step on that is waiting to be mined: try again")

    def _subjects(self, call: Call) -> set[tuple[str, int | None]]:
        return {(subject, call.named.get("role")) for subject in call.subjects(self.address)}

    def _unmined(self, store: Store, mined: int) -> list[Operation]:
        where = f"sender = ? AND {IN_FLIGHT} AND nonce >= ? ORDER BY nonce LIMIT {MOST_UNMINED}"
        return operations.select(store, where, self.id, mined)

    def _market(self) -> Bid:
        """Today's fees, with the gas of an empty transaction."""
        return Bid.of(unsigned(self._node, self.address, self.address, b""))

    def _raise(self, operation: Operation, last: Attempt, market: Bid) -> Attempt:
        highest = self._limits.highest(cancels=last.cancels)
        bid = market._replace(gas=last.bid.gas).outbidding(last.bid, highest)
        if bid is None:
            return last
        with self.book.reading() as store:
            data = b"" if last.cancels else operations.call_of(store, operation).data
        surcharge = surcharges.surcharge(self._node, data, bid.gas)
        with self.book.writing() as writer:
            self._unfrozen(writer.store)
            latest = attempts.of(writer.store, operation.id)[-1]
            operation = operations.find(writer.store, operation.id)
            if latest != last or not operation.in_flight:
                return latest  # another process got here first
            return self._sign(writer.store, operation, bid, surcharge)

    def _sign(self, store: Store, operation: Operation, bid: Bid, surcharge: int) -> Attempt:
        cancels = operation.state is Stage.CANCELLING
        fields: dict[str, Any] = {"to": checksummed(self.address)}
        if not cancels:
            call = operations.call_of(store, operation)
            fields = {"to": checksummed(call.escrow), "data": to_hex(call.data)}
        fields |= bid.fields | {"chainId": self.escrow.chain, "nonce": operation.nonce}
        attempt = Attempt(self.now(), cancels, bid, surcharge, self._key.sign_transaction(fields))
        attempts.add(store, self.id, operation.id, attempt, self._limits)
        return attempt

    def _broadcast(self, attempt: Attempt) -> None:
        try:
            self._node.request("eth_sendRawTransaction", to_hex(attempt.raw), retry=False)
        except Reverted:
            pass  # some nodes run it first. If it is never mined, its deadline will show that
        except Rejected:
            # Nodes have many ways to say that they have it already.
            if not self._node.request("eth_getTransactionByHash", attempt.hash):
                raise
