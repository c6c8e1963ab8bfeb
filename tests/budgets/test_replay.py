"""The writer and the replay model must agree on every request, however wild."""

from collections import Counter
from random import Random

from claimbook import reconcile
from claimbook.ledger.budgets import requests as ask
from claimbook.ledger.budgets import state
from claimbook.ledger.budgets.deciding import decide
from claimbook.ledger.budgets.decisions import REASONS
from claimbook.ledger.budgets.keys import rotation_message

ADDRESS, OTHER = "0x" + "11" * 20, "0x" + "22" * 20
HASHES = ["0x" + f"{n:064x}" for n in range(40)]


class Caller:
    """Asks for anything, as anyone, though mostly as someone who may."""

    def __init__(self, office, seed):
        self.office, self.random = office, Random(seed)
        self.operator = office.operators[0].address
        self.budgets, self.holds = [office.grant()], [0]
        self.meters = {self.budgets[0]: "meter"}

    def ask(self):
        pick = self.random.choice
        actor, request = pick(
            [self.about_keys] + [self.about_budgets] * 8 + [self.about_holds] * 16
        )()
        if self.random.random() < 0.1:
            actor = pick(["funder", "agent", "child", "meter", "sweep", "stranger", self.operator])
        return ask.Ask(actor, request, self.maybe(lambda: str(self.random.randrange(600))))

    def hear(self, decision):
        if decision.outcome.refused or decision.position in self.meters:
            return
        request = decision.request
        if isinstance(request, ask.Grant | ask.Share | ask.Reserve):
            (self.holds if type(request) is ask.Reserve else self.budgets).append(decision.position)
            meter = request.meter if type(request) is ask.Grant else self.meters[request.budget]
            self.meters[decision.position] = meter

    def maybe(self, make):
        return make() if self.random.random() < 0.3 else None

    def amount(self):
        return str(self.random.randint(1, 40))

    def time(self):
        return self.office.now + self.random.choice([-1, 0, 100, 2000, 2000, 2000, 5000])

    def about_keys(self):
        office, pick = self.office, self.random.choice
        keys = office.read(state.keyring)
        operators = tuple(each.address for each in office.operators)
        key = pick([OTHER, operators[0]])
        signers = pick([office.operators[:1], office.operators[1:]])
        signatures = tuple(each.sign(rotation_message(keys, key, operators)) for each in signers)
        rare = [ask.Rotate(key, operators, signatures), ask.Found(HASHES[0], key, operators)]
        return self.operator, ask.Confirm() if keys.frozen else pick(
            [*rare, *rare, ask.Freeze(), ask.Confirm()]
        )

    def about_budgets(self):
        pick, budget = self.random.choice, self.random.choice(self.budgets[-4:])
        calls = self.maybe(lambda: self.random.randrange(4))
        terms = {"expires": self.time(), "calls": calls, "spender": pick(["agent"] * 9 + ["meter"])}
        allocation = len(self.budgets) // 16 % len(HASHES)
        claim_by = self.office.now // 4000 * 4000 + 6000
        metering = ask.Metering(1, ADDRESS, HASHES[allocation], "150", claim_by)
        hiring = ask.Hiring(1, ADDRESS, HASHES[0], ADDRESS, (ADDRESS,), 100, pick(HASHES), "0x")
        return "funder", pick(
            [
                self.office.granting(**terms),
                self.office.granting(**terms, binding=metering),
                self.office.granting(**terms, binding=hiring, meter="sender"),
                ask.Share(budget, self.amount(), "child", self.maybe(self.time), calls),
                ask.Share(self.budgets[-1], "1", terms["spender"]),
                ask.Narrow(budget, self.maybe(self.amount), self.maybe(self.time), calls),
                pick([ask.Revoke(budget), ask.Close(budget)]),
            ]
        )

    def about_holds(self):
        pick, budget = self.random.choice, self.random.choice(self.budgets[-4:])
        if self.random.random() < 0.3:
            meter = self.meters[budget]
            job = ask.Job(HASHES[0], pick([ADDRESS] * 5 + [OTHER]), pick([100] * 5 + [101]))
            job = job if meter == "sender" else self.maybe(lambda: self.maybe(lambda: job))
            return meter, ask.Reserve(budget, self.amount(), pick([1, 60]), job)
        hold = pick(self.holds[-3:])
        if hold and self.random.random() < 0.15:
            release = self.office.releasing(hold, *(pick(self.office.operators) for _ in "12"))
            return self.operator, pick([release, release, ask.Commit(hold)])
        settle = ask.Settle(hold, self.amount(), hold + self.random.randrange(12))
        steps = [ask.Dispatch(hold)] * 3 + [ask.Retain(hold)] * 2 + [ask.Reverse(hold), settle]
        return self.meters.get(hold, "meter"), pick([*steps, ask.Reconcile(hold, self.amount())])


def test_the_model_decides_as_the_writer_did(local):
    caller, met = Caller(local, seed=1), Counter()
    for _ in range(3000):
        local.now += caller.random.choice([0, 0, 2, 9, -3])
        asks = [caller.ask() for _ in range(caller.random.randint(1, 3))]
        with local.book.writing() as writer:
            decisions = decide(writer, asks, local.now)
        decisions += local.sweep() if caller.random.random() < 0.02 else []
        for decision in decisions:
            caller.hear(decision)
            met[decision.outcome.refused or type(decision.request)] += 1
    local.ask(caller.operator, ask.Confirm())
    deepest = local.grant()
    while not (deeper := local.ask("funder", ask.Share(deepest, "1", "agent"))).outcome.refused:
        deepest = deeper.position
    met[deeper.outcome.refused] += 1
    met[local.refusal("sweep", ask.Reverse(local.hold(deepest, 1)))] += 1

    # This caller settles hires that no sender made, which the check of operations rightly finds.
    assert {each.check for each in reconcile(local.book, None).findings} == {"operations"}
    assert (REASONS.keys() | ask.KINDS.keys()) - met.keys() == {ask.Found}
