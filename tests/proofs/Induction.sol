// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import "./Invariant.sol";
import "./Storage.sol";
import "./Symbolic.sol";
import {Row, World, Worlds} from "./Worlds.sol";

/// What is proved. docs/assurance.md says each in words, and scripts/prove.py reads these names.
enum Property {
    Solvency,
    Ceilings,
    MovesOnce,
    Journal,
    Isolation,
    WayOut,
    WellFormed
}

/// Takes one step from a world, and holds what follows to every property.
abstract contract Induction is Worlds {
    using Storage for address;

    /// Any one word of any deposit or allocation that the step does not name.
    struct Bystander {
        bytes32 deposit;
        bytes32 allocation;
        uint256 offset;
        uint256[3] words;
    }

    /// Set on the run that looks for one real case of each proof. Without one it would be vacuous.
    bool private immutable WITNESS = vm.envBool("PROOF_WITNESS");

    /// A step that is free to revert, which changes nothing.
    function _prove(World memory w, bytes memory call) internal {
        _prove(w, call, false);
    }

    /// A step that must go through when `due` holds.
    function _prove(World memory w, bytes memory call, bool due) internal {
        _conclude(w, _step(w, call, due) != 0);
    }

    /// A step that must change nothing, whether it reverts or not.
    function _proveIdle(World memory w, bytes memory call) internal {
        _hold(w, Property.MovesOnce, _step(w, call, false) == 0);
        _conclude(w, true);
    }

    /// @return events How many things the step did, each of which is due one event.
    function _step(World memory w, bytes memory call, bool due) internal returns (uint256 events) {
        _install(w);
        Bystander memory other = _bystander(w);
        vm.prank(w.caller);
        (bool done, bytes memory answer) = escrow.call(call);
        if (!done) {
            _hold(w, Property.WayOut, implies(due, _starved(answer)));
            return 0;
        }
        events = _judgeMoney(w);
        _hold(w, Property.WayOut, implies(due, events != 0));
        _judgeJournal(w, events);
        uint256[3] memory words = escrow.words(other.deposit, other.allocation, other.offset);
        for (uint256 i = 0; i < 3; ++i) {
            _hold(w, Property.Isolation, words[i] == other.words[i]);
        }
    }

    function _hold(World memory w, Property property, bool holds) internal pure {
        w.broken |= bit(!holds) << uint8(property);
    }

    /// One question to the solver for each path. A counterexample's `broken` names the properties.
    /// @param exercised Whether this path is a case of what the proof is about.
    function _conclude(World memory w, bool exercised) internal {
        if (WITNESS) return vm.assertTrue(!exercised);
        vm.assume(any(8, "broken") == w.broken);
        vm.assertTrue(w.broken == 0);
    }

    /// Gas is arbitrary here. A step may refuse too little, as long as a modest amount is enough.
    function _starved(bytes memory refusal) private pure returns (bool) {
        if (bytes4(refusal) != bytes4(keccak256("TooLittleGas(uint256,uint256)"))) return false;
        uint256 left;
        assembly { left := mload(add(refusal, 36)) }
        return left < 310_000;
    }

    function _bystander(World memory w) private returns (Bystander memory other) {
        other.deposit = bytes32(any(256, "otherDeposit"));
        other.allocation = bytes32(any(256, "otherAllocation"));
        other.offset = any(2, "offset");
        vm.assume(other.deposit != depositId);
        for (uint256 i = 0; i < w.rows.length; ++i) {
            vm.assume(other.allocation != w.rows[i].id);
        }
        other.words = escrow.words(other.deposit, other.allocation, other.offset);
    }

    function _judgeMoney(World memory w) private view returns (uint256 events) {
        (Funds memory was, Funds memory f) = (w.was, escrow.funds(depositId));
        (uint256 received, uint256 sent) = token.totals();
        unchecked {
            events = bit(f.deposited != was.deposited) + bit(f.nonce != was.nonce);
            uint256 accountedFor = f.paid + f.refunded + f.free;
            for (uint256 i = 0; i < w.rows.length; ++i) {
                Lock memory a = escrow.lock(w.rows[i].id);
                accountedFor += locked(a, w.terms, w.rows[i].job);
                events += _judgeRow(w, w.rows[i], a);
            }
            // L + F is D - P - R, so it moves exactly as the escrow's balance does.
            _hold(w, Property.Solvency, f.deposited == was.deposited + received);
            _hold(w, Property.Solvency, same(f.paid + f.refunded, was.paid + was.refunded + sent));
            _hold(w, Property.Solvency, implies(f.deposited != 0, f.token == address(token)));
            // What is left of D for the deposit's other allocations is what it was.
            uint256 added = f.deposited - was.deposited;
            _hold(w, Property.Ceilings, same(accountedFor, _accountedFor(w) + added));
        }
        _hold(w, Property.MovesOnce, implies(events == 0, both(sent == 0, f.free == was.free)));
    }

    function _judgeRow(World memory w, Row memory row, Lock memory a)
        private
        view
        returns (uint256 events)
    {
        Lock memory was = row.was;
        if (a.state != NONE) _hold(w, Property.WellFormed, lockable(w.terms, row.job, escrow));
        _hold(w, Property.WellFormed, wellFormed(a, w.terms, row.job));
        _hold(w, Property.MovesOnce, a.state >= was.state);
        _hold(w, Property.MovesOnce, a.seal == (a.state == NONE ? 0 : sealOf(w.terms, row.job)));
        // Nothing but a step forward restarts the clock, so nobody can put a deadline off.
        _hold(w, Property.WayOut, implies(a.state == was.state, a.since == was.since));
        if (was.state != SETTLED) return bit(a.state != was.state);
        for (uint256 role = 0; role < 4; ++role) {
            bool collected = a.owed[role] != was.owed[role];
            _hold(w, Property.MovesOnce, implies(collected, a.owed[role] == 0));
            unchecked {
                events += bit(collected);
            }
        }
    }

    function _judgeJournal(World memory w, uint256 events) private view {
        uint256 head = vm.load(escrow, HEAD_SLOT);
        unchecked {
            _hold(w, Property.Journal, uint48(head >> 32) == uint48(w.head >> 32) + events);
        }
        _hold(w, Property.Journal, implies(events == 0, head == w.head));
        _hold(w, Property.Journal, implies(events != 0, uint32(head) == uint32(block.number)));
    }
}
