"""Finding a job's events with no book, on a node that may give only one block's logs at a time."""

from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from claimbook.bridge.events import Claimed, Collected, Event, Locked, Log, observe
from claimbook.bridge.parties.agreements import Agreement, AnyJob
from claimbook.bridge.parties.escrow import Escrow
from claimbook.bridge.parties.wallet import receipt_of
from claimbook.ledger.errors import Unavailable


def logged_by(escrow: Escrow, transaction: str) -> list[Event]:
    """The escrow's events in a transaction. There are none until it is mined."""
    receipt = receipt_of(escrow.node, transaction)
    return _own(escrow, receipt.logs if receipt else ())


def events_of(
    escrow: Escrow, subject: str, first: int, last: int, *, retry: bool = True
) -> list[Event]:
    """The events of one deposit or job in some blocks."""
    query = {
        "address": escrow.address,
        "topics": [None, subject],
        "fromBlock": hex(first),
        "toBlock": hex(last),
    }
    logs = escrow.node.request("eth_getLogs", query, into=list[Log], retry=retry)
    return [each for each in _own(escrow, logs) if each.id == subject]


def last_steps(escrow: Escrow, jobs: Iterable[tuple[str, int]]) -> list[Event | None]:
    """The event that put each job where it is, from its id and the time of that step, if any."""
    first_block_at = cache(lambda moment: _first_block_at(escrow, moment))

    def last_step(allocation: str, since: int) -> Event | None:
        # Several blocks may share a second.
        for block in reversed(range(first_block_at(since), first_block_at(since + 1))):
            events = events_of(escrow, allocation, block, block)
            if steps := [each for each in events if not isinstance(each.fact, Collected)]:
                return steps[-1]
        return None

    return [last_step(allocation, since) if since else None for allocation, since in jobs]


def result_of(escrow: Escrow, job: AnyJob, last_step: Event | None) -> str | None:
    """The hash of the work that was claimed.

    Past the verdict, that takes a node which will search the blocks since the job was drafted.
    """
    if last_step is None or isinstance(last_step.fact, Locked):
        return None
    events = [last_step]
    if not isinstance(last_step.fact, Claimed):
        with suppress(Unavailable):
            first = _first_block_at(escrow, job.drafted if isinstance(job, Agreement) else job.time)
            events = events_of(escrow, job.id, first, last_step.provenance.block, retry=False)
    return next((each.fact.result for each in events if isinstance(each.fact, Claimed)), None)


def _first_block_at(escrow: Escrow, moment: int) -> int:
    """The first block at or after a time. It looks back no further than twice the way."""

    def time_of(number: int) -> int:
        return escrow.node.require_block(number).time

    high, stride = escrow.node.require_block("latest").number + 1, 1
    while (low := max(high - stride, 0)) and time_of(low) >= moment:
        high, stride = low, stride * 2
    return bisect_left(range(high), moment, low, key=time_of)


def _own(escrow: Escrow, logs: Iterable[Log]) -> list[Event]:
    """The escrow's events among some logs, in order. A token may log the same topics."""
    own = [log for log in logs if log.address.lower() == escrow.address and not log.removed]
    try:
        return sorted((observe(log).decoded() for log in own), key=lambda event: event.sequence)
    except ValueError:
        raise Unavailable(f"{escrow.node.name} gave a log that the escrow cannot write") from None
