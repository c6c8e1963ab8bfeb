// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

// What the proofs use of halmos, and logic that does not branch. halmos follows each side of
// `&&`, `||`, `?:` and every overflow check as a path of its own, so the proofs avoid them all.

interface Vm {
    function assume(bool condition) external;
    function assertTrue(bool condition) external;
    function envBytes(string calldata name) external returns (bytes memory);
    function envBool(string calldata name) external returns (bool);
    function load(address account, bytes32 slot) external view returns (uint256);
    function store(address account, bytes32 slot, bytes32 word) external;
    function prank(address caller) external;
    function roll(uint256 number) external;
    function warp(uint256 timestamp) external;
}

interface Svm {
    function createUint(uint256 bits, string calldata name) external returns (uint256);
    function createBytes(uint256 size, string calldata name) external returns (bytes memory);
    function enableSymbolicStorage(address account) external;
}

Vm constant vm = Vm(address(uint160(uint256(keccak256("hevm cheat code")))));
Svm constant svm = Svm(address(uint160(uint256(keccak256("svm cheat code")))));

/// Every number of that many bits at once.
function any(uint256 bits, string memory name) returns (uint256) {
    return svm.createUint(bits, name);
}

function anyAddress(string memory name) returns (address) {
    return address(uint160(any(160, name)));
}

function anyBool(string memory name) returns (bool) {
    return any(1, name) == 1;
}

function bit(bool a) pure returns (uint256 one) {
    assembly { one := a }
}

function both(bool a, bool b) pure returns (bool c) {
    assembly { c := and(a, b) }
}

function either(bool a, bool b) pure returns (bool c) {
    assembly { c := or(a, b) }
}

function implies(bool a, bool b) pure returns (bool) {
    return either(!a, b);
}

/// `amount` if `condition` holds, or else 0.
function onlyIf(bool condition, uint256 amount) pure returns (uint256 result) {
    assembly { result := and(amount, sub(0, condition)) }
}

/// `a == b`, asked so that a solver can answer: by algebra for the low bits of two long sums, and
/// by their size for the high bits.
function same(uint256 a, uint256 b) pure returns (bool) {
    return both(uint96(a) == uint96(b), a >> 96 == b >> 96);
}

/// Each number below `count`, on a path of its own.
function each(uint256 count, string memory name) returns (uint256 choice) {
    uint256 wanted = any(8, name);
    while (choice + 1 < count && wanted != choice) ++choice;
}
