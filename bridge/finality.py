"""Which block is final. Confirmations are never counted, and `latest` never stands in for it."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import combinations
from typing import NamedTuple, TypeVar

from claimbook.bridge.node import Block, Node, Rejected
from claimbook.bridge.patience import Misled, in_background
from claimbook.ledger.errors import Unavailable

REST_SECONDS = 60

_T = TypeVar("_T")


class Final(NamedTuple):
    """The finalized block, if there is one, and whether a second node holds it final too."""

    block: Block | None
    confirmed: bool = False


class Finality:
    """A chain's finalized block. Of several nodes, two must agree on it, while two have one."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._witnesses = node.each()
        self._resting: dict[Node, float] = {}
        for witness in self._witnesses:
            witness.patience = node.patience._replace(tries=2, total=node.patience.timeout / 2)

    @property
    def several(self) -> bool:
        """Whether there is a second node to ask."""
        return len(self._witnesses) > 1

    def read(self) -> Final:
        """Raises `Misled` if the nodes contradict each other."""
        claims = self.poll(_finalized) if self.several else []
        if len(claims) < 2:
            return Final(claims[0][0] if claims else _finalized(self._node))
        claims.sort(key=lambda claim: claim[0].number, reverse=True)
        pairs = sorted(combinations(claims, 2), key=lambda pair: -pair[1][0].number)
        for (further, witness), (block, _) in pairs:
            if block == (
                further if further.number == block.number else witness.block(block.number)
            ):
                return Final(block, confirmed=True)
        (_, one), (block, other) = pairs[0]
        raise Misled(f"{one.name} and {other.name} disagree on finalized block {block.number}")

    def poll(self, ask: Callable[[Node], _T | None]) -> list[tuple[_T, Node]]:
        """Ask every node at once, and return the answers of those that have one."""
        awake = [each for each in self._witnesses if self._resting.get(each, 0) <= time.monotonic()]
        asked = {each: in_background(partial(self._answer, ask, each)) for each in awake}
        return [(said, each) for each in awake if (said := asked[each].result()) is not None]

    def _answer(self, ask: Callable[[Node], _T | None], witness: Node) -> _T | None:
        start = time.monotonic()
        try:
            return ask(witness)
        except Unavailable:
            # A node that hangs would otherwise hold up every look at the chain.
            if time.monotonic() - start > witness.patience.total:
                self._resting[witness] = time.monotonic() + REST_SECONDS
            return None


def _finalized(node: Node) -> Block | None:
    """An error, no block and block 0 all mean that there is none. The first two may be a slip."""
    for _ in node.patience._replace(tries=2).attempts():
        with suppress(Rejected):
            if block := node.block("finalized"):
                return block if block.number else None
    return None
