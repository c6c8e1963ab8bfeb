"""The workload's plans as transactions, block by block. Nothing here talks to a node."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from coincurve import PrivateKey

from claimbook.bridge.abi import NOBODY, NOTHING, contract, keccak, to_hex
from claimbook.bridge.terms import Consent, Job, Move, Terms, allocation_id, deposit_id, funder_of
from mix import Batch, Plan, Row, Step

BLOCK_SECONDS = 12
WINDOW_BLOCKS = 3
OPEN_SECONDS = 30 * 24 * 3600
"""The windows of the jobs that are left open, so that they can still be taken further."""

KEYS: dict[str, bytes] = {}
"""Each party's key, by address. Anyone can derive them: they are for development nodes only."""


def _parties(role: str, count: int) -> list[str]:
    keys = [keccak(f"claimbook workload {role} {n}".encode()) for n in range(count)]
    points = [PrivateKey(key).public_key.format(compressed=False)[1:] for key in keys]
    addresses = [to_hex(keccak(point)[12:]) for point in points]
    KEYS.update(zip(addresses, keys, strict=True))
    return addresses


FUNDERS = _parties("funder", 8)
MANAGERS = _parties("manager", 3)
AGENTS = _parties("agent", 40)
VERIFIERS = _parties("verifier", 4)
ARBITERS = _parties("arbiter", 2)
(RELAYER,) = _parties("relayer", 1)


class Transaction(NamedTuple):
    """A call, and how many events it adds to the escrow's journal."""

    sender: str
    to: str | None
    data: bytes
    events: int = 0


@dataclass(frozen=True)
class Stage:
    """Where the workload is played, and the time of its first block."""

    chain: int
    escrow: str
    token: str
    usdc: str
    start: int

    def time(self, block: int) -> int:
        """The time of a block, counted from the first."""
        return self.start + block * BLOCK_SECONDS


class _Parent(NamedTuple):
    terms: Terms
    job: Job
    block: int


def blocks(stage: Stage, plans: Iterable[Plan], random: Random) -> Iterator[list[Transaction]]:
    """Each block's transactions, in order. One plan begins in each block, so they overlap."""
    schedule = _Schedule(stage, random)
    block = 0
    for plan in plans:
        schedule.add(plan, block)
        yield schedule.due.pop(block, [])
        block += 1
    while schedule.due:
        yield schedule.due.pop(block, [])
        block += 1


class _Schedule:
    """The transactions of the blocks to come."""

    def __init__(self, stage: Stage, random: Random) -> None:
        self.due: defaultdict[int, list[Transaction]] = defaultdict(list)
        self._stage = stage
        self._random = random
        self._latest: _Parent | None = None

    def add(self, plan: Plan, block: int) -> None:
        """Schedule a deposit in this block, and all that follows from it in later ones."""
        stage, random = self._stage, self._random
        parent = self._latest if plan.subcontract else None
        funder = parent.job.beneficiary if parent else random.choice(FUNDERS)
        token = stage.usdc if plan.usdc else stage.token
        amount = plan.spare + sum(
            row.amount + batch.fee * (1 + batch.life.arbiter)
            for batch in plan.batches
            for row in batch.rows
        )
        ref = self._hash()
        deposit = deposit_id(stage.chain, stage.escrow, funder, ref)
        self._on_token(block, RELAYER, token, "mint", funder, amount)
        self._on_token(block, funder, token, "approve", stage.escrow, amount)
        self._act(block, funder, plan.signed, 1, "deposit", token, amount, ref)

        managers = [*random.sample(MANAGERS, 2), NOBODY][: plan.managers]
        for manager in managers[:1]:
            self._act(block, funder, plan.signed, 1, "appoint", deposit, manager)
        locker = managers[0] if managers else funder
        for batch in plan.batches:
            block += random.randint(0, 2)
            if batch.child and parent:
                block = max(block, parent.block)
            self._add_batch(batch, block, deposit, locker, parent if batch.child else None)
            parent = self._latest
        for manager in managers[1:]:
            self._act(block + 1, funder, plan.signed, 1, "appoint", deposit, manager)
        if plan.withdrawn:
            self._act(block + 2, funder, plan.signed, 1, "withdraw", deposit, plan.withdrawn)

    def _add_batch(
        self, batch: Batch, block: int, deposit: str, locker: str, parent: _Parent | None
    ) -> None:
        random, funder = self._random, funder_of(deposit)
        terms = self._terms(batch, deposit, parent)
        agent = random.choice([agent for agent in AGENTS if agent != funder])
        claim_by = self._stage.time(block) + terms.verdict_window
        jobs = [Job(self._hash(), agent, row.amount, claim_by, self._hash()) for row in batch.rows]
        repeated = slice(batch.stale)
        lock = ("lockUnder", parent.terms, parent.job) if parent else ("lock",)
        self._act(block, locker, batch.signed, len(jobs), *lock, terms, jobs + jobs[repeated])
        self._latest = _Parent(terms, jobs[0], block)

        parties: dict[Step, str] = {
            "claim": agent,
            "giveUp": agent,
            "verdict": terms.verifier,
            "dispute": funder if batch.funder_disputes else agent,
            "rule": terms.arbiter,
            "expire": RELAYER,
        }
        payees = agent, terms.verifier, terms.arbiter, funder
        for number, step in enumerate(batch.life.steps, 1):
            # A party acts up to the very second of its deadline, and a timeout comes just after.
            block += WINDOW_BLOCKS + 1 if step == "expire" else random.randint(1, WINDOW_BLOCKS)
            moves = [self._move(batch, step, *pair) for pair in zip(jobs, batch.rows, strict=True)]
            moves += moves[repeated]
            # The payee is blocked for this one transaction, so that no other batch meets it.
            blocked = batch.blocked if number == len(batch.life.steps) else None
            if blocked is not None:
                self._set_blocked(block, payees[blocked], True)
            self._act(block, parties[step], batch.signed, len(jobs), step, terms, moves)
            if blocked is not None:
                self._set_blocked(block, payees[blocked], False)

        for job in jobs if batch.collected else ():
            data = contract("Escrow").call("collect", terms, job, batch.blocked)
            self.due[block + 2].append(Transaction(RELAYER, self._stage.escrow, data, 1))

    def _terms(self, batch: Batch, deposit: str, parent: _Parent | None) -> Terms:
        window = OPEN_SECONDS if batch.left_open else WINDOW_BLOCKS * BLOCK_SECONDS
        arbiter = batch.life.arbiter
        return Terms(
            deposit=deposit,
            parent=allocation_id(parent.terms.deposit, parent.job.ref) if parent else NOTHING,
            verifier=self._random.choice(VERIFIERS),
            verifier_fee=batch.fee,
            arbiter=self._random.choice(ARBITERS) if arbiter else NOBODY,
            dispute_fee=batch.fee if arbiter else 0,
            verdict_window=window,
            dispute_window=window if arbiter else 0,
            ruling_window=window if arbiter else 0,
            silence_pays=batch.silence_pays,
            claim_optional=batch.life.steps[:1] == ("verdict",),
        )

    def _move(self, batch: Batch, step: Step, job: Job, row: Row) -> Move:
        was_claimed = "claim" in batch.life.steps
        claim = row.amount * row.claim // 100 if was_claimed else row.amount
        if step == "claim":
            return Move(job, claim, self._hash())
        if step == "verdict":
            return Move(job, claim * row.award // 100 if was_claimed else claim)
        return Move(job, claim * row.ruling // 100 if step == "rule" else 0)

    def _act(
        self, block: int, party: str, signed: bool, events: int, function: str, *arguments: object
    ) -> None:
        data = contract("Escrow").call(function, *arguments, Consent())
        self.due[block].append(Transaction(party, self._stage.escrow, data, events))

    def _set_blocked(self, block: int, account: str, blocked: bool) -> None:
        self._on_token(block, RELAYER, self._stage.usdc, "setBlocked", account, blocked)

    def _on_token(
        self, block: int, sender: str, token: str, function: str, *arguments: object
    ) -> None:
        data = contract("UsdcLike").call(function, *arguments)
        self.due[block].append(Transaction(sender, token, data))

    def _hash(self) -> str:
        return to_hex(self._random.randbytes(32))
