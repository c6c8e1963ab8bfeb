// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Hashes} from "@openzeppelin/contracts/utils/cryptography/Hashes.sol";

import {Payouts} from "./Payouts.sol";
import {Allocation, Deposit, Job, Outcome, State, Terms} from "./Types.sol";

/// @title How an allocation comes to be
/// @notice Terms are checked once, here, and sealed. Every later step shows them again, and can
/// rely on them if they match the seal.
abstract contract Locks is Payouts {
    /// @dev The longest that a window may be, and the furthest off that a claim deadline may be.
    uint256 private constant LONGEST_WAIT = 3650 days;

    mapping(bytes32 id => Allocation) internal _allocations;

    /// @notice No row of the batch could be done.
    /// @param outcomes Why not, row by row.
    error NothingDone(Outcome[] outcomes);

    /// @notice Only the funder and the manager may lock.
    /// @param party Who tried.
    /// @param id The deposit.
    error MayNotLock(address party, bytes32 id);

    /// @notice The verifier is zero or the escrow.
    /// @param verifier The address that was given.
    error BadVerifier(address verifier);

    /// @notice The arbiter is another party or the escrow, or is missing beside a dispute's terms.
    /// @param arbiter The address that was given.
    error BadArbiter(address arbiter);

    /// @notice A window is empty or too long.
    /// @param window Its length in seconds.
    /// @param longest The limit.
    error BadWindow(uint256 window, uint256 longest);

    /// @notice The terms name a parent that was not shown, or that the locker is no party to.
    /// @param parent The parent that they name.
    error BadParent(bytes32 parent);

    /// @notice No allocation has these terms.
    /// @param id The id that they give.
    error UnknownAllocation(bytes32 id);

    /// @notice Sets each job's amount and both fees aside. Doing so again changes nothing.
    /// @param terms What the jobs share. They name no parent.
    /// @param jobs The jobs.
    /// @param consent The funder's or the manager's signature, unless that is the caller.
    /// @return What became of each job.
    function lock(
        Terms calldata terms,
        Job[] calldata jobs,
        Consent calldata consent
    ) external nonReentrant returns (Outcome[] memory) {
        if (terms.parent != 0) revert BadParent(terms.parent);
        (, Outcome[] memory outcomes) = _lock(terms, jobs, consent);
        return outcomes;
    }

    /// @notice Locks children of an allocation. Their own deposit backs them, and nothing that
    /// happens to the parent reaches them. Whoever locks, or the funder that it locks for, must be
    /// the parent's funder, manager or beneficiary.
    /// @param parentTerms The parent's terms.
    /// @param parentJob The parent's job.
    /// @param terms What the children share. They name the parent.
    /// @param jobs The children.
    /// @param consent The funder's or the manager's signature, unless that is the caller.
    /// @return What became of each job.
    function lockUnder(
        Terms calldata parentTerms,
        Job calldata parentJob,
        Terms calldata terms,
        Job[] calldata jobs,
        Consent calldata consent
    ) external nonReentrant returns (Outcome[] memory) {
        if (_find(parentTerms, parentJob) != terms.parent) revert BadParent(terms.parent);
        (address by, Outcome[] memory outcomes) = _lock(terms, jobs, consent);
        if (
            !_isParty(by, parentTerms, parentJob) &&
            !_isParty(_funder(terms.deposit), parentTerms, parentJob)
        ) revert BadParent(terms.parent);
        return outcomes;
    }

    /// @notice The id that an allocation has or will have.
    /// @param id The deposit.
    /// @param ref The hash of the job's reference.
    /// @return The allocation's id.
    function allocationId(bytes32 id, bytes32 ref) public pure returns (bytes32) {
        return Hashes.efficientKeccak256(id, ref);
    }

    function _lock(
        Terms calldata terms,
        Job[] calldata jobs,
        Consent calldata consent
    ) private returns (address by, Outcome[] memory outcomes) {
        bytes32 termsHash = _hash(terms);
        by = _locker(consent, termsHash, jobs);
        _requireLockable(terms, by);

        outcomes = new Outcome[](jobs.length);
        uint256 refused = 0;
        for (uint256 i = 0; i < jobs.length; ++i) {
            Job calldata job = jobs[i];
            bytes32 id = allocationId(terms.deposit, job.ref);
            Outcome outcome = _lockOne(id, _seal(termsHash, job), terms, job);
            if (outcome == Outcome.Done) {
                _record(Locked.selector, id, by, abi.encode(terms, job));
            } else {
                outcomes[i] = outcome;
                if (outcome != Outcome.Repeated) ++refused;
            }
        }
        if (refused == jobs.length) revert NothingDone(outcomes);
    }

    function _lockOne(
        bytes32 id,
        bytes25 seal,
        Terms calldata terms,
        Job calldata job
    ) private returns (Outcome) {
        Allocation storage allocation = _allocations[id];
        if (allocation.state != State.None) {
            return allocation.seal == seal ? Outcome.Repeated : Outcome.Conflict;
        }
        address beneficiary = job.beneficiary;
        if (
            job.amount == 0 ||
            job.amount > LARGEST ||
            job.claimBy > block.timestamp + LONGEST_WAIT ||
            !_canBePaid(beneficiary) ||
            beneficiary == terms.verifier ||
            beneficiary == terms.arbiter
        ) return Outcome.BadJob;
        if (job.claimBy < block.timestamp) return Outcome.TooLate;

        Deposit storage funds = _deposits[terms.deposit];
        (uint256 ceiling, uint256 free) = (_ceiling(terms, job), funds.free);
        if (ceiling > free) return Outcome.Unfunded;

        funds.free = uint112(free - ceiling);
        allocation.seal = seal;
        allocation.state = State.Locked;
        allocation.since = uint40(block.timestamp);
        return Outcome.Done;
    }

    function _requireLockable(Terms calldata terms, address by) private view {
        if (!_controls(by, terms.deposit)) revert MayNotLock(by, terms.deposit);
        uint256 fee = terms.verifierFee > terms.disputeFee ? terms.verifierFee : terms.disputeFee;
        if (fee > LARGEST) revert TooLarge(fee, LARGEST);
        if (!_canBePaid(terms.verifier)) revert BadVerifier(terms.verifier);
        _requireWindow(terms.verdictWindow);

        address arbiter = terms.arbiter;
        if (arbiter == address(0)) {
            if (terms.disputeFee != 0 || terms.disputeWindow != 0 || terms.rulingWindow != 0) {
                revert BadArbiter(arbiter);
            }
            return;
        }
        if (
            !_canBePaid(arbiter) || arbiter == terms.verifier || _controls(arbiter, terms.deposit)
        ) revert BadArbiter(arbiter);
        _requireWindow(terms.disputeWindow);
        _requireWindow(terms.rulingWindow);
    }

    function _requireWindow(uint256 window) private pure {
        if (window == 0 || window > LONGEST_WAIT) revert BadWindow(window, LONGEST_WAIT);
    }

    function _find(Terms calldata terms, Job calldata job) internal view returns (bytes32 id) {
        id = allocationId(terms.deposit, job.ref);
        if (_allocations[id].seal != _seal(_hash(terms), job)) revert UnknownAllocation(id);
    }

    function _isParty(
        address who,
        Terms calldata terms,
        Job calldata job
    ) private view returns (bool) {
        return who == job.beneficiary || _controls(who, terms.deposit);
    }

    function _controls(address who, bytes32 id) private view returns (bool) {
        return who == _funder(id) || who == _deposits[id].manager;
    }

    /// @dev A transfer to the escrow itself would count as paid and stay here.
    function _canBePaid(address payee) private view returns (bool) {
        return payee != address(0) && payee != address(this);
    }

    function _ceiling(Terms calldata terms, Job calldata job) internal pure returns (uint256) {
        // Locking holds each of the three to `LARGEST`.
        unchecked {
            return job.amount + terms.verifierFee + terms.disputeFee;
        }
    }

    /// @dev 200 bits: two sets of terms with one seal would take about 2^100 hashes to find.
    function _seal(bytes32 termsHash, Job calldata job) internal pure returns (bytes25) {
        return bytes25(Hashes.efficientKeccak256(termsHash, _hash(job)));
    }
}
