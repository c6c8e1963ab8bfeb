"""Asking a contract wallet whether a signature is its own, by ERC-1271."""

from claimbook.bridge.abi import Parameter, encode, keccak, to_hex
from claimbook.bridge.nodes.node import Node, Reverted

_SELECTOR = keccak(b"isValidSignature(bytes32,bytes)")[:4]
_ARGUMENTS = Parameter("hash", "bytes32"), Parameter("signature", "bytes")
_GAS = 2_000_000


def accepts(node: Node, wallet: str, digest: bytes, signature: str) -> bool:
    """A plain call, and not a library's: web3 would fetch any URL that a contract names."""
    question = _SELECTOR + encode(_ARGUMENTS, (to_hex(digest), signature))
    try:
        return node.call(wallet, question, gas=_GAS)[:32] == _SELECTOR.ljust(32, b"\0")
    except Reverted:
        return False
