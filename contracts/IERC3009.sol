// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

/// @title A token that moves by signature, such as USDC
/// @notice The part of ERC-3009 that the escrow needs.
interface IERC3009 {
    // solhint-disable func-name-mixedcase

    /// @notice Moves tokens from the signer to the caller, who must be `to`.
    /// @param from The signer.
    /// @param to The caller.
    /// @param value How much.
    /// @param validAfter The signature works after this time.
    /// @param validBefore The signature works before this time.
    /// @param nonce Works once for each signer.
    /// @param v The signature's recovery id.
    /// @param r The signature's first half.
    /// @param s The signature's second half.
    function receiveWithAuthorization(
        address from,
        address to,
        uint256 value,
        uint256 validAfter,
        uint256 validBefore,
        bytes32 nonce,
        uint8 v,
        bytes32 r,
        bytes32 s
    ) external;

    /// @notice The token's EIP-712 domain.
    /// @return The domain's hash.
    function DOMAIN_SEPARATOR() external view returns (bytes32);
}
