"""Little ledgers that are written by hand."""

from datetime import datetime
from functools import partial
from types import SimpleNamespace

import pytest

from claimbook import Agreement, Book
from claimbook.bridge.abi import contract, from_hex, keccak
from claimbook.bridge.events import decode
from claimbook.bridge.syncing import cursor, poster
from claimbook.bridge.terms import Cause, allocation_id, deposit_id, funder_of

FUNDER, AGENT, VERIFIER, ARBITER, USDC = ("0x" + digit * 40 for digit in "12345")


def word(value):
    return from_hex(value).rjust(32, b"\0") if isinstance(value, str) else int(value).to_bytes(32)


class Script:
    """An escrow's events, as the contract would log them."""

    def __init__(self, chain=1):
        self.source = cursor.Source(chain, "0x" + "e" * 40)
        self.now = int(datetime.fromisoformat("2027-01-15T12:00Z").timestamp())
        self.events, self.tokens, self._mark = [], {USDC: ("USDC", 6)}, bytes(28)

    def deposit(self, amount, token=USDC, funder=FUNDER):
        ref = f"0x{len(self.events):064x}"
        deposit = deposit_id(*self.source, funder, ref)
        self._log("Deposited", deposit, funder, ref, token, amount)
        return deposit

    def lock(self, deposit, amount, reference=None, *, fees=(0, 0), parent=None, agent=AGENT):
        job = Agreement(
            format="claimbook-agreement-1",
            reference=reference or f"job {len(self.events)}",
            task="",
            criteria="",
            chain=self.source.chain,
            escrow=self.source.address,
            token=USDC,
            funder=funder_of(deposit),
            deposit=deposit,
            parent=parent and parent.id,
            beneficiary=agent,
            amount=amount,
            claim_by=self.now,
            claim_optional=True,
            verifier=VERIFIER,
            verifier_fee=fees[0],
            verdict_window=1,
            silence="pays",
            arbiter=ARBITER,
            dispute_fee=fees[1],
            dispute_window=1,
            ruling_window=1,
            drafted=0,
            salt="0x" + "7" * 64,
        )
        self._log("Locked", job.id, job.funder, *job.terms, *job.job)
        return job

    def lock_many(self, like, count, *, chained=False):
        """More jobs like this one, under it or each under the last."""
        parent, terms, job = like.id, like.terms, like.job
        for _ in range(count):
            job = job._replace(ref=f"0x{len(self.events):064x}")
            child = allocation_id(like.deposit, job.ref)
            self._log("Locked", child, FUNDER, *terms._replace(parent=parent), *job)
            parent = child if chained else parent

    def settle(self, job, award, *, borne=0, unpaid=()):
        shares = award - borne, job.verifier_fee, job.dispute_fee
        owed = sum(1 << role for role in unpaid)
        refund = job.ceiling - sum(shares)
        self._log("Settled", job.id, ARBITER, Cause.RULED, award, *shares, refund, owed)

    def withdraw(self, deposit, amount):
        self._log("Withdrawn", deposit, funder_of(deposit), amount)

    def claim(self, job):
        self._log("Claimed", job.id, job.beneficiary, job.amount, 0)

    def collect(self, job, role, amount):
        self._log("Collected", job.id, AGENT, role, amount)

    def post(self, location, final=None):
        through = final and SimpleNamespace(number=final, time=final)
        with Book.open(location, create=True) as book:
            poster.post(book, self.source, self.events, partial(map, self.tokens.get), through)
        return location

    def _log(self, name, subject, by, *fields):
        topics = contract("Escrow").member(name).topic + word(subject)
        rest = bytes(4) + self.now.to_bytes(12) + from_hex(by) + b"".join(map(word, fields))
        sequence = len(self.events) + 1
        self._mark = keccak(topics + self._mark + rest)[:22] + sequence.to_bytes(6)
        provenance = sequence.to_bytes(8) + bytes(32) + keccak(self._mark) + bytes(8)
        self.events.append(decode(provenance + topics + self._mark + rest))


@pytest.fixture
def script():
    return Script()
