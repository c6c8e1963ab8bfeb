// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Allocation, Deposit} from "../../contracts/Types.sol";
import {Consent, IEscrow, unsigned} from "./IEscrow.sol";
import {Induction, Property} from "./Induction.sol";
import "./Storage.sol";
import "./Symbolic.sol";
import {World} from "./Worlds.sol";

/// The funder's steps.
contract DepositProofs is Induction {
    using Storage for address;

    function check_deposit() external {
        World memory w = _newOrExisting();
        w.caller = FUNDER;
        uint256 amount = any(256, "amount");
        _prove(w, abi.encodeCall(IEscrow.deposit, (address(token), amount, REF, unsigned())));
    }

    function check_depositWithAuthorization() external {
        World memory w = _newOrExisting();
        Consent memory consent =
            Consent(FUNDER, any(256, "expiry"), svm.createBytes(65, "signature"));
        uint256 amount = any(256, "amount");
        _prove(
            w,
            abi.encodeCall(IEscrow.depositWithAuthorization, (address(token), amount, REF, consent))
        );
    }

    function check_appoint() external {
        World memory w = _world(FULL, 0);
        _prove(w, abi.encodeCall(IEscrow.appoint, (depositId, anyAddress("next"), unsigned())));
    }

    /// The funder can always have what is free. All events get their digest from one function, so
    /// this is also where the digest is held to its definition.
    function check_withdraw() external {
        World memory w = _world(FULL, 0);
        uint256 amount = any(256, "amount");
        bool due = both(w.caller == FUNDER, both(amount != 0, amount <= w.was.free));
        bytes memory call = abi.encodeCall(IEscrow.withdraw, (depositId, amount, unsigned()));
        bool done = _step(w, call, both(due, token.healthy())) != 0;

        bytes32 topic = keccak256("Withdrawn(bytes32,(bytes32,bytes32),uint256)");
        uint256 occasion = (block.timestamp << 160) | uint160(w.caller);
        uint256 hash = uint256(keccak256(abi.encode(topic, depositId, w.head, occasion, amount)));
        _hold(w, Property.Journal, implies(done, vm.load(escrow, HEAD_SLOT) >> 80 == hash >> 80));
        _conclude(w, done);
    }

    function check_isolatedTransfer() external {
        World memory w = _world(FULL, 0);
        (address to, uint256 amount) = (anyAddress("to"), any(256, "amount"));
        _proveIdle(w, abi.encodeCall(IEscrow.isolatedTransfer, (address(token), to, amount)));
    }

    /// The proofs read storage as the escrow's own views do.
    function check_layout() external {
        World memory w = _world(FULL, 1);
        _allocate(w, 0, SETTLED);
        _install(w);
        bytes32[] memory ids = new bytes32[](1);

        ids[0] = depositId;
        (bytes32 head, Deposit[] memory deposits) = IEscrow(escrow).deposits(ids);
        Deposit memory d = deposits[0];
        uint256 paid = (uint256(d.paidHigh) << 96) | d.paidLow;
        bytes memory viewed =
            abi.encode(d.token, d.manager, d.deposited, paid, d.refunded, d.free, d.nonce);
        _agree(w, viewed, abi.encode(w.was), abi.encode(escrow.funds(depositId)));
        _hold(w, Property.WellFormed, uint256(head) == w.head);

        ids[0] = w.rows[0].id;
        (Allocation[] memory found, uint256[4][] memory owed) = IEscrow(escrow).allocations(ids);
        Lock memory written = w.rows[0].was;
        Lock memory read = escrow.lock(ids[0]);
        (written.seal, read.seal) = (written.seal << 56, read.seal << 56); // a bytes25 lies left
        _agree(w, abi.encode(found[0], owed[0]), abi.encode(written), abi.encode(read));
        _conclude(w, true);
    }

    function _newOrExisting() private returns (World memory w) {
        w = _world(FULL, 0);
        if (each(2, "exists") == 0) delete w.was;
        else vm.assume(w.was.deposited != 0);
    }

    function _agree(World memory w, bytes memory viewed, bytes memory written, bytes memory read)
        private
        pure
    {
        _hold(w, Property.WellFormed, keccak256(viewed) == keccak256(written));
        _hold(w, Property.WellFormed, keccak256(viewed) == keccak256(read));
    }
}
