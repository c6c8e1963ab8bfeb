"""The asset registry: the only place that holds a token's precision."""

import msgspec

from claimbook.ledger.amounts import format_amount
from claimbook.ledger.store import Store
from claimbook.ledger.writer import Draft

KIND = "asset"


class Asset(msgspec.Struct, frozen=True):
    """A token on a chain. Its symbol is untrusted text, and its decimals may be unknown."""

    chain: int
    token: str
    symbol: str | None = None
    decimals: int | None = None

    def format(self, amount: int) -> str:
        """An amount as people write it, or in minor units if the decimals are unknown."""
        return format_amount(amount, self.decimals)


def register(draft: Draft, asset: Asset, actor: str) -> int:
    """Add an asset to the registry, and return its id."""
    draft.open_asset(msgspec.structs.astuple(asset))
    return draft.append(KIND, msgspec.json.encode(asset), actor=actor)


def registry(store: Store) -> dict[int, Asset]:
    """Every asset, by id."""
    rows = store.query("SELECT id, chain, token, symbol, decimals FROM asset ORDER BY id")
    return {asset: Asset(*fields) for asset, *fields in rows}


def ids(store: Store, chain: int, tokens: list[str]) -> dict[str, int]:
    """The ids of those of these tokens that are registered."""
    return dict(
        store.query("SELECT token, id FROM asset WHERE chain = ? AND token = ANY(?)", chain, tokens)
    )
