"""What an escrow says now of deposits and jobs. It takes a node alone: no key, and no book."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from claimbook.bridge.abi import NOBODY, checksummed, contract, parse_address
from claimbook.bridge.nodes.node import Node, Rejected, require_escrow
from claimbook.bridge.nodes.tokens import balances, describe
from claimbook.bridge.parties.agreements import (
    SHORTEST_WINDOW,
    Agreement,
    AnyJob,
    Silence,
    hash_reference,
)
from claimbook.bridge.parties.money import Token, Units
from claimbook.bridge.parties.signing import seal
from claimbook.bridge.parties.times import format_duration, format_time
from claimbook.bridge.terms import (
    Counters,
    Job,
    Role,
    State,
    Terms,
    allocation_id,
    deposit_id,
    funder_of,
)
from claimbook.ledger.errors import BadInput, Refused

ID = re.compile("0x[0-9a-fA-F]{64}")
_IDS_A_CALL = 250


@dataclass(frozen=True)
class Deposit:
    """A deposit as it stands: paid + refunded + locked + free = deposited."""

    id: str
    funder: str
    manager: str | None
    token: Token
    deposited: Units
    paid: Units
    refunded: Units
    locked: Units
    free: Units
    nonce: int


@dataclass(frozen=True)
class Standing:
    """Where a job is in its life."""

    id: str
    terms: Terms
    job: Job
    state: State
    """`NONE` unless it was locked on exactly these terms."""
    conflict: bool
    """Whether its reference is locked on other terms."""
    since: int
    claim: Units
    """The most that a judge can award: the claim, or before one the job's amount."""
    award: Units | None
    """The verdict, while it is open to dispute or disputed."""
    owed: dict[Role, Units]
    """The shares whose transfer failed, and that anyone can collect for their owners."""

    @property
    def deadline(self) -> int | None:
        """The last second for the next step. After it, anyone can expire the job."""
        return {
            State.LOCKED: self.job.claim_by,
            State.CLAIMED: self.since + self.terms.verdict_window,
            State.DECIDED: self.since + self.terms.dispute_window,
            State.DISPUTED: self.since + self.terms.ruling_window,
        }.get(self.state)


@dataclass(frozen=True)
class Check:
    """What an agent needs to know before it starts work. It is true only with no problems."""

    problems: tuple[str, ...]
    funded: bool
    final: bool
    token_accepted: bool
    matches: bool
    verifier: str
    arbiter: str | None
    funder_judges: bool
    """Whether a judge is the funder or its manager, and so gains by awarding nothing."""
    silence: Silence

    def __bool__(self) -> bool:
        return not self.problems


class Escrow:
    """One escrow on one chain. Its code is checked to be Claimbook's."""

    def __init__(self, node: Node | str, address: str) -> None:
        self.node = Node(node) if isinstance(node, str) else node
        self.address = parse_address(address)
        self.chain = self.node.chain_id
        require_escrow(self.node, self.address)
        self._tokens: Callable[[str], Token] = lru_cache(maxsize=256)(self._token)

    def now(self) -> int:
        """The chain's time, by which all deadlines are judged."""
        return self.node.require_block("latest").time

    def token(self, address: str) -> Token:
        """A token's symbol and decimals."""
        return self._tokens(parse_address(address))

    def balance(self, token: str, holder: str) -> int | None:
        """What an address holds, if the token will say."""
        return balances(self.node, [token], holder, self.node.require_block("latest"))[token]

    def deposit_id(self, funder: str, reference: str) -> str:
        """The id that a funder's deposit has or will have."""
        return deposit_id(
            self.chain, self.address, parse_address(funder), hash_reference(reference)
        )

    def find_deposit(self, deposit: str) -> Deposit | None:
        """The deposit with this id, if there is one."""
        if not ID.fullmatch(deposit):
            raise BadInput("a deposit's id is 0x and 64 hex digits")
        deposit = deposit.lower()
        held = Counters(*self._view("deposits", [deposit])[1][0])
        if not held.deposited:
            return None
        return Deposit(
            id=deposit,
            funder=funder_of(deposit),
            manager=None if held.manager == NOBODY else held.manager,
            token=self.token(held.token),
            deposited=Units(held.deposited),
            paid=Units(held.paid),
            refunded=Units(held.refunded),
            locked=Units(held.locked),
            free=Units(held.free),
            nonce=held.nonce,
        )

    def deposit(self, deposit: str) -> Deposit:
        """The deposit with this id."""
        if found := self.find_deposit(deposit):
            return found
        raise Refused(f"there is no deposit {deposit} in this escrow")

    def standing(self, job: AnyJob) -> Standing:
        """Where a job is."""
        return self.standings([job])[0]

    def standings(self, jobs: Sequence[AnyJob]) -> list[Standing]:
        """Where each of many jobs is."""
        for job in jobs:
            self.require_job(job)
        return self.look_up([(job.terms, job.job) for job in jobs])

    def look_up(
        self, jobs: Sequence[tuple[Terms, Job]], block: int | str = "latest"
    ) -> list[Standing]:
        """Where jobs are, from their terms alone."""
        found: list[Standing] = []
        for start in range(0, len(jobs), _IDS_A_CALL):
            some = jobs[start : start + _IDS_A_CALL]
            ids = [allocation_id(terms.deposit, job.ref) for terms, job in some]
            found += map(_standing, ids, some, *self._view("allocations", ids, block))
        return found

    def since(self, allocation: str) -> int:
        """When the job with this id took its last step, or 0 if there is no such job."""
        _seal, state, since, *_ = self._view("allocations", [allocation])[0][0]
        return int(since) if state else 0

    def token_of(self, job: AnyJob) -> Token:
        """The token that backs a job. That is its deposit's: a job file can name any other."""
        if isinstance(job, Agreement) and not self.find_deposit(job.deposit):
            return self.token(job.token)
        return self.deposit(job.terms.deposit).token

    def require_job(self, job: AnyJob) -> None:
        """Raise `BadInput` if a job is for another chain or escrow."""
        name = repr(job.reference) if isinstance(job, Agreement) else job.id
        self.require_here(job.chain, job.escrow, f"job {name}")

    def require_here(self, chain: int, escrow: str, what: str) -> None:
        """Raise `BadInput` if something was made for another chain or escrow."""
        if chain != self.chain:
            raise BadInput(f"{what} is for chain {chain}, but the node serves chain {self.chain}")
        if escrow != self.address:
            raise BadInput(f"{what} is for escrow {escrow}, not for {self.address}")

    def check(
        self,
        job: Agreement,
        *,
        beneficiary: str,
        tokens: Collection[str],
        judges: Collection[str] | None = None,
        allow_short_windows: bool = False,
    ) -> Check:
        """Whether `beneficiary` can start on a job, if it takes these tokens and these judges.

        An arbiter can overturn any verdict, so it must be among the `judges` as the verifier must.
        """
        standing, deposit = self.standing(job), self.find_deposit(job.deposit)
        # The escrow vouches for every term but the token, which only the deposit can confirm.
        locked = standing.state is not State.NONE
        matches = locked and deposit is not None and deposit.token.address == job.token
        is_open = matches and standing.state is not State.SETTLED
        funded = is_open and (self.balance(job.token, self.address) or 0) >= job.ceiling
        final = matches and self._is_final(standing)
        accepted = job.token in _addresses(tokens)
        bench = {"verifier": job.verifier} | ({"arbiter": job.arbiter} if job.arbiter else {})
        waiting = standing.state is State.LOCKED
        mine = job.beneficiary == parse_address(beneficiary)
        problems = {
            "nothing is locked for it": not locked and not standing.conflict,
            "what is locked does not match the job file": standing.conflict or locked != matches,
            "the escrow holds too little of the token": is_open and not funded,
            f"it is {standing.state.name.lower()} already": locked and not waiting,
            "its lock is not final yet": waiting and matches and not final,
            f"its deadline passed at {format_time(job.claim_by)}": job.claim_by < self.now(),
            f"it pays {checksummed(job.beneficiary)}, not you": not mine,
            f"its token, {checksummed(job.token)}, is not one that you accept": not accepted,
        }
        for role, judge in bench.items():
            problem = f"its {role}, {checksummed(judge)}, is not one that you accept"
            problems[problem] = judges is not None and judge not in _addresses(judges)
        for step, window in job.windows.items():  # one second for the verdict forces silence
            problem = f"it leaves only {format_duration(window)} for the {step}"
            problems[problem] = window < SHORTEST_WINDOW and not allow_short_windows
        return Check(
            problems=tuple(problem for problem, found in problems.items() if found),
            funded=funded,
            final=final,
            token_accepted=accepted,
            matches=matches,
            verifier=job.verifier,
            arbiter=job.arbiter,
            funder_judges=not {job.funder, deposit and deposit.manager}.isdisjoint(bench.values()),
            silence=job.silence,
        )

    def _is_final(self, standing: Standing) -> bool:
        try:
            finalized = self.node.block("finalized")
        except Rejected:
            finalized = None
        if finalized is None or finalized.number == 0:
            return False
        # A step older than the finalized block lies below it. That needs no state, which most
        # nodes of a rollup have dropped by then.
        if standing.since < finalized.time:
            return True
        with suppress(Rejected):
            (then,) = self.look_up([(standing.terms, standing.job)], finalized.number)
            return then.state is not State.NONE
        return False

    def _view(self, function: str, ids: list[str], block: int | str = "latest") -> tuple[Any, ...]:
        answer = self.node.call(self.address, contract("Escrow").call(function, ids), block)
        try:
            return contract("Escrow").result(function, answer)
        except ValueError:
            raise Rejected(0, f"nothing of the escrow at block {block}", self.node.name) from None

    def _token(self, address: str) -> Token:
        return Token(address, *describe(self.node, address, self.node.require_block("latest")))


def _standing(
    allocation: str, asked: tuple[Terms, Job], stored: tuple[Any, ...], owed: tuple[int, ...]
) -> Standing:
    terms, job = asked
    stored_seal, state, since, _in_part, unclaimed, denied, *_ = stored
    if not state or stored_seal != seal(terms, job):
        return Standing(
            allocation, terms, job, State.NONE, bool(state), 0, Units(job.amount), None, {}
        )
    claim = Units(job.amount - unclaimed)
    award = Units(claim - denied) if state in (State.DECIDED, State.DISPUTED) else None
    shares = {role: Units(share) for role, share in zip(Role, owed, strict=True) if share}
    return Standing(allocation, terms, job, State(state), False, since, claim, award, shares)


def _addresses(given: Collection[str]) -> set[str]:
    return set(map(parse_address, [given] if isinstance(given, str) else given))
