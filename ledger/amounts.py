"""Amounts are exact integers of minor units. Here they meet the decimals that people use."""

import re

from claimbook.ledger.errors import BadInput

LARGEST = 2**112 - 1
"""The most that one movement may carry."""

_PLAIN = re.compile(r"(?=\.?\d)(\d{0,78})(?:\.(\d{0,78}))?", re.ASCII)


def format_amount(amount: int, decimals: int | None) -> str:
    """Write an amount exactly: `12.50`, `300`, `0.000001`. Minor units, if decimals are unknown."""
    places = decimals or 0
    whole, part = divmod(abs(amount), 10**places)
    sign = "-" if amount < 0 else ""
    if not part:
        return f"{sign}{whole}"
    return f"{sign}{whole}." + f"{part:0{places}}".rstrip("0").ljust(min(places, 2), "0")


def parse_amount(text: str, decimals: int | None) -> int:
    """Read an amount such as `12.50`. Nothing is ever rounded or guessed."""
    found = _PLAIN.fullmatch(text.strip())
    if not found:
        raise BadInput(f"{text!r} is not an amount: use digits and a point, as in 1200 or 12.50")
    places = decimals or 0
    whole, part = found[1], (found[2] or "").rstrip("0")
    if part and decimals is None:
        raise BadInput(f"{text} has decimals, but the token states none: give whole minor units")
    if len(part) > places:
        raise BadInput(f"{text} has {len(part)} decimals, but the token has only {places}")
    amount = int(f"0{whole}{part:0<{places}}")
    if amount > LARGEST:
        raise BadInput(f"{text} is more than the limit of {format_amount(LARGEST, decimals)}")
    return amount
