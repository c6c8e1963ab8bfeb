"""Putting an escrow, an anchor log or a test token on a chain, once however often it is asked.

A contract's address follows from its maker and that transaction's nonce. So the chain itself says
what a key has deployed, and a repeat needs no file.
"""

from dataclasses import dataclass
from typing import Literal

import rlp

from claimbook.bridge.abi import contract, from_hex, keccak, to_hex
from claimbook.bridge.nodes.node import Data, Node, Quantity, Reverted
from claimbook.bridge.nodes.tokens import balances
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.parties.wallet import TIMEOUT, Unknown, Wallet
from claimbook.bridge.sending.attempts import MAX_FEE
from claimbook.ledger.errors import BadInput, Refused

LOOK_BACK = 200
"""How many of a key's latest transactions are searched for an earlier deployment."""

Kind = Literal["escrow", "anchor-log", "test-token"]

_TEST_DECIMALS = 6
_CONSTRUCTORS: dict[Kind, tuple[str, tuple[object, ...]]] = {
    "escrow": ("Escrow", ()),
    "anchor-log": ("AnchorLog", ()),
    "test-token": ("TestToken", ("Test Dollar", "TEST", _TEST_DECIMALS)),
}
_UNFIT = "the chain refused the contract's code, which needs the Cancun upgrade"


@dataclass(frozen=True)
class Deployed:
    """Where a contract is."""

    address: str
    repeated: bool
    """Whether the key had deployed it before."""


def deploy(
    node: Node,
    key: Key,
    timeout: float = TIMEOUT,
    *,
    contract: Kind = "escrow",
    max_fee: int = MAX_FEE,
    another: bool = False,
) -> str:
    """Deploy a contract and return its address. The key pays the gas, and gains no power over it.

    If the key has lately deployed one, that one is returned, unless `another` is wanted.
    """
    if contract not in _CONSTRUCTORS:
        raise BadInput(f"a contract is one of: {', '.join(_CONSTRUCTORS)}")
    wallet = Wallet(node, key, timeout, max_fee=max_fee)
    return deploy_once(wallet, contract, another=another).address


def deploy_once(wallet: Wallet, kind: Kind, *, another: bool = False) -> Deployed:
    """Find or deploy a contract. Of a test token, a key that holds none is given a million."""
    node, maker, (name, arguments) = wallet.node, wallet.key.address, _CONSTRUCTORS[kind]
    wallet.catch_up()
    # The count and the code are read at one block, so that a node which lags cannot mix them.
    block = hex(node.require_block("latest").number)
    nonce = int(node.request("eth_getTransactionCount", maker, block, into=Quantity), 16)
    earlier = None if another else _latest(node, name, maker, nonce, block)
    address = earlier or _create(wallet, contract(name).deployment(*arguments), nonce)
    if kind == "test-token":
        _mint(wallet, address)
    return Deployed(address, repeated=earlier is not None)


def _latest(node: Node, name: str, maker: str, nonce: int, block: str) -> str | None:
    places = [_address(maker, used) for used in reversed(range(nonce)[-LOOK_BACK:])]
    codes = node.batch([("eth_getCode", (place, block)) for place in places], into=Data)
    found = zip(places, map(from_hex, codes), strict=True)
    return next((place for place, code in found if contract(name).runs_as(code)), None)


def _create(wallet: Wallet, code: bytes, nonce: int) -> str:
    # At this nonce or not at all: what takes it may be an earlier try that was slow to arrive.
    try:
        receipt = wallet.attempt(None, code, nonce)
    except Reverted:
        raise Refused(_UNFIT) from None
    if receipt is None:
        raise Unknown(f"another transaction from {wallet.key.address} came in between")
    if receipt.reverted:
        raise Refused(_UNFIT)
    return _address(wallet.key.address, nonce)


def _mint(wallet: Wallet, token: str) -> None:
    node, holder = wallet.node, wallet.key.address
    if balances(node, [token], holder, node.require_block("latest"))[token]:
        return
    mint = contract("TestToken").call("mint", holder, 1_000_000 * 10**_TEST_DECIMALS)
    if wallet.transact(token, mint).reverted:
        raise Refused(f"the test token at {token} minted nothing")


def _address(maker: str, nonce: int) -> str:
    return to_hex(keccak(rlp.encode([from_hex(maker), nonce]))[12:])
