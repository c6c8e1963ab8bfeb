// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Cause, Job, Role, Terms} from "./Types.sol";

/// @title The escrow's events, numbered and chained
/// @notice One word of state, the head, proves that a reader has seen every event, unaltered and
/// in order. A head, and each event's link, is three big-endian fields:
///
///     | digest: 22 bytes | sequence number: 6 bytes | block: 4 bytes |
///
/// The first event is number 1, and there are no gaps. An event's digest is the start of the
/// Keccak-256 hash of its two topics and its data, taken with the previous head (at first, zero)
/// in the place of its link. A link names the previous event's block, and the head the latest
/// event's. Those are hints only: on some rollups `block.number` is another chain's.
abstract contract Journal {
    /// @notice The start of every event's data.
    /// @param link The running digest, the event's number, and the previous event's block.
    /// @param occasion The block's timestamp in 12 bytes, then the address that caused the event:
    /// the signer of a relayed step, or else the caller.
    struct Stamp {
        bytes32 link;
        bytes32 occasion;
    }

    uint256 private constant DIGEST = type(uint256).max << 80;
    uint256 private constant NEXT_IN_SEQUENCE = 1 << 32;
    uint256 private constant BLOCK = type(uint32).max;

    /// @notice The `block.number` of the deployment. A hint at where to start reading.
    uint256 public immutable ORIGIN = block.number;

    /// @notice The latest event's digest, number and block.
    bytes32 public head;

    /// @notice A funder made a deposit.
    /// @param id The deposit.
    /// @param stamp The event's place in the journal.
    /// @param ref The hash of the funder's reference.
    /// @param token The token.
    /// @param amount What arrived.
    event Deposited(bytes32 indexed id, Stamp stamp, bytes32 ref, address token, uint256 amount);

    /// @notice The funder named, replaced or removed the manager.
    /// @param id The deposit.
    /// @param stamp The event's place in the journal.
    /// @param manager The new manager, or zero.
    event Appointed(bytes32 indexed id, Stamp stamp, address manager);

    /// @notice The funder took back free money.
    /// @param id The deposit.
    /// @param stamp The event's place in the journal.
    /// @param amount What went back.
    event Withdrawn(bytes32 indexed id, Stamp stamp, uint256 amount);

    /// @notice A job's amount and both fees were set aside.
    /// @param id The allocation.
    /// @param stamp The event's place in the journal.
    /// @param terms What it shares with its batch.
    /// @param job What is its own.
    event Locked(bytes32 indexed id, Stamp stamp, Terms terms, Job job);

    /// @notice The beneficiary claimed.
    /// @param id The allocation.
    /// @param stamp The event's place in the journal.
    /// @param amount The claim.
    /// @param result The hash of the work.
    event Claimed(bytes32 indexed id, Stamp stamp, uint256 amount, bytes32 result);

    /// @notice There is a verdict, and it is open to dispute.
    /// @param id The allocation.
    /// @param stamp The event's place in the journal.
    /// @param award What the beneficiary gets unless the arbiter rules otherwise.
    /// @param judged Whether the verifier gave it. If not, it is what silence means.
    event Decided(bytes32 indexed id, Stamp stamp, uint256 award, bool judged);

    /// @notice The funder or the beneficiary disputed the verdict.
    /// @param id The allocation.
    /// @param stamp The event's place in the journal.
    event Disputed(bytes32 indexed id, Stamp stamp);

    /// @notice The lock was split, once and for all.
    /// @param id The allocation.
    /// @param stamp The event's place in the journal.
    /// @param cause Why.
    /// @param award The accepted award, before any dispute fee that the beneficiary bears.
    /// @param toBeneficiary The beneficiary's share. The four shares add up to what was locked.
    /// @param toVerifier The verifier's fee, if earned.
    /// @param toArbiter The dispute fee, if earned.
    /// @param toFunder The refund.
    /// @param unpaid Bit `1 << role` is set if that share's transfer failed and it is still owed.
    event Settled(
        bytes32 indexed id,
        Stamp stamp,
        Cause cause,
        uint256 award,
        uint256 toBeneficiary,
        uint256 toVerifier,
        uint256 toArbiter,
        uint256 toFunder,
        uint256 unpaid
    );

    /// @notice A share that was owed has been transferred.
    /// @param id The allocation.
    /// @param stamp The event's place in the journal.
    /// @param role Whose share.
    /// @param amount How much.
    event Collected(bytes32 indexed id, Stamp stamp, Role role, uint256 amount);

    /// @notice Moves the head on and logs the event.
    /// @dev It logs the very bytes that were hashed. `emit` would encode them a second time, and
    /// nothing would hold the two encodings together.
    /// @param selector The event's selector.
    /// @param id Its indexed argument.
    /// @param by Who caused it.
    /// @param fields The ABI encoding of its arguments after the stamp.
    function _record(bytes32 selector, bytes32 id, address by, bytes memory fields) internal {
        uint256 last = uint256(head);
        uint256 occasion = (block.timestamp << 160) | uint160(by);
        uint256 size = fields.length;
        uint256 entry;
        uint256 hash;
        // solhint-disable no-inline-assembly
        assembly ("memory-safe") {
            entry := mload(0x40)
            mstore(entry, selector)
            mstore(add(entry, 32), id)
            mstore(add(entry, 64), last)
            mstore(add(entry, 96), occasion)
            mcopy(add(entry, 128), add(fields, 32), size)
            hash := keccak256(entry, add(128, size))
        }
        uint256 link;
        // It would take 2^48 events to carry into the digest.
        unchecked {
            link = (hash & DIGEST) | ((last & ~DIGEST) + NEXT_IN_SEQUENCE);
        }
        head = bytes32((link & ~BLOCK) | (block.number & BLOCK));
        assembly ("memory-safe") {
            mstore(add(entry, 64), link)
            log2(add(entry, 64), add(64, size), selector, id)
        }
    }
}
