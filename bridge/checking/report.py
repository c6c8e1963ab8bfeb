"""What a reconciliation comes to."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import msgspec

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
        totals = dict.fromkeys(cls._fields, 0)
        for account, balance in balances.items():
            if account == BOUNDARY:
                totals["deposited"] = abs(balance)
            elif term := _TERMS.get(account.partition(":")[0]):
                totals[term] += balance
        return cls(**totals)

    def to_json(self) -> dict[str, str]:
        """Amounts are strings in JSON, since its numbers are not exact."""
        return dict(zip(self._fields, map(str, self), strict=True))


_TERMS = {
    **{term: term for term in ("paid", "refunded", "locked", "free")},
    **dict.fromkeys(("payable", "refundable"), "locked"),
}


class DepositReport(msgspec.Struct, frozen=True, gc=False):
    """A deposit as the book stores it."""

    id: str
    escrow: str
    asset: Asset
    amounts: Amounts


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
    deposits: list[DepositReport]

    @property
    def events(self) -> int:
        """How many events the book holds."""
        return sum(escrow.events for escrow in self.escrows)

    def to_json(self) -> dict[str, Any]:
        """The form that `claimbook reconcile --json` prints."""
        return {
            "verdict": self.verdict,
            "events": self.events,
            "position": self.head.position,
            "hash": "0x" + self.head.hash.hex(),
            "findings": msgspec.to_builtins(self.findings),
            "checks": msgspec.to_builtins(self.checks),
            "escrows": msgspec.to_builtins(self.escrows),
            "tokens": [
                {
                    "escrow": token.escrow,
                    **msgspec.structs.asdict(token.asset),
                    "owed": str(token.owed),
                    "held": None if token.held is None else str(token.held),
                    "surplus": None if token.surplus is None else str(token.surplus),
                    "counts": token.counts,
                }
                for token in self.tokens
            ],
            "deposits": [
                {
                    "id": deposit.id,
                    "escrow": deposit.escrow,
                    **msgspec.structs.asdict(deposit.asset),
                    **deposit.amounts.to_json(),
                }
                for deposit in self.deposits
            ],
        }
