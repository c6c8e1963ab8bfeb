"""The days that a statement covers, and whether finality has passed them."""

import calendar
import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from claimbook.ledger.errors import BadInput
from claimbook.ledger.store import Store

NEVER = 2**62
"""Later than any block, and past any position."""

_YEARS = range(1970, 9999)


class Period(NamedTuple):
    """Whole days in one time zone, the first and the last included. Either may be left open."""

    first: date | None = None
    last: date | None = None
    zone: tzinfo = UTC

    @classmethod
    def parse(
        cls,
        first: str | None = None,
        last: str | None = None,
        *,
        month: str | None = None,
        zone: str = "UTC",
    ) -> Self:
        """Read dates such as `2027-01-31`, or else a month such as `2027-01`."""
        if month is not None:
            if first is not None or last is not None:
                raise BadInput("give a month or a range of dates, not both")
            day = _day(f"{month}-01", f"{month!r} is not a month such as 2027-01")
            days = calendar.monthrange(day.year, day.month)[1]
            return cls(day, day.replace(day=days), _zone(zone))
        since, through = (
            None if text is None else _day(text, f"{text!r} is not a date such as 2027-01-31")
            for text in (first, last)
        )
        if since and through and through < since:
            raise BadInput(f"the period ends on {through}, before it begins on {since}")
        return cls(since, through, _zone(zone))

    @property
    def start(self) -> int:
        """Its first second."""
        return self._midnight(self.first) if self.first else 0

    @property
    def end(self) -> int:
        """The first second after it, which is the next period's start."""
        return self._midnight(self.last + timedelta(days=1)) if self.last else NEVER

    def local(self, moment: int) -> datetime:
        """A block's time in the period's zone."""
        return datetime.fromtimestamp(moment, self.zone)

    def _midnight(self, day: date) -> int:
        # Where the clocks skip midnight or repeat it, this is still the day's first second.
        return int(datetime.combine(day, time(), self.zone).timestamp())


class Finality(NamedTuple):
    """Whether a period can still gain entries."""

    provisional: bool
    through: int | None
    """The block time through which the book is known to be complete, if there is one."""

    @property
    def status(self) -> str:
        """The word that every format carries."""
        return "provisional" if self.provisional else "final"


def finality(store: Store, journals: Collection[int], period: Period) -> Finality:
    """A period is final once each of these escrows is read past its end, and none is halted."""
    cursors = store.query(
        "SELECT final_time, halted FROM cursor WHERE journal = ANY(?)", list(journals)
    )
    through = min((final_time for final_time, _ in cursors), default=0)
    # Blocks can share a second, so finality must have reached the one after the period's last.
    return Finality(through < period.end or any(halted for _, halted in cursors), through or None)


def _day(text: str, complaint: str) -> date:
    with suppress(ValueError):
        if re.fullmatch("[0-9]{4}-[0-9]{2}-[0-9]{2}", text) and int(text[:4]) in _YEARS:
            return date.fromisoformat(text)
    raise BadInput(complaint)


def _zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise BadInput(f"{name!r} is not a time zone such as UTC or Europe/Berlin") from None
