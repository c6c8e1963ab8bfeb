"""Getting a call on chain: what any courier must do, and the plain way, with a key's ether."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, Protocol

import msgspec

from claimbook.bridge.abi import checksummed, keccak, to_hex
from claimbook.bridge.calls import Call
from claimbook.bridge.events import Log
from claimbook.bridge.keys import Key
from claimbook.bridge.node import Node, Quantity, Rejected
from claimbook.ledger.errors import Refused, Unavailable

TIMEOUT = 180.0
"""How many seconds to wait for a transaction to be mined."""

MOST_GAS = 2**24  # for one transaction, by EIP-7825
SPARE_GAS = 310_000
"""What the escrow wants left for a transfer that starts to fail after the gas was estimated."""
_Uint256 = Annotated[str, msgspec.Meta(pattern=r"^0x[0-9a-fA-F]{1,64}\Z")]
_NONCE_TRIES = 8
_RESEND_SECONDS = 15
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
    fields |= {"chainId": node.chain_id, "gas": min(estimate * 5 // 4 + SPARE_GAS, room.gas)}
    if room.base_fee_per_gas is None:
        return fields | {"gasPrice": _number(node, "eth_gasPrice")}
    base_fee = int(room.base_fee_per_gas, 16)
    try:
        tip = _number(node, "eth_maxPriorityFeePerGas")
    except Rejected:
        tip = max(_number(node, "eth_gasPrice") - base_fee, 0)
    return fields | {"maxPriorityFeePerGas": tip, "maxFeePerGas": 2 * base_fee + tip}


class Wallet:
    """A key that sends its own transactions. It keeps nothing, and threads may share it."""

    def __init__(self, node: Node, key: Key, timeout: float = TIMEOUT) -> None:
        self.node = node
        self.key = key
        self.timeout = timeout

    def deliver(self, call: Call) -> str:
        """Send a call and pay for its gas."""
        return self.transact(call.escrow, call.data).transaction_hash

    def transact(self, to: str | None, data: bytes) -> Receipt:
        """Send a transaction, or with no `to` deploy a contract, and wait until it is mined."""
        for _ in range(_NONCE_TRIES):
            transaction = self._affordable(to, data)
            with _NONCE_LOCKS[hash(self.key.address) % len(_NONCE_LOCKS)]:
                nonce = self._count("pending")
                signed = self.key.sign_transaction(transaction | {"nonce": nonce})
                taken = self._offer(signed, nonce)
            if taken and (receipt := self._await(signed, nonce)):
                return receipt
        raise Unavailable(f"another program keeps taking the nonces of {self.key.address}")

    def catch_up(self) -> None:
        """Wait for what this key has sent already, so that what is read next includes it."""
        sent = self._count("pending")
        if not any(self._count("latest") >= sent for _ in self._polls()):
            raise Unknown(f"an earlier transaction from {self.key.address} is not mined yet")

    def _affordable(self, to: str | None, data: bytes) -> dict[str, Any]:
        transaction = unsigned(self.node, self.key.address, to, data)
        cost = transaction["gas"] * transaction.get("maxFeePerGas", transaction.get("gasPrice"))
        ether = _number(self.node, "eth_getBalance", self.key.address, "latest")
        if ether < cost:
            raise Refused(
                f"{checksummed(self.key.address)} has {ether} wei and gas may cost {cost}: "
                "send it ether, or sign the step for someone else to send"
            )
        return transaction

    def _offer(self, signed: bytes, nonce: int) -> bool:
        """Broadcast. False means that another transaction holds the nonce."""
        try:
            self.node.request("eth_sendRawTransaction", to_hex(signed), retry=False)
        except Rejected:
            # "Nonce too low" is also the answer to a transaction that has already arrived.
            if self.node.request("eth_getTransactionByHash", to_hex(keccak(signed))):
                return True
            if self._count("pending") > nonce:
                return False
            raise
        except Unavailable:
            pass  # only the reply may have been lost
        return True

    def _await(self, signed: bytes, nonce: int) -> Receipt | None:
        """The receipt, or none if another transaction was mined in its place."""
        transaction = to_hex(keccak(signed))
        pause = min(_RESEND_SECONDS, self.timeout / 3)
        resend_at = time.monotonic() + pause
        overtaken = False
        for _ in self._polls():
            with suppress(Unavailable):
                if receipt := receipt_of(self.node, transaction):
                    return receipt
                if time.monotonic() < resend_at:
                    continue
                if overtaken:  # since the last round, which gave a lagging node time
                    return None
                resend_at = time.monotonic() + pause
                overtaken = self._count("latest") > nonce
                self.node.request("eth_sendRawTransaction", to_hex(signed), retry=False)
        raise Unknown(f"transaction {transaction} has no receipt after {self.timeout:g} s")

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
