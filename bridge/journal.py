"""The chain of digests that proves a run of events whole, unaltered and in order.

contracts/Journal.sol defines it. A *mark* is the place that an event gives its reader in the
journal: the running digest in 22 bytes, then the sequence number in 6.
"""

from typing import NamedTuple, NewType

from sha3 import keccak_256

from claimbook.bridge.events import LINK_AT, TOPICS_AT, Observation

Mark = NewType("Mark", bytes)

START = Mark(bytes(28))
"""The mark before the first event."""

_DIGEST_END, _MARK_END, _LINK_END = LINK_AT + 22, LINK_AT + 28, LINK_AT + 32


class Head(NamedTuple):
    """What the contract says of its latest event. The block is a hint only."""

    mark: Mark
    block: int

    @classmethod
    def from_word(cls, word: bytes) -> "Head":
        """Read the contract's `head`."""
        return cls(Mark(word[:28]), int.from_bytes(word[28:]))

    @property
    def word(self) -> bytes:
        """As the contract's `head` gives it."""
        return self.mark + self.block.to_bytes(4)


def mark_of(event: Observation) -> Mark:
    """Where the journal stands after this event."""
    return Mark(event.body[LINK_AT:_MARK_END])


def sequence_of(mark: Mark) -> int:
    """How many events lie at or before a mark."""
    return int.from_bytes(mark[22:])


def previous_block(event: Observation) -> int:
    """Where the event before this one lies. A hint only, and zero for the first."""
    return int.from_bytes(event.body[_MARK_END:_LINK_END])


def continues(mark: Mark, event: Observation) -> bool:
    """Whether this is the event that comes next after a mark, with nothing in it changed."""
    body = event.body
    digest: bytes = keccak_256(body[TOPICS_AT:LINK_AT] + mark + body[_MARK_END:]).digest()
    return digest[:22] == body[LINK_AT:_DIGEST_END] and event.sequence == sequence_of(mark) + 1
