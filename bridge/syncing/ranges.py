"""Fetching an escrow's logs in ranges that a node will serve. Nothing here is believed yet.

No table of providers is kept. Whatever a node says in refusing a range, the range gets narrower;
while it answers, and its replies are small, the range gets wider.
"""

import math
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import msgspec

from claimbook.bridge.events import Log, Observation, observe
from claimbook.bridge.nodes.node import Data, Node
from claimbook.bridge.nodes.patience import Misled, Setbacks, in_background
from claimbook.bridge.nodes.transport import Denied, Rejected, Throttled
from claimbook.ledger.errors import Unavailable

LOGS_A_REPLY = 2_000
WIDEST = 1 << 22
RANGE_BYTES = 8 << 20
BLOCK_BYTES = 128 << 20
"""One block cannot be split, so it may be as large as its gas allows."""
IN_FLIGHT = 6
IN_FLIGHT_WHEN_DENSE = 3
SOONEST_RETRIAL, LATEST_RETRIAL = 8, 256


class Width:
    """How many blocks to ask for at a time."""

    def __init__(self) -> None:
        self.wanted = WIDEST
        self.proven = 0
        """The widest range that is known to work."""
        self._refused = math.inf
        self._answers = 0
        self._retrial = SOONEST_RETRIAL

    def answered(self, width: int, logs: int) -> None:
        """Aim for replies of the right size, and close in on the node's limit from below."""
        self.proven = max(self.proven, width)
        self._answers += 1
        if self._answers >= self._retrial or width >= self._refused:
            self._refused = math.inf  # limits change, and some depend on the stretch
        fitting = max(1, width * LOGS_A_REPLY // logs) if logs else WIDEST
        if logs > LOGS_A_REPLY:
            self.wanted = fitting
        elif width >= self.wanted:
            wider = int(min(fitting, 2 * width, (width + self._refused) / 2, WIDEST))
            self.wanted = wider if wider > width * 9 // 8 else self.wanted

    def refused(self, width: int, divisor: int = 2) -> None:
        """Fall back on what has worked, or go narrower than that."""
        if width > self.proven > 0:
            self.wanted = self.proven
            self._retrial = min(2 * self._retrial, LATEST_RETRIAL)
        else:
            self.wanted, self.proven = max(1, width // divisor), 0
            self._retrial = SOONEST_RETRIAL
        self._refused, self._answers = width, 0


class Stretch(NamedTuple):
    """The events that a node showed in some blocks, sorted. There may be gaps and repeats."""

    first: int
    last: int
    events: list[Observation]


class _Receipt(msgspec.Struct):
    logs: list[Log]


class _Header(msgspec.Struct, rename="camel"):
    logs_bloom: Data = "0x"


class Vigil:
    """A node that has silently pruned its logs looks like an empty chain, however long one reads.

    So whenever reading has brought nothing to book for a while, one block's logs are held against
    its header, whose bloom shows whether any contract logged there.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self.clear()

    def clear(self) -> None:
        """Start the wait afresh."""
        self._due = time.monotonic() + self._node.patience.total / 2

    def keep(self, block: int) -> None:
        """Raise `Misled` if it is time to look, and the node has lost this block's logs."""
        if time.monotonic() < self._due:
            return
        ask, tag, lost = partial(self._node.request, retry=False), hex(block), False
        with suppress(Unavailable):  # not every node gives the logs of all contracts
            if ask("eth_getBlockByNumber", tag, False, into=_Header).logs_bloom[2:].strip("0"):
                query = {"fromBlock": tag, "toBlock": tag}
                lost = not ask("eth_getLogs", query, into=list[msgspec.Raw])
        if lost:
            raise Misled(
                f"{self._node.name} shows no logs in block {block}, whose header says it has some: "
                "it may lack that history, so try another node"
            )
        self.clear()


class Ranges:
    """One escrow's logs on one chain."""

    def __init__(self, node: Node, escrow: str) -> None:
        self.width = Width()
        self._node = node
        self._escrow = escrow

    def scan(self, first: int, last: int) -> Iterator[Stretch]:
        """Every stretch from one block to another, in order, with the next few on their way."""
        flights: deque[tuple[int, Future[list[Log]]]] = deque()
        setbacks, vigil = Setbacks(self._node.patience), Vigil(self._node)
        unasked, room, failures, since = first, IN_FLIGHT_WHEN_DENSE, 0, time.monotonic()
        while first <= last:
            while unasked <= last and len(flights) < room:
                end = min(unasked + self.width.wanted - 1, last)
                flights.append((end, in_background(partial(self._logs, unasked, end))))
                # Nothing follows a request that may well fail, since it would be thrown away.
                room = 0 if failures or end - unasked >= self.width.proven else room
                unasked = end + 1
            end, flight = flights.popleft()
            try:
                logs = flight.result()
            except (Denied, Throttled):
                raise
            except Unavailable as failure:
                flights.clear()
                unasked, room, failures = first, 1, failures + 1
                self._give_way(first, end, failure, failures, time.monotonic() - since, setbacks)
                continue
            self.width.answered(end - first + 1, len(logs))
            room = IN_FLIGHT if len(logs) < LOGS_A_REPLY // 4 else IN_FLIGHT_WHEN_DENSE
            yield Stretch(first, end, self._events(logs, first, end))
            if logs:
                vigil.clear()
            else:
                vigil.keep(end)
            setbacks.clear()
            first, failures, since = end + 1, 0, time.monotonic()

    def block(self, block: int) -> list[Observation]:
        """The events that the node shows in one block, asked for once."""
        return self._events(self._logs(block, block), block, block)

    def whole_block(self, block: int) -> Stretch:
        """A block's events by way of its receipts, if the node offers them.

        Anyone can fill a block with more events than a node's cap on logs.
        """
        return Stretch(block, block, self._events(self._receipts(block), block, block))

    def _give_way(
        self,
        first: int,
        last: int,
        why: Unavailable,
        failures: int,
        spent: float,
        setbacks: Setbacks,
    ) -> None:
        patience, width = self._node.patience, last - first + 1
        blocks = f"block {first}" if width == 1 else f"blocks {first} to {last}"
        failure = Unavailable(f"cannot read the logs of {blocks}: {why}")
        if spent > patience.total + patience.timeout:
            raise failure from None
        if width == 1:
            setbacks.bear(failure)
            return
        surprising = failures == 1 and width <= self.width.proven
        if surprising or not isinstance(why, Rejected):
            time.sleep(patience.first_pause)
        if not surprising:
            # Each timeout uses up much of the time that there is, so it must count for more.
            self.width.refused(width, 64 if spent > patience.timeout / 2 else 2)

    def _logs(self, first: int, last: int) -> list[Log]:
        query = {"address": self._escrow, "fromBlock": hex(first), "toBlock": hex(last)}
        limit = BLOCK_BYTES if first == last else RANGE_BYTES
        try:
            logs: list[Log] = self._node.request(
                "eth_getLogs", query, into=list[Log], limit=limit, retry=False
            )
        except Rejected:
            if first < last or not (logs := self._receipts(first)):
                raise
        return logs

    def _receipts(self, block: int) -> list[Log]:
        try:
            receipts = self._node.request(
                "eth_getBlockReceipts",
                hex(block),
                into=list[_Receipt],
                limit=BLOCK_BYTES,
                retry=False,
            )
        except Unavailable:
            return []  # not every node offers them
        return [log for receipt in receipts for log in receipt.logs]

    def _events(self, logs: list[Log], first: int, last: int) -> list[Observation]:
        """What is left out here and was needed will show as a gap."""
        events, escrow = [], self._escrow
        for log in logs:
            try:
                inside = first <= int(log.block_number, 16) <= last
                if inside and not log.removed and log.address.lower() == escrow:
                    events.append(observe(log))
            except ValueError:
                continue
        events.sort(key=attrgetter("sequence"))
        return events
