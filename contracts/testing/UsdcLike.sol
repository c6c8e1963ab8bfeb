// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.37;

import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {EIP712} from "@openzeppelin/contracts/utils/cryptography/EIP712.sol";

import {IERC3009} from "../IERC3009.sol";
import {TestToken} from "./TestToken.sol";

/// @title A token for tests that behaves as USDC does
/// @notice Six decimals, ERC-3009, a blocklist and a pause. Anyone can mint, block and pause.
contract UsdcLike is TestToken, EIP712, IERC3009 {
    bytes32 private constant RECEIVE_TYPE =
        keccak256(
            "ReceiveWithAuthorization(address from,address to,uint256 value,"
            "uint256 validAfter,uint256 validBefore,bytes32 nonce)"
        );

    /// @notice The version in the signing domain. It differs from chain to chain for USDC.
    string public version;

    /// @notice Whether all transfers fail.
    bool public paused;

    /// @notice Whether transfers from or to an account fail.
    mapping(address account => bool) public blocked;

    /// @notice Whether a signer has used a nonce.
    mapping(address signer => mapping(bytes32 nonce => bool)) public authorizationState;

    error Paused();
    error Blocked(address account);
    error BadAuthorization(string reason);

    /// @notice Creates a token with no supply.
    /// @param name_ The token's name, which is its signing domain's too.
    /// @param symbol_ The token's symbol.
    /// @param version_ The version in its signing domain.
    constructor(
        string memory name_,
        string memory symbol_,
        string memory version_
    ) TestToken(name_, symbol_, 6) EIP712(name_, version_) {
        version = version_;
    }

    /// @notice Puts an account on the blocklist, or takes it off.
    /// @param account The account.
    /// @param isBlocked Which of the two.
    function setBlocked(address account, bool isBlocked) external {
        blocked[account] = isBlocked;
    }

    /// @notice Stops all transfers, or lets them go on.
    /// @param isPaused Which of the two.
    function setPaused(bool isPaused) external {
        paused = isPaused;
    }

    /// @inheritdoc IERC3009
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
    ) external {
        if (to != msg.sender) revert BadAuthorization("the caller is not the payee");
        if (block.timestamp <= validAfter) revert BadAuthorization("not yet valid");
        if (block.timestamp >= validBefore) revert BadAuthorization("expired");
        if (authorizationState[from][nonce]) revert BadAuthorization("used");
        bytes32 digest = _hashTypedDataV4(
            keccak256(abi.encode(RECEIVE_TYPE, from, to, value, validAfter, validBefore, nonce))
        );
        if (ECDSA.recover(digest, v, r, s) != from) revert BadAuthorization("invalid signature");

        authorizationState[from][nonce] = true;
        _transfer(from, to, value);
    }

    // solhint-disable func-name-mixedcase

    /// @inheritdoc IERC3009
    function DOMAIN_SEPARATOR() external view returns (bytes32) {
        return _domainSeparatorV4();
    }

    function _update(address from, address to, uint256 value) internal override {
        if (paused) revert Paused();
        if (blocked[from]) revert Blocked(from);
        if (blocked[to]) revert Blocked(to);
        super._update(from, to, value);
    }
}
