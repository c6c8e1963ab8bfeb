"""Putting a new escrow on a chain."""

from claimbook.bridge.abi import contract
from claimbook.bridge.keys import Key
from claimbook.bridge.node import Node, Reverted, require_escrow
from claimbook.bridge.wallet import TIMEOUT, Wallet
from claimbook.ledger.errors import Refused

_UNFIT = "the chain refused the escrow's code, which needs the Cancun upgrade"


def deploy(node: Node, key: Key, timeout: float = TIMEOUT) -> str:
    """Deploy an escrow and return its address. The key pays the gas, and gains no power over it."""
    try:
        receipt = Wallet(node, key, timeout).transact(None, contract("Escrow").deployment())
    except Reverted:
        raise Refused(_UNFIT) from None
    if receipt.reverted or not receipt.contract_address:
        raise Refused(_UNFIT)
    address = receipt.contract_address.lower()
    require_escrow(node, address)
    return address
