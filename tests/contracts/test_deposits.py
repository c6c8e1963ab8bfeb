"""Money in, free money out, and the manager."""

import pytest

from claimbook.bridge.abi import NOBODY, to_hex
from claimbook.bridge.terms import Consent, Outcome

LARGEST = 2**112 - 1
UNSIGNED = Consent()


def test_the_three_hundred_of_the_demo(story):
    deposit = story.fund(300)
    delivered, dropped = story.lock(200, deposit=deposit), story.lock(60, deposit=deposit)
    assert story.funds(deposit) == (0, 0, 260, 40)

    story.claim(delivered)
    story.verdict(delivered, 200)
    story.go_to(dropped.job.claim_by + 1)
    story.expire(dropped)
    assert story.funds(deposit) == (200, 60, 0, 40)


def test_a_deposit_has_the_id_that_was_known_in_advance(story):
    ref = story.ref()
    expected = story.deposit_id(story.funder, ref)
    assert to_hex(bytes(story.escrow.depositId(story.funder, ref))) == expected

    receipt = story.escrow.deposit(story.token, 5, ref, UNSIGNED, sender=story.funder)
    [event] = story.events(receipt, "Deposited")
    assert (to_hex(event.id), event.token, event.amount) == (expected, story.token.address, 5)


def test_a_repeated_deposit_changes_nothing(story):
    arguments = story.token, 5, story.ref(), UNSIGNED
    story.escrow.deposit(*arguments, sender=story.funder)
    assert story.escrow.deposit(*arguments, sender=story.funder).logs == []


def test_a_reference_with_other_content_is_a_conflict_and_no_top_up(story):
    ref = story.ref()
    story.escrow.deposit(story.token, 5, ref, UNSIGNED, sender=story.funder)
    first = story.deposit_id(story.funder, ref), story.token.address.lower(), 5
    for token, amount in (story.token, 6), (story.odd_token, 5):
        refusal = story.refusal(story.escrow.deposit, token, amount, ref, UNSIGNED, by=story.funder)
        assert refusal == ("DepositConflict", *first)


def test_a_stranger_cannot_take_a_funders_reference(story):
    ref = story.ref()
    story.token.mint(story.stranger, 1, sender=story.stranger)
    story.token.approve(story.escrow, 1, sender=story.stranger)
    story.escrow.deposit(story.token, 1, ref, UNSIGNED, sender=story.stranger)
    story.escrow.deposit(story.token, 5, ref, UNSIGNED, sender=story.funder)
    assert story.counters(story.deposit_id(story.funder, ref)).deposited == 5


@pytest.mark.parametrize(
    ("amount", "refusal"),
    [(0, ("ZeroAmount",)), (LARGEST, None), (LARGEST + 1, ("TooLarge", LARGEST + 1, LARGEST))],
)
def test_a_deposit_is_bounded(story, amount, refusal):
    arguments = story.token, amount, story.ref(), UNSIGNED
    assert story.refusal(story.escrow.deposit, *arguments, by=story.funder) == refusal


def test_the_funder_withdraws_what_is_free_and_no_more(story):
    story.lock(600)
    withdraw, deposit, funder = story.escrow.withdraw, story.deposit, story.funder
    assert story.refusal(withdraw, deposit, 401, UNSIGNED, by=funder) == ("TooLittleFree", 401, 400)
    assert story.refusal(withdraw, deposit, 0, UNSIGNED, by=funder) == ("ZeroAmount",)
    assert story.transfers(withdraw(deposit, 400, UNSIGNED, sender=funder)) == [("funder", 400)]
    assert story.funds() == (0, 400, 600, 0)


def test_a_deposit_that_does_not_exist_gives_nothing(story):
    missing = story.deposit_id(story.funder, story.ref())
    for method, value in (story.escrow.withdraw, 1), (story.escrow.appoint, story.manager):
        refusal = story.refusal(method, missing, value, UNSIGNED, by=story.funder)
        assert refusal == ("UnknownDeposit", missing)
    terms = story.terms(deposit=missing)
    assert story.outcomes("lock", terms, [story.job()], story.funder) == [Outcome.UNFUNDED]


def test_a_manager_locks_and_the_refund_goes_to_the_funder(story):
    story.escrow.appoint(story.deposit, story.manager, UNSIGNED, sender=story.funder)
    allocation = story.lock(1000, by=story.manager)
    assert story.transfers(story.give_up(allocation)) == [("funder", 1000)]


def test_a_manager_neither_withdraws_nor_appoints_nor_reaches_another_deposit(story):
    escrow, manager = story.escrow, story.manager
    escrow.appoint(story.deposit, manager, UNSIGNED, sender=story.funder)
    assert story.refusal(escrow.withdraw, story.deposit, 1, UNSIGNED, by=manager)[0] == "NotFunder"
    assert story.refusal(escrow.appoint, story.deposit, NOBODY, UNSIGNED, by=manager) == (
        "NotFunder",
        manager.address.lower(),
        story.funder.address.lower(),
    )
    other = story.terms(deposit=story.odd_deposit)
    assert story.refusal(escrow.lock, other, [story.job()], UNSIGNED, by=manager)[0] == "MayNotLock"


@pytest.mark.parametrize("replaced", [True, False], ids=["replaced", "removed"])
def test_a_former_manager_locks_no_more_but_its_locks_stand(story, replaced):
    story.escrow.appoint(story.deposit, story.manager, UNSIGNED, sender=story.funder)
    allocation = story.lock(by=story.manager)
    successor = story.stranger if replaced else NOBODY
    story.escrow.appoint(story.deposit, successor, UNSIGNED, sender=story.funder)

    arguments = story.terms(), [story.job()], UNSIGNED
    assert story.refusal(story.escrow.lock, *arguments, by=story.manager)[0] == "MayNotLock"
    story.claim(allocation)
    assert story.transfers(story.verdict(allocation, 100)) == [("agent", 100)]


def test_huge_amounts_stay_exact(story):
    huge = 10**30 + 1
    deposit = story.fund(3 * huge)
    allocation = story.lock(huge + 7, deposit=deposit, verifier_fee=huge)
    story.claim(allocation, huge + 2)
    receipt = story.verdict(allocation, huge)
    assert story.transfers(receipt) == [("agent", huge), ("verifier", huge), ("funder", 7)]
    assert story.funds(deposit) == (2 * huge, 7, 0, huge - 7)


def test_the_paid_counter_carries_at_96_bits_and_reaches_the_largest_deposit(story):
    deposit, total = story.fund(LARGEST), 0
    for amount in 2**96 - 1, 1, 2**96 - 1, 2**97 + 2, LARGEST - 2**98 - 1:
        story.verdict(story.lock(amount, deposit=deposit, claim_optional=True), amount)
        total += amount
        assert story.funds(deposit) == (total, 0, 0, LARGEST - total)
    assert total == LARGEST
