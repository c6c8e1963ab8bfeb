// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";

/// @notice One funder's money in one token. Its id begins with the funder's address, and what is
/// locked is the remainder: `deposited - paid - refunded - free`.
/// @param token The ERC-20 token.
/// @param paidLow What has reached beneficiaries, verifiers and arbiters is
/// `paidHigh << 96 | paidLow`. The low bits lie beside the token, so a payment touches one slot.
/// @param manager Who may lock on the funder's behalf, or zero.
/// @param deposited What arrived. It never changes.
/// @param free What can still be locked or withdrawn. It never grows.
/// @param refunded What has gone back to the funder.
/// @param paidHigh See `paidLow`.
/// @param nonce Counts withdrawals and appointments, so that a signature for one works once.
struct Deposit {
    IERC20 token;
    uint96 paidLow;
    address manager;
    uint112 deposited;
    uint112 free;
    uint112 refunded;
    uint16 paidHigh;
    uint64 nonce;
}

/// @notice The part of an allocation's terms that all the jobs of a batch share.
/// @param deposit The deposit that backs the jobs.
/// @param parent The allocation that they are children of, or zero.
/// @param verifier Who judges a claim.
/// @param verifierFee What the verifier earns for each verdict that it gives.
/// @param arbiter Who rules on a dispute, or zero if a verdict is final.
/// @param disputeFee What the arbiter earns for each ruling that it gives.
/// @param verdictWindow Seconds from a claim in which the verifier may judge it.
/// @param disputeWindow Seconds from a verdict in which it may be disputed.
/// @param rulingWindow Seconds from a dispute in which the arbiter may rule.
/// @param silencePays Whether a claim that is never judged is awarded in full, or not at all.
/// @param claimOptional Whether the verifier may award the whole amount without a claim.
struct Terms {
    bytes32 deposit;
    bytes32 parent;
    address verifier;
    uint256 verifierFee;
    address arbiter;
    uint256 disputeFee;
    uint256 verdictWindow;
    uint256 disputeWindow;
    uint256 rulingWindow;
    bool silencePays;
    bool claimOptional;
}

/// @notice The part of an allocation's terms that is its own.
/// @param ref The hash of the caller's reference. With the deposit, it gives the allocation's id.
/// @param beneficiary Who does the work and is paid for it.
/// @param amount The most that the beneficiary can be awarded.
/// @param claimBy The last second at which the beneficiary may claim.
/// @param agreement The hash of the off-chain agreement.
struct Job {
    bytes32 ref;
    address beneficiary;
    uint256 amount;
    uint256 claimBy;
    bytes32 agreement;
}

/// @notice One row of a batch of steps.
/// @param job The job, exactly as it was locked.
/// @param amount The claim or the award. Steps that decide no amount ignore it.
/// @param result The hash of the work. Only a claim reads it.
struct Move {
    Job job;
    uint256 amount;
    bytes32 result;
}

/// @notice What the escrow stores of an allocation. The second slot holds differences from the
/// usual course, so a job that is claimed in full and has no arbiter never touches it.
/// @param seal A hash of the terms and the job, which callers supply again at each step.
/// @param state Where the allocation is in its life.
/// @param since When it got there. Each window runs from this time.
/// @param claimedInPart Whether `unclaimed` is set.
/// @param unclaimed The job's amount less the claim.
/// @param denied The claim less the award of a verdict that is open to dispute.
/// @param unjudged Whether that verdict came from the verifier's silence.
/// @param beneficiaryDisputed Whether the dispute is the beneficiary's rather than the funder's.
struct Allocation {
    bytes25 seal;
    State state;
    uint40 since;
    bool claimedInPart;
    uint112 unclaimed;
    uint112 denied;
    bool unjudged;
    bool beneficiaryDisputed;
}

/// @notice Where an allocation is in its life.
enum State {
    None,
    Locked,
    Claimed,
    Decided,
    Disputed,
    Settled
}

/// @notice What can be done to an open allocation.
enum Step {
    Claim,
    GiveUp,
    Verdict,
    Dispute,
    Rule,
    Expire
}

/// @notice Why an allocation was settled.
enum Cause {
    None,
    GivenUp,
    NeverDelivered,
    Judged,
    NeverJudged,
    Undisputed,
    Ruled,
    NeverRuled
}

/// @notice Who gets a share of a settled allocation.
enum Role {
    Beneficiary,
    Verifier,
    Arbiter,
    Funder
}

/// @notice What became of one row of a batch. Only `Done`, the default, changes anything.
enum Outcome {
    Done,
    Repeated, // locked before with the same terms
    Conflict, // locked before with other terms
    BadJob, // no amount, a beneficiary who cannot be one, or a deadline too far off
    Unfunded, // the deposit has too little free
    Unknown, // no allocation has these terms
    WrongState,
    WrongParty,
    WrongAmount,
    TooLate,
    TooEarly
}
