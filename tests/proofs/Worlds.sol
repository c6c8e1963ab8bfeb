// SPDX-License-Identifier: Apache-2.0
pragma solidity 0.8.37;

import {Job, Terms} from "../../contracts/Types.sol";
import {AnyToken} from "./AnyToken.sol";
import {IEscrow} from "./IEscrow.sol";
import "./Invariant.sol";
import "./Storage.sol";
import "./Symbolic.sol";

/// An allocation that a step names, as it was before the step.
struct Row {
    bytes32 id;
    Job job;
    Lock was;
}

/// One deposit and a few of its allocations, in an escrow whose other storage is arbitrary.
struct World {
    uint256 bits; // of each amount
    address caller;
    uint256 head;
    Funds was;
    Terms terms;
    Row[] rows;
    uint256 broken; // a bit for each `Property` that the step has broken
}

/// Builds every state that the invariant allows, to be the start of one step.
abstract contract Worlds {
    using Storage for address;

    /// All that the escrow can count.
    uint256 internal constant FULL = 112;

    /// For steps that make several transfers. No sum of such amounts reaches bit 96: see `same`.
    uint256 internal constant NARROW = 90;

    /// For the two proofs with over a thousand paths, where each path must be quick to solve.
    uint256 internal constant SMALL = 8;

    address internal constant FUNDER = address(0xF00D);
    bytes32 internal constant REF = "deposit";

    address internal escrow;
    AnyToken internal token;
    bytes32 internal depositId;

    function setUp() public {
        bytes memory code = vm.envBytes("PROOF_BYTECODE");
        address deployed;
        assembly { deployed := create(0, add(code, 32), mload(code)) }
        escrow = deployed;
        token = new AnyToken();
        depositId = IEscrow(escrow).depositId(FUNDER, REF);
    }

    /// Any time, block, caller, head and deposit, with room for `rows` allocations on any terms.
    function _world(uint256 bits, uint256 rows) internal returns (World memory w) {
        svm.enableSymbolicStorage(escrow);
        vm.warp(any(40, "now"));
        vm.roll(any(64, "block"));
        w.bits = bits;
        w.caller = anyAddress("caller");
        vm.assume(both(w.caller != escrow, w.caller != address(0)));
        w.head = (any(176, "digest") << 80) | (any(47, "sequence") << 32) | any(32, "lastBlock");
        w.was = Funds({
            token: address(token),
            manager: anyAddress("manager"),
            deposited: any(FULL, "deposited"),
            paid: any(bits, "paid"),
            refunded: any(bits, "refunded"),
            free: any(bits, "free"),
            nonce: any(63, "nonce")
        });
        if (rows != 0) w.terms = _anyTerms(depositId, bits);
        w.rows = new Row[](rows);
    }

    function _anyTerms(bytes32 deposit, uint256 bits) internal returns (Terms memory terms) {
        terms.deposit = deposit;
        terms.parent = bytes32(any(256, "parent"));
        terms.verifier = anyAddress("verifier");
        terms.verifierFee = any(bits, "verifierFee");
        terms.arbiter = anyAddress("arbiter");
        terms.disputeFee = any(bits, "disputeFee");
        terms.verdictWindow = any(256, "verdictWindow");
        terms.disputeWindow = any(256, "disputeWindow");
        terms.rulingWindow = any(256, "rulingWindow");
        terms.silencePays = anyBool("silencePays");
        terms.claimOptional = anyBool("claimOptional");
    }

    function _anyJob(uint256 ref, uint256 bits) internal returns (Job memory job) {
        job.ref = bytes32(ref);
        job.beneficiary = anyAddress("beneficiary");
        job.amount = any(bits, "amount");
        job.claimBy = any(256, "claimBy");
        job.agreement = bytes32(any(256, "agreement"));
    }

    /// Makes row `i` any job, valid or not, that has never been locked.
    function _unlocked(World memory w, uint256 i) internal {
        w.rows[i].job = _anyJob(i, 256);
        w.rows[i].id = keccak256(abi.encode(depositId, i));
    }

    /// Makes row `i` any allocation that the invariant allows in this state.
    function _allocate(World memory w, uint256 i, uint256 state) internal {
        Row memory row = w.rows[i];
        Lock memory a = row.was;
        row.id = keccak256(abi.encode(depositId, i));
        row.job = _anyJob(i, w.bits);
        a.state = state;
        a.since = any(40, "since");
        if (state >= CLAIMED) {
            a.unclaimed = any(w.bits, "unclaimed");
            a.claimedInPart = a.unclaimed != 0;
        }
        if (state >= DECIDED) {
            (a.denied, a.unjudged) = (any(w.bits, "denied"), anyBool("unjudged"));
        }
        if (state >= DISPUTED) a.beneficiaryDisputed = anyBool("beneficiaryDisputed");
        if (state == SETTLED) {
            for (uint256 role = 0; role < 4; ++role) {
                a.owed[role] = any(w.bits, "owed");
            }
        }
        // Built up from its parts, the amount spares the solver the escrow's subtractions.
        unchecked {
            row.job.amount += a.unclaimed + a.denied;
        }
        a.seal = sealOf(w.terms, row.job);
        vm.assume(both(lockable(w.terms, row.job, escrow), wellFormed(a, w.terms, row.job)));
    }

    /// Writes the world into the escrow. What the deposit has beyond these rows and its counters
    /// is the part of L that belongs to its other allocations.
    function _install(World memory w) internal {
        vm.store(escrow, HEAD_SLOT, bytes32(w.head));
        escrow.put(depositId, w.was);
        for (uint256 i = 0; i < w.rows.length; ++i) {
            escrow.put(w.rows[i].id, w.rows[i].was);
        }
        vm.assume(_accountedFor(w) <= w.was.deposited);
    }

    /// P + R + F, and the rows' part of L, before the step.
    function _accountedFor(World memory w) internal pure returns (uint256 sum) {
        unchecked {
            sum = w.was.paid + w.was.refunded + w.was.free;
            for (uint256 i = 0; i < w.rows.length; ++i) {
                sum += locked(w.rows[i].was, w.terms, w.rows[i].job);
            }
        }
    }
}
