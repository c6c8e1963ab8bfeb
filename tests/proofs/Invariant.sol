// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Job, Terms} from "../../contracts/Types.sol";
import {CLAIMED, DECIDED, DISPUTED, Lock, LOCKED, NONE, SETTLED} from "./Storage.sol";
import {both, either, implies, onlyIf} from "./Symbolic.sol";

// What holds of every allocation between steps. Each proof assumes it before, and shows it after.

uint256 constant LARGEST = type(uint112).max;
uint256 constant LONGEST_WAIT = 3650 days;

function isOpen(Lock memory a) pure returns (bool) {
    return both(a.state != NONE, a.state != SETTLED);
}

function owed(Lock memory a) pure returns (uint256) {
    unchecked {
        return a.owed[0] + a.owed[1] + a.owed[2] + a.owed[3];
    }
}

/// The allocation's part of L: its ceiling while it is open, and then what it still owes.
function locked(Lock memory a, Terms memory terms, Job memory job) pure returns (uint256) {
    unchecked {
        return onlyIf(isOpen(a), job.amount + terms.verifierFee + terms.disputeFee) + owed(a);
    }
}

/// The last second at which an open allocation waits for a party.
function deadline(Lock memory a, Terms memory terms, Job memory job) pure returns (uint256) {
    unchecked {
        return onlyIf(a.state == LOCKED, job.claimBy)
            | onlyIf(a.state == CLAIMED, a.since + terms.verdictWindow)
            | onlyIf(a.state == DECIDED, a.since + terms.disputeWindow)
            | onlyIf(a.state == DISPUTED, a.since + terms.rulingWindow);
    }
}

/// What locking must have checked. Terms never change, because the seal never does.
function lockable(Terms memory terms, Job memory job, address escrow) pure returns (bool ok) {
    ok = both(job.amount != 0, job.amount <= LARGEST);
    ok = both(ok, both(terms.verifierFee <= LARGEST, terms.disputeFee <= LARGEST));
    ok = both(ok, both(job.beneficiary != escrow, terms.verifier != escrow));
    ok = both(ok, terms.arbiter != escrow);
    ok = both(ok, implies(terms.arbiter == address(0), terms.disputeFee == 0));
    ok = both(ok, terms.verdictWindow <= LONGEST_WAIT);
    ok = both(ok, both(terms.disputeWindow <= LONGEST_WAIT, terms.rulingWindow <= LONGEST_WAIT));
}

/// What the stored fields of an allocation that exists may be.
function wellFormed(Lock memory a, Terms memory terms, Job memory job) view returns (bool ok) {
    uint256 shares = a.owed[0] | a.owed[1] | a.owed[2] | a.owed[3];
    bool beforeVerdict = both(a.denied == 0, !a.unjudged);
    unchecked {
        ok = both(a.state <= SETTLED, both(a.since <= block.timestamp, shares <= LARGEST));
        ok = both(ok, implies(a.state != SETTLED, shares == 0));
        ok = both(ok, a.unclaimed + a.denied <= job.amount);
        ok = both(ok, a.claimedInPart == (a.unclaimed != 0));
        ok = both(ok, implies(a.state <= LOCKED, !a.claimedInPart));
        ok = both(ok, implies(a.state == LOCKED, job.claimBy <= a.since + LONGEST_WAIT));
        ok = both(ok, implies(a.state <= CLAIMED, beforeVerdict));
        ok = both(ok, implies(a.state <= DECIDED, !a.beneficiaryDisputed));
        ok = both(
            ok,
            implies(either(a.state == DECIDED, a.state == DISPUTED), terms.arbiter != address(0))
        );
    }
}

function sealOf(Terms memory terms, Job memory job) pure returns (uint256) {
    bytes32 termsType = keccak256(
        "Terms(bytes32 deposit,bytes32 parent,address verifier,uint256 verifierFee,address arbiter,"
        "uint256 disputeFee,uint256 verdictWindow,uint256 disputeWindow,uint256 rulingWindow,"
        "bool silencePays,bool claimOptional)"
    );
    bytes32 jobType = keccak256(
        "Job(bytes32 ref,address beneficiary,uint256 amount,uint256 claimBy,bytes32 agreement)"
    );
    bytes32 termsHash = keccak256(abi.encode(termsType, terms));
    return uint256(keccak256(abi.encode(termsHash, keccak256(abi.encode(jobType, job))))) >> 56;
}
