"""What can be locked, its identity, and children."""

import pytest

from claimbook.bridge.abi import NOBODY, to_hex
from claimbook.bridge.terms import Consent, Move, Outcome, State

LARGEST = 2**112 - 1
LONGEST = 3650 * 24 * 3600
UNSIGNED = Consent()


def refusal(story, terms, by=None):
    arguments = terms, [story.job()], UNSIGNED
    return story.refusal(story.escrow.lock, *arguments, by=by or story.funder)


def outcome(story, job, **terms):
    [found] = story.outcomes("lock", story.terms(**terms), [job], story.funder)
    return found


def other_than(value):
    if isinstance(value, bool):
        return not value
    return value + 1 if isinstance(value, int) else "0x" + "1" * (len(value) - 2)


def test_a_lock_sets_the_amount_and_both_fees_aside(story):
    allocation = story.lock(100, disputable=True)
    assert story.funds() == (0, 0, 113, 887)
    assert story.state(allocation) == State.LOCKED
    known = story.escrow.allocationId(story.deposit, allocation.job.ref)
    assert to_hex(bytes(known)) == allocation.id


def test_a_lock_may_take_all_that_is_free_fees_included(story):
    assert outcome(story, story.job(987), disputable=True) == Outcome.DONE
    assert outcome(story, story.job(988), disputable=True) == Outcome.UNFUNDED


def test_a_stranger_cannot_lock(story):
    expected = "MayNotLock", story.stranger.address.lower(), story.deposit
    assert refusal(story, story.terms(), by=story.stranger) == expected


def test_a_repeated_lock_changes_nothing_even_after_the_job_is_over(story):
    allocation = story.lock(1000)
    arguments = allocation.terms, [allocation.job], UNSIGNED
    assert story.escrow.lock(*arguments, sender=story.funder).logs == []

    story.go_to(allocation.job.claim_by + 1)
    story.expire(allocation)
    assert outcome(story, allocation.job) == Outcome.REPEATED
    assert story.escrow.lock(*arguments, sender=story.funder).logs == []


def test_a_reference_with_other_content_is_a_conflict(story):
    job = story.lock().job
    assert outcome(story, job._replace(amount=99)) == Outcome.CONFLICT
    assert outcome(story, job, verifier_fee=1) == Outcome.CONFLICT
    assert outcome(story, job, deposit=story.odd_deposit) == Outcome.DONE


def test_no_term_can_change_after_the_lock(story):
    terms, job = story.lock(disputable=True)
    changed = [(terms._replace(**{k: other_than(v)}), job) for k, v in terms._asdict().items()]
    changed += [(terms, job._replace(**{k: other_than(v)})) for k, v in job._asdict().items()]
    assert len(changed) == 16
    for shown_terms, shown_job in changed:
        found = story.outcomes("claim", shown_terms, [Move(shown_job, 1)], story.agent)
        assert found == [Outcome.UNKNOWN]


def test_a_jobs_amount_and_deadline_are_bounded(story):
    now = story.now
    assert outcome(story, story.job(0)) == Outcome.BAD_JOB
    assert outcome(story, story.job(LARGEST + 1)) == Outcome.BAD_JOB
    assert outcome(story, story.job(2**256 - 1), verifier_fee=2) == Outcome.BAD_JOB
    assert outcome(story, story.job(claim_by=now - 1)) == Outcome.TOO_LATE
    assert outcome(story, story.job(claim_by=now)) == Outcome.DONE
    assert outcome(story, story.job(claim_by=now + LONGEST)) == Outcome.DONE
    assert outcome(story, story.job(claim_by=now + LONGEST + 1)) == Outcome.BAD_JOB


@pytest.mark.parametrize("fee", ["verifier_fee", "dispute_fee"])
def test_a_fee_cannot_wrap_the_ceiling_round(story, fee):
    terms = story.terms(disputable=True, **{fee: 2**256 - 50})
    assert refusal(story, terms) == ("TooLarge", 2**256 - 50, LARGEST)


@pytest.mark.parametrize("window", ["verdict_window", "dispute_window", "ruling_window"])
def test_a_window_is_neither_empty_nor_endless(story, window):
    for seconds in 0, 1, LONGEST, LONGEST + 1:
        expected = None if 0 < seconds <= LONGEST else ("BadWindow", seconds, LONGEST)
        assert refusal(story, story.terms(disputable=True, **{window: seconds})) == expected


def test_who_cannot_be_the_beneficiary(story):
    for address in NOBODY, story.escrow.address, story.verifier.address, story.arbiter.address:
        assert outcome(story, story.job(beneficiary=address), disputable=True) == Outcome.BAD_JOB


def test_who_cannot_be_the_verifier(story):
    for address in NOBODY, story.escrow.address.lower():
        assert refusal(story, story.terms(verifier=address)) == ("BadVerifier", address)


def test_who_cannot_be_the_arbiter(story):
    story.escrow.appoint(story.deposit, story.manager, UNSIGNED, sender=story.funder)
    for party in story.escrow, story.funder, story.manager, story.verifier:
        terms = story.terms(disputable=True, arbiter=party.address)
        assert refusal(story, terms) == ("BadArbiter", party.address.lower())


@pytest.mark.parametrize("term", ["dispute_fee", "dispute_window", "ruling_window"])
def test_a_disputes_terms_need_an_arbiter(story, term):
    assert refusal(story, story.terms(**{term: 1})) == ("BadArbiter", NOBODY)


def test_terms_that_no_client_could_encode_again_are_never_sealed(story):
    """The seal hashes raw calldata, so a stray bit in an address or a flag would strand a job."""
    data = bytes(story.escrow.lock.encode_input(story.terms(), [story.job()], UNSIGNED))
    node = story.chain.provider.web3.provider

    def locks(calldata):
        call = {"from": story.funder.address, "to": story.escrow.address, "data": to_hex(calldata)}
        return "result" in node.make_request("eth_call", [call, "latest"])

    assert locks(data)
    for verifier_arbiter_flags_or_beneficiary in 2, 4, 9, 10, 15:
        dirty = bytearray(data)
        dirty[4 + 32 * verifier_arbiter_flags_or_beneficiary] = 1
        assert not locks(dirty)


# Children


def own_deposit(story, funder, amount=50):
    ref = story.ref()
    story.token.mint(funder, amount, sender=funder)
    story.token.approve(story.escrow, amount, sender=funder)
    story.escrow.deposit(story.token, amount, ref, UNSIGNED, sender=funder)
    return story.deposit_id(funder, ref)


def under(story, parent, deposit, amount=30):
    """A child, and the arguments that lock it."""
    terms = story.terms(deposit=deposit, parent=parent.id)
    child = parent._replace(terms=terms, job=story.job(amount, story.other_agent))
    return child, (*parent, child.terms, [child.job], UNSIGNED)


def test_an_agent_hires_from_its_own_deposit_and_the_parents_refund_leaves_the_child(story):
    parent, deposit = story.lock(100), own_deposit(story, story.agent)
    child, arguments = under(story, parent, deposit)
    story.escrow.lockUnder(*arguments, sender=story.agent)

    story.give_up(parent)
    story.claim(child, by=story.other_agent)
    assert story.transfers(story.verdict(child, 30)) == [("other_agent", 30)]
    assert story.funds() == (0, 100, 0, 900)
    assert story.funds(deposit) == (30, 0, 0, 20)


def test_a_child_is_never_backed_by_what_its_parent_might_earn(story):
    parent, deposit = story.lock(100), own_deposit(story, story.agent)
    _, too_large = under(story, parent, deposit, 51)
    found = story.refusal(story.escrow.lockUnder, *too_large, by=story.agent)
    assert found == ("NothingDone", (Outcome.UNFUNDED,))
    _, from_the_parents_deposit = under(story, parent, story.deposit)
    found = story.refusal(story.escrow.lockUnder, *from_the_parents_deposit, by=story.agent)
    assert found[0] == "MayNotLock"


@pytest.mark.parametrize("party", ["funder", "manager", "agent", "verifier", "stranger"])
def test_only_a_party_to_the_parent_attaches_a_child(story, party):
    story.escrow.appoint(story.deposit, story.manager, UNSIGNED, sender=story.funder)
    parent, locker = story.lock(), getattr(story, party)
    _, arguments = under(story, parent, own_deposit(story, locker))
    expected = ("BadParent", parent.id) if party in ("verifier", "stranger") else None
    assert story.refusal(story.escrow.lockUnder, *arguments, by=locker) == expected


def test_an_agents_own_manager_attaches_a_child_for_it(story):
    parent, deposit = story.lock(), own_deposit(story, story.agent)
    story.escrow.appoint(deposit, story.manager, UNSIGNED, sender=story.agent)
    child, arguments = under(story, parent, deposit)
    story.escrow.lockUnder(*arguments, sender=story.manager)
    assert story.state(child) == State.LOCKED


def test_a_parent_must_be_shown_as_it_was_locked(story):
    parent, other, lock_under = story.lock(), story.lock(), story.escrow.lockUnder
    child, arguments = under(story, parent, story.deposit)
    assert refusal(story, child.terms) == ("BadParent", parent.id)

    found = story.refusal(lock_under, *other, *arguments[2:], by=story.funder)
    assert found == ("BadParent", parent.id)
    forged = parent.job._replace(beneficiary=story.stranger.address)
    found = story.refusal(lock_under, parent.terms, forged, *arguments[2:], by=story.funder)
    assert found == ("UnknownAllocation", parent.id)
