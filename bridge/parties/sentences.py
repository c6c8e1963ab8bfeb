"""The escrow's events, reverts and skipped rows, in words."""

from contextlib import suppress

from claimbook.bridge import events
from claimbook.bridge.abi import NOBODY, Parameter, checksummed, contract, decode, to_hex
from claimbook.bridge.nodes.transport import one_line
from claimbook.bridge.parties.calls import Function
from claimbook.bridge.parties.money import Token
from claimbook.bridge.parties.times import format_time
from claimbook.bridge.terms import Cause, Outcome, Role, State

MANAGER_WARNING = "A manager can spend all that is free in the deposit"

SILENCE = {
    "pays": "a claim that is not judged in time is paid in full",
    "refunds": "a claim that is not judged in time is refunded to the funder",
}

_REVERTS = {
    "BadArbiter": "{arbiter} cannot be the arbiter, who must be none of the other parties",
    "BadParent": "only the parent's funder, manager or beneficiary can attach a child to it",
    "BadSignature": "the signature is not {signer}'s for this step, or has been used",
    "BadVerifier": "{verifier} cannot be the verifier",
    "BadWindow": "a window of {window} s is outside the range of 1 to {longest} s",
    "DepositConflict": "this reference names a deposit of another token or amount: use a new one",
    "InexactTransfer": "the token did not deliver the exact amount, as when it takes a fee",
    "MayNotLock": "{party} is neither the funder nor the manager of deposit {id}",
    "NotEscrow": "only the escrow itself may call this",
    "NotFunder": "only the funder, {funder}, may do this, and {party} tried",
    "NothingOwed": "that share is not owed: there was none, or it has been paid",
    "ReentrancyGuardReentrantCall": "the token called back into the escrow, which forbids that",
    "SafeERC20FailedOperation": "the token, {token}, refused the transfer",
    "SignatureExpired": "the signature expired at {expiry}",
    "TooLarge": "{amount} is more than the limit of {largest}",
    "TooLittleFree": "the deposit has {free} free, which is less than {amount}",
    "TooLittleGas": "the transaction had too little gas to give a transfer a fair try",
    "UnknownAllocation": "no job is locked on these terms as {id}",
    "UnknownDeposit": "there is no deposit {id} in this escrow",
    "ZeroAmount": "the amount must be more than zero",
    "ERC20InsufficientAllowance": "the funder has approved {allowance}, and it takes {needed}",
    "ERC20InsufficientBalance": "{sender} holds {balance}, and it takes {needed}",
}
_AMOUNTS = {"amount", "largest", "free", "allowance", "balance", "needed"}
_ERROR_STRING = bytes.fromhex("08c379a0")

_OUTCOMES = {
    Outcome.REPEATED: "it is locked already",
    Outcome.CONFLICT: "its reference is locked already, on other terms",
    Outcome.BAD_JOB: "its amount, beneficiary or deadline is not one that can be locked",
    Outcome.UNFUNDED: "the deposit has too little free",
    Outcome.UNKNOWN: "nothing is locked on these terms: was the job file changed, or never sent?",
    Outcome.WRONG_STATE: "it {state}",
    Outcome.WRONG_PARTY: "only {party} may do that",
    Outcome.WRONG_AMOUNT: "{amount}",
    Outcome.TOO_LATE: "its deadline has passed",
    Outcome.TOO_EARLY: "its deadline has not passed",
}
_STATES = {
    State.NONE: "is not locked",
    State.LOCKED: "has not been claimed",
    State.CLAIMED: "is claimed, and awaits a verdict",
    State.DECIDED: "has a verdict, which is open to dispute",
    State.DISPUTED: "is disputed, and awaits a ruling",
    State.SETTLED: "is settled",
}
_PARTIES = {
    "verdict": "the verifier",
    "rule": "the arbiter",
    "dispute": "the funder or the beneficiary",
}
_CAUSES = {
    Cause.GIVEN_UP: "given up",
    Cause.NEVER_DELIVERED: "never delivered",
    Cause.JUDGED: "judged",
    Cause.NEVER_JUDGED: "never judged",
    Cause.UNDISPUTED: "not disputed",
    Cause.RULED: "ruled on",
    Cause.NEVER_RULED: "never ruled on",
}


def revert(data: bytes, token: Token | None) -> str:
    """Why a call reverted."""
    with suppress(ValueError, OverflowError, OSError):  # a token can revert with anything
        if data[:4] == _ERROR_STRING:
            (reason,) = decode([Parameter("reason", "string")], data[4:])
            return f"the token refused: {one_line(reason)}"
        for source in contract("Escrow"), contract("TestToken"):
            if (error := source.error(data)) and error[0] in _REVERTS:
                fields = zip(source.member(error[0]).inputs, error[1], strict=True)
                return _REVERTS[error[0]].format_map(
                    {field.name: _value(field, value, token) for field, value in fields}
                )
    code = f"error {to_hex(data[:4])}" if data else "no reason"
    return f"the token refused with {code}: it may be paused, or may block a party"


def skipped(function: Function, outcome: Outcome, state: State, deadline: int | None) -> str:
    """Why a row of a batch was passed over."""
    if function == "claim":
        amount = "the claim is more than the job's amount"
    elif state is State.LOCKED:
        amount = "without a claim, only the whole amount can be awarded"
    else:
        amount = "the award is more than the claim"
    party = _PARTIES.get(function, "the beneficiary")
    text = _OUTCOMES[outcome].format(state=_STATES[state], party=party, amount=amount)
    timed = outcome in (Outcome.TOO_LATE, Outcome.TOO_EARLY)
    return f"{text} ({format_time(deadline)})" if timed and deadline else text


def happened(fact: events.Fact, token: Token) -> str:
    """What an event says."""
    show = token.show
    match fact:
        case events.Deposited():
            return f"deposited {show(fact.amount)}"
        case events.Withdrawn():
            return f"withdrew {show(fact.amount)}"
        case events.Appointed() if fact.manager == NOBODY:
            return "removed the manager"
        case events.Appointed():
            return f"named {checksummed(fact.manager)} as manager. {MANAGER_WARNING}"
        case events.Locked(terms, job):
            fees = terms.verifier_fee + terms.dispute_fee
            amount = show(job.amount) + (f" and {show(fees)} of fees" if fees else "")
            return (
                f"locked {amount} for {checksummed(job.beneficiary)}, "
                f"to claim by {format_time(job.claim_by)}"
            )
        case events.Claimed():
            return f"claimed {show(fact.amount)}"
        case events.Decided():
            judge = "the verifier" if fact.judged else "silence"
            return f"{judge} awarded {show(fact.award)}, open to dispute"
        case events.Disputed():
            return "disputed the verdict"
        case events.Collected():
            return f"collected {show(fact.amount)} for the {Role(fact.role).name.lower()}"
    shares = ", ".join(
        f"{show(share)} {'owed' if fact.unpaid >> role & 1 else 'sent'} to the {role.name.lower()}"
        for role, share in zip(Role, fact.shares, strict=True)
        if share
    )
    return f"{_CAUSES[Cause(fact.cause)]} and settled: {shares}"


def _value(field: Parameter, value: object, token: Token | None) -> str:
    if isinstance(value, str):
        return checksummed(value) if field.type == "address" else value
    assert isinstance(value, int)
    if field.name in _AMOUNTS:
        return token.show(value) if token else f"{value} minor units"
    return format_time(value) if field.name == "expiry" else str(value)
