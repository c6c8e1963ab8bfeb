// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Allocation, Deposit, Job, Move, Terms} from "../../contracts/Types.sol";

struct Consent {
    address signer;
    uint256 expiry;
    bytes signature;
}

/// The caller acts for itself.
function unsigned() pure returns (Consent memory none) {}

/// The proofs run the bytecode that ships, so they need the escrow's interface and not its source.
interface IEscrow {
    function deposit(address token, uint256 amount, bytes32 ref, Consent calldata) external;
    function depositWithAuthorization(address token, uint256 amount, bytes32 ref, Consent calldata)
        external;
    function appoint(bytes32 id, address manager, Consent calldata) external;
    function withdraw(bytes32 id, uint256 amount, Consent calldata) external;
    function lock(Terms calldata, Job[] calldata, Consent calldata) external;
    function lockUnder(
        Terms calldata,
        Job calldata,
        Terms calldata,
        Job[] calldata,
        Consent calldata
    ) external;
    function claim(Terms calldata, Move[] calldata, Consent calldata) external;
    function giveUp(Terms calldata, Move[] calldata, Consent calldata) external;
    function verdict(Terms calldata, Move[] calldata, Consent calldata) external;
    function dispute(Terms calldata, Move[] calldata, Consent calldata) external;
    function rule(Terms calldata, Move[] calldata, Consent calldata) external;
    function expire(Terms calldata, Move[] calldata, Consent calldata) external;
    function collect(Terms calldata, Job calldata, uint8 role) external;
    function isolatedTransfer(address token, address to, uint256 amount) external;

    function depositId(address funder, bytes32 ref) external view returns (bytes32);
    function deposits(bytes32[] calldata) external view returns (bytes32, Deposit[] memory);
    function allocations(bytes32[] calldata)
        external
        view
        returns (Allocation[] memory, uint256[4][] memory);
}
