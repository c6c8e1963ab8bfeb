"""The log of what runs until stopped: a line of JSON for each piece of news, and no request."""

import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from claimbook.bridge.sending.operations import Operation
    from claimbook.bridge.syncing.follow import Status


def printable(text: str) -> str:
    """One line that cannot steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "?" for c in text)


def log(level: str, event: str, **fields: object) -> None:
    """Write one line to standard error."""
    line = {"time": datetime.now(UTC), "level": level, "event": event, **fields}
    # In one write, so that the lines of several threads stay whole.
    sys.stderr.write(printable(msgspec.json.encode(line).decode()) + "\n")


def log_status(status: "Status") -> None:
    """Write a follower's news."""
    level = "error" if status.error else "warning" if status.waiting else "info"
    log(level, "status", **status.as_json())


def log_news(moved: list["Operation"], trouble: str | None) -> None:
    """Write a sender's news."""
    for each in moved:
        log("info", "operation", id=each.id, nonce=each.nonce, state=each.state)
    if trouble or not moved:
        log("error" if trouble else "info", "sender", error=trouble)
