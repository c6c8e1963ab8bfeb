"""The transactions of an operation: what each may offer for gas, and what all may cost in a day."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from claimbook.bridge.abi import keccak, to_hex
from claimbook.bridge.parties.times import DAY
from claimbook.ledger.errors import BadInput, Unavailable
from claimbook.ledger.store import Store

GWEI = 10**9
MAX_FEE = 100 * GWEI
"""The most that a wallet or the sender offers for a unit of gas, unless it is given another cap."""


def checked_fee_cap(wei: int) -> int:
    """Raises `BadInput` for a cap that can only be in the wrong unit."""
    if not 100 <= wei <= 10**18:
        raise BadInput("the fee cap must be at least 100 wei, and at most one ether")
    return wei


@dataclass(frozen=True)
class GasLimits:
    """What the sender may pay for gas, in wei."""

    daily_gas: int
    """The most that all it signs within any 24 hours can cost, on one chain."""
    max_fee: int = MAX_FEE
    """The most that it offers for a unit of gas."""
    raise_after: int = 60
    """Seconds that a transaction waits to be mined before a dearer one replaces it."""

    def __post_init__(self) -> None:
        if not 0 < self.daily_gas <= 10**24:
            raise BadInput("the daily gas cap must be above 0, and at most a million ether")
        checked_fee_cap(self.max_fee)

    def highest(self, *, cancels: bool) -> int:
        """A call stops one raise short of the cap, so that a cancellation can always outbid it."""
        return self.max_fee if cancels else (self.max_fee - 1) * 8 // 9


class Bid(NamedTuple):
    """A gas limit, and the most that a unit may cost. A chain without EIP-1559 has no tip."""

    gas: int
    fee: int
    tip: int | None

    @staticmethod
    def of(transaction: dict[str, Any]) -> "Bid":
        """What a transaction offers."""
        fee = transaction["gasPrice" if "gasPrice" in transaction else "maxFeePerGas"]
        return Bid(transaction["gas"], fee, transaction.get("maxPriorityFeePerGas"))

    @property
    def fields(self) -> dict[str, int]:
        """As a transaction states it."""
        if self.tip is None:
            return {"gas": self.gas, "gasPrice": self.fee}
        return {"gas": self.gas, "maxFeePerGas": self.fee, "maxPriorityFeePerGas": self.tip}

    @property
    def gwei(self) -> int:
        """The most that it can cost."""
        return -(-self.gas * self.fee // GWEI)

    def capped(self, highest: int) -> "Bid":
        """The same, offering no more than this."""
        fee = min(self.fee, highest)
        return Bid(self.gas, fee, self.tip and min(self.tip, fee))

    def outbidding(self, earlier: "Bid", highest: int) -> "Bid | None":
        """At least this, and enough to replace an earlier bid; none if the cap forbids that.

        geth, reth and Nethermind want 10% more on both figures. This gives an eighth.
        """
        fee, tip = (each + each // 8 + 1 for each in (earlier.fee, earlier.tip or 0))
        if fee > highest:
            return None
        tipped = None if earlier.tip is None else max(self.tip or 0, tip)
        return Bid(self.gas, max(self.fee, fee), tipped).capped(highest)


class Attempt(NamedTuple):
    """One signed transaction."""

    time: int
    cancels: bool
    bid: Bid
    surcharge: int
    """In gwei, what is allowed for the fees that a rollup charges apart from gas."""
    raw: bytes

    @property
    def gwei(self) -> int:
        """What it counts for against the daily cap."""
        return self.bid.gwei + self.surcharge

    @property
    def hash(self) -> str:
        """What a node knows it by."""
        return to_hex(keccak(self.raw))


class GasCapReached(Unavailable):
    """Signing one more transaction could take the day's gas past its cap."""


def of(store: Store, operation: int) -> list[Attempt]:
    """An operation's transactions, oldest first. At most one of them can be mined."""
    rows = store.query(
        "SELECT time, cancels, gas, fee, tip, surcharge, raw FROM attempt"
        " WHERE operation = ? ORDER BY turn",
        operation,
    )
    return [
        Attempt(time, bool(cancels), Bid(*bid), surcharge, raw)
        for time, cancels, *bid, surcharge, raw in rows
    ]


def add(store: Store, sender: int, operation: int, attempt: Attempt, limits: GasLimits) -> None:
    """Store a transaction, and count the most that it can add to the day's cost."""
    earlier = of(store, operation)
    more = max(0, attempt.gwei - max((each.gwei for each in earlier), default=0))
    latest, spent = _total(store, sender, 2**62)
    now = max(attempt.time, latest)  # the clocks of several machines differ
    if more and (spent + more - _total(store, sender, now - DAY)[1]) * GWEI > limits.daily_gas:
        raise GasCapReached("the sender has reached its daily gas cap: try again later")
    row = {
        "operation": operation,
        "turn": len(earlier),
        "sender": sender,
        "time": now,
        "cancels": int(attempt.cancels),
        **attempt.bid._asdict(),
        "surcharge": attempt.surcharge,
        "spent": spent + more,
        "raw": attempt.raw,
    }
    store.insert("attempt", list(row), [tuple(row.values())])


def require_share(
    store: Store, sender: int, root: int, gwei: int, now: int, limits: GasLimits
) -> None:
    """Keep a mandate's hires within half of the day's gas, or many tiny ones would stop all else.

    `gwei` is the most that the next can cost. A mandate's first hire of a day may take more.
    """
    room, since = limits.daily_gas // 2 // GWEI - gwei, now - DAY
    if _total(store, sender, 2**62)[1] - _total(store, sender, since)[1] <= room:
        return
    rows = store.query(
        "SELECT gas, fee, tip, surcharge FROM attempt"
        " JOIN operation ON operation.id = attempt.operation"
        " JOIN record ON position = operation.hold"
        " WHERE attempt.sender = ? AND attempt.time > ? AND turn = 0 AND fund = ?",
        *(sender, since, root),
    )
    if rows and sum(Bid(*bid).gwei + surcharge for *bid, surcharge in rows) > room:
        raise GasCapReached("this mandate would pass half of the daily gas cap: try again later")


def _total(store: Store, sender: int, until: int) -> tuple[int, int]:
    """The time of the last transaction up to a moment, and the running total there."""
    rows = store.query(
        "SELECT time, spent FROM attempt WHERE sender = ? AND time <= ?"
        " ORDER BY time DESC, spent DESC LIMIT 1",
        *(sender, until),
    )
    return (rows[0][0], rows[0][1]) if rows else (0, 0)
