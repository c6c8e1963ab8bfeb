"""What a check finds, as data."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

import msgspec

MOST_FINDINGS = 1_000
"""How many findings of each check are kept. The rest are counted."""


class Verdict(StrEnum):
    """What a whole run of checks comes to."""

    OK = "ok"
    BROKEN = "broken"
    UNCHECKED = "unchecked"


class Finding(msgspec.Struct, frozen=True):
    """One thing that is not as it must be."""

    check: str
    subject: str
    """The deposit, allocation, hold or record that it is about."""
    what: str
    expected: str
    found: str
    position: int | None = None

    def __str__(self) -> str:
        where = f" (record {self.position})" if self.position else ""
        return f"{self.subject}{where}: {self.what}: expected {self.expected}, found {self.found}"


class Tally(msgspec.Struct, frozen=True):
    """How one check went."""

    check: str
    cases: int
    findings: int
    result: str
    """`ok`, `broken`, `unchecked` and why, or `not exercised` if it met no case."""


class Findings:
    """Collects what a run of checks found, and how many cases each check met."""

    def __init__(self) -> None:
        self.cases: Counter[str] = Counter()
        self.kept: list[Finding] = []
        self.obstacles: dict[str, str] = {}
        """Why a check could not be finished."""
        self._counts: Counter[str] = Counter()

    def add(
        self,
        check: str,
        subject: str,
        what: str,
        expected: object,
        found: object,
        position: int | None = None,
    ) -> None:
        """Report a fault."""
        self._counts[check] += 1
        if self._counts[check] <= MOST_FINDINGS:
            self.kept.append(
                Finding(check, subject, what, as_text(expected), as_text(found), position)
            )

    def compare(
        self,
        check: str,
        subject: str,
        names: Iterable[str],
        expected: Iterable[object],
        found: Iterable[object],
        position: int | None = None,
    ) -> None:
        """Report each named value that differs."""
        for name, due, actual in zip(names, expected, found, strict=True):
            if due != actual:
                self.add(check, subject, name, due, actual, position)

    @property
    def verdict(self) -> Verdict:
        """A fault outweighs an obstacle."""
        if self.kept:
            return Verdict.BROKEN
        return Verdict.UNCHECKED if self.obstacles else Verdict.OK

    def tally(self, check: str) -> Tally:
        """How a check went."""
        if self._counts[check]:
            result = "broken"
        elif check in self.obstacles:
            result = f"unchecked: {self.obstacles[check]}"
        else:
            result = "ok" if self.cases[check] else "not exercised"
        return Tally(check, self.cases[check], self._counts[check], result)


def as_text(value: object) -> str:
    """A value as a finding shows it."""
    if isinstance(value, bytes):
        return "0x" + value.hex()
    return "none" if value is None else str(value)
