"""What the workload plays: a tour of every path through the escrow, then a seeded mix of them.

A plan says what happens, and knows how many events that makes. It names no address or time.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

from claimbook.bridge.parties.calls import Step
from claimbook.bridge.terms import Role


class Life(NamedTuple):
    """The steps that follow a lock. Each makes one event a job."""

    steps: tuple[Step, ...]
    arbiter: bool = False


GIVEN_UP = Life(("giveUp",))
NEVER_DELIVERED = Life(("expire",))
JUDGED = Life(("claim", "verdict"))
NEVER_JUDGED = Life(("claim", "expire"))
RULED = Life(("claim", "verdict", "dispute", "rule"), arbiter=True)

# Every way to a settlement, with its weight in the mix.
LIVES = {
    JUDGED: 50,
    Life(("verdict",)): 10,
    GIVEN_UP: 4,
    NEVER_DELIVERED: 6,
    NEVER_JUDGED: 5,
    RULED: 6,
    Life(("claim", "verdict", "expire"), arbiter=True): 10,
    Life(("claim", "verdict", "dispute", "expire"), arbiter=True): 2,
    Life(("claim", "expire", "expire"), arbiter=True): 2,
    Life(("claim", "expire", "dispute", "rule"), arbiter=True): 2,
    Life(("verdict", "expire"), arbiter=True): 2,
    Life(("verdict", "dispute", "rule"), arbiter=True): 1,
}


class Row(NamedTuple):
    """One job. The claim is a percentage of its amount; the award and the ruling, of the claim."""

    amount: int
    claim: int = 100
    award: int = 100
    ruling: int = 100


@dataclass(frozen=True)
class Batch:
    """Jobs that share their terms and take each step together."""

    life: Life
    rows: tuple[Row, ...]
    fee: int = 0
    silence_pays: bool = False
    funder_disputes: bool = False
    child: bool = False
    """Whether its parent is a job of the batch before it."""
    signed: bool = False
    stale: bool = False
    """Whether each transaction repeats a row, which the escrow passes over."""
    blocked: Role | None = None
    """Whose transfer fails at settlement. The batch must give that role a share of each job."""
    collected: bool = False
    left_open: bool = False

    @property
    def events(self) -> int:
        """How many events it makes."""
        return len(self.rows) * (1 + len(self.life.steps) + self.collected)


@dataclass(frozen=True)
class Plan:
    """One deposit, and all that is done with it."""

    batches: tuple[Batch, ...]
    usdc: bool = False
    spare: int = 0
    """What is deposited beyond the batches' needs."""
    withdrawn: int = 0
    managers: int = 0
    """How many appointments it sees: a manager is named, then replaced, then removed."""
    signed: bool = False
    subcontract: bool = False
    """Whether its funder is the beneficiary of the batch before it."""

    @property
    def events(self) -> int:
        """How many events it makes."""
        return 1 + self.managers + bool(self.withdrawn) + sum(b.events for b in self.batches)


USDC = 10**6
TOKEN = 10**18
HUGE = 10**30 + 1
"""An amount that neither a float nor a 64-bit integer nor Python's default `Decimal` can hold."""


def plans(events: int, random: Random) -> Iterator[Plan]:
    """Plans that make at least this many events, and at most a few more."""
    for plan in itertools.chain(_tour(), iter(lambda: _draw_plan(random), None)):
        if events <= 0:
            return
        yield (fitted := _fit(plan, events))
        events -= fitted.events


def _fit(plan: Plan, events: int) -> Plan:
    """The plan, without the jobs that it needs no more to make this many events."""
    batches = []
    events = max(1, events - replace(plan, batches=()).events)
    for batch in plan.batches:
        if events > 0:
            jobs = -(-events * len(batch.rows) // batch.events)
            batches.append(replace(batch, rows=batch.rows[:jobs]))
            events -= batches[-1].events
    return replace(plan, batches=tuple(batches))


def _tour() -> Iterator[Plan]:
    """Every path once. Only these leave anything open, so what is open never grows with history."""
    yield Plan((Batch(JUDGED, (Row(HUGE),)),))

    part = (Row(40 * USDC, claim=75, award=50, ruling=80),)
    yield Plan(
        (
            *(Batch(Life(RULED.steps[:n], True), part, USDC, left_open=True) for n in range(4)),
            *(Batch(life, part, USDC) for life in LIVES),
            *(
                Batch(RULED, part, USDC, blocked=role, collected=collected)
                for role in Role
                for collected in (True, False)
            ),
        ),
        usdc=True,
        spare=100 * USDC,
        withdrawn=60 * USDC,
    )

    awards = tuple(Row(7 * TOKEN + 1, award=award) for award in (100, 50, 0))
    # A beneficiary who gains nothing bears the dispute fee: whole, in part, or not at all.
    rulings = tuple(Row(9 * TOKEN, award=50, ruling=ruling) for ruling in (100, 50, 5, 0))
    yield Plan(
        (
            Batch(JUDGED, awards, stale=True),
            Batch(NEVER_JUDGED, awards[:1], TOKEN, silence_pays=True, child=True),
            Batch(RULED, rulings, TOKEN, signed=True),
            Batch(RULED, rulings[-1:], TOKEN, funder_disputes=True),
            Batch(GIVEN_UP, awards[:1], signed=True),
        ),
        spare=5 * TOKEN,
        withdrawn=5 * TOKEN,
        managers=3,
        signed=True,
    )
    yield Plan(
        (Batch(JUDGED, part, child=True),), usdc=True, spare=USDC, signed=True, subcontract=True
    )


def _draw_plan(random: Random) -> Plan:
    usdc = random.random() < 0.6
    unit = USDC if usdc else TOKEN
    spare = random.randrange(unit, 500 * unit)
    return Plan(
        tuple(_draw_batch(random, unit, usdc) for _ in range(random.randint(4, 12))),
        usdc,
        spare,
        withdrawn=random.choice((0, spare // 3, spare)),
        managers=random.choice((0, 0, 0, 1, 1, 2, 3)),
        signed=random.random() < 0.1,
        subcontract=random.random() < 0.1,
    )


def _draw_batch(random: Random, unit: int, can_block: bool) -> Batch:
    (life,) = random.choices(list(LIVES), list(LIVES.values()))
    size = random.choice((1, random.randint(2, 6), random.randint(8, 20)))
    amounts = [random.randrange(5 * unit, 200 * unit) for _ in range(size)]
    fee = random.randrange(unit // 100, unit)
    if can_block and random.random() < 0.03:
        rows = tuple(Row(amount, claim=90, award=50, ruling=70) for amount in amounts[:3])
        return Batch(RULED, rows, fee, blocked=random.choice(list(Role)), collected=True)

    def share(*usual: int) -> int:
        return random.choice((*usual, random.randrange(1, 100)))

    return Batch(
        life,
        tuple(Row(n, share(100, 100), share(100, 100, 100, 0), share(100, 0)) for n in amounts),
        random.choice((0, fee)),
        silence_pays=random.random() < 0.5,
        funder_disputes=random.random() < 0.5,
        child=random.random() < 0.1,
        signed=random.random() < 0.02,
        stale=random.random() < 0.05,
    )
