"""Durations and deadlines as people write them. A time that names no zone is UTC."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from claimbook.ledger.errors import BadInput

HOUR = 3600
DAY = 24 * HOUR
_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": 60, "s": 1}
_PART = re.compile(
    r"([0-9]{1,10}) ?(w(?:eeks?)?|d(?:ays?)?|h(?:ours?)?|m(?:in(?:ute)?s?)?|s(?:econds?)?) ?"
)
_DURATION = re.compile(f"(?:{_PART.pattern}){{1,5}}")
_DAYS = "%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"


def parse_duration(given: str | timedelta) -> int:
    """The seconds in `3d`, `90m` or `1d12h`."""
    if isinstance(given, timedelta):
        return given // timedelta(seconds=1)
    if not isinstance(given, str) or not _DURATION.fullmatch(given.strip()):
        raise BadInput(f"{given!r} is not a duration such as 90m, 12h, 3d or 2w")
    return sum(int(count) * _UNITS[unit[0]] for count, unit in _PART.findall(given))


@lru_cache(maxsize=1024)  # the rows of a table repeat their deadlines
def parse_deadline(given: str | timedelta | datetime, now: int) -> int:
    """The last second of a deadline: a duration from `now`, a time, or the whole of a day."""
    if isinstance(given, datetime):
        return int(given.replace(tzinfo=given.tzinfo or UTC).timestamp())
    if isinstance(given, timedelta) or _DURATION.fullmatch(str(given).strip()):
        return now + parse_duration(given)
    text = str(given).strip()
    if day := _day(text):
        return parse_deadline(datetime.combine(day, time(23, 59, 59)), now)
    if re.match("[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:", text):
        with suppress(ValueError):
            return parse_deadline(datetime.fromisoformat(text.removesuffix(" UTC")), now)
    if re.match("[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]", text):
        raise BadInput(f"{text!r} does not say which is the day: write it as YYYY-MM-DD")
    raise BadInput(f"{text!r} is not a deadline such as 3d, 2030-02-01 or 2030-02-01T17:00Z")


def format_duration(seconds: int) -> str:
    """A duration as `parse_duration` reads it."""
    parts = []
    for unit in "dhms":
        count, seconds = divmod(seconds, _UNITS[unit])
        parts.append(f"{count}{unit}" if count else "")
    return "".join(parts) or "0s"


def format_time(moment: int) -> str:
    """A time as `parse_deadline` reads it."""
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M:%S} UTC"


def _day(text: str) -> date | None:
    for layout in _DAYS:
        with suppress(ValueError):
            return datetime.strptime(text, layout).replace(tzinfo=UTC).date()
    return None
