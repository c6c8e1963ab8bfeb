// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.37;

import {IERC1271} from "@openzeppelin/contracts/interfaces/IERC1271.sol";
import {Address} from "@openzeppelin/contracts/utils/Address.sol";
import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";

/// @title The simplest ERC-1271 wallet, for tests
/// @notice It accepts any hash that its owner signed, without binding the hash to itself. One
/// signature is thus good for every such wallet of the same owner.
contract OwnedWallet is IERC1271 {
    address private immutable OWNER;

    error NotOwner();

    /// @notice Creates a wallet.
    /// @param owner The key that acts for it.
    constructor(address owner) {
        OWNER = owner;
    }

    /// @notice Makes a call in the wallet's name.
    /// @param callee The contract to call.
    /// @param data The calldata.
    function execute(address callee, bytes calldata data) external {
        if (msg.sender != OWNER) revert NotOwner();
        Address.functionCall(callee, data);
    }

    /// @inheritdoc IERC1271
    function isValidSignature(
        bytes32 hash,
        bytes calldata signature
    ) external view returns (bytes4) {
        (address signer, , ) = ECDSA.tryRecoverCalldata(hash, signature);
        return signer == OWNER ? IERC1271.isValidSignature.selector : bytes4(0);
    }
}
