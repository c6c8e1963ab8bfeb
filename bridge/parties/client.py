"""One party's hand on an escrow. Every request is safe to repeat."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from claimbook.bridge.nodes.node import Node
from claimbook.bridge.parties import money, signing
from claimbook.bridge.parties.agreements import Agreement, AnyJob
from claimbook.bridge.parties.calls import Call
from claimbook.bridge.parties.documents import Document, Whole, create, read_json
from claimbook.bridge.parties.escrow import Check, Deposit, Escrow
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.parties.money import Amount
from claimbook.bridge.parties.offers import Offer
from claimbook.bridge.parties.outcomes import (
    Report,
    Row,
    approvals,
    confirm,
    foresee,
    refusal,
    require_all,
    require_some,
)
from claimbook.bridge.parties.plans import JOBS, Jobs, Plan, Result
from claimbook.bridge.parties.times import parse_duration
from claimbook.bridge.parties.wallet import TIMEOUT, Courier, Wallet
from claimbook.bridge.sending.attempts import MAX_FEE
from claimbook.ledger.errors import BadInput, Refused

VALID_FOR = "1h"


class _Withdrawal(Document):
    """A withdrawal, and how its deposit stood just before it."""

    amount: Whole
    nonce: Whole
    free: Whole
    refunded: Whole

    def landed(self, retry: "_Withdrawal") -> bool:
        """Whether the deposit shows this one as done, by the time of another of its amount."""
        moved = min(self.free - retry.free, retry.refunded - self.refunded)
        return retry.nonce > self.nonce and moved >= self.amount == retry.amount


class Client:
    """A key's steps on an escrow. They raise `Refused` if nothing of them could be done.

    With a `courier`, the key only signs, and needs no ether. Job files go into `folder`.
    """

    def __init__(
        self,
        node: Node | str,
        escrow: str,
        key: Key,
        *,
        folder: str | Path = JOBS,
        courier: Courier | None = None,
        timeout: float = TIMEOUT,
        max_fee: int = MAX_FEE,
    ) -> None:
        self.escrow = Escrow(node, escrow)
        self.address = key.address
        self.plan = Plan(self.escrow, key.address, Path(folder))
        self._wallet = Wallet(self.escrow.node, key, timeout, max_fee=max_fee, folder=Path(folder))
        self._courier = courier

    def deposit(self, token: str, amount: Amount, *, reference: str) -> Deposit:
        """Put money in. One reference is one deposit."""
        (row,) = self._do(self.plan.deposit(token, amount, reference)).rows
        return self.escrow.deposit(row.id)

    def appoint(self, deposit: str, manager: str | None) -> Report:
        """Name, replace or remove the manager. A manager can spend all that is free."""
        return self._do(self.plan.appoint(deposit, manager))

    def withdraw(self, deposit: str, amount: Amount | None = None) -> Report:
        """Take back an amount, or all that is free."""
        return self._do(self.plan.withdraw(deposit, amount))

    def lock(self, deposit: str, offer: Offer, *, parent: AnyJob | None = None) -> Agreement:
        """Lock one job, and write its job file."""
        (job,), _ = self.lock_many(deposit, [offer], parent=parent)
        return job

    def lock_many(
        self, deposit: str, offers: Sequence[Offer], *, parent: AnyJob | None = None
    ) -> tuple[list[Agreement], Report]:
        """Lock many jobs, after checking them all."""
        jobs, calls = self.plan.lock(deposit, offers, parent)
        return jobs, self._do(calls)

    def check(
        self,
        job: Agreement,
        *,
        tokens: Collection[str],
        judges: Collection[str] | None = None,
        allow_short_windows: bool = False,
    ) -> Check:
        """Whether it is safe to start on a job, for one who takes these tokens and judges."""
        return self.escrow.check(
            job,
            beneficiary=self.address,
            tokens=tokens,
            judges=judges,
            allow_short_windows=allow_short_windows,
        )

    def claim(self, jobs: Jobs, amount: Amount | None = None, *, result: Result = None) -> Report:
        """Claim an amount of each job, or all of it. The result's hash goes on chain."""
        return self._do(self.plan.claim(jobs, amount, result))

    def give_up(self, jobs: Jobs) -> Report:
        """As beneficiary, refund jobs that are not claimed."""
        return self._do(self.plan.give_up(jobs))

    def verdict(self, jobs: Jobs, award: Amount) -> Report:
        """As verifier, award an amount, `"all"` of the claim, or `"none"`."""
        return self._do(self.plan.verdict(jobs, award))

    def dispute(self, jobs: Jobs) -> Report:
        """As funder or beneficiary, take verdicts to the arbiter."""
        return self._do(self.plan.dispute(jobs))

    def rule(self, jobs: Jobs, award: Amount) -> Report:
        """As arbiter, award an amount, `"all"` of the claim, or `"none"`."""
        return self._do(self.plan.rule(jobs, award))

    def expire(self, jobs: Jobs) -> Report:
        """As anyone, move on jobs whose deadline has passed."""
        return self._do(self.plan.expire(jobs))

    def collect(self, jobs: Jobs) -> Report:
        """As anyone, send each share that is still owed to its owner."""
        return self._do(self.plan.collect(jobs))

    def sign(self, calls: Sequence[Call], valid_for: str | timedelta = VALID_FOR) -> list[Call]:
        """Sign calls for anyone to send. Raises `Refused` for a row that could not be done now."""
        signed = []
        for call in calls:
            self.escrow.require_here(call.chain, call.escrow, "the call")
            if authorized := self._authorized(call, valid_for):
                signed.append(authorized)
                continue
            require_all(foresee(self.escrow, call, self.address))
            signed.append(self._signed(call, valid_for))
        return signed

    def send(
        self, calls: Sequence[Call], progress: Callable[[int, int], None] | None = None
    ) -> Report:
        """Send calls from `plan`, as this key's own steps. A refusal is a row of the report."""
        for call in calls:
            self.escrow.require_here(call.chain, call.escrow, "the call")
        if calls and not self._courier:
            self._wallet.catch_up()
        rows: list[Row] = []
        for done, call in enumerate(calls, 1):
            try:
                rows += self._send(call)
            except Refused as error:
                rows += refusal(self.escrow, call, self.address, error)
            if progress:
                progress(done, len(calls))
        return Report(tuple(rows))

    def relay(self, calls: Sequence[Call]) -> Report:
        """Send calls that someone else made. This key pays their gas, and is party to none."""
        if any(not call.signed and call.function != "collect" for call in calls):
            raise BadInput("a call is not signed, so sending it would make it your own step")
        return self.send(calls)

    def _do(self, calls: Sequence[Call]) -> Report:
        report = self.send(calls)
        require_some(report.rows)
        return report

    def _send(self, call: Call) -> list[Row]:
        if call.function == "withdraw" and not call.signed:
            return self._withdraw(call)
        if call.function == "deposit" and not call.signed:
            call = self._authorized(call, VALID_FOR) or self._approved(call)
        foreseen = foresee(self.escrow, call, self.address)
        if None not in foreseen:
            return [row for row in foreseen if row]
        if call.signed:
            return self._deliver(call, foreseen)
        # A row that is refused now could be done later, by whoever copies the signature.
        due = [index for index, row in enumerate(foreseen) if row is None]
        call = call.only(due) if len(due) < len(foreseen) else call
        call = self._signed(call, VALID_FOR) if self._courier else call
        done = iter(self._deliver(call, [None] * len(due)))
        return [row or next(done) for row in foreseen]

    def _deliver(self, call: Call, foreseen: Sequence[Row | None]) -> list[Row]:
        transaction = (self._courier or self._wallet).deliver(call)
        return confirm(self.escrow, call, self.address, foreseen, transaction)

    def _signed(
        self, call: Call, valid_for: str | timedelta, domain: signing.Domain | None = None
    ) -> Call:
        if call.signed or call.function == "collect":
            return call
        # A chain that mines on demand may have stood still for longer than a signature lasts.
        expiry = max(self.escrow.now(), int(time.time())) + parse_duration(valid_for)
        return signing.sign(call, self._wallet.key, expiry, domain)

    def _authorized(self, call: Call, valid_for: str | timedelta) -> Call | None:
        """A deposit as one ERC-3009 signature, if the token will take that."""
        if call.function != "deposit" or call.signed:
            return None
        if domain := money.authorization_domain(self.escrow.node, call.named["token"]):
            call = self._signed(
                replace(call, function="depositWithAuthorization"), valid_for, domain
            )
            (row,) = foresee(self.escrow, call, self.address)
            if row is None or row.status == "repeated":
                return call
        return None

    def _approved(self, call: Call) -> Call:
        """A deposit, once the escrow may take exactly its amount."""
        for data in approvals(self.escrow, call, self.address):
            if self._wallet.transact(call.named["token"], data).reverted:
                raise Refused("the token refused the approval")
        return call

    def _withdraw(self, call: Call) -> list[Row]:
        """Withdraw once, though a withdrawal has no reference by which the escrow could tell.

        It goes as a signature over the deposit's nonce, so two that are under way cannot both
        land. A file outlasts an unknown outcome, and lets the retry see that the first one did.
        """
        deposit, amount = call.arguments
        funds = self.escrow.deposit(deposit)
        path = self.plan.folder / f".withdrawal-{deposit}.json"
        now = _Withdrawal(
            amount=amount, nonce=funds.nonce, free=funds.free, refunded=funds.refunded
        )
        then = _Withdrawal.of(read_json(path), str(path)) if path.exists() else None
        if then and then != now:
            path.unlink()
            if then.landed(now):
                return [Row(deposit, "repeated", f"withdrew {funds.token.show(amount)} already")]
        if row := foresee(self.escrow, call, self.address)[0]:
            return [row]
        if then != now:
            create({path: now.model_dump(mode="json")})
        try:
            (row,) = self._deliver(self._signed(replace(call, nonce=now.nonce), VALID_FOR), [None])
        except Refused as error:
            (row,) = refusal(self.escrow, call, self.address, error)
        if row.status == "done" or then != now:  # or else the first try may have got in before it
            path.unlink(missing_ok=True)
        return [row]
