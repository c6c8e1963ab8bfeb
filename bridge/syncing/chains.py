"""Sorting an operator's nodes and escrows by the chain that each belongs to."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import product

from claimbook.bridge.abi import parse_address
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.nodes.patience import Patience, in_background
from claimbook.bridge.syncing.cursor import Source, sources
from claimbook.bridge.syncing.sync import Bridge
from claimbook.ledger.book import Book
from claimbook.ledger.errors import BadInput, Unavailable

LOOK_AGAIN_SECONDS = 10


def bridges(
    urls: Sequence[str],
    escrows: Sequence[str],
    warn: Callable[[str], None],
    patience: Patience | None = None,
) -> list[Bridge]:
    """A bridge for each escrow on each chain that has it. Every escrow and chain must get one."""
    addresses = list(dict.fromkeys(map(parse_address, escrows)))
    nodes, silences = nodes_by_chain(urls, patience)
    found: list[Bridge] = []
    absent: dict[Node | str, BadInput] = {}
    for node in nodes:
        for address in addresses:
            try:
                found.append(Bridge(node, address))
            except BadInput as error:
                absent[node] = absent[address] = error
    for bridge in found:
        absent.pop(bridge.node, None)
        absent.pop(bridge.source.address, None)
    for why in absent.values():
        raise Unavailable(f"{why}, and {silences[0]}") if silences else why
    for silence in silences:
        warn(f"{silence}; going on with the other nodes")
    return found


def left_out(book: Book, found: Sequence[Bridge]) -> list[Source]:
    """Where the book follows these bridges' addresses on a chain that none of them is on."""
    chains, addresses = zip(*(bridge.source for bridge in found), strict=True)
    with book.reading() as store:
        followed = sources(store).values()
    return [each for each in followed if each.address in addresses and each.chain not in chains]


def latecomers(
    urls: Sequence[str], found: Collection[Bridge], stop: threading.Event
) -> Iterator[Bridge]:
    """Bridges for the same addresses on chains whose nodes were silent, until all have spoken."""
    known = {bridge.source for bridge in found}
    addresses = sorted({source.address for source in known})
    while not stop.wait(LOOK_AGAIN_SECONDS):
        with suppress(Unavailable):
            nodes, silences = nodes_by_chain(urls)
            for node, address in product(nodes, addresses):
                if (source := Source(node.chain_id, address)) not in known:
                    with suppress(BadInput):  # it is not on that chain
                        yield Bridge(node, address)
                    known.add(source)
            if not silences:
                return


def nodes_by_chain(
    urls: Sequence[str], patience: Patience | None = None
) -> tuple[list[Node], list[Unavailable]]:
    """One `Node` for each chain, and why some URLs did not say which they serve."""
    alone = {url: Node(url, patience) for url in urls}
    if len(alone) == 1:
        return list(alone.values()), []
    for node in alone.values():  # one that hangs holds up the start for one timeout only
        node.patience = node.patience._replace(total=node.patience.timeout / 2)
    asked = {url: in_background(partial(getattr, node, "chain_id")) for url, node in alone.items()}
    chains: dict[int, list[str]] = {}
    silent: dict[str, Unavailable] = {}
    for url, answer in asked.items():
        try:
            chains.setdefault(answer.result(), []).append(url)
        except Unavailable as silence:
            silent[url] = silence
    if not chains:
        raise Unavailable("; ".join(map(str, silent.values())) or "no node was given")
    # A silent URL stands by for every chain. It is asked which one it serves before it is used.
    nodes = [Node([*own, *silent], patience, chain) for chain, own in chains.items()]
    return nodes, list(silent.values())
