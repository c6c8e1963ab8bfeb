"""What awaits an address in any role, by deadline, with the steps that are not final yet.

A beneficiary is shown every job of its own that is open. The others are shown one when it is their
turn, or when they are owed a share of it; and a funder also what is overdue, since it then gains
by expiring it.
"""

from collections.abc import Iterator, Sequence

from claimbook.bridge.abi import parse_address
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.reads import allocations
from claimbook.bridge.reads.cut import Cut, Viewer, cut_of, place
from claimbook.bridge.reads.shapes import AllocationView, Page
from claimbook.bridge.reads.tail import Watcher
from claimbook.bridge.syncing.cursor import sources
from claimbook.ledger.book import Book

PAGE = 100

_TURNS = {"verifier": "claimed", "arbiter": "disputed", "funder": "decided"}


def work(book: Book, nodes: Node | Sequence[Node], address: str) -> Iterator[AllocationView]:
    """All that awaits an address. An escrow on a chain with no node is shown as the book has it."""
    by_chain = {node.chain_id: node for node in ([nodes] if isinstance(nodes, Node) else nodes)}
    party = parse_address(address)
    with book.reading() as store:
        followed = [source for source in sources(store).values() if source.chain in by_chain]
    tails = [Watcher(book, by_chain[source.chain], source).read() for source in followed]
    after = None
    while True:
        with cut_of(book, tails, Viewer(party)) as cut:
            found = page(cut, party, after, PAGE)
        yield from found.items
        if (after := found.next) is None:
            return


def page(cut: Cut, party: str, after: str | None, limit: int) -> Page[AllocationView]:
    """One page of it. Only the address itself and an operator are shown anything."""
    start = place(after, 0, 0)
    if party != cut.viewer.name and not cut.viewer.operator:
        return Page[AllocationView](items=[], next=None)
    # Each condition is word for word that of an index.
    searches: list[tuple[str | int, ...]] = [
        ("allocation", "beneficiary = ? AND due IS NOT NULL", party),
        ("allocation", "verifier = ? AND (state = 'claimed' OR unpaid & 2 <> 0)", party),
        ("allocation", "arbiter = ? AND (state = 'disputed' OR unpaid & 4 <> 0)", party),
        ("stake", "funder = ? AND disputable = 1", party),
        ("stake", "funder = ? AND disputable = 0 AND due <= ?", party, cut.now),
    ]
    touched = [name for tail in cut.tails for name in tail.allocations_of.get(party, ())]
    found, more = allocations.by_deadline(cut, searches, touched, start, limit)
    shown = [view for view in allocations.views(cut, found, party) if _awaits(view)]
    return Page[AllocationView](items=shown, next=more)


def _awaits(view: AllocationView) -> bool:
    overdue = "funder" in view.roles and "expire" in view.steps
    turns = (role in view.owed or _TURNS.get(role) == view.state for role in view.roles)
    return "beneficiary" in view.roles or overdue or any(turns)
