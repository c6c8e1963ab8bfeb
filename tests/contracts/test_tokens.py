"""Tokens that block, pause, lie, burn gas and call back."""

from enum import IntEnum

import pytest
from eth_abi import encode
from eth_utils import keccak

from claimbook.bridge.abi import NOBODY
from claimbook.bridge.terms import Consent, Move, Role, State

UNSIGNED = Consent()
PAYEES = {
    Role.BENEFICIARY: ("agent", 60),
    Role.VERIFIER: ("verifier", 3),
    Role.ARBITER: ("arbiter", 10),
    Role.FUNDER: ("funder", 40),
}


class Fault(IntEnum):
    """As in OddToken.sol."""

    NONE = 0
    NO_RETURN_VALUE = 1
    RETURNS_FALSE = 2
    FALSE_AFTER_MOVING = 3
    BURNS_GAS = 4
    COSTLY = 5
    HUGE_REVERT = 6
    TAKES_FEE = 7
    CALLS_BACK = 8


class Answer(IntEnum):
    """As in OddToken.sol."""

    RAW = 1
    REVERTS = 2
    BURNS_GAS = 3
    HUGE = 4


def spoil(story, fault, payee=NOBODY):
    story.odd_token.setFault(fault, payee, sender=story.stranger)


def call_back(story, method, *arguments):
    data = method.encode_input(*arguments)
    story.odd_token.setCallback(story.escrow, data, sender=story.stranger)
    spoil(story, Fault.CALLS_BACK)


def odd_deposit_refusal(story):
    arguments = story.odd_token, 100, story.ref(), UNSIGNED
    return story.refusal(story.escrow.deposit, *arguments, by=story.funder)


def odd_claim(story):
    allocation = story.lock(deposit=story.odd_deposit, verifier_fee=3)
    story.claim(allocation)
    return allocation


@pytest.mark.parametrize("role", Role, ids=lambda role: role.name)
def test_a_blocked_payee_holds_up_nobody_and_is_paid_years_later(story, role):
    name, share = PAYEES[role]
    payee, allocation = getattr(story, name), story.decided(50)
    story.dispute(allocation)
    story.token.setBlocked(payee, True, sender=story.stranger)

    receipt = story.rule(allocation, 60)
    assert story.transfers(receipt) == [PAYEES[other] for other in Role if other != role]
    assert story.events(receipt, "Settled")[0].unpaid == 1 << role
    assert story.owed(allocation) == [share * (each == role) for each in Role]
    assert story.counters().locked == share
    refusal = story.refusal(story.escrow.collect, *allocation, role, by=story.stranger)
    assert refusal == ("Blocked", payee.address.lower())

    story.wait(20 * 365 * 24 * 3600)
    story.token.setBlocked(payee, False, sender=story.stranger)
    assert story.transfers(story.collect(allocation, role)) == [(name, share)]
    assert story.funds() == (73, 40, 0, 887)
    for each in Role:
        refusal = story.refusal(story.escrow.collect, *allocation, each, by=story.stranger)
        assert refusal == ("NothingOwed", allocation.id, each)


def test_a_pause_stops_no_step_so_no_deadline_is_missed(story):
    story.token.setPaused(True, sender=story.stranger)
    allocation = story.decided(50)
    story.dispute(allocation)
    story.rule(allocation, 60)
    assert (story.state(allocation), story.owed(allocation)) == (State.SETTLED, [60, 3, 10, 40])
    assert story.funds() == (0, 0, 113, 887)
    refusal = story.refusal(story.escrow.withdraw, story.deposit, 1, UNSIGNED, by=story.funder)
    assert refusal == ("Paused",)


def test_what_is_owed_can_be_neither_withdrawn_nor_locked_nor_redirected(story):
    allocation = story.lock(1000, claim_optional=True)
    story.token.setBlocked(story.agent, True, sender=story.stranger)
    story.verdict(allocation, 1000)

    escrow, funder = story.escrow, story.funder
    assert story.refusal(escrow.withdraw, story.deposit, 1, UNSIGNED, by=funder)[1:] == (1, 0)
    lock = story.terms(), [story.job(1)], UNSIGNED
    assert story.refusal(escrow.lock, *lock, by=funder)[0] == "NothingDone"
    forged = allocation.job._replace(beneficiary=funder.address)
    refusal = story.refusal(escrow.collect, allocation.terms, forged, Role.BENEFICIARY, by=funder)
    assert refusal == ("UnknownAllocation", allocation.id)


def test_a_token_that_returns_nothing_works_like_any_other(story):
    spoil(story, Fault.NO_RETURN_VALUE)
    deposit = story.fund(150, story.odd_token)
    story.verdict(story.lock(100, deposit=deposit, claim_optional=True), 100)
    story.escrow.withdraw(deposit, 50, UNSIGNED, sender=story.funder)
    assert story.funds(deposit) == (100, 50, 0, 0)
    assert story.odd_token.balanceOf(story.agent) == 100


def test_an_exact_approval_is_used_up_so_the_next_needs_no_reset(story):
    token, funder = story.odd_token, story.funder
    assert story.refusal(token.approve, story.escrow, 5, by=funder) == ("AllowanceNotZero",)
    token.approve(story.escrow, 0, sender=funder)
    for amount in 5, 7:
        token.approve(story.escrow, amount, sender=funder)
        assert story.counters(story.fund(amount, token)).deposited == amount


@pytest.mark.parametrize(
    "fault",
    [Fault.RETURNS_FALSE, Fault.FALSE_AFTER_MOVING, Fault.BURNS_GAS, Fault.HUGE_REVERT],
    ids=lambda fault: fault.name,
)
def test_a_failing_transfer_has_no_effect_and_is_never_recorded_as_done(story, fault):
    allocation = odd_claim(story)
    spoil(story, fault, story.agent)
    receipt = story.verdict(allocation, 60)
    assert story.transfers(receipt) == [("verifier", 3), ("funder", 40)]
    assert receipt.gas_used < 500_000
    assert story.funds(story.odd_deposit) == (3, 40, 60, 897)
    assert story.refusal(story.escrow.collect, *allocation, Role.BENEFICIARY, by=story.agent)

    spoil(story, Fault.NONE)
    story.collect(allocation, Role.BENEFICIARY)
    assert story.odd_token.balanceOf(story.agent) == 60


def test_a_transfer_too_costly_for_a_settlement_succeeds_when_collected(story):
    allocation = odd_claim(story)
    spoil(story, Fault.COSTLY, story.agent)
    story.verdict(allocation, 100)
    assert story.owed(allocation) == [100, 0, 0, 0]
    assert story.transfers(story.collect(allocation, Role.BENEFICIARY)) == [("agent", 100)]


def test_a_sender_cannot_turn_a_payment_into_a_debt_by_giving_little_gas(story):
    allocation = odd_claim(story)
    spoil(story, Fault.RETURNS_FALSE, story.agent)
    verdict = story.escrow.verdict, allocation.terms, [Move(allocation.job, 100)], UNSIGNED
    name, left, needed = story.refusal(*verdict, by=story.verifier, gas=330_000)
    assert (name, needed) == ("TooLittleGas", 310_000)
    assert story.refusal(*verdict, by=story.verifier, gas=330_000 + needed - left) is None


@pytest.mark.parametrize("fault", [Fault.RETURNS_FALSE, Fault.FALSE_AFTER_MOVING])
def test_a_token_that_answers_false_makes_no_deposit_and_no_withdrawal(story, fault):
    spoil(story, fault)
    failed = "SafeERC20FailedOperation", story.odd_token.address.lower()
    assert odd_deposit_refusal(story) == failed
    withdrawal = story.escrow.withdraw, story.odd_deposit, 1, UNSIGNED
    assert story.refusal(*withdrawal, by=story.funder) == failed


def test_a_deposit_is_refused_unless_exactly_its_amount_arrives(story):
    spoil(story, Fault.TAKES_FEE)
    assert odd_deposit_refusal(story) == ("InexactTransfer", 1100, 1099)

    gift = story.odd_token.mint.encode_input(story.escrow, 1)
    story.odd_token.setCallback(story.odd_token, gift, sender=story.stranger)
    spoil(story, Fault.CALLS_BACK)
    assert odd_deposit_refusal(story) == ("InexactTransfer", 1100, 1101)


def test_an_address_that_is_no_token_makes_no_deposit(story):
    for address in NOBODY, story.stranger, story.escrow:
        arguments = address, 1, story.ref(), UNSIGNED
        assert story.refusal(story.escrow.deposit, *arguments, by=story.funder)


def test_a_balance_that_shrinks_leaves_a_debt_and_touches_no_other_token(story):
    allocation = odd_claim(story)
    story.odd_token.rebase(story.escrow, 50, sender=story.stranger)
    assert story.transfers(story.verdict(allocation, 100)) == [("verifier", 3)]
    assert story.owed(allocation) == [100, 0, 0, 0]
    assert story.funds() == (0, 0, 0, 1000)


def test_a_balance_that_grows_belongs_to_no_deposit(story):
    story.odd_token.rebase(story.escrow, 5000, sender=story.stranger)
    assert story.funds(story.fund(7, story.odd_token)) == (0, 0, 0, 7)
    assert story.funds(story.odd_deposit) == (0, 0, 0, 1000)


def test_no_step_can_be_entered_during_a_deposit(story):
    """Or else one transfer could be counted for two deposits."""
    escrow, (terms, job) = story.escrow, story.lock()
    steps = ("claim", "giveUp", "verdict", "dispute", "rule", "expire")
    calls = {
        "deposit": (story.odd_token, 100, story.ref(), UNSIGNED),
        "depositWithAuthorization": (story.odd_token, 100, story.ref(), UNSIGNED),
        "appoint": (story.deposit, NOBODY, UNSIGNED),
        "withdraw": (story.deposit, 1, UNSIGNED),
        "lock": (terms, [job], UNSIGNED),
        "lockUnder": (terms, job, terms, [job], UNSIGNED),
        "collect": (terms, job, Role.FUNDER),
    } | dict.fromkeys(steps, (terms, [Move(job)], UNSIGNED))
    changing = {abi.name for abi in escrow.contract_type.mutable_methods}
    assert set(calls) == changing - {"isolatedTransfer"}

    for name, arguments in calls.items():
        call_back(story, getattr(escrow, name), *arguments)
        assert odd_deposit_refusal(story) == ("ReentrancyGuardReentrantCall",), name


def test_a_callback_during_a_payment_fails_that_payment_alone(story):
    overdue = story.lock()
    story.go_to(overdue.job.claim_by + 1)
    allocation = odd_claim(story)
    call_back(story, story.escrow.expire, overdue.terms, [Move(overdue.job)], UNSIGNED)
    spoil(story, Fault.CALLS_BACK, story.agent)

    assert story.transfers(story.verdict(allocation, 100)) == [("verifier", 3)]
    assert story.state(overdue) == State.LOCKED


def test_only_the_escrow_can_ask_itself_for_a_transfer(story):
    arguments = story.token, story.stranger, 1
    refusal = story.refusal(story.escrow.isolatedTransfer, *arguments, by=story.stranger)
    assert refusal == ("NotEscrow",)
    call_back(story, story.escrow.isolatedTransfer, *arguments)
    assert odd_deposit_refusal(story) == ("NotEscrow",)


@pytest.mark.parametrize(
    ("getter", "answer", "raw"),
    [
        pytest.param("symbol()", Answer.RAW, b"MKR".ljust(32, b"\0"), id="bytes32"),
        pytest.param("symbol()", Answer.RAW, encode(["bytes"], [b"\xff\0"]), id="not UTF-8"),
        pytest.param("symbol()", Answer.RAW, encode(["string"], ["=1+1<b>"]), id="formula"),
        pytest.param("symbol()", Answer.HUGE, b"", id="huge"),
        pytest.param("decimals()", Answer.REVERTS, b"", id="no decimals"),
        pytest.param("decimals()", Answer.RAW, encode(["uint256"], [2**255]), id="absurd"),
        pytest.param("decimals()", Answer.BURNS_GAS, b"", id="burns gas"),
    ],
)
def test_the_escrow_needs_no_metadata(story, getter, answer, raw):
    token, selector = story.odd_token, keccak(text=getter)[:4]
    token.setAnswer(selector, answer, raw, sender=story.stranger)
    call = {"to": token.address, "data": "0x" + selector.hex()}
    reply = story.chain.provider.web3.provider.make_request("eth_call", [call, "latest"])
    given = encode(["bytes"], [bytes(256 * 1024)]) if answer == Answer.HUGE else raw
    assert reply.get("result", "0x") == "0x" + given.hex()

    allocation = story.lock(deposit=story.fund(100, token), claim_optional=True)
    assert story.transfers(story.verdict(allocation, 100)) == [("agent", 100)]
