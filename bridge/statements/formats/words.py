"""What more than one format says."""

import re
from collections import Counter
from collections.abc import Collection

from claimbook.bridge.statements.entries import Entry, Item
from claimbook.bridge.statements.periods import Finality, Period
from claimbook.bridge.statements.statement import Statement
from claimbook.ledger.assets import Asset


def title(statement: Statement) -> str:
    """Whose statement it is."""
    kind, subject = statement.scope
    return f"Statement for {kind} {subject}" if subject else "Statement for the whole book"


def days(period: Period) -> str:
    """A period in words."""
    return f"{period.first or 'the beginning'} to {period.last or 'date'} ({period.zone})"


def standing(finality: Finality, period: Period) -> str:
    """Whether the figures can still change."""
    if not finality.provisional:
        return "Final: finality has passed the end of the period"
    if finality.through is None:
        return "PROVISIONAL: the book is not yet known to be complete for any time"
    through = period.local(finality.through).isoformat(" ")
    if finality.through >= period.end:
        return "PROVISIONAL: the sync of an escrow is halted until someone has checked it"
    return f"PROVISIONAL: the book is complete only through {through}"


def cause(entry: Entry) -> str | None:
    """Why a job was settled, such as `never_delivered`."""
    return entry.cause.name.lower() if entry.cause else None


def item(entry: Entry) -> str:
    """What an entry is for."""
    if entry.item is Item.COLLECTION:
        return "late payment" if entry.payee else "late refund"
    return entry.item.replace("_", " ")


def codes(assets: Collection[Asset]) -> dict[Asset, str]:
    """A name for each asset that no other has, such as `USDC-8453-833589FC`.

    Any token can take any symbol, so the chain and the address are always part of the name. It is
    then the same from month to month, whichever other tokens come up.
    """

    def code(asset: Asset, digits: int) -> str:
        symbol = re.sub("[^A-Z0-9]", "", (asset.symbol or "").upper())[:12]
        stem = symbol if symbol[:1].isalpha() else f"TOKEN{symbol}"
        return f"{stem}-{asset.chain}-{asset.token[2:][:digits].upper()}"

    uses = Counter(code(asset, 8) for asset in assets)
    return {asset: code(asset, 8 if uses[code(asset, 8)] == 1 else 40) for asset in assets}


def described(asset: Asset) -> str:
    """Which token it is, and what its amounts count."""
    units = "in minor units" if asset.decimals is None else f"{asset.decimals} decimals"
    return f"token {asset.token} on chain {asset.chain}, {units}"
