// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {SafeERC20} from "@openzeppelin/contracts/token/ERC20/utils/SafeERC20.sol";
import {ReentrancyGuardTransient} from "@openzeppelin/contracts/utils/ReentrancyGuardTransient.sol";
import {ECDSA} from "@openzeppelin/contracts/utils/cryptography/ECDSA.sol";
import {MessageHashUtils} from "@openzeppelin/contracts/utils/cryptography/MessageHashUtils.sol";

import {Consents} from "./Consents.sol";
import {IERC3009} from "./IERC3009.sol";
import {Journal} from "./Journal.sol";
import {Deposit} from "./Types.sol";

/// @title The funder's side of the escrow
/// @notice Money in, free money out, and the manager.
abstract contract Deposits is Journal, Consents, ReentrancyGuardTransient {
    using SafeERC20 for IERC20;

    // solhint-disable max-line-length
    bytes32 private constant RECEIVE_TYPE =
        keccak256(
            "ReceiveWithAuthorization(address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce)"
        );
    // solhint-enable max-line-length

    /// @dev The largest deposit, amount or fee. No sum of a few can overflow.
    uint256 internal constant LARGEST = type(uint112).max;

    mapping(bytes32 id => Deposit) internal _deposits;

    /// @notice A deposit or a withdrawal must move something.
    error ZeroAmount();

    /// @notice A deposit or a fee is larger than the escrow can count.
    /// @param amount What was offered.
    /// @param largest The limit.
    error TooLarge(uint256 amount, uint256 largest);

    /// @notice The funder has used this reference for another token or amount.
    /// @param id The deposit that exists.
    /// @param token Its token.
    /// @param deposited Its amount.
    error DepositConflict(bytes32 id, IERC20 token, uint256 deposited);

    /// @notice The escrow's balance did not rise by exactly the deposit.
    /// @param expected The balance that it should have reached.
    /// @param found The balance that it has.
    error InexactTransfer(uint256 expected, uint256 found);

    /// @notice There is no such deposit.
    /// @param id The id that was given.
    error UnknownDeposit(bytes32 id);

    /// @notice Only the funder may do this.
    /// @param party Who tried.
    /// @param funder Who may.
    error NotFunder(address party, address funder);

    /// @notice The deposit has less free than was asked for.
    /// @param amount What was asked for.
    /// @param free What there is.
    error TooLittleFree(uint256 amount, uint256 free);

    /// @notice Deposits tokens that the funder has approved. Doing so again changes nothing.
    /// @param token The token.
    /// @param amount How much. Exactly this must arrive.
    /// @param ref The hash of the funder's reference.
    /// @param consent The funder's signature, unless the funder is the caller.
    /// @return id The deposit.
    function deposit(
        IERC20 token,
        uint256 amount,
        bytes32 ref,
        Consent calldata consent
    ) external nonReentrant returns (bytes32 id) {
        address funder = _party(
            consent,
            abi.encode(DEPOSIT_TYPE, token, amount, ref, consent.signer, consent.expiry)
        );
        id = depositId(funder, ref);
        if (!_open(id, token, amount, ref)) return id;

        uint256 expected = token.balanceOf(address(this)) + amount;
        token.safeTransferFrom(funder, address(this), amount);
        _requireBalance(token, expected);
    }

    /// @notice Deposits by one ERC-3009 signature, with no approval. The signature is for
    /// `ReceiveWithAuthorization` to this escrow, valid after 0, with the nonce
    /// `keccak256(abi.encode(ref, token))`. Whoever sends it, it makes this deposit and no other.
    /// @param token The token.
    /// @param amount How much. Exactly this must arrive.
    /// @param ref The hash of the funder's reference.
    /// @param consent The funder and its signature, whose `validBefore` is the expiry plus one.
    /// @return id The deposit.
    function depositWithAuthorization(
        IERC20 token,
        uint256 amount,
        bytes32 ref,
        Consent calldata consent
    ) external nonReentrant returns (bytes32 id) {
        id = depositId(consent.signer, ref);
        if (!_open(id, token, amount, ref)) return id;

        uint256 expected = token.balanceOf(address(this)) + amount;
        _receive(IERC3009(address(token)), amount, keccak256(abi.encode(ref, token)), consent);
        _requireBalance(token, expected);
    }

    /// @notice Names, replaces or removes the manager, who can spend all that is free.
    /// @param id The deposit.
    /// @param manager The new manager, or zero for none.
    /// @param consent The funder's signature, unless the funder is the caller.
    function appoint(bytes32 id, address manager, Consent calldata consent) external nonReentrant {
        Deposit storage funds = _deposits[id];
        address party = _party(
            consent,
            abi.encode(APPOINT_TYPE, id, manager, funds.nonce++, consent.signer, consent.expiry)
        );
        _requireFunder(id, party);

        funds.manager = manager;
        _record(Appointed.selector, id, party, abi.encode(manager));
    }

    /// @notice Sends free money back to the funder.
    /// @param id The deposit.
    /// @param amount How much.
    /// @param consent The funder's signature, unless the funder is the caller.
    function withdraw(bytes32 id, uint256 amount, Consent calldata consent) external nonReentrant {
        Deposit storage funds = _deposits[id];
        address party = _party(
            consent,
            abi.encode(WITHDRAW_TYPE, id, amount, funds.nonce++, consent.signer, consent.expiry)
        );
        _requireFunder(id, party);
        if (amount == 0) revert ZeroAmount();
        if (amount > funds.free) revert TooLittleFree(amount, funds.free);

        funds.free -= uint112(amount);
        funds.refunded += uint112(amount);
        _record(Withdrawn.selector, id, party, abi.encode(amount));
        funds.token.safeTransfer(party, amount);
    }

    /// @notice Reads many deposits, with the head that they stand at.
    /// @param ids The deposits. One that does not exist reads as all zeros.
    /// @return asOf The head.
    /// @return found The deposits, in the order asked for.
    function deposits(
        bytes32[] calldata ids
    ) external view returns (bytes32 asOf, Deposit[] memory found) {
        found = new Deposit[](ids.length);
        for (uint256 i = 0; i < ids.length; ++i) found[i] = _deposits[ids[i]];
        return (head, found);
    }

    /// @notice The id that a deposit has or will have: the funder's address, then 12 bytes that
    /// follow from the reference, this escrow and its chain.
    /// @param funder The funder.
    /// @param ref The hash of the funder's reference.
    /// @return The id.
    function depositId(address funder, bytes32 ref) public view returns (bytes32) {
        bytes32 hash = keccak256(abi.encode(block.chainid, address(this), ref));
        return bytes32(bytes20(funder)) | (hash >> 160);
    }

    function _funder(bytes32 id) internal pure returns (address) {
        return address(bytes20(id));
    }

    /// @dev Records a deposit whose tokens the caller is about to pull, unless this is a retry.
    function _open(
        bytes32 id,
        IERC20 token,
        uint256 amount,
        bytes32 ref
    ) private returns (bool isNew) {
        if (amount == 0) revert ZeroAmount();
        if (amount > LARGEST) revert TooLarge(amount, LARGEST);
        Deposit storage funds = _deposits[id];
        if (funds.deposited != 0) {
            bool sameToken = address(funds.token) == address(token);
            if (sameToken && funds.deposited == amount) return false;
            revert DepositConflict(id, funds.token, funds.deposited);
        }
        funds.token = token;
        funds.deposited = funds.free = uint112(amount);
        _record(Deposited.selector, id, _funder(id), abi.encode(ref, token, amount));
        return true;
    }

    /// @dev The token checks the signature too, but anyone can write a token that does not, and
    /// would then take a victim's reference and deposit in the victim's name.
    function _receive(
        IERC3009 token,
        uint256 amount,
        bytes32 nonce,
        Consent calldata consent
    ) private {
        address from = consent.signer;
        if (block.timestamp > consent.expiry) revert SignatureExpired(consent.expiry);
        uint256 validBefore = consent.expiry + 1;
        bytes32 digest = MessageHashUtils.toTypedDataHash(
            token.DOMAIN_SEPARATOR(),
            keccak256(abi.encode(RECEIVE_TYPE, from, address(this), amount, 0, validBefore, nonce))
        );
        (uint8 v, bytes32 r, bytes32 s) = ECDSA.parseCalldata(consent.signature);
        (address recovered, , ) = ECDSA.tryRecover(digest, v, r, s);
        if (recovered == address(0) || recovered != from) revert BadSignature(from);

        token.receiveWithAuthorization(from, address(this), amount, 0, validBefore, nonce, v, r, s);
    }

    function _requireBalance(IERC20 token, uint256 expected) private view {
        uint256 found = token.balanceOf(address(this));
        if (found != expected) revert InexactTransfer(expected, found);
    }

    function _requireFunder(bytes32 id, address party) private view {
        if (_deposits[id].deposited == 0) revert UnknownDeposit(id);
        if (party != _funder(id)) revert NotFunder(party, _funder(id));
    }
}
