// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {any, anyBool, both} from "./Symbolic.sol";

/// Stands for every token whose balances change by transfers alone. Unless it is `healthy`, each
/// transfer out may fail, whatever the others did. A transfer in may bring any amount at all.
contract AnyToken {
    bool public healthy = anyBool("healthy");
    bytes32 public constant DOMAIN_SEPARATOR = "any token";

    /// The escrow's balance is `opening + received - sent`.
    uint256 private opening = any(128, "opening");
    uint256 private received;
    uint256 private sent;

    function heal() external {
        healthy = true;
    }

    function totals() external view returns (uint256, uint256) {
        return (received, sent);
    }

    function balanceOf(address) external view returns (uint256) {
        unchecked {
            return opening + received - sent;
        }
    }

    /// It fails in the worst way: it moves the money and then returns false.
    function transfer(address, uint256 amount) external returns (bool) {
        unchecked {
            sent += amount;
        }
        return !both(!healthy, anyBool("fails"));
    }

    function transferFrom(address, address, uint256) external returns (bool) {
        _arrive();
        return anyBool("succeeds");
    }

    function receiveWithAuthorization(
        address,
        address,
        uint256,
        uint256,
        uint256,
        bytes32,
        uint8,
        bytes32,
        bytes32
    ) external {
        _arrive();
    }

    function _arrive() private {
        unchecked {
            received += any(128, "arrives");
        }
    }
}
