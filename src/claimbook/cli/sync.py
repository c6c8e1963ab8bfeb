"""`claimbook sync`."""

import gc
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from claimbook.cli import output
from claimbook.cli.crew import Crew
from claimbook.cli.options import BookOption, JsonOption, RpcOption
from claimbook.ledger.errors import ClaimbookError, Unavailable
from claimbook.log import log, log_status

if TYPE_CHECKING:
    from claimbook.bridge.syncing.cursor import Source
    from claimbook.bridge.syncing.sync import Bridge, SyncReport
    from claimbook.ledger.book import Book

_M_ARENA_MAX = -8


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
    from claimbook.bridge.syncing.chains import bridges, left_out
    from claimbook.ledger.book import Book

    _tune_process()
    silences: list[str] = []
    found = bridges(rpc, escrow, silences.append)
    for silence in silences:
        (_warn if follow else output.note)(silence)
    with Book.open(book, create=True) as opened:
        for bridge in found if recheck else ():
            bridge.recheck(opened)
        if follow:
            status = _follow(opened, found, interval, rpc if silences else [])
        else:
            status = _once(opened, found, left_out(opened, found) if silences else [], json=json)
    if status:
        raise Exit(status)


def _tune_process() -> None:
    """Fit the interpreter to large batches, which several threads make and drop."""
    import ctypes

    sys.setswitchinterval(0.0005)  # the one that hands rows over needs it briefly, and often
    gc.set_threshold(200_000)  # a batch makes no cycles worth collecting
    # glibc gives threads heaps of their own, and each would keep the most that it ever held.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 2)


def _once(book: "Book", bridges: list["Bridge"], unreached: list["Source"], *, json: bool) -> int:
    """One escrow's trouble holds up no other."""
    reports: list[SyncReport] = []
    errors: list[ClaimbookError] = [
        Unavailable(f"the book follows {address} on chain {chain} too, and no node of it answers")
        for chain, address in unreached
    ]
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


def _follow(book: "Book", bridges: list["Bridge"], interval: float, unsorted: list[str]) -> int:
    """Each escrow has a thread. It ends on a signal, or when every one of them is halted.

    The `unsorted` URLs may yet turn out to serve more chains.
    """
    from claimbook.bridge.syncing.chains import latecomers
    from claimbook.bridge.syncing.follow import Follower, Phase

    crew, followers = Crew(), list[Follower]()

    def follow(these: Iterable["Bridge"]) -> None:
        for bridge in these:
            followers.append(Follower(book, bridge, log_status, interval))
            crew.start(followers[-1].run)

    log("info", "started", escrows=len(bridges))
    follow(bridges)
    if unsorted:
        crew.start(lambda stop: follow(latecomers(unsorted, bridges, stop)))
    signalled = crew.wait(lambda: all(each.status.phase is Phase.HALTED for each in followers))
    return 0 if signalled else 1


def _warn(message: str) -> None:
    log("warning", "node", error=message)
