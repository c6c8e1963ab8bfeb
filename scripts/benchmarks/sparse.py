"""Requests that a sync needs on a sparse chain, and how soon a follower books a final event."""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from random import Random
from typing import Any

import node_faults
import servers
import workload
from benchmarks.runs import CLAIMBOOK
from claimbook.bridge.abi import from_hex, to_hex
from claimbook.bridge.journal import sequence_of
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.syncing.cursor import Source, cursor
from claimbook.bridge.syncing.sync import sync
from claimbook.ledger.book import Book
from node_faults import BLOCK, CALL, LOGS, finalized_at, range_limit, slow
from proxy import Call, Fault, Forward, proxy

BLOCKS = 1_000_000
SECONDS_A_REQUEST = 0.05
LONGEST_WAIT = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--events", type=int, default=1_000, help="how many (default: 1000)")


def measure(arguments: argparse.Namespace) -> dict[str, object]:
    with servers.anvil() as node, tempfile.TemporaryDirectory() as folder:
        played = workload.play(node.url, arguments.events)
        figures: dict[str, object] = {"events": played.events, "blocks": BLOCKS}
        for limit in (10_000, 10):
            book = Path(folder, f"{limit}.db")
            figures[f"limit_{limit}"] = cold_sync(node, played, book, limit, SECONDS_A_REQUEST)
        return figures | {"follow": follow_latency(node, played, Path(folder, "follow.db"))}


def cold_sync(
    node: servers.Anvil, played: workload.Played, path: Path, limit: int, delay: float
) -> dict[str, float]:
    """Sync the sparse chain under a limit on ranges. Every request counts, not only for logs."""
    faults = slow(delay), range_limit(limit), spread_out(node, played)
    with proxy(node.url, *faults) as sparse, Book.open(path, create=True) as book:
        start = time.perf_counter()
        report = sync(book, Node(sparse.url), played.escrow)
        seconds = time.perf_counter() - start
    if not report.caught_up or report.posted != played.events:
        raise RuntimeError(f"the sync fell short: {report}")
    return {
        "requests": sparse.requests,
        "most_at_once": sparse.most_at_once,
        "seconds": round(seconds, 1),
    }


def spread_out(node: servers.Anvil, played: workload.Played) -> Fault:
    """The same events, each in a block of its own at a random place in a million blocks."""
    real = node.call(LOGS, {"address": played.escrow, "fromBlock": "0x0"})
    numbers = sorted(Random(0).sample(range(2, BLOCKS - 2), len(real)))
    times = {number: log["blockTimestamp"] for number, log in zip(numbers, real, strict=True)}
    journal, head = node_faults.refolded(
        [
            log | {"blockNumber": hex(number), "blockHash": to_hex(number.to_bytes(32))}
            for number, log in zip(numbers, real, strict=True)
        ]
    )
    real_head = workload.read(node, played.escrow, "head")
    tags = {"latest": BLOCKS, "finalized": BLOCKS - 2}

    def fault(call: Call, forward: Forward) -> Any:
        if call.method == LOGS:
            return node_faults.within(journal, call)
        if call.method == BLOCK:
            number = tags.get(call.params[0]) or int(call.params[0], 16)
            header = {"number": hex(number), "hash": to_hex(number.to_bytes(32))}
            return header | {"timestamp": times.get(number, "0x1")}
        if call.method == CALL:
            # The bridge's calls return the block's number first: see bridge/nodes/probe.py.
            output = from_hex(forward(Call(CALL, [call.params[0], "latest"])))
            return to_hex(BLOCKS.to_bytes(32) + output[32:].replace(real_head, head))
        return forward(call)

    return fault


def follow_latency(node: servers.Anvil, played: workload.Played, path: Path) -> dict[str, float]:
    """Make the chain final one block at a time, and time each block's way into the book."""
    logs = node.call(LOGS, {"address": played.escrow, "fromBlock": "0x0"})
    totals = {int(log["blockNumber"], 16): count for count, log in enumerate(logs, 1)}
    source = Source(Node(node.url).chain_id, played.escrow)
    random, waits = Random(0), []
    with proxy(node.url, slow(SECONDS_A_REQUEST), finalized_at(0)) as chain:
        options = ["--rpc", chain.url, "--escrow", played.escrow, "--book", str(path), "--follow"]
        with Book.open(path, create=True) as book:
            command = [*CLAIMBOOK, "sync", *options]
            follower = subprocess.Popen(command, stderr=subprocess.DEVNULL)
            try:
                for number, total in totals.items():
                    chain.faults[-1] = finalized_at(number)
                    waits.append(_wait_for(book, source, total))
                    time.sleep(random.random())  # finality does not keep step with the polling
            finally:
                follower.terminate()
                follower.wait()
    del waits[0]  # which includes the start of the process
    return {
        "samples": len(waits),
        "median_seconds": round(statistics.median(waits), 2),
        "worst_seconds": round(max(waits), 2),
    }


def _wait_for(book: Book, source: Source, events: int) -> float:
    start = time.perf_counter()
    while sequence_of(cursor(book, source).mark) < events:
        if time.perf_counter() - start > LONGEST_WAIT:
            raise RuntimeError(f"event {events} was not booked")
        time.sleep(0.005)
    return time.perf_counter() - start
