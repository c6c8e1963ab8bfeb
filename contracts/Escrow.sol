// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Locks} from "./Locks.sol";
import {Allocation, Cause, Job, Move, Outcome, Role, State, Step, Terms} from "./Types.sol";

/// @title Claimbook's escrow
/// @notice Funders deposit tokens and lock parts of them for work. There is no owner, upgrade,
/// pause or protocol fee. `_advance` is the whole life of an allocation.
///
/// Every step takes a batch of jobs that share their terms, and returns what became of each. A
/// row that cannot be done is passed over. If no row can be done, the call reverts.
contract Escrow is Locks {
    /// @notice The beneficiary claims up to each job's amount, with the hash of the work.
    /// @param terms What the jobs share.
    /// @param moves The jobs, each with its claim and result.
    /// @param consent The beneficiary's signature, unless that is the caller.
    /// @return What became of each job.
    function claim(
        Terms calldata terms,
        Move[] calldata moves,
        Consent calldata consent
    ) external returns (Outcome[] memory) {
        return _take(Step.Claim, keccak256("claim"), terms, moves, consent);
    }

    /// @notice The beneficiary gives unclaimed jobs up, and all is refunded.
    /// @param terms What the jobs share.
    /// @param moves The jobs.
    /// @param consent The beneficiary's signature, unless that is the caller.
    /// @return What became of each job.
    function giveUp(
        Terms calldata terms,
        Move[] calldata moves,
        Consent calldata consent
    ) external returns (Outcome[] memory) {
        return _take(Step.GiveUp, keccak256("give up"), terms, moves, consent);
    }

    /// @notice The verifier awards from nothing up to each claim.
    /// @param terms What the jobs share.
    /// @param moves The jobs, each with its award. Sorted by beneficiary, they cost least.
    /// @param consent The verifier's signature, unless that is the caller.
    /// @return What became of each job.
    function verdict(
        Terms calldata terms,
        Move[] calldata moves,
        Consent calldata consent
    ) external returns (Outcome[] memory) {
        return _take(Step.Verdict, keccak256("verdict"), terms, moves, consent);
    }

    /// @notice The funder or the beneficiary takes verdicts to the arbiter.
    /// @param terms What the jobs share.
    /// @param moves The jobs.
    /// @param consent That party's signature, unless it is the caller.
    /// @return What became of each job.
    function dispute(
        Terms calldata terms,
        Move[] calldata moves,
        Consent calldata consent
    ) external returns (Outcome[] memory) {
        return _take(Step.Dispute, keccak256("dispute"), terms, moves, consent);
    }

    /// @notice The arbiter awards from nothing up to each claim, and that is final.
    /// @param terms What the jobs share.
    /// @param moves The jobs, each with its award.
    /// @param consent The arbiter's signature, unless that is the caller.
    /// @return What became of each job.
    function rule(
        Terms calldata terms,
        Move[] calldata moves,
        Consent calldata consent
    ) external returns (Outcome[] memory) {
        return _take(Step.Rule, keccak256("rule"), terms, moves, consent);
    }

    /// @notice Anyone moves on the jobs whose deadline has passed.
    /// @param terms What the jobs share.
    /// @param moves The jobs.
    /// @param consent The signature of whoever the step is recorded under, unless the caller.
    /// @return What became of each job.
    function expire(
        Terms calldata terms,
        Move[] calldata moves,
        Consent calldata consent
    ) external returns (Outcome[] memory) {
        return _take(Step.Expire, keccak256("expire"), terms, moves, consent);
    }

    /// @notice Anyone sends its owner a share whose transfer failed at settlement.
    /// @param terms The allocation's terms.
    /// @param job Its job.
    /// @param role Whose share.
    function collect(Terms calldata terms, Job calldata job, Role role) external nonReentrant {
        address funder = _funder(terms.deposit);
        address[4] memory payees = [job.beneficiary, terms.verifier, terms.arbiter, funder];
        _collect(_deposits[terms.deposit], _find(terms, job), role, payees[uint8(role)]);
    }

    /// @notice Reads many allocations.
    /// @param ids The allocations. One that does not exist reads as all zeros.
    /// @return found What is stored of each.
    /// @return owed The shares of each that are yet to be collected.
    function allocations(
        bytes32[] calldata ids
    ) external view returns (Allocation[] memory found, uint256[4][] memory owed) {
        found = new Allocation[](ids.length);
        owed = new uint256[4][](ids.length);
        for (uint256 i = 0; i < ids.length; ++i) {
            (found[i], owed[i]) = (_allocations[ids[i]], _owed[ids[i]]);
        }
    }

    function _take(
        Step step,
        bytes32 name,
        Terms calldata terms,
        Move[] calldata moves,
        Consent calldata consent
    ) private nonReentrant returns (Outcome[] memory outcomes) {
        bytes32 termsHash = _hash(terms);
        address by = _mover(consent, name, termsHash, moves);

        outcomes = new Outcome[](moves.length);
        Settlement[] memory rows = new Settlement[](moves.length);
        uint256 refused = 0;
        for (uint256 i = 0; i < moves.length; ++i) {
            Move calldata move = moves[i];
            Settlement memory row = rows[i];
            row.id = allocationId(terms.deposit, move.job.ref);
            Outcome outcome = _allocations[row.id].seal == _seal(termsHash, move.job)
                ? _advance(step, by, terms, move, row)
                : Outcome.Unknown;
            if (outcome != Outcome.Done) {
                outcomes[i] = outcome;
                ++refused;
            }
        }
        if (refused == moves.length) revert NothingDone(outcomes);
        _payOut(terms, rows, by);
    }

    function _advance(
        Step step,
        address by,
        Terms calldata terms,
        Move calldata move,
        Settlement memory row
    ) private returns (Outcome) {
        Allocation storage allocation = _allocations[row.id];
        Job calldata job = move.job;
        State state = allocation.state;
        (bool rightState, bool rightParty) = _allows(step, state, by, terms, job);
        if (!rightState) return Outcome.WrongState;
        if (!rightParty) return Outcome.WrongParty;
        bool overdue = block.timestamp >
            (state == State.Locked ? job.claimBy : allocation.since + _window(state, terms));
        if (overdue != (step == Step.Expire)) return overdue ? Outcome.TooLate : Outcome.TooEarly;

        uint256 amount = move.amount;
        if (state == State.Locked) {
            if (step == Step.Claim) {
                if (amount > job.amount) return Outcome.WrongAmount;
                if (amount < job.amount) {
                    allocation.claimedInPart = true;
                    allocation.unclaimed = uint112(job.amount - amount);
                }
                _enter(allocation, State.Claimed);
                _record(Claimed.selector, row.id, by, abi.encode(amount, move.result));
            } else if (step == Step.Verdict) {
                if (amount != job.amount) return Outcome.WrongAmount;
                _decide(row, by, terms, job, amount, true);
            } else {
                _settle(row, terms, job, overdue ? Cause.NeverDelivered : Cause.GivenUp, 0);
            }
            return Outcome.Done;
        }

        uint256 claimed = _claimed(allocation, job);
        if ((step == Step.Verdict || step == Step.Rule) && amount > claimed) {
            return Outcome.WrongAmount;
        }
        if (step == Step.Verdict) {
            _decide(row, by, terms, job, amount, true);
        } else if (step == Step.Dispute) {
            allocation.beneficiaryDisputed = by == job.beneficiary;
            _enter(allocation, State.Disputed);
            _record(Disputed.selector, row.id, by, "");
        } else if (step == Step.Rule) {
            _settle(row, terms, job, Cause.Ruled, amount);
        } else if (state == State.Claimed) {
            _decide(row, by, terms, job, terms.silencePays ? claimed : 0, false);
        } else {
            Cause cause = state == State.Decided ? Cause.Undisputed : Cause.NeverRuled;
            _settle(row, terms, job, cause, claimed - allocation.denied);
        }
        return Outcome.Done;
    }

    /// @dev From which states a step can be taken, and by whom.
    function _allows(
        Step step,
        State state,
        address by,
        Terms calldata terms,
        Job calldata job
    ) private pure returns (bool rightState, bool rightParty) {
        if (step == Step.Verdict) {
            rightState = state == State.Locked ? terms.claimOptional : state == State.Claimed;
            return (rightState, by == terms.verifier);
        }
        if (step == Step.Expire) return (state != State.Settled, true);
        if (step == Step.Rule) return (state == State.Disputed, by == terms.arbiter);
        if (step == Step.Dispute) {
            return (state == State.Decided, by == job.beneficiary || by == _funder(terms.deposit));
        }
        return (state == State.Locked, by == job.beneficiary); // to claim, or to give up
    }

    /// @dev How long a party has to act, from the step that led to this state.
    function _window(State state, Terms calldata terms) private pure returns (uint256) {
        if (state == State.Claimed) return terms.verdictWindow;
        return state == State.Decided ? terms.disputeWindow : terms.rulingWindow;
    }

    /// @dev A verdict is accepted at once, or is open to dispute if there is an arbiter.
    function _decide(
        Settlement memory row,
        address by,
        Terms calldata terms,
        Job calldata job,
        uint256 award,
        bool judged
    ) private {
        if (terms.arbiter == address(0)) {
            return _settle(row, terms, job, judged ? Cause.Judged : Cause.NeverJudged, award);
        }
        Allocation storage allocation = _allocations[row.id];
        allocation.denied = uint112(_claimed(allocation, job) - award);
        allocation.unjudged = !judged;
        _enter(allocation, State.Decided);
        _record(Decided.selector, row.id, by, abi.encode(award, judged));
    }

    /// @dev Splits the lock. A judge who said nothing earns nothing.
    function _settle(
        Settlement memory row,
        Terms calldata terms,
        Job calldata job,
        Cause cause,
        uint256 award
    ) private {
        Allocation storage allocation = _allocations[row.id];
        bool judged = cause == Cause.Judged || (cause >= Cause.Undisputed && !allocation.unjudged);
        uint256 verifierFee = judged ? terms.verifierFee : 0;
        uint256 disputeFee;
        uint256 net = award;
        if (cause == Cause.Ruled) {
            disputeFee = terms.disputeFee;
            uint256 earlier = _claimed(allocation, job) - allocation.denied;
            if (allocation.beneficiaryDisputed && award <= earlier) {
                net = award > disputeFee ? award - disputeFee : 0;
            }
        }
        (row.beneficiary, row.cause, row.award) = (job.beneficiary, cause, award);
        (row.toBeneficiary, row.toVerifier, row.toArbiter) = (net, verifierFee, disputeFee);
        // No share exceeds its own part of the ceiling.
        unchecked {
            row.toFunder = _ceiling(terms, job) - net - verifierFee - disputeFee;
        }
        _enter(allocation, State.Settled);
    }

    function _claimed(
        Allocation storage allocation,
        Job calldata job
    ) private view returns (uint256) {
        return allocation.claimedInPart ? job.amount - allocation.unclaimed : job.amount;
    }

    function _enter(Allocation storage allocation, State state) private {
        (allocation.state, allocation.since) = (state, uint40(block.timestamp));
    }
}
