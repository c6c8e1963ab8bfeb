"""`claimbook sync`."""

import gc
import signal
import sys
import threading
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Exit, Option

from claimbook.cli import output
from claimbook.cli.options import BookOption, JsonOption, RpcOption
from claimbook.ledger.errors import ClaimbookError, Unavailable

if TYPE_CHECKING:
    from claimbook.bridge.follow import Status
    from claimbook.bridge.sync import Bridge, SyncReport
    from claimbook.ledger.book import Book

GRACE_SECONDS = 3
"""How long a stop waits for work in hand. A commit that is cut off leaves no trace."""


def sync(
    rpc: RpcOption,
    escrow: Annotated[
        list[str],
        Option(metavar="ADDRESS", help="The escrow. Repeat it for more than one."),
    ],
    book: BookOption,
    follow: Annotated[bool, Option("--follow", help="Keep going until stopped.")] = False,
    interval: Annotated[
        float,
        Option(metavar="SECONDS", min=0.01, max=3600, help="How often --follow asks the node."),
    ] = 0.5,
    recheck: Annotated[
        bool,
        Option("--recheck", help="Lift a halt, if the chain continues the book after all."),
    ] = False,
    json: JsonOption = False,
) -> None:
    """Post an escrow's finalized events to a book, which is made if there is none."""
    from claimbook.bridge.chains import bridges
    from claimbook.ledger.book import Book

    # One thread reads while another writes. The writer needs the interpreter only between
    # statements, and must not wait long for it; and a batch makes no cycles worth collecting.
    sys.setswitchinterval(0.0002)
    gc.set_threshold(20_000)
    found = bridges(rpc, escrow, _warn if follow else output.note)
    with Book.open(book, create=True) as opened:
        for bridge in found if recheck else ():
            bridge.recheck(opened)
        status = _follow(opened, found, interval) if follow else _once(opened, found, json=json)
    if status:
        raise Exit(status)


def _once(book: "Book", bridges: list["Bridge"], *, json: bool) -> int:
    """One escrow's trouble holds up no other."""
    reports: list[SyncReport] = []
    errors: list[ClaimbookError] = []
    for bridge in bridges:
        try:
            with output.progress("Syncing") as on_progress:
                reports.append(bridge.sync(book, on_progress))
        except ClaimbookError as error:
            errors.append(error)
    if json and reports:
        output.say_json(
            {
                "posted": sum(report.posted for report in reports),
                "caught_up": not errors and all(report.caught_up for report in reports),
                "escrows": [report.as_json() for report in reports],
            }
        )
    for report in reports:
        place = f"{report.source.address} on chain {report.source.chain}"
        if report.waiting:
            errors.append(Unavailable(f"waiting for {place}: {report.waiting.explanation}"))
        elif report.finalized and not json:
            output.say(
                f"{place}: posted {report.posted:,}, and the book holds all {report.sequence:,} "
                f"events through finalized block {report.finalized.number}"
                + (f"; {report.pending:,} not yet final" if report.pending else "")
            )
    for failure in errors:
        output.note(f"claimbook: {failure}")
    return min((failure.exit_status for failure in errors), default=0)


def _follow(book: "Book", bridges: list["Bridge"], interval: float) -> int:
    """Each escrow has a thread. It ends on a signal, or when every one of them is halted."""
    from concurrent.futures import FIRST_EXCEPTION, wait

    from claimbook.bridge.follow import Follower, Phase
    from claimbook.bridge.patience import in_background

    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _frame: signals.append(received))
    stop = threading.Event()
    followers = [Follower(book, bridge, log_status, interval) for bridge in bridges]
    log("info", "started", escrows=len(followers))
    runs = [in_background(partial(follower.run, stop)) for follower in followers]
    while not (signals or all(follower.status.phase is Phase.HALTED for follower in followers)):
        if wait(runs, timeout=0.1, return_when=FIRST_EXCEPTION).done:
            break
    stop.set()
    for run in wait(runs, timeout=GRACE_SECONDS).done:
        run.result()
    log("info", "stopped")
    return 0 if signals else 1


def log_status(status: "Status") -> None:
    """Write a follower's news as one line of JSON."""
    level = "error" if status.error else "warning" if status.waiting else "info"
    log(level, "status", **status.as_json())


def _warn(message: str) -> None:
    log("warning", "node", error=message)


def log(level: str, event: str, **fields: object) -> None:
    line = {"time": datetime.now(UTC), "level": level, "event": event, **fields}
    # In one write, so that the lines of several threads stay whole.
    sys.stderr.write(output.printable(msgspec.json.encode(line).decode()) + "\n")
