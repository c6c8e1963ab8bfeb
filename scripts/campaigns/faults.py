"""The faults. Each says whether it really struck, and only then is it counted."""

import itertools
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any, Literal

import node_faults
from campaigns.scene import UNFINAL_BLOCKS, Scene, until
from campaigns.wire import Cut
from claimbook.bridge.parties.times import HOUR
from proxy import Call, Fault, Forward, HangUp

Strike = Callable[[Scene, Random], bool]

AIM_SECONDS = 10
"""How long a fault waits for something to strike."""
CHANCES = 10
"""How often, at least, a fault that has not struck is tried."""
LEAP = 2 * HOUR


def kill(scene: Scene, random: Random) -> bool:
    """Kill a copy, and start it again."""
    copy = random.choice(scene.copies)
    copy.kill()
    copy.revive()
    return True


def pause(scene: Scene, random: Random) -> bool:
    """Stop a copy for a while."""
    random.choice(scene.copies).pause(random.uniform(0.3, 1.5))
    return True


def crash_database(scene: Scene, _random: Random) -> bool:
    """Crash the primary, and let it recover."""
    scene.databases[0].crash()
    scene.databases[0].start()
    return True


def cut(kinds: str, scene: Scene, _random: Random, *, committed: bool) -> bool:
    """Cut the connection of the next commit that holds a record of one of these kinds."""
    # In a binary COPY, a record's kind lies between its own length and that of its time.
    order = Cut(re.compile(rf"(?s)\0\0\0.({kinds})\0\0\0\x08".encode()), committed)
    scene.cuts.append(order)
    struck = order.done.wait(AIM_SECONDS)
    with suppress(ValueError):
        scene.cuts.remove(order)
    return struck


def lie(fault: Fault, scene: Scene, _random: Random) -> bool:
    """Have the node tell one lie. An answer that happens to be true does not count."""
    told = threading.Event()

    def telling(call: Call, forward: Forward) -> Any:
        truth = forward(call)
        if told.is_set():
            return truth
        try:
            answer = fault(call, lambda asked: truth if asked == call else forward(asked))
        except HangUp:
            told.set()
            raise
        if answer != truth:
            told.set()
        return answer

    scene.node.faults.append(telling)
    told.wait(AIM_SECONDS)
    scene.node.faults.remove(telling)
    return told.is_set()


def reorg(scene: Scene, random: Random) -> bool:
    """Replace blocks above finality that hold events of the escrow, and empty the pool."""
    anvil, depth = scene.anvil, random.randint(1, UNFINAL_BLOCKS)

    def undone() -> bool:
        with scene.mining:
            first = anvil.height() - depth + 1
            if not anvil.call("eth_getLogs", {"address": scene.escrow, "fromBlock": hex(first)}):
                return False
            anvil.call("anvil_reorg", depth, [])
            anvil.call("anvil_dropAllTransactions")
            return True

    return until(undone, AIM_SECONDS)


def leap(scene: Scene, random: Random) -> bool:
    """Move the chain's clock and one copy's ahead, past the deadlines of holds and jobs."""
    scene.ahead += LEAP
    random.choice(scene.copies).set_clock(scene.ahead)
    with scene.mining:
        scene.anvil.call("evm_increaseTime", LEAP)
    return True


def set_back(scene: Scene, random: Random) -> bool:
    """Let a copy's clock run fast for a moment, and then put it back."""
    copy = random.choice(scene.copies)
    copy.set_clock(scene.ahead + HOUR // 2)
    time.sleep(0.5)
    copy.set_clock(scene.ahead)
    return True


def fail_over(scene: Scene, random: Random) -> bool:
    """Lose the standby, strand commits on the primary, lose the primary, promote the standby.

    A stranded commit is durable and visible on the primary alone. Its client asks again meanwhile.
    """
    primary, standby = scene.databases
    standby.crash()
    for _ in range(50):
        how: Literal["cancel", "terminate"] = random.choice(["cancel", "terminate"])
        scene.notes.faults[STRANDED] += primary.interrupt_waits(how)
    primary.crash()
    standby.start()
    standby.promote()
    scene.databases.remove(primary)
    return True


_WRITES = {"decision": "reserve", "event": "deposited|claimed|settled", "operation": "operation"}
_LIES = {
    "hides logs": node_faults.on(node_faults.LOGS, node_faults.answers([])),
    "drops a log": node_faults.logs(lambda found: found[1:]),
    "repeats and reverses logs": node_faults.logs(lambda found: found[::-1] * 2),
    "alters logs": node_faults.each_log(lambda log: {"data": log["data"][:-2] + "5a"}),
    "answers from old state": node_faults.old_state(1),
    "takes finality back": node_faults.finalized_at(1),
    "shows a fork's header": node_faults.other_hashes(),
    "answers null": node_faults.answers(None),
    "takes a transaction and hangs up": node_faults.on(
        "eth_sendRawTransaction", node_faults.fails(HangUp())
    ),
}

TRACKS: list[Mapping[str, Strike]] = [
    {"copy killed": kill, "copy paused": pause, "database crashed": crash_database},
    {
        f"cut {side} the commit of: {write}": partial(cut, kinds, committed=side == "after")
        for write, kinds in _WRITES.items()
        for side in ("before", "after")
    },
    {f"node {name}": partial(lie, fault) for name, fault in _LIES.items()},
    {"reorg of events": reorg, "clocks leap ahead": leap, "clock set back": set_back},
]
"""The tracks run side by side. Each goes through its own faults in rounds, in a seeded order."""
PAUSES = 1.0, 0.3, 0.3, 2.0
"""The longest rest before each fault of a track, in seconds."""

FAILOVER, STRANDED = "primary lost, standby promoted", "commit stranded on the primary"


def run_track(scene: Scene, track: int, random: Random, end: float) -> None:
    """Strike until the end, and past it until each fault has struck or has had its chances."""
    faults, counts = TRACKS[track], scene.notes.faults
    for chance in itertools.count():
        for name in random.sample(list(faults), len(faults)):
            if time.monotonic() < end or (chance < CHANCES and not counts[name]):
                time.sleep(random.uniform(0, PAUSES[track]))
                counts[name] += faults[name](scene, random)
        if chance + 1 >= CHANCES and time.monotonic() >= end:
            return
