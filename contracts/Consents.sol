// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";
import {SignatureChecker} from "@openzeppelin/contracts/utils/cryptography/SignatureChecker.sol";

import {Job, Move, Terms} from "./Types.sol";

/// @title Who is taking a step: the caller, or whoever signed it
/// @notice Every EIP-712 message ends with its signer and an expiry. Naming the signer keeps one
/// signature from serving two ERC-1271 wallets that have the same owner.
abstract contract Consents is EIP712("Claimbook", "1") {
    /// @notice A party's signature for a step that someone else sends.
    /// @param signer The party. Zero means that the caller acts for itself and nothing is signed.
    /// @param expiry The last second at which the signature works.
    /// @param signature By the party's key, or whatever its ERC-1271 wallet accepts.
    struct Consent {
        address signer;
        uint256 expiry;
        bytes signature;
    }

    // Each type is spelled out whole, so that the compiler hashes it.
    // solhint-disable max-line-length
    bytes32 internal constant DEPOSIT_TYPE =
        keccak256("Deposit(address token,uint256 amount,bytes32 ref,address signer,uint256 expiry)");
    bytes32 internal constant APPOINT_TYPE =
        keccak256("Appoint(bytes32 deposit,address manager,uint256 nonce,address signer,uint256 expiry)");
    bytes32 internal constant WITHDRAW_TYPE =
        keccak256("Withdraw(bytes32 deposit,uint256 amount,uint256 nonce,address signer,uint256 expiry)");
    bytes32 private constant LOCK_TYPE =
        keccak256(
            "Lock(Terms terms,Job[] jobs,address signer,uint256 expiry)"
            "Job(bytes32 ref,address beneficiary,uint256 amount,uint256 claimBy,bytes32 agreement)"
            "Terms(bytes32 deposit,bytes32 parent,address verifier,uint256 verifierFee,address arbiter,uint256 disputeFee,uint256 verdictWindow,uint256 disputeWindow,uint256 rulingWindow,bool silencePays,bool claimOptional)"
        );
    bytes32 private constant STEP_TYPE =
        keccak256(
            "Step(string step,Terms terms,Move[] moves,address signer,uint256 expiry)"
            "Job(bytes32 ref,address beneficiary,uint256 amount,uint256 claimBy,bytes32 agreement)"
            "Move(Job job,uint256 amount,bytes32 result)"
            "Terms(bytes32 deposit,bytes32 parent,address verifier,uint256 verifierFee,address arbiter,uint256 disputeFee,uint256 verdictWindow,uint256 disputeWindow,uint256 rulingWindow,bool silencePays,bool claimOptional)"
        );
    bytes32 private constant MOVE_TYPE =
        keccak256(
            "Move(Job job,uint256 amount,bytes32 result)"
            "Job(bytes32 ref,address beneficiary,uint256 amount,uint256 claimBy,bytes32 agreement)"
        );
    bytes32 private constant JOB_TYPE =
        keccak256("Job(bytes32 ref,address beneficiary,uint256 amount,uint256 claimBy,bytes32 agreement)");
    bytes32 private constant TERMS_TYPE =
        keccak256(
            "Terms(bytes32 deposit,bytes32 parent,address verifier,uint256 verifierFee,address arbiter,uint256 disputeFee,uint256 verdictWindow,uint256 disputeWindow,uint256 rulingWindow,bool silencePays,bool claimOptional)"
        );
    // solhint-enable max-line-length

    /// @notice The signature has expired.
    /// @param expiry The last second at which it worked.
    error SignatureExpired(uint256 expiry);

    /// @notice The signature is not the signer's, or is for something else.
    /// @param signer Who was said to have signed.
    error BadSignature(address signer);

    /// @dev The party behind a step. `message` is the step's EIP-712 encoding, whose last two words
    /// are the consent's signer and expiry.
    function _party(
        Consent calldata consent,
        bytes memory message
    ) internal view returns (address) {
        address signer = consent.signer;
        if (signer == address(0)) return msg.sender;
        if (block.timestamp > consent.expiry) revert SignatureExpired(consent.expiry);

        bytes32 digest = _hashTypedDataV4(keccak256(message));
        bytes calldata signature = consent.signature;
        // The key comes first: an EIP-7702 account has code, and still signs with its key.
        (address recovered, , ) = ECDSA.tryRecoverCalldata(digest, signature);
        if (
            recovered != signer &&
            !SignatureChecker.isValidERC1271SignatureNowCalldata(signer, digest, signature)
        ) revert BadSignature(signer);
        return signer;
    }

    /// @dev The party behind a batch of locks.
    function _locker(
        Consent calldata consent,
        bytes32 termsHash,
        Job[] calldata jobs
    ) internal view returns (address) {
        if (consent.signer == address(0)) return msg.sender;
        bytes32[] memory hashes = new bytes32[](jobs.length);
        for (uint256 i = 0; i < jobs.length; ++i) hashes[i] = _hash(jobs[i]);
        return _party(
            consent,
            abi.encode(LOCK_TYPE, termsHash, _hash(hashes), consent.signer, consent.expiry)
        );
    }

    /// @dev The party behind a batch of moves. `name` is the hash of the step's name, which a
    /// wallet shows to the signer.
    function _mover(
        Consent calldata consent,
        bytes32 name,
        bytes32 termsHash,
        Move[] calldata moves
    ) internal view returns (address) {
        if (consent.signer == address(0)) return msg.sender;
        bytes32[] memory hashes = new bytes32[](moves.length);
        for (uint256 i = 0; i < moves.length; ++i) {
            Move calldata move = moves[i];
            hashes[i] = keccak256(abi.encode(MOVE_TYPE, _hash(move.job), move.amount, move.result));
        }
        return _party(
            consent,
            abi.encode(STEP_TYPE, name, termsHash, _hash(hashes), consent.signer, consent.expiry)
        );
    }

    // A flat struct's calldata and an array's memory are their EIP-712 encodings already, so the
    // three hashes below take them as they lie. `abi.encode` would rebuild them word by word.
    // solhint-disable no-inline-assembly

    function _hash(Terms calldata terms) internal pure returns (bytes32 hash) {
        bytes32 typeHash = TERMS_TYPE;
        assembly ("memory-safe") {
            let scratch := mload(0x40)
            mstore(scratch, typeHash)
            calldatacopy(add(scratch, 32), terms, mul(11, 32))
            hash := keccak256(scratch, mul(12, 32))
        }
    }

    function _hash(Job calldata job) internal pure returns (bytes32 hash) {
        bytes32 typeHash = JOB_TYPE;
        assembly ("memory-safe") {
            let scratch := mload(0x40)
            mstore(scratch, typeHash)
            calldatacopy(add(scratch, 32), job, mul(5, 32))
            hash := keccak256(scratch, mul(6, 32))
        }
    }

    function _hash(bytes32[] memory hashes) private pure returns (bytes32 hash) {
        assembly ("memory-safe") {
            hash := keccak256(add(hashes, 32), mul(mload(hashes), 32))
        }
    }
}
