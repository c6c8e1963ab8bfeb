"""From what a party wants to the calls that do it. Nothing here signs or sends."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from claimbook.bridge.abi import NOBODY, NOTHING, checksummed, parse_address, to_hex
from claimbook.bridge.parties.agreements import Agreement, AnyJob, hash_reference
from claimbook.bridge.parties.calls import MOST_ROWS, Call, Function, Step
from claimbook.bridge.parties.escrow import ID, Deposit, Escrow
from claimbook.bridge.parties.money import Amount
from claimbook.bridge.parties.offers import Offer, agree
from claimbook.bridge.parties.wallet import Room
from claimbook.bridge.terms import Job, Move, Terms
from claimbook.ledger.errors import BadInput, Refused

JOBS = Path("jobs")
"""Where job files go unless another folder is named."""

Jobs = AnyJob | Sequence[AnyJob]
Result = bytes | str | None
"""The work itself, or its SHA-256 hash in hex."""

# What a row may take, with room to spare. A settlement may make a transfer to a new holder.
_LOCK_GAS, STEP_GAS = 60_000, 150_000
_Row = TypeVar("_Row", Job, Move)


@dataclass(frozen=True)
class Plan:
    """The calls for one party's steps. A deposit is named by its id or by the party's reference."""

    escrow: Escrow
    party: str
    folder: Path = JOBS

    def find(self, deposit: str) -> Deposit:
        """The deposit of this name."""
        if ID.fullmatch(deposit):
            return self.escrow.deposit(deposit)
        if found := self.escrow.find_deposit(self.escrow.deposit_id(self.party, deposit)):
            return found
        raise Refused(f"{checksummed(self.party)} has no deposit with the reference {deposit!r}")

    def deposit(self, token: str, amount: Amount, reference: str) -> list[Call]:
        """Put money in."""
        if ID.fullmatch(reference):
            raise BadInput("a deposit's reference must not look like an id")
        asset = self.escrow.token(token)
        return [
            self._call("deposit", asset.address, asset.units(amount), hash_reference(reference))
        ]

    def appoint(self, deposit: str, manager: str | None) -> list[Call]:
        """Name, replace or remove the manager, who can spend all that is free."""
        funds = self.find(deposit)
        address = NOBODY if manager is None else parse_address(manager)
        return [self._call("appoint", funds.id, address, nonce=funds.nonce)]

    def withdraw(self, deposit: str, amount: Amount | None = None) -> list[Call]:
        """Take back an amount, or all that is free."""
        funds = self.find(deposit)
        if amount is None and not funds.free:
            return []
        units = funds.free if amount is None else funds.token.units(amount)
        return [self._call("withdraw", funds.id, units, nonce=funds.nonce)]

    def lock(
        self, deposit: str, offers: Sequence[Offer], parent: AnyJob | None = None
    ) -> tuple[list[Agreement], list[Call]]:
        """Lock jobs, as children of `parent` if there is one. This writes their job files."""
        funds = self.find(deposit)
        if self.party not in (funds.funder, funds.manager):
            raise Refused(f"{checksummed(self.party)} is neither the deposit's funder nor manager")
        if parent and not self.escrow.standing(parent).state:
            raise Refused(f"the parent, {parent.id}, is not locked")
        jobs = agree(self.escrow, funds, offers, self.folder, parent)
        under = (parent.terms, parent.job) if parent else ()
        batches = self.batches([(job.terms, job.job) for job in jobs], _LOCK_GAS)
        return jobs, [self._call("lockUnder" if under else "lock", *under, *b) for b in batches]

    def claim(self, jobs: Jobs, amount: Amount | None = None, result: Result = None) -> list[Call]:
        """Claim an amount of each job, or all of it."""
        proof = _hash_of(result)
        units = (lambda job: job.job.amount) if amount is None else self._in_units(amount)
        return self._step("claim", jobs, lambda job: Move(job.job, units(job), proof))

    def verdict(self, jobs: Jobs, award: Amount) -> list[Call]:
        """As verifier, award an amount, `"all"` of the claim, or `"none"`."""
        return self._award("verdict", jobs, award)

    def rule(self, jobs: Jobs, award: Amount) -> list[Call]:
        """As arbiter, award an amount, `"all"` of the claim, or `"none"`."""
        return self._award("rule", jobs, award)

    def give_up(self, jobs: Jobs) -> list[Call]:
        """As beneficiary, refund jobs that are not claimed."""
        return self._step("giveUp", jobs)

    def dispute(self, jobs: Jobs) -> list[Call]:
        """As funder or beneficiary, take verdicts to the arbiter."""
        return self._step("dispute", jobs)

    def expire(self, jobs: Jobs) -> list[Call]:
        """As anyone, move on jobs whose deadline has passed."""
        return self._step("expire", jobs)

    def collect(self, jobs: Jobs) -> list[Call]:
        """As anyone, send each share that is still owed to its owner."""
        return [
            self._call("collect", each.terms, each.job, role)
            for each in self.escrow.standings(self._distinct(jobs))
            for role in each.owed
        ]

    def _award(self, step: Step, jobs: Jobs, award: Amount) -> list[Call]:
        if award == "all":
            claims = {each.id: each.claim for each in self.escrow.standings(self._distinct(jobs))}
            return self._step(step, jobs, lambda job: Move(job.job, claims[job.id]))
        units = self._in_units("0" if award == "none" else award)
        return self._step(step, jobs, lambda job: Move(job.job, units(job)))

    def _step(
        self, step: Step, jobs: Jobs, move: Callable[[AnyJob], Move] = lambda job: Move(job.job)
    ) -> list[Call]:
        # The escrow makes one transfer for a run of rows with the same beneficiary.
        ordered = sorted(self._distinct(jobs), key=lambda job: job.job.beneficiary)
        batches = self.batches([(job.terms, move(job)) for job in ordered], STEP_GAS)
        return [self._call(step, *batch) for batch in batches]

    def _distinct(self, jobs: Jobs) -> list[AnyJob]:
        distinct = list(dict.fromkeys([jobs] if isinstance(jobs, AnyJob) else jobs))
        for job in distinct:
            self.escrow.require_job(job)
        return distinct

    def batches(
        self, rows: Sequence[tuple[Terms, _Row]], gas: int
    ) -> Iterator[tuple[Terms, tuple[_Row, ...]]]:
        """Rows that share their terms, in runs that fit a block."""
        size = max(min(Room.latest(self.escrow.node).gas // gas, MOST_ROWS), 1)
        sharing = defaultdict(list)
        for terms, row in rows:
            sharing[terms].append(row)
        for terms, group in sharing.items():
            for start in range(0, len(group), size):
                yield terms, tuple(group[start : start + size])

    def _in_units(self, amount: Amount) -> Callable[[AnyJob], int]:
        """An amount in the token of each job's deposit, whatever token its file may name."""
        of_deposit = cache(lambda deposit: self.escrow.deposit(deposit).token.units(amount))
        return lambda job: of_deposit(job.terms.deposit)

    def _call(self, function: Function, *arguments: Any, nonce: int = 0) -> Call:
        return Call(self.escrow.chain, self.escrow.address, function, arguments, nonce)


def _hash_of(result: Result) -> str:
    if result is None:
        return NOTHING
    if isinstance(result, bytes):
        return to_hex(hashlib.sha256(result).digest())
    if not ID.fullmatch(digest := "0x" + result.lower().removeprefix("0x")):
        raise BadInput("a result's hash is 64 hex digits")
    return digest
