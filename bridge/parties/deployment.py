"""Putting a new escrow, anchor log or test token on a chain."""

from claimbook.bridge.abi import contract
from claimbook.bridge.checking.anchors import AnchorLog
from claimbook.bridge.nodes.node import Node, Reverted, require_escrow
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.parties.wallet import TIMEOUT, Wallet
from claimbook.ledger.errors import Refused

_TEST_DECIMALS = 6
_UNFIT = "the chain refused the contract's code, which needs the Cancun upgrade"


def deploy(node: Node, key: Key, timeout: float = TIMEOUT) -> str:
    """Deploy an escrow and return its address. The key pays the gas, and gains no power over it."""
    address = _create(Wallet(node, key, timeout), "Escrow")
    require_escrow(node, address)
    return address


def deploy_anchor_log(node: Node, key: Key, timeout: float = TIMEOUT) -> str:
    """Deploy an anchor log and return its address. Any number of books can share it."""
    return AnchorLog(node, _create(Wallet(node, key, timeout), "AnchorLog")).log.address


def deploy_test_token(node: Node, key: Key, timeout: float = TIMEOUT) -> str:
    """Deploy a token that anyone can mint, give the key a million, and return its address."""
    wallet = Wallet(node, key, timeout)
    token = _create(wallet, "TestToken", "Test Dollar", "TEST", _TEST_DECIMALS)
    mint = contract("TestToken").call("mint", key.address, 1_000_000 * 10**_TEST_DECIMALS)
    if wallet.transact(token, mint).reverted:
        raise Refused(f"the test token at {token} minted nothing")
    return token


def _create(wallet: Wallet, name: str, *arguments: object) -> str:
    try:
        receipt = wallet.transact(None, contract(name).deployment(*arguments))
    except Reverted:
        raise Refused(_UNFIT) from None
    if receipt.reverted or not receipt.contract_address:
        raise Refused(_UNFIT)
    return receipt.contract_address.lower()
