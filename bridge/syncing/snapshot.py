"""What the chain says of an escrow, all as of one recent block, for reconciliation."""

import struct
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from claimbook.bridge.abi import contract, from_hex, to_hex
from claimbook.bridge.events import Event
from claimbook.bridge.journal import Head
from claimbook.bridge.nodes.finality import Finality
from claimbook.bridge.nodes.node import Block, Node, Rejected, Reverted, require_escrow
from claimbook.bridge.nodes.patience import Misled
from claimbook.bridge.nodes.tokens import balances
from claimbook.bridge.syncing.cursor import Cursor, Source
from claimbook.bridge.syncing.reader import Reader, Tip, getter, persist
from claimbook.bridge.terms import Counters
from claimbook.ledger.errors import BadInput
from claimbook.ledger.packed import Packed

DEPOSITS_A_CALL = 1_000

# Every field is one word. By way of eth_abi, a deposit takes as long as the replay of its events.
_ROW = struct.Struct("12x20s 32s 12x20s 32s 32s 32s 32s 32s")


@dataclass(frozen=True)
class Snapshot:
    """An escrow at one block. That block is recent, since most nodes keep no older state."""

    block: Block
    head: Head
    finalized: Block | None
    counters: Sequence[Counters]
    """In the order asked. A deposit that does not exist is all zeros."""
    balances: dict[str, int | None]
    """What the escrow holds of each token, or None where the token will not say."""
    _reader: Reader
    _cursor: Cursor
    _tip: Tip

    def tail(self) -> Iterator[list[Event]]:
        """The events from the cursor up to the head, in batches. Trust them once it has ended.

        Raises `Broken` if the chain does not continue the book, and `Unavailable` if the node
        cannot show whether it does.
        """
        batches = self._reader.read(self._cursor, self._tip)
        return ([seen.decoded() for seen in batch] for batch in batches)


def snapshot(
    node: Node, source: Source, cursor: Cursor, deposits: Collection[str], tokens: Sequence[str]
) -> Snapshot:
    """Read the escrow's head, these deposits, and its balance of these tokens."""
    if node.chain_id != source.chain:
        raise BadInput(f"{node.name} serves chain {node.chain_id}, not chain {source.chain}")
    require_escrow(node, source.address)
    reader, finality = Reader(node, source.address), Finality(node)

    def attempt() -> Snapshot:
        finalized = finality.read().block
        tip = reader.tip(finalized)
        if tip.block.number < cursor.block:
            raise Misled(f"{node.name} is at block {tip.block.number}, behind the book")
        counters = Packed(Counters, _counters(node, source.address, deposits, tip))
        head = {getter(source.address, "head"): tip.head.word}
        held = balances(node, tokens, source.address, tip.block, known=head)
        reader.require_standing(tip.block)
        return Snapshot(tip.block, tip.head, finalized, counters, held, reader, cursor, tip)

    return persist(node, attempt)


def _counters(node: Node, address: str, deposits: Collection[str], tip: Tip) -> Iterator[Counters]:
    selector = contract("Escrow").member("deposits").topic[:4]
    rest, waiting, size = iter(deposits), list[str](), DEPOSITS_A_CALL
    while waiting := [*waiting, *islice(rest, DEPOSITS_A_CALL - len(waiting))]:
        ids = waiting[:size]
        count = len(ids).to_bytes(32)
        try:
            data = b"".join([selector, (32).to_bytes(32), count, *map(from_hex, ids)])
            output = node.call(address, data, tip.block.number)
        except Rejected:
            if len(ids) == 1:
                raise
            size = len(ids) // 2  # nodes differ in the gas and the bytes that they allow a call
            continue
        except (Reverted, ValueError):
            output = b""
        head, layout, rows = output[:32], output[32:96], output[96:]
        whole = layout == (64).to_bytes(32) + count and len(rows) == len(ids) * _ROW.size
        if not whole or Head.from_word(head) != tip.head:
            raise Misled(f"{node.name} cannot show the deposits at block {tip.block.number}")
        for token, paid_low, manager, *words in _ROW.iter_unpack(rows):
            first = to_hex(token), int.from_bytes(paid_low), to_hex(manager)
            yield Counters(*first, *map(int.from_bytes, words))
        del waiting[:size]
