"""The escrow's rules, stated a second time: pure, and apart from the contract and the writer.

`Escrow.decide` says what a step must lead to, and `Escrow.apply` what that does to the money.
"""

from collections.abc import MutableMapping
from dataclasses import dataclass
from enum import StrEnum, auto

import msgspec

from claimbook.bridge import events as facts
from claimbook.bridge.abi import NOBODY, NOTHING
from claimbook.bridge.events import Fact
from claimbook.bridge.terms import Cause, Job, Outcome, Terms, allocation_id, deposit_id, funder_of
from claimbook.ledger.records import Movement

LONGEST_WAIT = 3650 * 86400


class Step(StrEnum):
    """What can be done to an open allocation."""

    CLAIM = auto()
    GIVE_UP = auto()
    VERDICT = auto()
    DISPUTE = auto()
    RULE = auto()
    EXPIRE = auto()


class NotAllowed(Exception):
    """The rules forbid it. The reason is a row's `Outcome`, or words if the whole call fails."""

    def __init__(self, reason: Outcome | str) -> None:
        super().__init__(
            reason.name.lower().replace("_", " ") if isinstance(reason, Outcome) else reason
        )
        self.reason = reason


class Deposit(msgspec.Struct, array_like=True, gc=False):
    """A deposit's five amounts."""

    token: str
    deposited: int
    free: int
    locked: int = 0
    paid: int = 0
    refunded: int = 0
    manager: str = NOBODY
    fund: int = 0
    """Where a book keeps it. No rule depends on that."""


@dataclass(slots=True)
class Allocation:
    """An allocation that is open, or that still owes a share."""

    terms: Terms
    job: Job
    due: int
    claim: int
    state: str = "locked"
    award: int = 0
    judged: bool = False
    disputed_by: str = NOBODY
    owed: tuple[int, ...] = ()

    @property
    def ceiling(self) -> int:
        return self.job.amount + self.terms.verifier_fee + self.terms.dispute_fee

    @property
    def payees(self) -> tuple[str, str, str]:
        return self.job.beneficiary, self.terms.verifier, self.terms.arbiter


class Escrow:
    """One escrow. An allocation is forgotten once all of it has been transferred."""

    def __init__(self, chain: int, address: str) -> None:
        self.chain, self.address = chain, address
        self.deposits: MutableMapping[str, Deposit] = {}
        self.allocations: dict[str, Allocation] = {}

    def check(self, subject: str, fact: Fact, by: str, now: int) -> None:
        """Raise `NotAllowed` unless the escrow could log exactly this event now."""
        if type(fact) in _STEPS:
            self._check_step(subject, fact, by, now)
        elif type(fact) is facts.Locked:
            _require(subject == allocation_id(fact.terms.deposit, fact.job.ref), "not the job's id")
            self.check_lock(fact.terms, fact.job, by, now)
        elif type(fact) is facts.Collected:
            owed = self._open(subject).owed[fact.role : fact.role + 1]
            _require(fact.amount > 0 and owed == (fact.amount,), "that is not owed")
        elif type(fact) is facts.Deposited:
            _require(subject == deposit_id(self.chain, self.address, by, fact.ref), "not its id")
            _require(subject not in self.deposits, "the deposit exists")
            _require(0 < fact.amount < 2**112, "no such amount can be deposited")
        else:
            deposit = self._deposit(subject)
            _require(by == funder_of(subject), "not the funder")
            if type(fact) is facts.Withdrawn:
                _require(0 < fact.amount <= deposit.free, "not that much is free")

    def check_lock(self, terms: Terms, job: Job, by: str, now: int) -> None:
        """Raise `NotAllowed` unless this job can be locked."""
        deposit = self._deposit(terms.deposit)
        owners = funder_of(terms.deposit), deposit.manager
        no_payees = NOBODY, self.address
        _require(by in owners, "neither the funder nor the manager")
        _require(terms.verifier not in no_payees, "that cannot be the verifier")
        windows = terms.verdict_window, terms.dispute_window, terms.ruling_window
        if terms.arbiter == NOBODY:
            _require(terms.dispute_fee == windows[1] == windows[2] == 0, "there is no arbiter")
            _require(0 < windows[0] <= LONGEST_WAIT, "the window is empty or too long")
        else:
            _require(
                terms.arbiter not in (self.address, terms.verifier, *owners), "a party arbitrates"
            )
            _require(
                min(windows) > 0 and max(windows) <= LONGEST_WAIT, "a window is empty or too long"
            )
        if parent := self.allocations.get(terms.parent):
            backing = parent.terms.deposit
            parties = parent.job.beneficiary, funder_of(backing), self.deposits[backing].manager
            _require(by in parties or owners[0] in parties, "no party to the parent")

        if (
            not 0 < job.amount < 2**112
            or job.claim_by > now + LONGEST_WAIT
            or job.beneficiary in (*no_payees, terms.verifier, terms.arbiter)
        ):
            raise NotAllowed(Outcome.BAD_JOB)
        if now > job.claim_by:
            raise NotAllowed(Outcome.TOO_LATE)
        if job.amount + terms.verifier_fee + terms.dispute_fee > deposit.free:
            raise NotAllowed(Outcome.UNFUNDED)

    def decide(
        self, subject: str, step: str, by: str, now: int, amount: int = 0, result: str = NOTHING
    ) -> Fact:
        """The life of an allocation: the event that a `Step` leads to, if every transfer works."""
        it = self._open(subject)
        terms, job = it.terms, it.job
        if step == "expire" and it.state != "settled" and now <= it.due:
            raise NotAllowed(Outcome.TOO_EARLY)
        match it.state, step:
            case "locked", "claim":
                _allow(it, by == job.beneficiary, now, amount)
                return facts.Claimed(amount, result)
            case "claimed", "verdict":
                _allow(it, by == terms.verifier, now, amount)
                return _verdict(it, amount, judged=True)
            case "locked", "verdict" if terms.claim_optional:
                _allow(it, by == terms.verifier, now, amount, least=job.amount)
                return _verdict(it, amount, judged=True)
            case "locked", "give_up":
                _allow(it, by == job.beneficiary, now, amount)
                return _settlement(it, Cause.GIVEN_UP, 0, judged=False)
            case "locked", "expire":
                return _settlement(it, Cause.NEVER_DELIVERED, 0, judged=False)
            case "claimed", "expire":
                return _verdict(it, it.claim if terms.silence_pays else 0, judged=False)
            case "decided", "dispute":
                _allow(it, by in (job.beneficiary, funder_of(terms.deposit)), now, amount)
                return facts.Disputed()
            case "disputed", "rule":
                _allow(it, by == terms.arbiter, now, amount)
                return _settlement(it, Cause.RULED, amount, judged=it.judged)
            case (("decided" | "disputed"), "expire"):
                cause = Cause.UNDISPUTED if it.state == "decided" else Cause.NEVER_RULED
                return _settlement(it, cause, it.award, judged=it.judged)
        raise NotAllowed(Outcome.WRONG_STATE)

    def apply(self, subject: str, fact: Fact, by: str, now: int) -> list[Movement]:
        """Take in an event that passed `check`, and say how it moves its deposit's money."""
        if type(fact) is facts.Locked:
            terms, job = fact.terms, fact.job
            it = self.allocations[subject] = Allocation(terms, job, job.claim_by, job.amount)
            deposit, ceiling = self.deposits[terms.deposit], it.ceiling
            deposit.free -= ceiling
            deposit.locked += ceiling
            return [("free", "locked", ceiling)]
        if type(fact) is facts.Settled:
            return self._settle(subject, fact, now)
        if type(fact) is facts.Claimed:
            it = self.allocations[subject]
            it.state, it.due, it.claim = "claimed", now + it.terms.verdict_window, fact.amount
        elif type(fact) is facts.Decided:
            it = self.allocations[subject]
            it.state, it.due = "decided", now + it.terms.dispute_window
            it.award, it.judged = fact.award, fact.judged
        elif type(fact) is facts.Disputed:
            it = self.allocations[subject]
            it.state, it.due, it.disputed_by = "disputed", now + it.terms.ruling_window, by
        elif type(fact) is facts.Collected:
            it, role, amount = self.allocations[subject], fact.role, fact.amount
            it.owed = (*it.owed[:role], 0, *it.owed[role + 1 :])
            if not any(it.owed):
                del self.allocations[subject]
            return [(_waiting(it, role), self._transfer(it, role, amount), amount)]
        elif type(fact) is facts.Deposited:
            self.deposits[subject] = Deposit(fact.token, deposited=fact.amount, free=fact.amount)
            return [("boundary", "free", fact.amount)]
        elif type(fact) is facts.Withdrawn:
            self.deposits[subject].free -= fact.amount
            self.deposits[subject].refunded += fact.amount
            return [("free", "refunded", fact.amount)]
        elif type(fact) is facts.Appointed:
            self.deposits[subject].manager = fact.manager
        return []

    def _deposit(self, subject: str) -> Deposit:
        try:
            return self.deposits[subject]
        except KeyError:
            raise NotAllowed("no such deposit") from None

    def _open(self, subject: str) -> Allocation:
        if (it := self.allocations.get(subject)) is None:
            raise NotAllowed("no such allocation is open")
        return it

    def _check_step(self, subject: str, fact: Fact, by: str, now: int) -> None:
        """Work out which step an event tells of, and decide that step again."""
        step, amount, result = "expire", 0, NOTHING
        if type(fact) is facts.Settled:
            if fact.cause in _SETTLING_STEPS:
                step, amount = _SETTLING_STEPS[fact.cause], fact.award
            if fact.unpaid:  # whether a transfer works is the token's to say
                shares = sum(1 << role for role, share in enumerate(fact.shares) if share)
                _require(fact.unpaid & ~shares == 0, "a share of nothing is owed")
                fact = facts.Settled(fact.cause, fact.award, *fact.shares, 0)
        elif type(fact) is facts.Claimed:
            step, amount, result = "claim", fact.amount, fact.result
        elif type(fact) is facts.Decided and fact.judged:
            step, amount = "verdict", fact.award
        elif type(fact) is facts.Disputed:
            step = "dispute"
        due = self.decide(subject, step, by, now, amount, result)
        if due != fact:
            raise NotAllowed(f"the step leads to {due}")

    def _settle(self, subject: str, fact: facts.Settled, now: int) -> list[Movement]:
        it = self.allocations[subject]
        it.state, it.due = "settled", now
        movements, owed = [], [0, 0, 0, 0]
        for role, share in enumerate(fact.shares):
            if fact.unpaid >> role & 1:
                owed[role] = share
                movements.append(("locked", _waiting(it, role), share))
            elif share:
                movements.append(("locked", self._transfer(it, role, share), share))
        it.owed = tuple(owed)
        if not fact.unpaid:
            del self.allocations[subject]
        return movements

    def _transfer(self, it: Allocation, role: int, amount: int) -> str:
        """Count a share as gone from the escrow, and name the account that it ends in."""
        deposit = self.deposits[it.terms.deposit]
        deposit.locked -= amount
        if role == _FUNDER:
            deposit.refunded += amount
            return "refunded"
        deposit.paid += amount
        return f"paid:{it.payees[role]}"


_FUNDER = 3
_STEPS = {facts.Claimed, facts.Decided, facts.Disputed, facts.Settled}
_SETTLING_STEPS: dict[int, str] = {
    Cause.GIVEN_UP: "give_up",
    Cause.JUDGED: "verdict",
    Cause.RULED: "rule",
}


def _allow(it: Allocation, is_party: bool, now: int, amount: int, least: int = 0) -> None:
    if not is_party:
        raise NotAllowed(Outcome.WRONG_PARTY)
    if now > it.due:
        raise NotAllowed(Outcome.TOO_LATE)
    if not least <= amount <= it.claim:
        raise NotAllowed(Outcome.WRONG_AMOUNT)


def _verdict(it: Allocation, award: int, *, judged: bool) -> Fact:
    if it.terms.arbiter != NOBODY:
        return facts.Decided(award, judged)
    return _settlement(it, Cause.JUDGED if judged else Cause.NEVER_JUDGED, award, judged=judged)


def _settlement(it: Allocation, cause: Cause, award: int, *, judged: bool) -> facts.Settled:
    to_verifier = it.terms.verifier_fee if judged else 0
    to_arbiter = it.terms.dispute_fee if cause is Cause.RULED else 0
    disputed_in_vain = it.disputed_by == it.job.beneficiary and award <= it.award
    to_beneficiary = award - min(award, to_arbiter) if disputed_in_vain else award
    to_funder = it.ceiling - to_beneficiary - to_verifier - to_arbiter
    return facts.Settled(int(cause), award, to_beneficiary, to_verifier, to_arbiter, to_funder, 0)


def _waiting(it: Allocation, role: int) -> str:
    return "refundable" if role == _FUNDER else f"payable:{it.payees[role]}"


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise NotAllowed(otherwise)
