"""Every way through an allocation's life. A job is 100; with an arbiter, the fees are 3 and 10."""

import pytest

from claimbook.bridge.abi import to_hex
from claimbook.bridge.terms import Cause, Consent, Move, Outcome, State

HOUR = 3600
STEPS = ("claim", "giveUp", "verdict", "dispute", "rule")
PARTIES = ("funder", "manager", "agent", "verifier", "arbiter", "stranger")

# Who may take which step in each state, and the seconds that they have.
TURNS = {
    State.LOCKED: ({"claim": {"agent"}, "giveUp": {"agent"}}, 24 * HOUR),
    State.CLAIMED: ({"verdict": {"verifier"}}, HOUR),
    State.DECIDED: ({"dispute": {"funder", "agent"}}, 2 * HOUR),
    State.DISPUTED: ({"rule": {"arbiter"}}, 3 * HOUR),
    State.SETTLED: ({}, None),
}


def reach(story, state):
    """Time passes before each step, so that a window which ran from an earlier one would show."""
    allocation = story.lock(disputable=True)
    way = [(story.claim, 100), (story.verdict, 50), (story.dispute,), (story.rule, 50)]
    for step, *amount in way[: state - State.LOCKED]:
        story.wait(600)
        step(allocation, *amount)
    assert story.state(allocation) == state
    return allocation


@pytest.mark.parametrize("state", TURNS, ids=lambda state: state.name)
def test_who_may_do_what(story, state):
    story.escrow.appoint(story.deposit, story.manager, Consent(), sender=story.funder)
    allocation, (turns, _) = reach(story, state), TURNS[state]
    for step in STEPS:
        for party in PARTIES:
            expected = Outcome.WRONG_STATE
            if step in turns:
                expected = Outcome.DONE if party in turns[step] else Outcome.WRONG_PARTY
            assert story.outcome(step, allocation, getattr(story, party), 100) == expected


@pytest.mark.parametrize("state", list(TURNS)[:-1], ids=lambda state: state.name)
def test_a_party_has_its_last_second_and_a_timeout_only_the_next(story, state):
    """At no moment can a refund race a step that is on time."""
    allocation, (turns, seconds) = reach(story, state), TURNS[state]

    def outcomes():
        steps = [(step, getattr(story, party)) for step in turns for party in turns[step]]
        parties = {story.outcome(step, allocation, party) for step, party in steps}
        return parties, story.outcome("expire", allocation, story.stranger)

    story.wait(seconds)
    assert outcomes() == ({Outcome.DONE}, Outcome.TOO_EARLY)
    story.wait(1)
    assert outcomes() == ({Outcome.TOO_LATE}, Outcome.DONE)


def test_a_settled_allocation_never_times_out(story):
    allocation = reach(story, State.SETTLED)
    story.wait(1000 * HOUR)
    assert story.outcome("expire", allocation, story.stranger) == Outcome.WRONG_STATE


@pytest.mark.parametrize(
    ("claim", "award", "transfers"),
    [
        (100, 100, [("agent", 100), ("verifier", 3)]),
        (100, 60, [("agent", 60), ("verifier", 3), ("funder", 40)]),
        (100, 0, [("verifier", 3), ("funder", 100)]),
        (70, 70, [("agent", 70), ("verifier", 3), ("funder", 30)]),
        (0, 0, [("verifier", 3), ("funder", 100)]),
    ],
)
def test_a_verdict_splits_the_lock(story, claim, award, transfers):
    allocation = story.lock(verifier_fee=3)
    story.claim(allocation, claim)
    receipt = story.verdict(allocation, award)
    assert (story.cause(receipt), story.transfers(receipt)) == (Cause.JUDGED, transfers)
    assert story.funds() == (award + 3, 100 - award, 0, 897)


def test_a_claim_carries_the_hash_of_the_work(story):
    allocation, result = story.lock(), story.ref()
    moves = [Move(allocation.job, 70, result)]
    receipt = story.escrow.claim(allocation.terms, moves, Consent(), sender=story.agent)
    [event] = story.events(receipt, "Claimed")
    assert (to_hex(event.id), event.amount, to_hex(event.result)) == (allocation.id, 70, result)


def test_no_claim_exceeds_the_job_and_no_award_the_claim(story):
    allocation = story.lock(disputable=True)
    assert story.outcome("claim", allocation, story.agent, 101) == Outcome.WRONG_AMOUNT
    story.claim(allocation, 70)
    assert story.outcome("verdict", allocation, story.verifier, 71) == Outcome.WRONG_AMOUNT
    story.verdict(allocation, 10)
    story.dispute(allocation)
    assert story.outcome("rule", allocation, story.arbiter, 71) == Outcome.WRONG_AMOUNT
    assert story.outcome("rule", allocation, story.arbiter, 70) == Outcome.DONE


def test_a_fee_on_the_smallest_job_does_not_round_away(story):
    receipt = story.verdict(story.lock(1, verifier_fee=1, claim_optional=True), 1)
    assert story.transfers(receipt) == [("agent", 1), ("verifier", 1)]


def test_giving_up_refunds_the_fees_too(story):
    receipt = story.give_up(story.lock(disputable=True))
    assert (story.cause(receipt), story.transfers(receipt)) == (Cause.GIVEN_UP, [("funder", 113)])
    assert story.funds() == (0, 113, 0, 887)


def test_work_that_is_never_delivered_is_refunded_whatever_silence_means(story):
    allocation = story.lock(disputable=True, silence_pays=True)
    story.go_to(allocation.job.claim_by + 1)
    receipt = story.expire(allocation)
    assert story.cause(receipt) == Cause.NEVER_DELIVERED
    assert story.transfers(receipt) == [("funder", 113)]


def test_a_claim_in_the_last_second_still_has_the_whole_window_to_be_judged(story):
    allocation = story.lock()
    story.go_to(allocation.job.claim_by)
    story.claim(allocation)
    story.wait(HOUR)
    assert story.outcome("expire", allocation, story.funder) == Outcome.TOO_EARLY
    assert story.transfers(story.verdict(allocation, 100)) == [("agent", 100)]


def test_without_a_claim_the_verifier_awards_all_or_waits(story):
    allocation = story.lock(claim_optional=True)
    for award in 0, 99, 101:
        assert story.outcome("verdict", allocation, story.verifier, award) == Outcome.WRONG_AMOUNT
    assert story.outcome("verdict", allocation, story.funder, 100) == Outcome.WRONG_PARTY
    story.go_to(allocation.job.claim_by)
    assert story.outcome("verdict", allocation, story.verifier, 100) == Outcome.DONE
    story.wait(1)
    assert story.outcome("verdict", allocation, story.verifier, 100) == Outcome.TOO_LATE


def test_a_verdict_without_a_claim_can_be_disputed(story):
    allocation = story.lock(disputable=True, claim_optional=True)
    assert story.transfers(story.verdict(allocation, 100)) == []
    story.dispute(allocation)
    receipt = story.rule(allocation, 0)
    assert story.transfers(receipt) == [("verifier", 3), ("arbiter", 10), ("funder", 100)]


@pytest.mark.parametrize(
    ("silence_pays", "transfers"),
    [(True, [("agent", 70), ("funder", 33)]), (False, [("funder", 103)])],
)
def test_a_silent_verifier_earns_nothing_and_the_terms_decide(story, silence_pays, transfers):
    allocation = story.lock(verifier_fee=3, silence_pays=silence_pays)
    story.claim(allocation, 70)
    story.wait(HOUR + 1)
    receipt = story.expire(allocation)
    assert (story.cause(receipt), story.transfers(receipt)) == (Cause.NEVER_JUDGED, transfers)


def test_a_funder_who_also_verifies_gains_nothing_by_silence(story):
    allocation = story.lock(verifier=story.funder.address, silence_pays=True)
    story.claim(allocation)
    story.wait(HOUR + 1)
    assert story.transfers(story.expire(allocation)) == [("agent", 100)]


def test_silence_can_be_disputed_and_the_verifier_still_earns_nothing(story):
    allocation = story.lock(disputable=True)
    story.claim(allocation)
    story.wait(10 * HOUR)
    [decided] = story.events(story.expire(allocation), "Decided")
    assert (decided.award, decided.judged) == (0, False)

    story.wait(2 * HOUR)  # from the timeout, however late that came
    story.dispute(allocation, by=story.agent)
    receipt = story.rule(allocation, 100)
    assert story.transfers(receipt) == [("agent", 100), ("arbiter", 10), ("funder", 3)]


def test_silence_that_nobody_disputes_stands(story):
    allocation = story.lock(disputable=True, silence_pays=True)
    story.claim(allocation, 70)
    story.wait(HOUR + 1)
    story.expire(allocation)
    story.wait(2 * HOUR + 1)
    assert story.transfers(story.expire(allocation)) == [("agent", 70), ("funder", 43)]


def test_an_undisputed_verdict_is_paid_after_the_window(story):
    allocation = story.decided(60, claim=80)
    assert story.funds() == (0, 0, 113, 887)
    story.wait(2 * HOUR + 1)
    receipt = story.expire(allocation)
    assert story.cause(receipt) == Cause.UNDISPUTED
    assert story.transfers(receipt) == [("agent", 60), ("verifier", 3), ("funder", 50)]


@pytest.mark.parametrize(
    ("disputer", "verdict", "ruling", "to_agent", "to_funder"),
    [
        ("agent", 50, 51, 51, 49),  # it gained, so the funder bears the fee
        ("agent", 50, 50, 40, 60),  # it gained nothing
        ("agent", 50, 20, 10, 90),
        ("agent", 50, 4, 0, 100),  # it bears 4 of the 10
        ("agent", 0, 0, 0, 100),
        ("funder", 50, 20, 20, 80),
        ("funder", 50, 50, 50, 50),
        ("funder", 50, 80, 80, 20),
    ],
)
def test_who_bears_the_dispute_fee(story, disputer, verdict, ruling, to_agent, to_funder):
    allocation = story.decided(verdict, claim=80)
    story.dispute(allocation, by=getattr(story, disputer))
    receipt = story.rule(allocation, ruling)

    [settled] = story.events(receipt, "Settled")
    assert (settled.cause, settled.award) == (Cause.RULED, ruling)
    shares = [("agent", to_agent), ("verifier", 3), ("arbiter", 10), ("funder", to_funder)]
    assert story.transfers(receipt) == [share for share in shares if share[1]]
    assert story.funds() == (to_agent + 13, to_funder, 0, 887)


@pytest.mark.parametrize("disputer", ["funder", "agent"])
def test_a_dispute_that_is_never_ruled_on_leaves_the_verdict_and_brings_no_refund(story, disputer):
    allocation = story.decided(60, claim=80)
    story.dispute(allocation, by=getattr(story, disputer))
    story.go_to(allocation.job.claim_by + 1)
    receipt = story.expire(allocation)
    assert story.cause(receipt) == Cause.NEVER_RULED
    assert story.transfers(receipt) == [("agent", 60), ("verifier", 3), ("funder", 50)]
