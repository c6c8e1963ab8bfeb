"""Asking contracts that may be hostile, on a node that may be faulty, and telling the two apart.

The questions are put by a constructor that is run and never deployed. It gives each contract a
fixed amount of gas and keeps a fixed number of bytes, so it ends well whatever they do. An error
is therefore always the node's, and a missing answer always the contract's. It also reports which
block it ran in, which shows up a node that answers from old state.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from claimbook.bridge.nodes.node import Block, Node, Reverted
from claimbook.bridge.nodes.patience import Misled

GAS_EACH = 300_000
QUESTIONS_A_CALL = 24
ANSWER_BYTES = 128

_WORD = 32
_SLOT = _WORD + ANSWER_BYTES
_MUL, _RETURNDATASIZE, _TIMESTAMP, _NUMBER = b"\x02", b"\x3d", b"\x42", b"\x43"
_MSTORE, _RETURN, _STATICCALL = b"\x52", b"\xf3", b"\xfa"
_PUSH1 = 0x60


class Question(NamedTuple):
    """A call to a view function."""

    contract: str
    data: bytes


class Answers(NamedTuple):
    """What the contracts returned, each cut to `ANSWER_BYTES`, and empty if the call failed."""

    returned: list[bytes]
    block_number: int
    """What contracts see as `block.number`. On some rollups it is another chain's."""


Known = Mapping[Question, bytes]
"""Questions whose answers at a block are known. They tell its state from another's of the same
second, and from a later one."""


def probe(
    node: Node, questions: Sequence[Question], block: Block, known: Known | None = None
) -> Answers:
    """Put questions to contracts as of one block. Each call also asks what is `known`."""
    returned, number, known = [], block.number, known or {}
    room = QUESTIONS_A_CALL - len(known)
    for first in range(0, len(questions), room):
        some = [*known, *questions[first : first + room]]
        try:
            output = node.call(None, _program(some), block.number)
        except Reverted:
            output = b""
        number, time = int.from_bytes(output[:_WORD]), int.from_bytes(output[_WORD : 2 * _WORD])
        answers = [
            output[start + _WORD : start + _SLOT][: int.from_bytes(output[start : start + _WORD])]
            for start in map(_slot, range(len(some)))
        ]
        elsewhere = time < block.time or answers[: len(known)] != list(known.values())
        if len(output) != _slot(len(some)) or elsewhere:
            raise Misled(f"{node.name} cannot show the state at block {block.number}")
        returned += answers[len(known) :]
    return Answers(returned, number)


def _slot(index: int) -> int:
    """The output is the block's number and time, then each answer's size and bytes."""
    return 2 * _WORD + index * _SLOT


def _program(questions: Sequence[Question]) -> bytes:
    # Gas that runs short cannot pass for a contract's silence: what is left after a starved call
    # does not pay for returning the output, so the whole call fails.
    code = _NUMBER + _push(0) + _MSTORE + _TIMESTAMP + _push(_WORD) + _MSTORE
    for index, (contract, data) in enumerate(questions):
        at = _slot(index) + _WORD  # the call's data goes where its answer will
        for offset in range(0, len(data), _WORD):
            word = data[offset : offset + _WORD].ljust(_WORD, b"\0")
            code += _push(int.from_bytes(word), at + offset) + _MSTORE
        code += _push(ANSWER_BYTES, at, len(data), at, int(contract, 16), GAS_EACH) + _STATICCALL
        code += _RETURNDATASIZE + _MUL + _push(_slot(index)) + _MSTORE
    return code + _push(_slot(len(questions)), 0) + _RETURN


def _push(*values: int) -> bytes:
    operands = [value.to_bytes(max(1, (value.bit_length() + 7) // 8)) for value in values]
    return b"".join(bytes([_PUSH1 + len(operand) - 1]) + operand for operand in operands)
