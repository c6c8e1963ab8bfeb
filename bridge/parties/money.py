"""Amounts of a token as a party gives and reads them, and what paying one in takes."""

from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Self

from claimbook.bridge.abi import NOBODY, NOTHING, checksummed, contract
from claimbook.bridge.nodes.node import Node, Rejected, Reverted
from claimbook.bridge.parties import signing
from claimbook.ledger.amounts import LARGEST, format_amount, parse_amount
from claimbook.ledger.errors import BadInput

if TYPE_CHECKING:
    from claimbook.bridge.reads.shapes import AssetView
    from claimbook.ledger.assets import Asset

_ABI = "UsdcLike"  # ERC-20 and ERC-3009 together
_GETTER_GAS = 500_000


class Units(int):
    """An amount in minor units. A bare `int` is refused, as it could mean either kind."""


Amount = str | Decimal | Units
"""Whole tokens, such as `"12.50"`, or `Units(12_500_000)`."""


@dataclass(frozen=True)
class Token:
    """An ERC-20 token. Its symbol is whatever it says of itself: trust the address alone."""

    address: str
    symbol: str | None
    decimals: int | None

    @classmethod
    def of(cls, asset: "Asset | AssetView") -> Self:
        """As a book has it."""
        return cls(asset.token, asset.symbol, asset.decimals)

    def units(self, amount: Amount) -> Units:
        """An amount in minor units. Nothing is rounded."""
        if isinstance(amount, Units) and 0 <= amount <= LARGEST:
            return amount
        if isinstance(amount, Decimal) and abs(amount.adjusted()) < 100:
            amount = f"{amount:f}"
        if not isinstance(amount, str):
            raise BadInput(f'{amount!r} is not an amount: use text such as "12.50", or Units(n)')
        return Units(parse_amount(amount, self.decimals))

    def show(self, units: int) -> str:
        """An amount in words, such as `12.50 USDC`."""
        name = self.symbol or checksummed(self.address)
        unit = name if self.decimals is not None else f"minor units of {name}"
        return f"{format_amount(units, self.decimals)} {unit}"


def approvals(node: Node, token: str, owner: str, spender: str, amount: int) -> list[bytes]:
    """The calls to a token, if any, after which `spender` may take `amount`."""
    allowed = _ask(node, token, "allowance", owner, spender) or 0
    if allowed >= amount:
        return []
    # USDT changes an allowance only by way of zero.
    steps = (0, amount) if allowed else (amount,)
    return [contract(_ABI).call("approve", spender, each) for each in steps]


def authorization_domain(node: Node, token: str) -> signing.Domain | None:
    """The token's signing domain, if it has ERC-3009 and its own separator confirms ours."""
    if _ask(node, token, "authorizationState", NOBODY, NOTHING) is None:
        return None
    name, separator = _ask(node, token, "name"), _ask(node, token, "DOMAIN_SEPARATOR")
    versions = (_ask(node, token, "version"), "2", "1") if name else ()
    domains = (signing.domain(name, each, node.chain_id, token) for each in versions if each)
    return next((each for each in domains if signing.separator(each) == separator), None)


def _ask(node: Node, token: str, getter: str, *arguments: str) -> Any:
    try:
        answer = node.call(token, contract(_ABI).call(getter, *arguments), gas=_GETTER_GAS)
        return contract(_ABI).result(getter, answer)[0]
    except (Reverted, ValueError):
        return None
    except Rejected as error:
        if "gas" in error.message.lower() or "invalid" in error.message.lower():
            return None  # an old token's way to say that it has no such function
        raise
