"""What one caller sees of the book, where authority may hold on one chain alone.

A key is the same party on every chain. A contract wallet is not: at the same address on another
chain it may have other owners. So its session, and each reader that it names, has one chain.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from claimbook.bridge.reads import allocations, deposits
from claimbook.bridge.reads.allocations import Found
from claimbook.bridge.reads.cut import Cut, Held, Missing, Viewer
from claimbook.bridge.reads.shapes import AllocationView, DepositView, Page
from claimbook.bridge.reads.tail import Tail
from claimbook.bridge.syncing.cursor import sources
from claimbook.bridge.terms import funder_of
from claimbook.ledger import credentials
from claimbook.ledger.store import Store
from claimbook.service.answers import BudgetView

_View = TypeVar("_View", AllocationView, BudgetView, DepositView)


class Authority(NamedTuple):
    """A viewer, and where it is that viewer."""

    name: str
    operator: bool
    chain: int | None
    """None if on all of them."""

    def reaches(self, chain: int) -> bool:
        """Whether it holds on this chain."""
        return self.chain in (None, chain)

    def within_reach(self, page: Page[_View]) -> Page[_View]:
        """A page without what is on other chains. It may be short, and still not the last."""
        items = [each for each in page.items if self.reaches(each.asset.chain)]
        return page.model_copy(update={"items": items})


class Sight(Cut):
    """A cut for such a viewer. A list that goes by its name must still pass `within_reach`."""

    def __init__(self, store: Store, tails: Sequence[Tail], authority: Authority) -> None:
        reached = [tail for tail in tails if authority.reaches(tail.source.chain)]
        super().__init__(store, reached, Viewer(authority.name, authority.operator))
        self._authority = authority

    def reads_for(self, address: str) -> bool:
        """Whether the viewer sees this funder's deposits on every chain that the book has."""
        if None in (chains := self._chains(address)):
            return True
        return bool(chains) and all(each.chain in chains for each in sources(self.store).values())

    def oversees(self, deposit: Held) -> bool:
        chain = deposit.source.chain
        if self.viewer.name == deposit.manager and self._authority.reaches(chain):
            return True
        return not self._chains(funder_of(deposit.id)).isdisjoint((None, chain))

    def find(self, allocation: str) -> Found:
        """An allocation that the viewer may see."""
        found = allocations.find(self, allocation)
        if not self._authority.reaches(found.deposit.source.chain):
            raise Missing("allocation")
        return found

    def allocation(self, allocation: str) -> AllocationView:
        """The same, as it is shown."""
        return allocations.views(self, [self.find(allocation)], self.viewer.name)[0]

    def funded_by(self, funder: str, after: str | None, limit: int) -> Page[DepositView]:
        """Those of a funder's deposits that the viewer may see, newest first."""
        chains = self._chains(funder)
        cut = Cut(self.store, self.tails, Viewer(funder)) if chains else self
        page = deposits.deposits(cut, funder, after, limit)
        items = [each for each in page.items if not chains.isdisjoint((None, each.asset.chain))]
        return page.model_copy(update={"items": items})

    def _chains(self, funder: str) -> set[int | None]:
        """Where the viewer reads for a funder. None stands for everywhere."""
        name, operator, chain = self._authority
        if operator or name == funder:
            return {chain}
        given = credentials.chains_read(self.store, name, funder)
        if chain is None:
            return given
        return set() if given.isdisjoint((None, chain)) else {chain}
