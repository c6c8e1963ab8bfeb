import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claimbook import BadInput, format_amount, parse_amount
from claimbook.ledger.amounts import LARGEST


@pytest.mark.parametrize(
    ("amount", "decimals", "text"),
    [
        (300_000_000, 6, "300"),
        (12_500_000, 6, "12.50"),
        (5, 18, "0.000000000000000005"),
        (10**30 + 1, 18, "1000000000000.000000000000000001"),
        (15, 1, "1.5"),
        (0, 6, "0"),
        (1234, None, "1234"),
    ],
)
def test_amounts_read_as_people_write_them(amount, decimals, text):
    assert format_amount(amount, decimals) == text
    assert parse_amount(text, decimals) == amount


@settings(derandomize=True, deadline=None)
@given(st.integers(0, LARGEST), st.none() | st.integers(0, 36))
def test_no_digit_is_lost(amount, decimals):
    assert parse_amount(format_amount(amount, decimals), decimals) == amount


@pytest.mark.parametrize(
    "text", ["", ".", "1,200", "1e6", "-1", "1_000", "1.2.3", "\u0663", "0.0000001", "9" * 40]
)
def test_nothing_is_rounded_or_guessed(text):
    with pytest.raises(BadInput):
        parse_amount(text, 6)


def test_unknown_decimals_are_never_assumed():
    with pytest.raises(BadInput, match="minor units"):
        parse_amount("1.5", None)
