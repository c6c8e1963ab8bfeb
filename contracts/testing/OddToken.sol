// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.37;

import {ERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {Address} from "@openzeppelin/contracts/utils/Address.sol";

// solhint-disable no-inline-assembly

/// @title A token for tests that misbehaves on request
/// @notice It starts as a plain ERC-20, "ODD" with 18 decimals. Anyone can mint it and switch it.
///
/// `setFault(fault, payee)` spoils `transfer` and `transferFrom` to one payee, or to all (zero):
///
///     0 None
///     1 NoReturnValue     moves the tokens and returns nothing (USDT)
///     2 ReturnsFalse      moves nothing
///     3 FalseAfterMoving  moves the tokens and still returns false
///     4 BurnsGas          uses up all the gas that it is given
///     5 Costly            works, at a cost of 400,000 gas
///     6 HugeRevert        reverts with 256 KiB of data
///     7 TakesFee          the payee gets one minor unit less
///     8 CallsBack         moves the tokens, then makes the call given to `setCallback`
///
/// `setAnswer(selector, answer, raw)` spoils `name`, `symbol`, `decimals` or `balanceOf`:
///
///     0 Plain
///     1 Raw       returns `raw` as it is: a bytes32 symbol, invalid UTF-8, 2^255 decimals, nothing
///     2 Reverts   as if there were no such function
///     3 BurnsGas  uses up all the gas that it is given
///     4 Huge      a well-formed string of 256 KiB
///
/// `rebase` changes a balance with no transfer. Like USDT, it always refuses to change an allowance
/// from one amount to another without going through zero.
contract OddToken is ERC20("Odd token", "ODD") {
    enum Fault {
        None,
        NoReturnValue,
        ReturnsFalse,
        FalseAfterMoving,
        BurnsGas,
        Costly,
        HugeRevert,
        TakesFee,
        CallsBack
    }

    enum Answer {
        Plain,
        Raw,
        Reverts,
        BurnsGas,
        Huge
    }

    uint256 private constant HUGE = 256 * 1024;
    uint256 private constant COSTLY_GAS = 400_000;

    Fault private _fault;
    address private _payee;
    address private _callee;
    bytes private _callback;
    mapping(bytes4 selector => Answer) private _answers;
    mapping(bytes4 selector => bytes) private _raw;

    error NoAnswer();
    error AllowanceNotZero();

    /// @notice Creates tokens.
    /// @param to Who receives them.
    /// @param amount How many, in minor units.
    function mint(address to, uint256 amount) external {
        _mint(to, amount);
    }

    /// @notice Changes a balance behind its owner's back.
    /// @param account Whose.
    /// @param balance What it becomes.
    function rebase(address account, uint256 balance) external {
        _burn(account, super.balanceOf(account));
        _mint(account, balance);
    }

    /// @notice Spoils transfers, or mends them.
    /// @param fault How.
    /// @param payee Transfers to whom. Zero means to everyone.
    function setFault(Fault fault, address payee) external {
        (_fault, _payee) = (fault, payee);
    }

    /// @notice Sets the call that `CallsBack` makes. If that call reverts, so does the transfer.
    /// @param callee The contract to call.
    /// @param data The calldata.
    function setCallback(address callee, bytes calldata data) external {
        (_callee, _callback) = (callee, data);
    }

    /// @notice Spoils a getter, or mends it.
    /// @param selector The getter.
    /// @param answer How.
    /// @param raw The bytes that `Raw` returns.
    function setAnswer(bytes4 selector, Answer answer, bytes calldata raw) external {
        (_answers[selector], _raw[selector]) = (answer, raw);
    }

    /// @inheritdoc ERC20
    function approve(address spender, uint256 value) public override returns (bool) {
        if (value != 0 && allowance(msg.sender, spender) != 0) revert AllowanceNotZero();
        return super.approve(spender, value);
    }

    /// @inheritdoc ERC20
    function transfer(address to, uint256 value) public override returns (bool) {
        return _move(msg.sender, to, value);
    }

    /// @inheritdoc ERC20
    function transferFrom(address from, address to, uint256 value) public override returns (bool) {
        _spendAllowance(from, msg.sender, value);
        return _move(from, to, value);
    }

    /// @inheritdoc ERC20
    function name() public view override returns (string memory) {
        _answerOddly();
        return super.name();
    }

    /// @inheritdoc ERC20
    function symbol() public view override returns (string memory) {
        _answerOddly();
        return super.symbol();
    }

    /// @inheritdoc ERC20
    function decimals() public view override returns (uint8) {
        _answerOddly();
        return super.decimals();
    }

    /// @inheritdoc ERC20
    function balanceOf(address account) public view override returns (uint256) {
        _answerOddly();
        return super.balanceOf(account);
    }

    function _move(address from, address to, uint256 value) private returns (bool) {
        Fault fault = _payee == address(0) || _payee == to ? _fault : Fault.None;
        if (fault == Fault.ReturnsFalse) return false;
        if (fault == Fault.BurnsGas) _burnGas(type(uint256).max);
        if (fault == Fault.Costly) _burnGas(COSTLY_GAS);
        if (fault == Fault.HugeRevert) {
            assembly ("memory-safe") {
                revert(mload(0x40), HUGE)
            }
        }

        _transfer(from, to, value);
        if (fault == Fault.TakesFee) _burn(to, 1);
        if (fault == Fault.CallsBack) Address.functionCall(_callee, _callback);
        if (fault == Fault.NoReturnValue) _end("");
        return fault != Fault.FalseAfterMoving;
    }

    /// @dev Ends the call, unless the getter that was called is to answer plainly.
    function _answerOddly() private view {
        Answer answer = _answers[msg.sig];
        if (answer == Answer.Raw) _end(_raw[msg.sig]);
        if (answer == Answer.Reverts) revert NoAnswer();
        if (answer == Answer.BurnsGas) _burnGas(type(uint256).max);
        if (answer == Answer.Huge) _end(abi.encode(new bytes(HUGE)));
    }

    function _burnGas(uint256 amount) private view {
        if (amount > gasleft()) {
            assembly ("memory-safe") {
                invalid()
            }
        }
        uint256 until = gasleft() - amount;
        while (gasleft() > until) continue;
    }

    function _end(bytes memory returned) private pure {
        assembly ("memory-safe") {
            return(add(returned, 32), mload(returned))
        }
    }
}
