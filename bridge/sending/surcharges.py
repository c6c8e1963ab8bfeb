"""What a rollup takes from a transaction's sender on top of its gas.

The OP Stack charges for the data that it posts to Ethereum, and some of its chains add an
operator's fee. Arbitrum counts that data as gas, so there the gas limit covers it.
"""

from hashlib import sha512

from claimbook.bridge.abi import Member, Parameter, encode
from claimbook.bridge.nodes.node import Node, Reverted
from claimbook.bridge.sending.attempts import GWEI

ORACLE = "0x420000000000000000000000000000000000000f"
"""The OP Stack's `GasPriceOracle`. On another chain there is no code here, and so no answer."""

_DATA_FEE = Member("function", "getL1Fee", (Parameter("transaction", "bytes"),))
_OPERATOR_FEE = Member("function", "getOperatorFee", (Parameter("gas", "uint256"),))
_OTHER_FIELDS = sha512().digest()
"""Stands for the rest of an unsigned transaction: about as long, and it does not compress."""


def surcharge(node: Node, data: bytes, gas: int) -> int:
    """In gwei, twice today's price, since it may rise and no transaction can limit it."""
    wei = _quote(node, _DATA_FEE, _OTHER_FIELDS + data) + _quote(node, _OPERATOR_FEE, gas)
    return -(-2 * wei // GWEI)


def _quote(node: Node, fee: Member, argument: object) -> int:
    try:
        return int.from_bytes(node.call(ORACLE, fee.topic[:4] + encode(fee.inputs, [argument])))
    except Reverted:  # the chain is older than that fee
        return 0
