// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {bit, vm} from "./Symbolic.sol";

/// A deposit, as stored.
struct Funds {
    address token;
    address manager;
    uint256 deposited;
    uint256 paid;
    uint256 refunded;
    uint256 free;
    uint256 nonce;
}

/// An allocation, as stored, with the shares that it owes.
struct Lock {
    uint256 seal;
    uint256 state;
    uint256 since;
    bool claimedInPart;
    uint256 unclaimed;
    uint256 denied;
    bool unjudged;
    bool beneficiaryDisputed;
    uint256[4] owed;
}

uint256 constant NONE = 0;
uint256 constant LOCKED = 1;
uint256 constant CLAIMED = 2;
uint256 constant DECIDED = 3;
uint256 constant DISPUTED = 4;
uint256 constant SETTLED = 5;

bytes32 constant HEAD_SLOT = 0;

/// Puts the escrow in a state, and reads it back. `check_layout` holds this to the escrow's views.
library Storage {
    uint256 private constant DEPOSITS = 3;
    uint256 private constant OWED = 4;
    uint256 private constant ALLOCATIONS = 5;

    function funds(address escrow, bytes32 id) internal view returns (Funds memory f) {
        uint256[4] memory w = _load(escrow, DEPOSITS, id, 4);
        f.token = address(uint160(w[0]));
        f.manager = address(uint160(w[1]));
        f.deposited = uint112(w[2]);
        f.free = uint112(w[2] >> 112);
        f.refunded = uint112(w[3]);
        f.paid = (uint256(uint16(w[3] >> 112)) << 96) | (w[0] >> 160);
        f.nonce = uint64(w[3] >> 128);
    }

    function put(address escrow, bytes32 id, Funds memory f) internal {
        _store(escrow, DEPOSITS, id, 0, abi.encodePacked(uint96(f.paid), f.token));
        _store(escrow, DEPOSITS, id, 1, abi.encode(f.manager));
        _store(escrow, DEPOSITS, id, 2, abi.encodePacked(uint144(f.free), uint112(f.deposited)));
        bytes memory last =
            abi.encodePacked(uint128(f.nonce), uint16(f.paid >> 96), uint112(f.refunded));
        _store(escrow, DEPOSITS, id, 3, last);
    }

    function lock(address escrow, bytes32 id) internal view returns (Lock memory a) {
        uint256[4] memory w = _load(escrow, ALLOCATIONS, id, 2);
        a.seal = uint200(w[0]);
        a.state = uint8(w[0] >> 200);
        a.since = uint40(w[0] >> 208);
        a.claimedInPart = uint8(w[0] >> 248) != 0;
        a.unclaimed = uint112(w[1]);
        a.denied = uint112(w[1] >> 112);
        a.unjudged = uint8(w[1] >> 224) != 0;
        a.beneficiaryDisputed = uint8(w[1] >> 232) != 0;
        a.owed = _load(escrow, OWED, id, 4);
    }

    function put(address escrow, bytes32 id, Lock memory a) internal {
        bytes memory word = abi.encodePacked(
            uint8(bit(a.claimedInPart)), uint40(a.since), uint8(a.state), uint200(a.seal)
        );
        _store(escrow, ALLOCATIONS, id, 0, word);
        word = abi.encodePacked(
            uint24(bit(a.beneficiaryDisputed)),
            uint8(bit(a.unjudged)),
            uint112(a.denied),
            uint112(a.unclaimed)
        );
        _store(escrow, ALLOCATIONS, id, 1, word);
        for (uint256 role = 0; role < 4; ++role) {
            _store(escrow, OWED, id, role, abi.encode(a.owed[role]));
        }
    }

    /// One word of a deposit, one of an allocation, and one share that the allocation owes.
    function words(address escrow, bytes32 deposit, bytes32 allocation, uint256 offset)
        internal
        view
        returns (uint256[3] memory)
    {
        return [
            vm.load(escrow, _slot(DEPOSITS, deposit, offset)),
            vm.load(escrow, _slot(ALLOCATIONS, allocation, offset)),
            vm.load(escrow, _slot(OWED, allocation, offset))
        ];
    }

    function _load(address escrow, uint256 table, bytes32 id, uint256 count)
        private
        view
        returns (uint256[4] memory w)
    {
        for (uint256 i = 0; i < count; ++i) {
            w[i] = vm.load(escrow, _slot(table, id, i));
        }
    }

    function _store(address escrow, uint256 table, bytes32 id, uint256 offset, bytes memory word)
        private
    {
        vm.store(escrow, _slot(table, id, offset), abi.decode(word, (bytes32)));
    }

    function _slot(uint256 table, bytes32 id, uint256 offset) private pure returns (bytes32) {
        unchecked {
            return bytes32(uint256(keccak256(abi.encode(id, table))) + offset);
        }
    }
}
