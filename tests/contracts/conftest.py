"""The cast of every story, and `story`, which takes their steps on a chain with a frozen clock."""

import itertools
from typing import NamedTuple

import pytest
from eth_utils import keccak

from claimbook.bridge.abi import NOBODY, NOTHING, contract, from_hex, to_hex
from claimbook.bridge.terms import (
    Cause,
    Consent,
    Counters,
    Job,
    Move,
    Outcome,
    State,
    Terms,
    allocation_id,
    deposit_id,
)

HOUR = 3600
UNSIGNED = Consent()
CAST = ("funder", "agent", "other_agent", "verifier", "arbiter", "manager", "stranger")


class Allocation(NamedTuple):
    terms: Terms
    job: Job

    @property
    def id(self):
        return allocation_id(self.terms.deposit, self.job.ref)


class Story:
    """An escrow with a deposit of 1,000 in each of two tokens.

    A step is taken by its usual party, unless `by` names another.
    """

    def __init__(self, project, accounts, chain):
        for name, account in zip(CAST, accounts, strict=False):
            setattr(self, name, account)
        self.chain = chain
        self.request = chain.provider.make_request
        self._references = itertools.count()
        self.request("anvil_setBlockTimestampInterval", [0])
        self.escrow = project.Escrow.deploy(sender=self.stranger)
        self.token = project.UsdcLike.deploy("USD Coin", "USDC", "2", sender=self.stranger)
        self.odd_token = project.OddToken.deploy(sender=self.stranger)
        for token in (self.token, self.odd_token):
            token.mint(self.funder, 2**120, sender=self.funder)
            token.approve(self.escrow, 2**120, sender=self.funder)
        self.deposit = self.fund(1000)
        self.odd_deposit = self.fund(1000, self.odd_token)

    # Time

    @property
    def now(self):
        return int(self.request("eth_getBlockByNumber", ["latest", False])["timestamp"], 16)

    def go_to(self, time):
        self.request("evm_setNextBlockTimestamp", [time])
        self.request("evm_mine", [])

    def wait(self, seconds):
        self.go_to(self.now + seconds)

    # Terms

    def ref(self):
        return to_hex(keccak(next(self._references)))

    def deposit_id(self, funder, ref):
        return deposit_id(self.chain.chain_id, self.escrow.address, funder.address.lower(), ref)

    def terms(self, *, disputable=False, **changes):
        """No fees and an hour to judge. If disputable: fees of 3 and 10, then 2 and 3 hours."""
        verifier = self.verifier.address
        terms = Terms(self.deposit, NOTHING, verifier, 0, NOBODY, 0, HOUR, 0, 0, False, False)
        if disputable:
            terms = terms._replace(verifier_fee=3, arbiter=self.arbiter.address, dispute_fee=10)
            terms = terms._replace(dispute_window=2 * HOUR, ruling_window=3 * HOUR)
        return terms._replace(**changes)

    def job(self, amount=100, to=None, **changes):
        beneficiary = (to or self.agent).address
        job = Job(self.ref(), beneficiary, amount, self.now + 24 * HOUR, self.ref())
        return job._replace(**changes)

    # Steps

    def fund(self, amount, token=None):
        ref = self.ref()
        self.escrow.deposit(token or self.token, amount, ref, UNSIGNED, sender=self.funder)
        return self.deposit_id(self.funder, ref)

    def lock(self, amount=100, *, to=None, by=None, **terms):
        [allocation] = self.lock_all([self.job(amount, to)], by=by, **terms)
        return allocation

    def lock_all(self, jobs, *, by=None, **terms):
        terms = self.terms(**terms)
        self.escrow.lock(terms, jobs, UNSIGNED, sender=by or self.funder)
        return [Allocation(terms, job) for job in jobs]

    def claim(self, allocation, amount=None, *, by=None):
        amount = allocation.job.amount if amount is None else amount
        return self.step("claim", allocation, amount, by or self.agent)

    def give_up(self, allocation, *, by=None):
        return self.step("giveUp", allocation, 0, by or self.agent)

    def verdict(self, allocation, award, *, by=None):
        return self.step("verdict", allocation, award, by or self.verifier)

    def dispute(self, allocation, *, by=None):
        return self.step("dispute", allocation, 0, by or self.funder)

    def rule(self, allocation, award, *, by=None):
        return self.step("rule", allocation, award, by or self.arbiter)

    def expire(self, allocation):
        return self.step("expire", allocation, 0, self.stranger)

    def decided(self, award, *, claim=100, **terms):
        """A job of 100 with an arbiter, claimed and judged."""
        allocation = self.lock(100, disputable=True, **terms)
        self.claim(allocation, claim)
        self.verdict(allocation, award)
        return allocation

    def collect(self, allocation, role):
        return self.escrow.collect(*allocation, role, sender=self.stranger)

    def step(self, name, allocation, amount, by):
        moves = [Move(allocation.job, amount)]
        return getattr(self.escrow, name)(allocation.terms, moves, UNSIGNED, sender=by)

    # What came of them

    def refusal(self, method, *arguments, by, gas=10_000_000):
        """The name and the arguments of the error that a call would revert with, or None."""
        succeeded, data = self._try(method, arguments, by, gas)
        if succeeded:
            return None
        for source in ("Escrow", "UsdcLike", "OddToken"):
            if error := contract(source).error(data):
                return error[0], *error[1]
        return ("unknown", data)

    def outcomes(self, name, terms, rows, by, consent=UNSIGNED):
        """What would become of each row of a batch."""
        succeeded, data = self._try(getattr(self.escrow, name), (terms, rows, consent), by)
        if succeeded:
            [found] = contract("Escrow").result(name, data)
        else:
            error, arguments = contract("Escrow").error(data)
            assert error == "NothingDone"
            [found] = arguments
        return [Outcome(outcome) for outcome in found]

    def _try(self, method, arguments, by, gas=10_000_000):
        # Straight to the node: Ape traces each call that reverts, and leaves its error undecoded.
        call = {"from": by.address, "to": method.contract.address, "gas": hex(gas)}
        call["data"] = to_hex(bytes(method.encode_input(*arguments)))
        answer = self.chain.provider.web3.provider.make_request("eth_call", [call, "latest"])
        if "error" in answer:
            return False, from_hex(answer["error"].get("data", "0x"))
        return True, from_hex(answer["result"])

    def outcome(self, name, allocation, by, amount=0):
        [outcome] = self.outcomes(name, allocation.terms, [Move(allocation.job, amount)], by)
        return outcome

    def counters(self, deposit=None):
        return Counters(*self.escrow.deposits([deposit or self.deposit]).found[0])

    def funds(self, deposit=None):
        """A deposit's paid, refunded, locked and free amounts."""
        counters = self.counters(deposit)
        return counters.paid, counters.refunded, counters.locked, counters.free

    def state(self, allocation):
        return State(self.escrow.allocations([allocation.id]).found[0][1])

    def owed(self, allocation):
        return list(self.escrow.allocations([allocation.id]).owed[0])

    def transfers(self, receipt):
        """Who got how much in a transaction, by the token's own logs, in their order."""
        names = {getattr(self, name).address.lower(): name for name in CAST}
        return [
            (names.get(to_hex(log["topics"][2][12:])), int.from_bytes(log["data"]))
            for log in receipt.logs
            if log["topics"][0] == keccak(text="Transfer(address,address,uint256)")
        ]

    def events(self, receipt, name):
        return list(receipt.decode_logs(getattr(self.escrow, name)))

    def logs(self, name=None):
        """All the escrow's logs, or those of one event, as the node gives them."""
        topics = [to_hex(contract("Escrow").member(name).topic)] if name else []
        query = {"address": self.escrow.address, "fromBlock": "0x0", "topics": topics}
        return self.request("eth_getLogs", [query])

    def cause(self, receipt):
        [settled] = self.events(receipt, "Settled")
        return Cause(settled.cause)


@pytest.fixture(scope="session")
def story(project, accounts, chain):
    """Ape takes the chain back to this opening after each test."""
    return Story(project, accounts, chain)


@pytest.fixture(autouse=True)
def _ends_solvent(story):
    """However a story ends, the escrow holds exactly what is locked or free in the sound token."""
    yield
    ids = [log["topics"][1] for log in story.logs("Deposited")]
    deposits = [Counters(*found) for found in story.escrow.deposits(ids).found]
    due = sum(each.locked + each.free for each in deposits if each.token == story.token.address)
    assert story.token.balanceOf(story.escrow) == due
