// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Job, Move, Terms} from "../../contracts/Types.sol";
import {IEscrow, unsigned} from "./IEscrow.sol";
import {Induction} from "./Induction.sol";
import {deadline, sealOf} from "./Invariant.sol";
import "./Storage.sol";
import "./Symbolic.sol";
import {World} from "./Worlds.sol";

/// The steps of an allocation's life. `check_` proofs run in CI, and `wide_` ones with `--all`.
contract AllocationProofs is Induction {
    using Storage for address;

    // Locking

    function check_lock() external {
        World memory w = _toLock();
        _prove(w, abi.encodeCall(IEscrow.lock, (w.terms, _jobs(w), unsigned())));
    }

    function check_lockUnder() external {
        World memory w = _toLock();
        (w.caller, w.terms.arbiter) = (FUNDER, address(0));
        _lockUnder(w);
    }

    function wide_lockUnder() external {
        _lockUnder(_toLock());
    }

    function check_lock_again() external {
        _lockAgain(SETTLED);
    }

    function wide_lock_again() external {
        _lockAgain(LOCKED + each(4, "state"));
    }

    // Each step, from each state that it is meant for

    function check_claim() external {
        _take(IEscrow.claim.selector, _in(LOCKED, FULL));
    }

    function check_giveUp() external {
        _take(IEscrow.giveUp.selector, _in(LOCKED, NARROW));
    }

    function wide_giveUp() external {
        _take(IEscrow.giveUp.selector, _in(LOCKED, FULL));
    }

    function check_verdict_locked() external {
        _take(IEscrow.verdict.selector, _in(LOCKED, NARROW));
    }

    function check_verdict_claimed() external {
        _take(IEscrow.verdict.selector, _in(CLAIMED, NARROW));
    }

    function check_dispute() external {
        _take(IEscrow.dispute.selector, _in(DECIDED, FULL));
    }

    function check_rule() external {
        token.heal();
        _take(IEscrow.rule.selector, _claimedInFull(_in(DISPUTED, NARROW)));
    }

    function wide_rule() external {
        _take(IEscrow.rule.selector, _in(DISPUTED, SMALL));
    }

    function check_expire_locked() external {
        _expire(_in(LOCKED, NARROW));
    }

    function wide_expire_locked() external {
        _expire(_in(LOCKED, FULL));
    }

    function check_expire_claimed() external {
        _expire(_in(CLAIMED, NARROW));
    }

    function check_expire_decided() external {
        _expire(_claimedInFull(_in(DECIDED, NARROW)));
    }

    function wide_expire_decided() external {
        _expire(_in(DECIDED, NARROW));
    }

    function check_expire_disputed() external {
        _expire(_claimedInFull(_in(DISPUTED, NARROW)));
    }

    function wide_expire_disputed() external {
        _expire(_in(DISPUTED, NARROW));
    }

    /// Anyone can have a share that is owed sent, as soon as the token lets it through.
    function check_collect() external {
        World memory w = _in(SETTLED, FULL);
        uint256 role = each(4, "role");
        bool due = both(w.rows[0].was.owed[role] != 0, token.healthy());
        _prove(w, abi.encodeCall(IEscrow.collect, (w.terms, w.rows[0].job, uint8(role))), due);
    }

    // Steps that must do nothing

    /// Each step, from each state that no proof above starts it in.
    function check_wrong_state() external {
        uint256 state = LOCKED + each(5, "state");
        World memory w = _in(state, FULL);
        uint256 step = each(6, "step");
        bool[6] memory provedAbove = [
            state == LOCKED,
            state == LOCKED,
            state <= CLAIMED,
            state == DECIDED,
            state == DISPUTED,
            state != SETTLED
        ];
        vm.assume(!provedAbove[step]);
        _proveIdle(w, _call(_steps()[step], w.terms, _jobs(w)));
    }

    /// Each step, on an allocation that does not exist or was locked on other terms.
    function check_wrong_terms() external {
        World memory w = _world(FULL, 0);
        (Terms memory terms, Job[] memory jobs) = (_anyTerms(depositId, 256), new Job[](1));
        jobs[0] = _anyJob(0, 256);
        // It is no row of this world, so its storage is arbitrary and `Isolation` covers it.
        vm.assume(escrow.lock(keccak256(abi.encode(depositId, 0))).seal != sealOf(terms, jobs[0]));
        uint256 step = each(7, "step");
        if (step < 6) return _proveIdle(w, _call(_steps()[step], terms, jobs));
        _proveIdle(w, abi.encodeCall(IEscrow.collect, (terms, jobs[0], uint8(any(2, "role")))));
    }

    function check_collect_open() external {
        World memory w = _in(LOCKED + each(4, "state"), FULL);
        uint8 role = uint8(each(4, "role"));
        _proveIdle(w, abi.encodeCall(IEscrow.collect, (w.terms, w.rows[0].job, role)));
    }

    // Batches

    function check_batch_with_one_job_twice() external {
        World memory w = _in(LOCKED, NARROW);
        Job[] memory jobs = new Job[](2);
        jobs[0] = jobs[1] = w.rows[0].job;
        _prove(w, _call(IEscrow.giveUp.selector, w.terms, jobs));
    }

    function check_batch_giveUp() external {
        _take(IEscrow.giveUp.selector, _pair(LOCKED, LOCKED, NARROW));
    }

    function wide_batch_lock() external {
        World memory w = _world(NARROW, 2);
        for (uint256 i = 0; i < 2; ++i) {
            _unlocked(w, i);
            w.rows[i].job.amount = any(NARROW, "amount");
        }
        (w.caller, w.terms.arbiter, w.terms.disputeFee) = (FUNDER, address(0), 0);
        _prove(w, abi.encodeCall(IEscrow.lock, (w.terms, _jobs(w), unsigned())));
    }

    function wide_batch_verdict() external {
        _take(IEscrow.verdict.selector, _claimedInFull(_pair(CLAIMED, CLAIMED, SMALL)));
    }

    function check_batch_with_a_stale_row() external {
        _take(IEscrow.giveUp.selector, _pair(CLAIMED, LOCKED, NARROW));
    }

    function _pair(uint256 first, uint256 second, uint256 bits) private returns (World memory w) {
        w = _world(bits, 2);
        _allocate(w, 0, first);
        _allocate(w, 1, second);
    }

    function _claimedInFull(World memory w) private returns (World memory) {
        for (uint256 i = 0; i < w.rows.length; ++i) {
            vm.assume(w.rows[i].was.unclaimed == 0);
            w.rows[i].was.claimedInPart = false;
        }
        return w;
    }

    /// The parent lies in the escrow's arbitrary storage, where `Isolation` covers it.
    function _lockUnder(World memory w) private {
        (Terms memory terms, Job memory job) = (_anyTerms("another deposit", 256), _anyJob(0, 256));
        _prove(w, abi.encodeCall(IEscrow.lockUnder, (terms, job, w.terms, _jobs(w), unsigned())));
    }

    /// A reference that is taken stays as it is, whatever is locked under it.
    function _lockAgain(uint256 state) private {
        World memory w = _in(state, FULL);
        Job[] memory jobs = new Job[](1);
        jobs[0] = _anyJob(0, 256);
        _proveIdle(w, abi.encodeCall(IEscrow.lock, (_anyTerms(depositId, 256), jobs, unsigned())));
    }

    function _steps() private pure returns (bytes4[6] memory) {
        return [
            IEscrow.claim.selector,
            IEscrow.giveUp.selector,
            IEscrow.verdict.selector,
            IEscrow.dispute.selector,
            IEscrow.rule.selector,
            IEscrow.expire.selector
        ];
    }

    function _in(uint256 state, uint256 bits) private returns (World memory w) {
        w = _world(bits, 1);
        _allocate(w, 0, state);
    }

    function _toLock() private returns (World memory w) {
        w = _world(FULL, 1);
        w.terms = _anyTerms(depositId, 256);
        _unlocked(w, 0);
    }

    function _take(bytes4 step, World memory w) private {
        _prove(w, _call(step, w.terms, _jobs(w)));
    }

    /// Past the deadline anyone can move it on, whatever the token does.
    function _expire(World memory w) private {
        bool due = block.timestamp > deadline(w.rows[0].was, w.terms, w.rows[0].job);
        _prove(w, _call(IEscrow.expire.selector, w.terms, _jobs(w)), due);
    }

    function _jobs(World memory w) private pure returns (Job[] memory jobs) {
        jobs = new Job[](w.rows.length);
        for (uint256 i = 0; i < jobs.length; ++i) {
            jobs[i] = w.rows[i].job;
        }
    }

    function _call(bytes4 step, Terms memory terms, Job[] memory jobs)
        private
        returns (bytes memory)
    {
        Move[] memory moves = new Move[](jobs.length);
        for (uint256 i = 0; i < jobs.length; ++i) {
            moves[i] = Move(jobs[i], any(256, "award"), bytes32(any(256, "result")));
        }
        return abi.encodeWithSelector(step, terms, moves, unsigned());
    }
}
