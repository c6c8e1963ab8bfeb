"""All the clients at once, each in a thread, and the miner."""

import itertools
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from random import Random

from campaigns.callers import Caller, Over, Rebuffed
from campaigns.parties import Agent, Funder
from campaigns.scene import AGENTS, FUNDERS, Scene
from campaigns.spenders import Spenders
from claimbook import BadInput, Refused, Unavailable

BLOCK_SECONDS = 0.2
METERS = 4

Turn = Callable[[Caller, Random], None]
Excused = tuple[type[Exception], ...]


@contextmanager
def mining(scene: Scene) -> Iterator[None]:
    """Mine a block at a steady pace."""
    stop = threading.Event()

    def mine() -> None:
        while not stop.wait(BLOCK_SECONDS):
            with scene.mining:
                scene.anvil.call("evm_mine")

    miner = started(scene, mine)
    try:
        yield
    finally:
        stop.set()
        miner.join()


@contextmanager
def crowd(scene: Scene, seed: int) -> Iterator[None]:
    """Keep the clients busy for as long as the block lasts."""
    randoms = (Random(f"client {seed} {number}") for number in itertools.count())
    spenders = Spenders(scene, next(randoms))
    # A reorg or a moved clock can take a job from under its parties. Nothing excuses a meter.
    on_chain = Refused, BadInput, Unavailable, Rebuffed
    roles: list[tuple[str, Sequence[Turn], Excused]] = [
        *[("gateway", [spenders.meter], ())] * METERS,
        ("gateway", [spenders.race], ()),
        ("gateway", [spenders.blunder], ()),
        ("operator-2", [spenders.steward], ()),
    ]
    for number, (funder_name, name) in enumerate(zip(FUNDERS, AGENTS, strict=True), 1):
        worker = f"worker-{number}"
        funder = Funder(scene, funder_name, worker)
        agent = Agent(scene, name, worker, Caller(scene, name, next(randoms)))
        roles.append((worker, [funder.pay if number == 1 else funder.pay_by_the_call], on_chain))
        roles.append((name, [agent.hire, agent.overreach, agent.hire], on_chain))

    def play(random: Random, name: str, turns: Sequence[Turn], excused: Excused) -> None:
        caller = Caller(scene, name, random)
        for turn in itertools.cycle(turns):
            if scene.over.is_set():
                return
            with suppress(Over, *excused):
                turn(caller, random)

    threads = [started(scene, play, next(randoms), *role) for role in roles]
    try:
        yield
    finally:
        scene.over.set()
        for thread in threads:
            thread.join()


def started(scene: Scene, work: Callable[..., None], *arguments: object) -> threading.Thread:
    """A thread whose failure is a finding."""

    def run() -> None:
        try:
            work(*arguments)
        except Exception:  # noqa: BLE001 (the verdict reports it)
            scene.notes.findings.append(traceback.format_exc(limit=-3))

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread
