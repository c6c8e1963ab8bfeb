"""Getting a call on chain: what any courier must do, and the plain way, with a key's ether."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Protocol

import msgspec

from claimbook.bridge.abi import checksummed, to_hex
from claimbook.bridge.events import Log
from claimbook.bridge.nodes.node import Node, Quantity, Rejected, Reverted
from claimbook.bridge.parties.calls import Call
from claimbook.bridge.parties.flights import Flight
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.sending.attempts import GWEI, MAX_FEE, Bid, checked_fee_cap
from claimbook.bridge.sending.surcharges import surcharge
from claimbook.ledger.amounts import format_amount
from claimbook.ledger.errors import Refused, Unavailable

TIMEOUT = 180.0
"""How many seconds to wait for a transaction to be mined."""

MOST_GAS = 2**24  # for one transaction, by EIP-7825
SPARE_GAS = 310_000
"""What the escrow wants left for a transfer that starts to fail after the gas was estimated."""
_Uint256 = Annotated[str, msgspec.Meta(pattern=r"^0x[0-9a-fA-F]{1,64}\Z")]
_NONCE_TRIES = 8
_RESEND_SECONDS = 15
_RAISE_SECONDS = 60
_NONCE_LOCKS = [threading.Lock() for _ in range(64)]


class Courier(Protocol):
    """Whatever gets a call on chain: a wallet, a relay, a durable sender."""

    def deliver(self, call: Call) -> str:
        """Return the hash of the mined transaction that carried the call, or raise `Unknown`.

        The client takes no courier's word for the outcome. It reads the escrow's events itself.
        """


class Unknown(Unavailable):
    """A transaction was sent, and may or may not land. Repeating the request is safe."""

    def __init__(self, why: str) -> None:
        super().__init__(f"the outcome is unknown: {why}. It is safe to run this again")


class Receipt(msgspec.Struct, rename="camel"):
    """What a mined transaction left."""

    transaction_hash: str
    status: Quantity
    logs: list[Log]
    contract_address: str | None = None

    @property
    def reverted(self) -> bool:
        """Whether it failed. If not, only an event says that it did what was meant."""
        return int(self.status, 16) == 0


class Room(msgspec.Struct, rename="camel"):
    """What a block's header says of the room in a block, and of its price."""

    gas_limit: Quantity
    base_fee_per_gas: Quantity | None = None

    @staticmethod
    def latest(node: Node) -> "Room":
        """As of the latest block."""
        room: Room = node.request("eth_getBlockByNumber", "latest", False, into=Room)
        return room

    @property
    def gas(self) -> int:
        """The most that one transaction can use."""
        return min(int(self.gas_limit, 16), MOST_GAS)


def receipt_of(node: Node, transaction: str) -> Receipt | None:
    """A transaction's receipt, once it is mined."""
    found: Receipt | None = node.request(
        "eth_getTransactionReceipt", transaction, into=Receipt | None
    )
    return found


def unsigned(node: Node, sender: str, to: str | None, data: bytes) -> dict[str, Any]:
    """A transaction with its gas and fees, but no nonce. Raises `Reverted` if it would fail."""
    fields: dict[str, Any] = {"data": to_hex(data)} | ({"to": checksummed(to)} if to else {})
    estimate = _number(node, "eth_estimateGas", fields | {"from": sender})
    room = Room.latest(node)
    bid = _market(node, room, min(estimate * 5 // 4 + SPARE_GAS, room.gas))
    return fields | {"chainId": node.chain_id} | bid.fields


def _market(node: Node, room: Room, gas: int) -> Bid:
    if room.base_fee_per_gas is None:
        return Bid(gas, _number(node, "eth_gasPrice"), None)
    base_fee = int(room.base_fee_per_gas, 16)
    try:
        tip = _number(node, "eth_maxPriorityFeePerGas")
    except Rejected:
        tip = max(_number(node, "eth_gasPrice") - base_fee, 0)
    return Bid(gas, 2 * base_fee + tip, tip)


class Wallet:
    """A key that sends its own transactions, and outbids those that wait. Threads may share it.

    A transaction that outlasts the timeout is noted in `folder`, so that a later run can outbid it.
    """

    def __init__(
        self,
        node: Node,
        key: Key,
        timeout: float = TIMEOUT,
        *,
        max_fee: int = MAX_FEE,
        folder: Path | None = None,
    ) -> None:
        self.node = node
        self.key = key
        self.timeout = timeout
        self.max_fee = checked_fee_cap(max_fee)
        self.folder = folder

    def deliver(self, call: Call) -> str:
        """Send a call and pay for its gas."""
        return self.transact(call.escrow, call.data).transaction_hash

    def transact(self, to: str | None, data: bytes) -> Receipt:
        """Send a transaction, or with no `to` deploy a contract, and wait until it is mined."""
        for _ in range(_NONCE_TRIES):
            if receipt := self.attempt(to, data):
                return receipt
        raise Unavailable(f"another program keeps taking the nonces of {self.key.address}")

    def attempt(self, to: str | None, data: bytes, nonce: int | None = None) -> Receipt | None:
        """The same at one nonce, by default the next. None means that another has taken it."""
        transaction = self._affordable(to, data)
        with _NONCE_LOCKS[hash(self.key.address) % len(_NONCE_LOCKS)]:
            nonce = self._count("pending") if nonce is None else nonce
            flight = Flight(self.key, transaction | {"nonce": nonce})
            taken = self._offer(flight)
        return self._await(flight) if taken else None

    def catch_up(self) -> None:
        """Wait for what this key has sent already, so that what is read next includes it.

        What another program sent is only waited for, and never replaced.
        """
        # Some nodes leave a transaction that offers less than the base fee out of "pending".
        sent, nonce = self._count("pending"), self._count("latest")
        while flight := self._left(nonce):
            self._raise(flight)
            self._await(flight)
            nonce += 1
        if not any(self._count("latest") >= sent for _ in self._polls()):
            raise Unknown(f"an earlier transaction from {self.key.address} is not mined yet")
        if any_note := self._note("*"):
            for note in any_note.parent.glob(any_note.name):
                note.unlink(missing_ok=True)

    def _affordable(self, to: str | None, data: bytes) -> dict[str, Any]:
        transaction = unsigned(self.node, self.key.address, to, data)
        bid = Bid.of(transaction)
        price = bid.fee if bid.tip is None else (bid.fee + bid.tip) // 2  # the base fee and the tip
        if price > self.max_fee:
            raise Unavailable(
                f"gas costs {format_amount(price, 9)} gwei, which is above the fee cap of "
                f"{format_amount(self.max_fee, 9)}: wait, or raise --max-fee"
            )
        bid = bid.capped(self.max_fee)
        cost = bid.gas * bid.fee + surcharge(self.node, data, bid.gas) * GWEI
        ether = _number(self.node, "eth_getBalance", self.key.address, "latest")
        if ether < cost:
            raise Refused(
                f"{checksummed(self.key.address)} has {format_amount(ether, 18)} ether and gas may "
                f"cost {format_amount(cost, 18)}: send it some. A party can also sign its step for "
                "someone else to send"
            )
        return transaction | bid.fields

    def _offer(self, flight: Flight) -> bool:
        """Broadcast. False means that another transaction holds the nonce."""
        try:
            self._broadcast(flight)
        except Rejected:
            # "Nonce too low" is also the answer to a transaction that has already arrived.
            if self.node.request("eth_getTransactionByHash", flight.hash):
                return True
            if self._count("pending") > flight.nonce:
                return False
            raise
        except Unavailable:
            pass  # only the reply may have been lost
        return True

    def _await(self, flight: Flight) -> Receipt | None:
        """The receipt, or none if another transaction was mined in its place."""
        pause = min(_RESEND_SECONDS, self.timeout / 3)
        patience = min(_RAISE_SECONDS, max(self.timeout / 2, 1))
        resend_at, raise_at = time.monotonic() + pause, time.monotonic() + patience
        overtaken = False
        try:
            for _ in self._polls():
                with suppress(Unavailable, Reverted):
                    receipts = (receipt_of(self.node, each) for each in reversed(flight.hashes))
                    if receipt := next(filter(None, receipts), None):
                        return receipt
                    if time.monotonic() < resend_at:
                        continue
                    if overtaken:  # since the last round, which gave a lagging node time
                        return None
                    resend_at = time.monotonic() + pause
                    overtaken = self._count("latest") > flight.nonce
                    if not overtaken and time.monotonic() >= raise_at:
                        raise_at = time.monotonic() + patience
                        self._raise(flight)
                    self._broadcast(flight)
            raise Unknown(
                f"transaction {flight.hash} has no receipt after {self.timeout:g} s, and offers "
                f"{format_amount(flight.bid.fee, 9)} gwei under a fee cap of "
                f"{format_amount(self.max_fee, 9)}"
            )
        except (Unknown, KeyboardInterrupt, SystemExit):
            if note := self._note(flight.nonce):
                flight.keep(note)
            raise

    def _raise(self, flight: Flight) -> None:
        """Replace a transaction with a dearer one, if the cap and the node allow it."""
        market = _market(self.node, Room.latest(self.node), flight.bid.gas)
        if not (bid := market.outbidding(flight.bid, self.max_fee)):
            return
        earlier = flight.fields
        flight.sign(earlier | bid.fields)
        try:
            self._broadcast(flight)
        except (Rejected, Reverted):
            flight.sign(earlier)  # as when the key cannot afford more
        except Unavailable:
            pass  # only the reply may have been lost

    def _broadcast(self, flight: Flight) -> None:
        self.node.request("eth_sendRawTransaction", to_hex(flight.raw), retry=False)

    def _left(self, nonce: int) -> Flight | None:
        """The transaction that an earlier run left at a nonce, unless the node has dropped it."""
        note = self._note(nonce)
        flight = note and Flight.recall(note, self.key)
        if not flight or (flight.fields["chainId"], flight.nonce) != (self.node.chain_id, nonce):
            return None
        known = (self.node.request("eth_getTransactionByHash", each) for each in flight.hashes)
        return flight if any(known) else None

    def _note(self, nonce: int | str) -> Path | None:
        name = f".unmined-{self.node.chain_id}-{self.key.address}-{nonce}.json"
        return self.folder and self.folder / name

    def _polls(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        while (waited := time.monotonic() - started) < self.timeout:
            time.sleep(min(max(waited / 4, 0.005), 2))
            yield

    def _count(self, tag: str) -> int:
        return _number(self.node, "eth_getTransactionCount", self.key.address, tag)


def _number(node: Node, method: str, *params: object) -> int:
    digits = node.request(method, *params, into=_Uint256)
    return int(digits, 16)
