"""The ways in which real nodes have answered wrongly or refused to, for proxy.py."""

import copy
import itertools
import time
from collections.abc import Callable
from random import Random
from typing import Any

from claimbook.bridge.abi import from_hex, keccak, to_hex
from proxy import Call, Fault, Forward, HangUp, HttpReply, RpcError

Json = dict[str, Any]

LOGS, BLOCK, CALL = "eth_getLogs", "eth_getBlockByNumber", "eth_call"
OTHER_HASH = "0x" + "ab" * 32


# When a fault strikes.


def when(strikes: Callable[[Call], object], fault: Fault) -> Fault:
    """The fault, for the calls that pass a test."""
    return lambda call, forward: fault(call, forward) if strikes(call) else forward(call)


def on(method: str, fault: Fault) -> Fault:
    """The fault, for one method."""
    return when(lambda call: call.method == method, fault)


def first(times: int, fault: Fault) -> Fault:
    """The fault, for the first few calls that reach it."""
    count = itertools.count()
    return when(lambda _call: next(count) < times, fault)


def sometimes(chance: float, seed: int, fault: Fault) -> Fault:
    """The fault, now and then."""
    random = Random(seed)
    return when(lambda _call: random.random() < chance, fault)


# Failures.


def fails(failure: Exception) -> Fault:
    """An `RpcError`, an `HttpReply` or a `HangUp`."""

    def fault(_call: Call, _forward: Forward) -> Any:
        raise copy.copy(failure)

    return fault


def answers(result: object) -> Fault:
    """The same result, whatever was asked."""
    return lambda _call, _forward: result


def slow(seconds: float) -> Fault:
    """A delay before each call."""

    def fault(call: Call, forward: Forward) -> Any:
        time.sleep(seconds)
        return forward(call)

    return fault


def range_limit(blocks: int, failure: Exception | None = None) -> Fault:
    """Refuses ranges of more than so many blocks."""
    refusal = fails(failure or RpcError(-32005, "exceeds maximum RPC range limit"))
    return on(LOGS, when(lambda call: len(blocks_of(call)) > blocks, refusal))


def result_limit(logs: int, failure: Exception | None = None) -> Fault:
    """Refuses ranges that hold more than so many logs."""
    refusal = fails(failure or RpcError(-32005, f"query returned more than {logs} results"))

    def fault(call: Call, forward: Forward) -> Any:
        found = forward(call)
        return refusal(call, forward) if len(found) > logs else found

    return on(LOGS, fault)


def pruned_state(blocks_kept: int = 0) -> Fault:
    """Keeps the state of the latest block, and of so many before it."""

    def fault(call: Call, forward: Forward) -> Any:
        asked, latest = (_number(tag, forward) for tag in (call.params[1], "latest"))
        if asked < latest - blocks_kept:
            raise RpcError(-32000, "missing trie node")
        return forward(call)

    return when(lambda call: call.method in (CALL, "eth_getCode"), fault)


# Wrong answers that look like success.


def logs(change: Callable[[list[Json]], list[Json]]) -> Fault:
    """Changes each list of logs."""
    return on(LOGS, lambda call, forward: change(forward(call)))


def each_log(change: Callable[[Json], Json]) -> Fault:
    """Overwrites fields of each log."""
    return logs(lambda found: [log | change(log) for log in found])


def hidden_cap(most: int) -> Fault:
    """Returns the first logs of a range as if they were all."""
    return logs(lambda found: found[:most])


def pruned_receipts(before: int) -> Fault:
    """Has no logs below a block, and does not say so."""
    return logs(lambda found: [log for log in found if int(log["blockNumber"], 16) >= before])


def finalized(fault: Fault) -> Fault:
    """The fault, for the `finalized` block."""
    return on(BLOCK, when(lambda call: call.params[0] == "finalized", fault))


def finalized_at(number: int) -> Fault:
    """Calls this block the finalized one."""
    return finalized(lambda _call, forward: forward(Call(BLOCK, [hex(number), False])))


def other_hashes(since: int = 0) -> Fault:
    """Shows headers from another fork."""

    def fault(call: Call, forward: Forward) -> Any:
        block = forward(call)
        forked = block and int(block["number"], 16) >= since
        return block | {"hash": OTHER_HASH} if forked else block

    return on(BLOCK, fault)


def old_state(number: int) -> Fault:
    """Runs every call at one block, whichever was asked for."""
    return on(CALL, lambda call, forward: forward(Call(CALL, [call.params[0], hex(number)])))


def renumbered(offset: int) -> Fault:
    """As on Arbitrum, the chain's block numbers are not the ones that its contracts see."""

    def inward(tag: str) -> str:
        return hex(max(0, int(tag, 16) - offset)) if tag.startswith("0x") else tag

    def outward(thing: Json, field: str) -> Json:
        return thing | {field: hex(int(thing[field], 16) + offset)}

    def fault(call: Call, forward: Forward) -> Any:
        if call.method == LOGS:
            [query] = call.params
            query = query | {end: inward(query[end]) for end in ("fromBlock", "toBlock")}
            return [outward(log, "blockNumber") for log in forward(Call(LOGS, [query]))]
        if call.method == BLOCK:
            block = forward(Call(BLOCK, [inward(call.params[0]), False]))
            return block and outward(block, "number")
        if call.method == CALL:
            return forward(Call(CALL, [call.params[0], inward(call.params[1])]))
        return forward(call)

    return fault


def refolded(journal: list[Json]) -> tuple[list[Json], bytes]:
    """A whole journal with links that fit what its logs now say, and the head after it."""
    head, linked = bytes(32), []
    for sequence, log in enumerate(journal, 1):
        rest = from_hex(log["data"])[32:]
        digest = keccak(b"".join(map(from_hex, log["topics"])) + head + rest)
        mark = digest[:22] + sequence.to_bytes(6)
        linked.append(log | {"data": to_hex(mark + head[28:] + rest)})
        head = mark + int(log["blockNumber"], 16).to_bytes(4)
    return linked, head


def within(journal: list[Json], call: Call) -> list[Json]:
    """The logs that a call asks for."""
    blocks = blocks_of(call)
    return [log for log in journal if int(log["blockNumber"], 16) in blocks]


def blocks_of(call: Call) -> range:
    """The blocks that a call for logs covers."""
    [query] = call.params
    return range(int(query["fromBlock"], 16), int(query["toBlock"], 16) + 1)


def passing_faults(seed: int) -> dict[str, Fault]:
    """Faults that strike now and then, so that a patient reader gets through any mix of them."""
    random = Random(seed)

    def spoil_one(change: Callable[[Json], Json]) -> Fault:
        def spoil(found: list[Json]) -> list[Json]:
            victim = random.choice(found) if found else None
            return [log | change(log) if log is victim else log for log in found]

        return logs(spoil)

    def flip_a_bit(log: Json) -> Json:
        data = bytearray(from_hex(log["data"]))
        data[random.randrange(len(data))] ^= 1 << random.randrange(8)
        return {"data": to_hex(bytes(data))}

    faults = {
        "empty": on(LOGS, answers([])),
        "null": answers(None),
        "cut short": logs(lambda found: found[: random.randint(0, len(found))]),
        "starts late": logs(lambda found: found[random.randint(0, len(found)) :]),
        "shuffled": logs(lambda found: random.sample(found, len(found))),
        "repeated": logs(lambda found: found + found[::2]),
        "a flipped bit": spoil_one(flip_a_bit),
        "a removed log": spoil_one(lambda _log: {"removed": True}),
        "a foreign log": spoil_one(lambda _log: {"topics": []}),
        "old state": old_state(1),
        "hangs up": fails(HangUp()),
        "a web page": fails(HttpReply(200, b"<html>Just a moment</html>")),
        "bad gateway": fails(HttpReply(502, b"Bad Gateway")),
        "rate limit": fails(RpcError(429, "Too Many Requests", 429)),
        "unknown error": fails(RpcError(-32603, "internal error")),
    }
    return {name: sometimes(0.1, random.getrandbits(32), fault) for name, fault in faults.items()}


def _number(tag: str, forward: Forward) -> int:
    return int(forward(Call(BLOCK, [tag, False]))["number"], 16)
