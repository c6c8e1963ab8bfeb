"""The workload's plans as transactions, block by block. Nothing here talks to a node."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

from claimbook.bridge.abi import NOBODY, NOTHING, contract, keccak, to_hex
from claimbook.bridge.parties import signing
from claimbook.bridge.parties.calls import Call, Function, Step
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.terms import Job, Move, Terms, allocation_id, deposit_id, funder_of
from mix import Batch, Plan, Row

BLOCK_SECONDS = 12
WINDOW_BLOCKS = 3
OPEN_SECONDS = 30 * 24 * 3600
"""The windows of the jobs that are left open, so that they can still be taken further."""

USDC_NAME, USDC_VERSION = "USD Coin", "2"

KEYS: dict[str, Key] = {}
"""Each party's key, by address. Anyone can derive them: they are for development nodes only."""


def _parties(role: str, count: int) -> list[str]:
    keys = [Key(keccak(f"claimbook workload {role} {n}".encode())) for n in range(count)]
    KEYS.update((key.address, key) for key in keys)
    return [key.address for key in keys]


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
        if plan.signed and plan.usdc:
            opening = self._call("depositWithAuthorization", token, amount, ref)
        else:
            self._on_token(block, funder, token, "approve", stage.escrow, amount)
            opening = self._call("deposit", token, amount, ref)
        self._send(block, funder, opening, plan.signed)

        managers = [*random.sample(MANAGERS, 2), NOBODY][: plan.managers]
        changes = [self._call("appoint", deposit, manager) for manager in managers]
        changes += [self._call("withdraw", deposit, plan.withdrawn)] if plan.withdrawn else []
        changes = [replace(call, nonce=nonce) for nonce, call in enumerate(changes)]
        if managers:
            self._send(block, funder, changes.pop(0), plan.signed)
        locker = managers[0] if managers else funder
        for batch in plan.batches:
            block += random.randint(0, 2)
            if batch.child and parent:
                block = max(block, parent.block)
            self._add_batch(batch, block, deposit, locker, parent if batch.child else None)
            parent = self._latest
        for call in changes:
            self._send(block + 1, funder, call, plan.signed)

    def _add_batch(
        self, batch: Batch, block: int, deposit: str, locker: str, parent: _Parent | None
    ) -> None:
        random, funder = self._random, funder_of(deposit)
        terms = self._terms(batch, deposit, parent)
        agent = random.choice([agent for agent in AGENTS if agent != funder])
        claim_by = self._stage.time(block) + terms.verdict_window
        jobs = [Job(self._hash(), agent, row.amount, claim_by, self._hash()) for row in batch.rows]
        repeated = slice(batch.stale)
        if parent:
            lock = self._call("lockUnder", parent.terms, parent.job, terms, jobs + jobs[repeated])
        else:
            lock = self._call("lock", terms, jobs + jobs[repeated])
        self._send(block, locker, lock, batch.signed, len(jobs))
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
            self._send(
                block, parties[step], self._call(step, terms, moves), batch.signed, len(jobs)
            )
            if blocked is not None:
                self._set_blocked(block, payees[blocked], False)

        for job in jobs if batch.collected else ():
            self._send(block + 2, RELAYER, self._call("collect", terms, job, batch.blocked), False)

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

    def _call(self, function: Function, *arguments: object) -> Call:
        return Call(self._stage.chain, self._stage.escrow, function, arguments)

    def _send(self, block: int, party: str, call: Call, signed: bool, events: int = 1) -> None:
        """The party sends the call itself, or signs it for the relayer."""
        stage = self._stage
        if signed:
            domain = None
            if call.function == "depositWithAuthorization":
                domain = signing.domain(USDC_NAME, USDC_VERSION, stage.chain, stage.usdc)
            call = signing.sign(call, KEYS[party], stage.time(block), domain)
        sender = RELAYER if signed else party
        self.due[block].append(Transaction(sender, stage.escrow, call.data, events))

    def _set_blocked(self, block: int, account: str, blocked: bool) -> None:
        self._on_token(block, RELAYER, self._stage.usdc, "setBlocked", account, blocked)

    def _on_token(
        self, block: int, sender: str, token: str, function: str, *arguments: object
    ) -> None:
        data = contract("UsdcLike").call(function, *arguments)
        self.due[block].append(Transaction(sender, token, data))

    def _hash(self) -> str:
        return to_hex(self._random.randbytes(32))
