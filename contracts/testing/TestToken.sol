// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.37;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";

/// @title A plain ERC-20 token for tests and the demo
/// @notice Anyone can mint it, so it is worth nothing.
contract TestToken is ERC20 {
    uint8 private immutable DECIMALS;

    /// @notice Creates a token with no supply.
    /// @param name_ The token's name.
    /// @param symbol_ The token's symbol.
    /// @param decimals_ How many decimal places a whole token has.
    constructor(string memory name_, string memory symbol_, uint8 decimals_) ERC20(name_, symbol_) {
        DECIMALS = decimals_;
    }

    /// @notice Creates tokens. Open to anyone.
    /// @param to Who receives them.
    /// @param amount How many, in minor units.
    function mint(address to, uint256 amount) external {
        _mint(to, amount);
    }

    /// @inheritdoc ERC20
    function decimals() public view override returns (uint8) {
        return DECIMALS;
    }
}
