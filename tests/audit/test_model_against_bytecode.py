"""The escrow's bytecode and the Python model, side by side, must agree on every step.

Each call goes to both. They must refuse it for the same reason, or log the same event and move the
same tokens. The clock lands on each deadline, and on the second after it.
"""

from collections import Counter
from itertools import product
from random import Random

import msgspec

from claimbook import Node
from claimbook.bridge import events, journal
from claimbook.bridge.abi import NOBODY, NOTHING, contract, to_hex
from claimbook.bridge.checking import model
from claimbook.bridge.checking.model import NotAllowed, Step
from claimbook.bridge.checking.report import Amounts
from claimbook.bridge.nodes.node import Reverted
from claimbook.bridge.terms import (
    Consent,
    Counters,
    Job,
    Move,
    Outcome,
    Role,
    Terms,
    allocation_id,
    deposit_id,
)

ESCROW, TOKEN = contract("Escrow"), contract("UsdcLike")
FUNCTIONS = {step: step.name.lower() for step in Step} | {Step.GIVE_UP: "giveUp"}
FUNDER, MANAGER, AGENT, OTHER_AGENT, VERIFIER, ARBITER, STRANGER = PARTIES = [
    "0x" + digit * 40 for digit in "1234567"
]
DEPOSITED = 10**30 + 1
SEQUENCES, STEPS = 60, 40

TRANSITIONS = {
    ("locked", Step.CLAIM),
    ("locked", Step.GIVE_UP),
    ("locked", Step.VERDICT),
    ("claimed", Step.VERDICT),
    ("decided", Step.DISPUTE),
    ("disputed", Step.RULE),
} | {(state, Step.EXPIRE) for state in ("locked", "claimed", "decided", "disputed")}
ONWARD = {
    "locked": Step.CLAIM,
    "claimed": Step.VERDICT,
    "decided": Step.DISPUTE,
    "disputed": Step.RULE,
}


class Chain:
    """An escrow with one deposit, on a node whose clock moves only when it is told to."""

    def __init__(self, anvil):
        self.anvil, self.node = anvil, Node(anvil.url)
        anvil.call("anvil_autoImpersonateAccount", True)
        anvil.call("anvil_setBlockTimestampInterval", 0)
        for party in PARTIES:
            anvil.call("anvil_setBalance", party, hex(10**24))
        self.escrow = self.send(FUNDER, None, ESCROW.deployment())["contractAddress"]
        self.token = self.send(FUNDER, None, TOKEN.deployment("Coin", "C", "2"))["contractAddress"]
        self.send(FUNDER, self.token, TOKEN.call("mint", FUNDER, DEPOSITED))
        self.send(FUNDER, self.token, TOKEN.call("approve", self.escrow, DEPOSITED))
        self._start = anvil.call("evm_snapshot")

    def reset(self):
        self.anvil.call("evm_revert", self._start)
        self._start = self.anvil.call("evm_snapshot")

    def send(self, by, to, data):
        fields = {"from": by, "to": to, "data": to_hex(data), "gas": hex(8_000_000)}
        return self.anvil.call("eth_sendTransactionSync", fields)

    def read(self, abi, to, function, *arguments):
        return abi.result(function, self.node.call(to, abi.call(function, *arguments)))


class SideBySide:
    def __init__(self, chain, met):
        chain.reset()
        self.chain, self.met = chain, met
        self.model = model.Escrow(chain.node.chain_id, chain.escrow)
        self.deposit = deposit_id(self.model.chain, chain.escrow, FUNDER, NOTHING)
        self.now, self.mark = 0, journal.START
        self.jobs, self.blocked, self.received = {}, set(), Counter()
        self.move_clock(chain.node.block("latest").time + 1000)

    def move_clock(self, to):
        if to > self.now:
            self.chain.anvil.call("evm_setNextBlockTimestamp", to)
            self.chain.anvil.call("evm_mine")
            self.now = to

    def call(self, by, function, *arguments):
        """A call's outcomes on the contract, or None if it fails whole; and its events."""
        data = ESCROW.call(function, *arguments)
        try:
            answer = ESCROW.result(
                function, self.chain.node.call(self.chain.escrow, data, sender=by)
            )
        except Reverted as revert:
            name, values = ESCROW.error(revert.data) or ("the token's", ())
            return (list(values[0]) if name == "NothingDone" else None), []
        logs = self.chain.send(by, self.chain.escrow, data)["logs"]
        logs = msgspec.convert(
            [g for g in logs if g["address"] == self.chain.escrow], list[events.Log]
        )
        logged = [events.observe(log).decoded() for log in logs]
        for event in logged:
            assert journal.continues(self.mark, event)
            assert (event.by, event.time) == (by, self.now)
            self.mark = journal.mark_of(event)
        outcomes = list(answer[0]) if answer and isinstance(answer[0], tuple) else [Outcome.DONE]
        return outcomes, [(event.id, event.fact) for event in logged]

    def apply(self, subject, fact, by):
        self.model.check(subject, fact, by, self.now)
        for _, target, amount in self.model.apply(subject, fact, by, self.now):
            kind, _, payee = target.partition(":")
            if kind in ("paid", "refunded"):
                self.received[payee or FUNDER] += amount
        return subject, fact

    def single(self, by, subject, fact, works, function, *arguments):
        """A call with no rows: it logs this event if the model allows it and the token works."""
        try:
            self.model.check(subject, fact, by, self.now)
            expected = [self.apply(subject, fact, by)] if works else []
        except NotAllowed:
            expected = []
        assert self.call(by, function, *arguments)[1] == expected
        self.met[function, bool(expected)] += 1

    def make_the_deposit(self):
        fact = events.Deposited(NOTHING, self.chain.token, DEPOSITED)
        arguments = self.chain.token, DEPOSITED, NOTHING, Consent()
        self.single(FUNDER, self.deposit, fact, True, "deposit", *arguments)

    def do_anything(self, random):
        match random.choice(["funder", "token", "lock", "follow"]):
            case "funder":
                self.funder_acts(random)
            case "token":
                self.the_token_blocks_or_unblocks(random.choice([FUNDER, AGENT, VERIFIER, ARBITER]))
            case "follow" if self.model.allocations:
                self.follow_an_allocation(random)
            case _:
                self.lock(random)

    def funder_acts(self, random):
        by = usually(random, FUNDER, MANAGER)
        if random.random() < 0.5:
            manager = random.choice([MANAGER, MANAGER, NOBODY])
            fact = events.Appointed(manager)
            self.single(by, self.deposit, fact, True, "appoint", self.deposit, manager, Consent())
        else:
            amount = usually(random, 10**20, 0, self.model.deposits[self.deposit].free + 1)
            fact, works = events.Withdrawn(amount), FUNDER not in self.blocked
            self.single(by, self.deposit, fact, works, "withdraw", self.deposit, amount, Consent())

    def the_token_blocks_or_unblocks(self, party):
        self.blocked ^= {party}
        self.chain.send(
            FUNDER, self.chain.token, TOKEN.call("setBlocked", party, party in self.blocked)
        )

    def lock(self, random):
        by, terms = usually(random, FUNDER, MANAGER, MANAGER, STRANGER), self.draw_terms(random)
        jobs = [self.draw_job(random, row) for row in range(random.randint(1, 3))]
        outcomes, expected = [], []
        for job in jobs:
            subject = allocation_id(self.deposit, job.ref)
            try:
                expected.append(self.apply(subject, events.Locked(terms, job), by))
                self.jobs[subject] = terms, job
                outcomes.append(Outcome.DONE)
            except NotAllowed as refusal:
                outcomes.append(refusal.reason)
        whole = all(isinstance(outcome, Outcome) for outcome in outcomes)
        assert self.call(by, "lock", terms, jobs, Consent()) == (
            outcomes if whole else None,
            expected,
        )
        if expected and random.random() < 0.3:
            job = expected[0][1].job
            again = [job, job._replace(amount=job.amount + 1)]
            assert self.call(by, "lock", terms, again, Consent()) == ([1, 2], [])
        self.met.update(("lock", outcome) for outcome in outcomes)

    def draw_terms(self, random):
        disputable = random.random() < 0.6
        return Terms(
            deposit=self.deposit,
            parent=NOTHING,
            verifier=usually(random, VERIFIER, FUNDER, FUNDER, NOBODY, self.chain.escrow),
            verifier_fee=random.choice([0, 1, 7]),
            arbiter=usually(random, ARBITER, FUNDER, MANAGER, VERIFIER) if disputable else NOBODY,
            dispute_fee=random.choice([0, 3, 500]) if disputable else usually(random, 0, 1),
            verdict_window=usually(random, 100, 0, model.LONGEST_WAIT + 1),
            dispute_window=200 * disputable,
            ruling_window=300 * disputable,
            silence_pays=random.random() < 0.5,
            claim_optional=random.random() < 0.5,
        )

    def draw_job(self, random, row):
        return Job(
            ref=to_hex((journal.sequence_of(self.mark) * 4 + row).to_bytes(32)),
            beneficiary=usually(random, AGENT, OTHER_AGENT, OTHER_AGENT, FUNDER, VERIFIER, NOBODY),
            amount=usually(random, random.choice([100, 10**29]), 0, DEPOSITED, 2**112),
            claim_by=self.now + usually(random, 1000, 0, -1, model.LONGEST_WAIT + 1),
            agreement=NOTHING,
        )

    def follow_an_allocation(self, random):
        """Try steps on one allocation, and at times on the rest of its batch as well."""
        subject = random.choice(sorted(self.model.allocations))
        for _ in range(6):
            if (it := self.model.allocations.get(subject)) is None:
                break
            if it.state == "settled":
                self.collect(random, subject, it)
                continue
            onward = ONWARD[it.state]
            fitting = [step for step in Step if (it.state, step) in TRANSITIONS]
            step = usually(random, random.choice([*fitting, onward, onward, onward]), *Step)
            if step is Step.EXPIRE:  # too early, then a party too late, and then the timeout
                self.move_clock(it.due)
                self.take(random, step, subject, it)
                self.move_clock(it.due + 1)
                self.take(random, random.choice(fitting), subject, it)
            else:
                self.move_clock(it.due - random.choice([0, 0, 50]))
            self.take(random, step, subject, it)

    def take(self, random, step, subject, it):
        party = {
            Step.VERDICT: it.terms.verifier,
            Step.RULE: it.terms.arbiter if it.terms.arbiter != NOBODY else ARBITER,
            Step.DISPUTE: random.choice([it.job.beneficiary, FUNDER]),
            Step.EXPIRE: STRANGER,
        }.get(step, it.job.beneficiary)
        by = usually(random, party, *PARTIES)
        rows = [subject]
        if random.random() < 0.3:
            rows += [other for other, (terms, _) in self.jobs.items() if terms == it.terms][:4]
        decides = step in (Step.CLAIM, Step.VERDICT, Step.RULE)
        amount = random.choice([it.claim, it.claim, it.claim // 2, 0, it.claim + 1]) * decides

        outcomes, opened, settled = [], [], []
        for row in rows:
            outcome, fact = self.decide(row, step, by, amount)
            outcomes.append(outcome)
            if fact:
                (settled if isinstance(fact, events.Settled) else opened).append(
                    self.apply(row, fact, by)
                )
        moves = [Move(self.jobs[row][1], amount) for row in rows]
        found = self.call(by, FUNCTIONS[step], it.terms, moves, Consent())
        assert found == (outcomes, opened + settled)

    def decide(self, subject, step, by, amount):
        if (it := self.model.allocations.get(subject)) is None:
            return Outcome.WRONG_STATE, None
        fact, outcome = None, Outcome.DONE
        try:
            fact = self.model.decide(subject, step, by, self.now, amount)
        except NotAllowed as refusal:
            outcome = refusal.reason
        self.met[it.state, step, self.now - it.due, outcome] += 1
        if isinstance(fact, events.Settled):
            owners = zip(Role, (*it.payees, FUNDER), fact.shares, strict=True)
            unpaid = sum(1 << role for role, who, share in owners if share and who in self.blocked)
            fact = msgspec.structs.replace(fact, unpaid=unpaid)
        return outcome, fact

    def collect(self, random, subject, it):
        role = usually(random, random.choice([role for role in Role if it.owed[role]]), *Role)
        owner = (*it.payees, FUNDER)[role]
        if owner in self.blocked and random.random() < 0.7:
            self.the_token_blocks_or_unblocks(owner)
        fact, works = events.Collected(role, it.owed[role]), owner not in self.blocked
        self.single(STRANGER, subject, fact, works, "collect", it.terms, it.job, role)

    def the_money_agrees(self):
        chain, deposit = self.chain, self.model.deposits[self.deposit]
        head, [counters] = chain.read(ESCROW, chain.escrow, "deposits", [self.deposit])
        assert head.startswith(to_hex(self.mark))
        assert Amounts.of(Counters(*counters)) == Amounts.of(deposit)
        assert deposit.locked == sum(
            sum(it.owed) if it.state == "settled" else it.ceiling
            for it in self.model.allocations.values()
        )
        assert self.balance(chain.escrow) == deposit.locked + deposit.free

    def the_payments_agree(self):
        assert {p: self.balance(p) for p in PARTIES} == {p: self.received[p] for p in PARTIES}

    def balance(self, party):
        return self.chain.read(TOKEN, self.chain.token, "balanceOf", party)[0]


def usually(random, usual, *others):
    return usual if random.random() < 0.85 else random.choice(others)


class Usual:
    """In place of randomness: every choice is the ordinary one."""

    def random(self):
        return 0.4

    def randint(self, low, _high):
        return low

    def choice(self, options):
        return options[0]


def test_they_agree_on_both_sides_of_every_deadline(anvil):
    met, usual = Counter(), Usual()
    machine = SideBySide(Chain(anvil), met)
    machine.make_the_deposit()
    for (state, step), late in product(sorted(TRANSITIONS, key=str), (0, 1)):
        machine.lock(usual)
        subject, it = list(machine.model.allocations.items())[-1]
        while it.state != state:
            machine.take(usual, ONWARD[it.state], subject, it)
        machine.move_clock(it.due + late)
        machine.take(usual, step, subject, it)
        machine.the_money_agrees()

        expiring = step is Step.EXPIRE
        outcomes = (
            (Outcome.TOO_EARLY, Outcome.DONE) if expiring else (Outcome.DONE, Outcome.TOO_LATE)
        )
        assert met[state, step, late, outcomes[late]] == 1


def test_they_agree_on_any_sequence(anvil):
    chain, met = Chain(anvil), Counter()
    for seed in range(SEQUENCES):
        machine, random = SideBySide(chain, met), Random(seed)
        machine.make_the_deposit()
        for _ in range(STEPS):
            machine.do_anything(random)
            machine.the_money_agrees()
        machine.the_payments_agree()
    done = {case[:2] for case in met if case[-1] is Outcome.DONE}
    assert done >= TRANSITIONS
    assert met.keys() >= set(product(("appoint", "withdraw", "collect"), (True, False)))
