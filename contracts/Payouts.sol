// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";

import {Deposits} from "./Deposits.sol";
import {Cause, Deposit, Role, Terms} from "./Types.sol";

/// @title Getting settled shares to their owners
/// @notice A transfer that fails leaves no effect and holds up no other. Its shares stay owed, for
/// ever, until someone collects them.
abstract contract Payouts is Deposits {
    using SafeERC20 for IERC20;

    /// @dev A row's way from its step to its `Settled` event. It has no cause if it stayed open.
    struct Settlement {
        bytes32 id;
        address beneficiary;
        Cause cause;
        uint256 award;
        uint256 toBeneficiary;
        uint256 toVerifier;
        uint256 toArbiter;
        uint256 toFunder;
        uint256 unpaid;
    }

    /// @dev The gas that a transfer may use at settlement. A collection has no such limit.
    uint256 private constant TRANSFER_GAS = 300_000;

    /// @dev `TRANSFER_GAS`, the 64th that a call keeps back, and the cost of making the call.
    uint256 private constant GAS_FOR_A_FAIR_TRY = 310_000;

    mapping(bytes32 id => uint256[4]) internal _owed;

    /// @notice A transfer failed, perhaps only because the transaction had too little gas.
    /// @param left The gas that there was.
    /// @param needed The gas that gives a transfer a fair try.
    error TooLittleGas(uint256 left, uint256 needed);

    /// @notice That share is not owed: there was none, or it has been transferred.
    /// @param id The allocation.
    /// @param role Whose share.
    error NothingOwed(bytes32 id, Role role);

    /// @notice Only the escrow itself may call this.
    error NotEscrow();

    /// @notice For the escrow alone. A call of its own undoes all that a failing token did, even
    /// one that moves the money and then returns false.
    /// @param token The token.
    /// @param to The payee.
    /// @param amount How much.
    function isolatedTransfer(IERC20 token, address to, uint256 amount) external {
        if (msg.sender != address(this)) revert NotEscrow();
        token.safeTransfer(to, amount);
    }

    /// @dev Pays a batch out and records it. The verifier, the arbiter and the funder each get one
    /// transfer, and so does each run of rows with the same beneficiary.
    function _payOut(Terms calldata terms, Settlement[] memory rows, address by) internal {
        (uint256 run, uint256 verifierFees, uint256 disputeFees, uint256 refunds) = (0, 0, 0, 0);
        uint256 start = 0;
        for (uint256 end = 0; end < rows.length; ) {
            Settlement memory row = rows[end];
            // Together the rows never exceed their one deposit.
            unchecked {
                ++end;
                run += row.toBeneficiary;
                verifierFees += row.toVerifier;
                disputeFees += row.toArbiter;
                refunds += row.toFunder;
            }
            if (end != rows.length && rows[end].beneficiary == row.beneficiary) continue;
            if (run != 0 && !_pay(terms.deposit, row.beneficiary, run, false)) {
                _owe(Role.Beneficiary, rows, start, end);
            }
            (run, start) = (0, end);
        }
        if (verifierFees != 0 && !_pay(terms.deposit, terms.verifier, verifierFees, false)) {
            _owe(Role.Verifier, rows, 0, rows.length);
        }
        if (disputeFees != 0 && !_pay(terms.deposit, terms.arbiter, disputeFees, false)) {
            _owe(Role.Arbiter, rows, 0, rows.length);
        }
        if (refunds != 0 && !_pay(terms.deposit, _funder(terms.deposit), refunds, true)) {
            _owe(Role.Funder, rows, 0, rows.length);
        }

        for (uint256 i = 0; i < rows.length; ++i) {
            Settlement memory row = rows[i];
            if (row.cause == Cause.None) continue;
            bytes memory fields = abi.encode(
                row.cause,
                row.award,
                row.toBeneficiary,
                row.toVerifier,
                row.toArbiter,
                row.toFunder,
                row.unpaid
            );
            _record(Settled.selector, row.id, by, fields);
        }
    }

    /// @dev Transfers one share that is owed, or reverts with the token's own reason.
    function _collect(Deposit storage funds, bytes32 id, Role role, address payee) internal {
        uint256 amount = _owed[id][uint8(role)];
        if (amount == 0) revert NothingOwed(id, role);

        _owed[id][uint8(role)] = 0;
        _count(funds, amount, role == Role.Funder);
        _record(Collected.selector, id, msg.sender, abi.encode(role, amount));
        funds.token.safeTransfer(payee, amount);
    }

    function _pay(bytes32 id, address to, uint256 amount, bool isRefund) private returns (bool) {
        Deposit storage funds = _deposits[id];
        IERC20 token = funds.token;
        uint256 left = gasleft();
        try this.isolatedTransfer{gas: TRANSFER_GAS}(token, to, amount) {
            _count(funds, amount, isRefund);
            return true;
        } catch {
            // Or else a relayer, or a node's gas estimate, could make a good transfer fail.
            if (left < GAS_FOR_A_FAIR_TRY) revert TooLittleGas(left, GAS_FOR_A_FAIR_TRY);
            return false;
        }
    }

    /// @dev Leaves a role's shares of `rows[start:end]` to be collected.
    function _owe(Role role, Settlement[] memory rows, uint256 start, uint256 end) private {
        for (uint256 i = start; i < end; ++i) {
            Settlement memory row = rows[i];
            uint256[4] memory shares = [
                row.toBeneficiary,
                row.toVerifier,
                row.toArbiter,
                row.toFunder
            ];
            if (shares[uint8(role)] == 0) continue;
            _owed[row.id][uint8(role)] = shares[uint8(role)];
            row.unpaid |= 1 << uint8(role);
        }
    }

    function _count(Deposit storage funds, uint256 amount, bool isRefund) private {
        if (isRefund) {
            funds.refunded += uint112(amount);
        } else {
            uint256 paid = funds.paidLow + amount;
            funds.paidLow = uint96(paid);
            if (paid >> 96 != 0) funds.paidHigh += uint16(paid >> 96);
        }
    }
}
