"""What a token says of itself. Anyone can deposit any token, so none of it is trusted."""

from collections.abc import Sequence

from claimbook.bridge.abi import from_hex, keccak
from claimbook.bridge.nodes.node import Block, Node
from claimbook.bridge.nodes.probe import QUESTIONS_A_CALL, Known, Question, probe

LONGEST_SYMBOL = 32
MOST_DECIMALS = 36
TOKENS_A_CALL = QUESTIONS_A_CALL // 2

Description = tuple[str | None, int | None]
"""A token's symbol and decimals, each None if the token itself has none that is usable."""

_SYMBOL, _DECIMALS, _BALANCE_OF = (
    keccak(signature)[:4] for signature in (b"symbol()", b"decimals()", b"balanceOf(address)")
)


def describe(node: Node, token: str, block: Block) -> Description:
    """What one token says of itself."""
    return describe_all(node, [token], block)[0]


def describe_all(node: Node, tokens: Sequence[str], block: Block) -> list[Description]:
    """What each of these tokens says of itself."""
    questions = [Question(token, getter) for token in tokens for getter in (_SYMBOL, _DECIMALS)]
    answers = probe(node, questions, block).returned
    return [
        (_text(symbol), places if places is not None and places <= MOST_DECIMALS else None)
        for symbol, places in zip(answers[::2], map(_number, answers[1::2]), strict=True)
    ]


def balances(
    node: Node, tokens: Sequence[str], holder: str, block: Block, known: Known | None = None
) -> dict[str, int | None]:
    """What one address holds of each token, or None where the token will not say."""
    data = _BALANCE_OF + from_hex(holder).rjust(32, b"\0")
    answers = probe(node, [Question(token, data) for token in tokens], block, known)
    return dict(zip(tokens, map(_number, answers.returned), strict=True))


def _number(answer: bytes) -> int | None:
    return int.from_bytes(answer[:32]) if len(answer) >= 32 else None


def _text(answer: bytes) -> str | None:
    """A `string`, or the `bytes32` of older tokens, as a short run of visible characters."""
    if len(answer) != 32:
        answer = answer[64:][: _number(answer[32:])] if _number(answer) == 32 else b""
    visible = "".join(filter(str.isprintable, answer.decode(errors="ignore")))
    return visible.strip()[:LONGEST_SYMBOL] or None
