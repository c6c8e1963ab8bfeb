"""What a reconciliation comes to."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import msgspec

from claimbook.bridge.abi import to_hex
from claimbook.ledger.assets import Asset
from claimbook.ledger.findings import Finding, Tally, Verdict
from claimbook.ledger.records import BOUNDARY, Head


class Amounts(NamedTuple):
    """The terms of `paid + refunded + locked + free = deposited`, in minor units."""

    paid: int
    refunded: int
    locked: int
    free: int
    deposited: int

    @classmethod
    def of(cls, source: Any) -> Self:
        """Take them from anything that has them by name."""
        return cls(source.paid, source.refunded, source.locked, source.free, source.deposited)

    @classmethod
    def from_balances(cls, balances: Mapping[str, int]) -> Self:
        """Add up a deposit's accounts. The boundary's may have either sign."""
        totals = [0, 0, 0, 0, abs(balances.get(BOUNDARY, 0))]
        for account, balance in balances.items():
            if (term := _TERMS.get(account.partition(":")[0])) is not None:
                totals[term] += balance
        return cls(*totals)

    def to_json(self) -> dict[str, str]:
        """Amounts are strings in JSON, since its numbers are not exact."""
        return dict(zip(self._fields, map(str, self), strict=True))


_TERMS = {"paid": 0, "refunded": 1, "locked": 2, "payable": 2, "refundable": 2, "free": 3}
"""The place in `Amounts` of each kind of account."""


class DepositReport(msgspec.Struct, frozen=True, gc=False):
    """A deposit as the book stores it."""

    id: str
    escrow: str
    asset: Asset
    amounts: Amounts

    def to_json(self) -> dict[str, Any]:
        """An entry of `deposits`."""
        asset = msgspec.structs.asdict(self.asset)
        return {"id": self.id, "escrow": self.escrow, **asset, **self.amounts.to_json()}


class TokenReport(msgspec.Struct, frozen=True):
    """What an escrow owes in a token, against what it holds."""

    escrow: str
    asset: Asset
    owed: int
    """The sum of locked and free."""
    held: int | None
    """None if the token will not say."""
    counts: bool
    """Whether the operator answers for this token, so that it bears on the verdict."""

    @property
    def surplus(self) -> int | None:
        """What was sent to the escrow directly. A shortfall is negative."""
        return None if self.held is None else self.held - self.owed

    def to_json(self) -> dict[str, Any]:
        """An entry of `tokens`."""
        return {
            "escrow": self.escrow,
            **msgspec.structs.asdict(self.asset),
            "owed": str(self.owed),
            "held": None if self.held is None else str(self.held),
            "surplus": None if self.surplus is None else str(self.surplus),
            "counts": self.counts,
        }


class EscrowReport(msgspec.Struct):
    """How far the book has got with an escrow. The chain's figures are None if it was not read."""

    chain: int
    address: str
    events: int
    halted: str | None = None
    lag: int | None = None
    """Final events that the book lacks."""
    not_final: int | None = None
    block: int | None = None
    """The block at which the contract was read."""


class Reconciliation(msgspec.Struct, frozen=True):
    """The verdict on one cut of a book, and all that it rests on."""

    verdict: Verdict
    head: Head
    findings: list[Finding]
    checks: list[Tally]
    escrows: list[EscrowReport]
    tokens: list[TokenReport]
    deposits: Sequence[DepositReport]

    @property
    def events(self) -> int:
        """How many events the book holds."""
        return sum(escrow.events for escrow in self.escrows)

    def to_json(self) -> dict[str, Any]:
        """The form that `claimbook reconcile --json` prints."""
        return self.summary() | {"deposits": [deposit.to_json() for deposit in self.deposits]}

    def summary(self) -> dict[str, Any]:
        """As `to_json`, without the deposits, which have no bound."""
        return {
            "verdict": self.verdict,
            "events": self.events,
            "position": self.head.position,
            "hash": to_hex(self.head.hash),
            "findings": msgspec.to_builtins(self.findings),
            "checks": msgspec.to_builtins(self.checks),
            "escrows": msgspec.to_builtins(self.escrows),
            "tokens": [token.to_json() for token in self.tokens],
        }
