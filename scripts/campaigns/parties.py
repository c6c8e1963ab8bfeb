"""The clients on the chain: funders who lock jobs themselves, and agents who hire."""

import time
from contextlib import suppress
from random import Random

from campaigns.callers import Caller, Rebuffed
from campaigns.scene import ADDRESSES, FOR_EVER, KEYS, Scene, until
from claimbook import Agreement, Call, Client, Mandate, Offer, Receipt, State, Units
from claimbook.bridge.parties.times import DAY
from claimbook.ledger.budgets import state
from claimbook.ledger.budgets.requests import Close, Dispatch, Reconcile, Reserve

VERIFIER = ADDRESSES["verifier"]
MINED_SECONDS = 4


class Funder:
    """A funder and the worker whom it pays. They send their own transactions."""

    def __init__(self, scene: Scene, name: str, worker: str) -> None:
        self._scene = scene
        self._funder, self._worker = scene.client(name), scene.client(worker)
        self._verifier = scene.client("verifier")

    def pay(self, caller: Caller, random: Random) -> None:
        """Deposit, lock three jobs, see two through, and leave one to its deadline."""
        funder, worker = self._funder, self._worker
        deposit = funder.deposit(self._scene.token, "100", reference=caller.new_key()).id
        offers = [self._offer(caller.new_key(), str(random.randint(1, 30)), "3h") for _ in range(3)]
        (done, dropped, _), _ = funder.lock_many(deposit, offers)
        worker.claim(done)
        self._judge(done, random.choice(["all", "none", "0.5"]))
        worker.give_up(dropped)
        funder.withdraw(deposit, "5")

    def pay_by_the_call(self, caller: Caller, random: Random) -> None:
        """Lock a job, whose worker binds a budget to it, meters a call, and claims the total."""
        deposit = self._funder.deposit(self._scene.token, "10", reference=caller.new_key()).id
        job = self._funder.lock(deposit, self._offer(caller.new_key(), "10", "30d"))
        path, form = f"/api/allocations/{job.id}/budgets", {"spender": ADDRESSES["agent-1"]}
        dated = form | {"expires": _date(job.claim_by - 2 * DAY)}
        granted: list[Receipt] = []

        def bound() -> bool:
            with suppress(Rebuffed):  # the lock is not final yet, and may never be
                granted.append(caller.receipt(path, dated).accepted())
            return bool(granted) or self._funder.escrow.standing(job).state is State.NONE

        if not (until(bound, 5 * MINED_SECONDS) and granted):
            return
        budget = granted[0].position
        caller.receipt(path, dated)
        caller.receipt(path, form | {"expires": _date(job.claim_by + DAY)})
        hold = caller.decide(Reserve(budget, "900", FOR_EVER)).position
        caller.decide(Dispatch(hold))
        caller.decide(Reconcile(hold, str(random.randint(1, 900))))
        total = caller.decide(Close(budget)).outcome.claim
        caller.decide(Reserve(budget, "1", FOR_EVER))
        self._worker.claim(job, Units(total))
        self._judge(job, "all")

    def _judge(self, job: Agreement, award: str) -> None:
        self._funder.relay(self._verifier.sign(self._verifier.plan.verdict(job, award)))

    def _offer(self, reference: str, amount: str, deadline: str) -> Offer:
        return Offer(
            reference=reference,
            beneficiary=self._worker.address,
            amount=amount,
            deadline=deadline,
            verifier=VERIFIER,
            silence="pays",
        )


class Agent:
    """Hires out of the patron's deposit. Its jobs' steps are signed, and the service sends them."""

    def __init__(self, scene: Scene, name: str, worker: str, caller: Caller) -> None:
        self._scene = scene
        self._worker, self._verifier = scene.client(worker), scene.client("verifier")
        with scene.book.reading() as store:
            book = state.founded(state.keyring(store)).book
        mandate = Mandate(
            book=book,
            chain=self._worker.escrow.chain,
            escrow=scene.escrow,
            deposit=scene.managed,
            spender=ADDRESSES[name],
            ceiling=10**11,
            expires=int(time.time()) + FOR_EVER,
            verifiers=(VERIFIER,),
            longest_job=30 * DAY,
        )
        signed = mandate.signed(KEYS["patron"]).model_dump(mode="json")
        budget = caller.receipt("/api/mandates", signed).accepted().position
        caller.receipt("/api/mandates", signed)
        self._path = f"/api/budgets/{budget}/hires"

    def hire(self, caller: Caller, random: Random) -> None:
        """Hire one job, and most often see it claimed and judged."""
        job = self._hire(caller, amount=str(random.randint(1, 30)))
        if job is None or random.random() < 0.2 or not self._reaches(job, State.LOCKED):
            return
        self._relay(caller, self._worker, self._worker.plan.claim(job))
        if self._reaches(job, State.CLAIMED):
            award = random.choice(["all", "none", "0.5"])
            self._relay(caller, self._verifier, self._verifier.plan.verdict(job, award))

    def overreach(self, caller: Caller, _random: Random) -> None:
        """Ask for jobs that the mandate does not allow."""
        self._hire(caller, verifier=ADDRESSES["arbiter"])
        self._hire(caller, deadline="60d")

    def _hire(self, caller: Caller, **changes: str) -> Agreement | None:
        offer = {"reference": caller.new_key(), "beneficiary": self._worker.address, "amount": "1"}
        offer |= {"deadline": "3h", "verifier": VERIFIER, "verifier_fee": "0.1", "silence": "pays"}
        answer = caller.post(self._path, offer | changes)
        if "job" not in answer:
            return None
        job = Agreement.model_validate(answer["job"])
        self._scene.notes.hires[job.id] = answer["hold"]
        return job

    def _reaches(self, job: Agreement, due: State) -> bool:
        return until(lambda: self._worker.escrow.standing(job).state is due, MINED_SECONDS)

    def _relay(self, caller: Caller, signer: Client, calls: list[Call]) -> None:
        for call in signer.sign(calls):
            caller.post("/api/relay", {"call": call.to_json()})


def _date(moment: int) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(moment))
