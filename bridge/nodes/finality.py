"""Which block is final. Confirmations are never counted, and `latest` never stands in for it."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple, TypeVar

from claimbook.bridge.nodes.node import Block, Node, Rejected
from claimbook.bridge.nodes.patience import Misled, in_background
from claimbook.ledger.errors import Unavailable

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
        self._hung: dict[Node, Future[Any]] = {}
        """Those that timed out, and the latest question to each. Nobody waits for them again until
        they have answered one, or they would hold up every look at the chain."""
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
        for witness, trial in list(self._hung.items()):
            if trial.done() and trial.exception():
                self._hung[witness] = in_background(partial(ask, witness))
            elif trial.done():
                del self._hung[witness]
        awake = [each for each in self._witnesses if each not in self._hung]
        asked = {each: in_background(partial(ask, each)) for each in awake}
        _, late = wait(asked.values(), self._node.patience.timeout / 2)
        answers = []
        for witness, answer in asked.items():
            with suppress(Unavailable):
                if (said := answer.result()) is not None:
                    answers.append((said, witness))
            if answer in late and answer.exception():
                self._hung[witness] = answer
        return answers


def _finalized(node: Node) -> Block | None:
    """An error, no block and block 0 all mean that there is none. The first two may be a slip."""
    for _ in node.patience._replace(tries=2).attempts():
        with suppress(Rejected):
            if block := node.block("finalized"):
                return block if block.number else None
    return None
