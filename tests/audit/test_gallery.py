"""Books that balance and are wrong all the same. `claimbook demo --faults` shows the same ten."""

import time

import pytest

from claimbook import Book, Budgets, Offer, Source, metering_grant, reconcile, review
from claimbook.bridge.sending.metering import metered_total
from claimbook.demo import budget_story, escrow_story
from claimbook.demo.gallery import GALLERY, exhibit
from claimbook.demo.stage import Stage

REPLAY, CHAIN, RECEIPT = "the replay", "the chain", "a kept receipt"

# The source that exposes it, the words of the finding, and the verdict on its export.
EXPECTED = {
    "a lost acknowledged write": (RECEIPT, "hash, by a kept receipt", "broken"),
    "a phantom write": (CHAIN, "refunded, by the contract: expected 60000000", "broken"),
    "a refusal that later took effect": (REPLAY, "expected its first outcome", "broken"),
    "one event applied twice, so that it nets out": (REPLAY, "from free to boundary", "broken"),
    "the right total to the wrong payee": (REPLAY, "to paid:0xbababa", "broken"),
    "balances that disagree with the history, consistently": (REPLAY, "balance of free", "ok"),
    "two holds of 60 through a budget of 100": (REPLAY, "refusal 'insufficient'", "broken"),
    "a commit after a reversal": (REPLAY, "refusal 'ended', found acceptance", "broken"),
    "a second commit": (REPLAY, "refusal 'ended', found acceptance", "broken"),
    "a hold left open and unlisted": (REPLAY, "hold row: expected one, found none", "ok"),
}


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    stage = Stage.set(tmp_path_factory.mktemp("stage"))
    with stage.book:
        for story in escrow_story, budget_story:
            list(story.tell(stage))
        yield stage


@pytest.fixture
def forged(stage, tmp_path):
    return lambda forge: exhibit(stage, forge, tmp_path / "book.db", tmp_path / "export")


@pytest.mark.parametrize("fault", GALLERY)
def test_a_wrong_book_balances_and_is_exposed(stage, fault, book_url, tmp_path):
    source, words, export = EXPECTED[fault]
    shown = exhibit(stage, GALLERY[fault], book_url, tmp_path / "export")
    assert (shown.sums_pass, shown.hashes_pass) == (True, True)
    assert (shown.verdict, shown.source, shown.export) == ("broken", source, export)
    assert str(shown.finding).startswith(shown.culprit)
    assert words in str(shown.finding)
    if source != REPLAY:
        with Book.open(book_url) as book:
            assert reconcile(book, None).verdict == "ok"


def test_the_forgers_tools_leave_no_trace_of_their_own(forged):
    def change_nothing(forger):
        record = forger.first("settled")
        forger.repost(record, record.legs)
        forger.restate_budget()
        return forger.deposit

    shown = forged(change_nothing)
    assert (shown.verdict, shown.export, shown.finding) == ("ok", "ok", None)


def test_the_unlisted_hold_is_missing_from_the_review(forged, tmp_path):
    hold = forged(GALLERY["a hold left open and unlisted"]).culprit
    with Book.open(tmp_path / "book.db") as book:
        [listed] = review(book, time.time() + 86_400).items  # the story's own retained hold
    assert listed.kind == "hold"
    assert hold != f"hold {listed.id}"


@pytest.mark.parametrize(
    ("careless", "sums_and_hashes"),
    [
        ("UPDATE account SET balance = '1' WHERE name = 'free'", (False, True)),
        ("UPDATE budget SET released = '1'", (False, True)),
        ("UPDATE budget SET parent = id + 9, ceiling = '999' WHERE reserved <> '0'", (False, True)),
        ("UPDATE record SET actor = 'x' WHERE kind = 'asset'", (True, False)),
    ],
)
def test_a_careless_forger_fails_the_sums_or_the_hashes(forged, careless, sums_and_hashes):
    shown = forged(lambda forger: forger.sql(careless) or forger.deposit)
    assert (shown.sums_pass, shown.hashes_pass) == sums_and_hashes


def test_a_metered_claim_is_held_to_its_holds(tmp_path):
    stage = Stage.set(tmp_path)
    agent, source = stage.agent.address, Source(stage.node.chain_id, stage.escrow)
    deposit = stage.funder.deposit(stage.token, "300", reference="calls")
    # Each job's holds commit 0.21 and retain 0.80. It is closed or not, and claims this much.
    claims = {
        "right": (True, "0.21"),
        "more": (True, "0.22"),
        "less": (True, "0.20"),
        "open, within": (False, "0.20"),
        "open, with what is retained": (False, "1.01"),
    }
    terms = {"amount": "5", "deadline": "3d", "silence": "pays"}
    offers = [
        Offer(reference=name, beneficiary=agent, verifier=stage.verifier.address, **terms)
        for name in claims
    ]
    jobs = {offer.reference: stage.funder.lock(deposit.id, offer) for offer in offers}
    stage.chain.mine()
    with stage.book, Budgets(stage.book, stage.key) as budgets:
        stage.sync()
        for name, (closed, amount) in claims.items():
            ask = metering_grant(stage.book, source, jobs[name].id, grantor=agent, spender="user")
            meter = budgets.meter(budgets.desk.decide(ask).accepted().position)
            with meter.call("0.80") as call, meter.call("0.80"):
                call.cost("0.21")
            if closed:
                metered_total(stage.book, budgets.desk, source, jobs[name].id, agent)
            stage.agent.claim(jobs[name], amount)
        stage.chain.mine()
        stage.sync()
        findings = reconcile(stage.book, stage.node).findings

    assert [(f.check, f.subject, f.expected, f.found) for f in findings] == [
        ("claims", f"allocation {jobs[name].id}", expected, found)
        for name, expected, found in [
            ("more", "210000", "220000"),
            ("less", "210000", "200000"),
            ("open, with what is retained", "at most 210000", "1010000"),
        ]
    ]
