"""Reconciliation: the stored book, a replay of its history, and the chain must all agree."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial

import msgspec

from claimbook.bridge.abi import parse_address
from claimbook.bridge.checking.anchors import hash_at
from claimbook.bridge.checking.audit import Audit
from claimbook.bridge.checking.report import Amounts, DepositReport, Reconciliation
from claimbook.bridge.checking.trust import Trust
from claimbook.bridge.checking.witnesses import Witnesses
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.statements.checking import checked_apart
from claimbook.ledger import damage
from claimbook.ledger.book import Book
from claimbook.ledger.packed import Packed
from claimbook.ledger.records import Record, history
from claimbook.ledger.replay import recorded
from claimbook.ledger.shelf import Shelf


def reconcile(
    book: Book,
    nodes: Node | Sequence[Node] | None,
    *,
    tokens: Collection[str] = (),
    as_of: int | datetime | None = None,
    trust: Trust | None = None,
) -> Reconciliation:
    """Check one cut of a book while writers go on.

    `nodes` has one node for each chain; with None, the chain is left out. If `tokens` lists those
    that the operator answers for, any other is still reported but cannot change the verdict.
    With `as_of`, a position or a time, the whole book is checked and is shown as it stood then.
    `trust` holds kept receipts, and the keys and anchor logs that the book must answer to.
    """
    answered_for = {parse_address(token) for token in tokens}
    nodes = [nodes] if isinstance(nodes, Node) else nodes
    then = Shelf(int, dict[str, int])
    with book.reading() as store:
        audit = Audit(store)
        witnesses = Witnesses(audit, trust or Trust(), nodes)
        records, read = witnesses.watch(history(store)), False
        with damage.reported(audit.findings), checked_apart(book, store) as vouched:
            audit.run(records if as_of is None else _adding_up(records, as_of, then))
            audit.finish(vouched)
            read = True
    deposits = audit.deposits
    if as_of is not None and deposits:
        deposits = Packed(DepositReport, _as_they_stood(audit, then))
    if not read:
        audit.abandon("the book is too damaged to read")
    else:
        witnesses.check(partial(hash_at, book), live=True)
        if nodes is not None:
            audit.compare_chain(nodes, answered_for)

    return msgspec.structs.replace(audit.report(*witnesses.checks), deposits=deposits)


def _adding_up(
    records: Iterable[Record], as_of: int | datetime, then: Shelf[int, dict[str, int]]
) -> Iterator[Record]:
    """The same records, with those up to `as_of` added into the balances of `then` on the way.

    Times do not follow positions: an escrow may be added to a book long after its first event.
    """
    for record in records:
        if record.fund is not None and (
            record.position <= as_of
            if isinstance(as_of, int)
            else (record.time or 0) <= as_of.timestamp()
        ):
            for source, target, amount in recorded(record):
                balances = then.setdefault(record.fund, {})
                balances[source] = balances.get(source, 0) - amount
                balances[target] = balances.get(target, 0) + amount
            then.tidy()
        yield record


def _as_they_stood(audit: Audit, then: Shelf[int, dict[str, int]]) -> Iterator[DepositReport]:
    for (_, _, deposit), report in zip(audit.escrows.deposits(), audit.deposits, strict=True):
        if balances := then.peek(deposit.fund):
            yield msgspec.structs.replace(report, amounts=Amounts.from_balances(balances))
