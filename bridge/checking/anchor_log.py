"""Reading contracts/AnchorLog.sol, which keeps a list of heads for each key."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated

import msgspec

from claimbook.bridge.abi import contract, from_hex, parse_address
from claimbook.bridge.nodes.node import Data, Node, Reverted
from claimbook.bridge.nodes.patience import Misled
from claimbook.ledger.errors import BadInput, Unavailable
from claimbook.ledger.records import Head

ANCHORS_A_CALL = 500
MOST_ANCHORS = 10_000_000
"""For one key in one log: one a minute for 19 years."""


class Log(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An anchor log on a chain."""

    chain: int
    address: Annotated[str, msgspec.Meta(pattern=r"^0x[0-9a-f]{40}\Z")]


class AnchorLog:
    """A deployed log. Reading it takes nothing but the latest state."""

    def __init__(self, node: Node, address: str) -> None:
        self.node, self.log = node, Log(node.chain_id, parse_address(address))
        code = node.request("eth_getCode", self.log.address, "latest", into=Data)
        if not contract("AnchorLog").runs_as(from_hex(code)):
            raise BadInput(f"there is no anchor log at {self.log.address} on chain {node.chain_id}")

    @classmethod
    def find(cls, nodes: Sequence[Node], address: str, chain: int | None = None) -> "AnchorLog":
        """The log at this address, on the chain named or on the first that has it."""
        failure: Exception = Unavailable(f"none of the nodes given serves chain {chain}")
        for node in nodes:
            if chain in (None, node.chain_id):
                try:
                    return cls(node, address)
                except BadInput as absence:
                    # The book has seen a log there, so this node may only be behind.
                    failure = absence if chain is None else Misled(str(absence))
        raise failure

    def anchors(self, signer: str) -> Iterator[Head]:
        """Stream a key's anchors, oldest first."""
        total, done = self._page(signer, 0, 0)[0], 0
        while done < total:
            page = self._page(signer, done, ANCHORS_A_CALL, at_least=total)[1]
            done += len(page)
            yield from page

    def latest(self, signer: str) -> Head | None:
        """A key's latest anchor."""
        total = self._page(signer, 0, 0)[0]
        return self._page(signer, total - 1, 1, at_least=total)[1][0] if total else None

    def _page(
        self, signer: str, start: int, most: int, at_least: int = 0
    ) -> tuple[int, list[Head]]:
        code = contract("AnchorLog")
        with suppress(Reverted, ValueError):
            answer = self.node.call(self.log.address, code.call("anchors", signer, start, most))
            total, rows = code.result("anchors", answer)
            if at_least <= total <= MOST_ANCHORS and len(rows) == min(most, total - start):
                return total, [Head(at, from_hex(hash_)) for at, _, hash_ in rows]
        raise Misled(f"{self.node.name} cannot show the anchors of {signer}")
