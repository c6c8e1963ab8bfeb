"""Many rows in one transaction: a bad one is passed over, and each payee gets one transfer."""

from claimbook.bridge.abi import to_hex
from claimbook.bridge.terms import Consent, Move, Outcome, Role, State

UNSIGNED = Consent()


def award_all(story, allocations):
    moves = [Move(job, job.amount) for _, job in allocations]
    return story.escrow.verdict(allocations[0].terms, moves, UNSIGNED, sender=story.verifier)


def test_a_batch_of_locks_passes_over_each_bad_row(story):
    earlier, new, last = story.lock(100).job, story.job(500), story.job(400)
    rows = [
        (earlier, Outcome.REPEATED),
        (new, Outcome.DONE),
        (new, Outcome.REPEATED),
        (new._replace(amount=1), Outcome.CONFLICT),
        (story.job(0), Outcome.BAD_JOB),
        (story.job(claim_by=story.now - 1), Outcome.TOO_LATE),
        (story.job(401), Outcome.UNFUNDED),
        (last, Outcome.DONE),
    ]
    jobs = [job for job, _ in rows]
    assert story.outcomes("lock", story.terms(), jobs, story.funder) == [each for _, each in rows]

    receipt = story.escrow.lock(story.terms(), jobs, UNSIGNED, sender=story.funder)
    locked = [to_hex(bytes(event.job[0])) for event in story.events(receipt, "Locked")]
    assert locked == [new.ref, last.ref]
    assert story.funds() == (0, 0, 1000, 0)


def test_a_batch_of_verdicts_passes_over_each_stale_row(story):
    late, good, done, unclaimed, greedy, last = story.lock_all([story.job() for _ in range(6)])
    story.claim(late)
    story.wait(3601)
    for allocation in good, done, greedy, last:
        story.claim(allocation)
    story.verdict(done, 100)
    rows = [
        (Move(late.job, 100), Outcome.TOO_LATE),
        (Move(good.job, 70), Outcome.DONE),
        (Move(good.job, 70), Outcome.WRONG_STATE),
        (Move(done.job, 100), Outcome.WRONG_STATE),
        (Move(unclaimed.job, 100), Outcome.WRONG_STATE),
        (Move(greedy.job, 101), Outcome.WRONG_AMOUNT),
        (Move(story.job(), 100), Outcome.UNKNOWN),
        (Move(last.job, 100), Outcome.DONE),
    ]
    moves, expected = [move for move, _ in rows], [each for _, each in rows]
    assert story.outcomes("verdict", good.terms, moves, story.verifier) == expected

    receipt = story.escrow.verdict(good.terms, moves, UNSIGNED, sender=story.verifier)
    assert [to_hex(event.id) for event in story.events(receipt, "Settled")] == [good.id, last.id]
    assert story.funds() == (270, 30, 300, 400)


def test_an_agent_claims_only_its_own_rows(story):
    own, other = story.lock_all([story.job(), story.job(to=story.other_agent)])
    moves = [Move(own.job, 100), Move(other.job, 100)]
    story.escrow.claim(own.terms, moves, UNSIGNED, sender=story.agent)
    assert (story.state(own), story.state(other)) == (State.CLAIMED, State.LOCKED)


def test_a_batch_in_which_nothing_can_be_done_reverts_with_the_reasons(story):
    terms, job = story.lock()
    moves = [Move(job, 101), Move(story.job())]
    refusal = story.refusal(story.escrow.claim, terms, moves, UNSIGNED, by=story.agent)
    assert refusal == ("NothingDone", (Outcome.WRONG_AMOUNT, Outcome.UNKNOWN))
    for method in story.escrow.lock, story.escrow.claim:
        assert story.refusal(method, terms, [], UNSIGNED, by=story.funder) == ("NothingDone", ())


def test_one_timeout_serves_jobs_in_every_state_and_moves_each_once(story):
    locked, claimed = story.lock(disputable=True), story.lock(disputable=True)
    decided, disputed = story.decided(60), story.decided(20)
    story.claim(claimed)
    story.dispute(disputed)
    story.go_to(locked.job.claim_by + 1)

    moves = [Move(job) for _, job in (locked, claimed, claimed, decided, disputed)]
    receipt = story.escrow.expire(locked.terms, moves, UNSIGNED, sender=story.stranger)
    assert story.transfers(receipt) == [("agent", 80), ("verifier", 6), ("funder", 253)]
    assert story.state(claimed) == State.DECIDED


def test_neighbouring_rows_share_a_transfer(story):
    payees = [story.agent, story.agent, story.other_agent, story.agent]
    jobs = [story.job(10, payee) for payee in payees]
    receipt = award_all(story, story.lock_all(jobs, verifier_fee=1, claim_optional=True))
    expected = [("agent", 20), ("other_agent", 10), ("agent", 10), ("verifier", 4)]
    assert story.transfers(receipt) == expected


def test_a_shared_transfer_that_fails_is_owed_row_by_row(story):
    rows = [(10, story.other_agent), (20, story.agent), (30, story.agent), (40, story.other_agent)]
    allocations = story.lock_all([story.job(*row) for row in rows], claim_optional=True)
    story.token.setBlocked(story.agent, True, sender=story.stranger)

    receipt = award_all(story, allocations)
    assert story.transfers(receipt) == [("other_agent", 10), ("other_agent", 40)]
    assert [story.owed(each)[Role.BENEFICIARY] for each in allocations] == [0, 20, 30, 0]
    assert [event.unpaid for event in story.events(receipt, "Settled")] == [0, 1, 1, 0]
