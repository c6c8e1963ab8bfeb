"""Reconciliation: the stored book, a replay of its history, and the chain must all agree."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from claimbook.bridge.abi import parse_address
from claimbook.bridge.cursor import Cursor, read_cursor
from claimbook.bridge.journal import sequence_of
from claimbook.bridge.node import Node
from claimbook.bridge.onchain import CONTRACT, SOLVENCY, asset_of, compare_chain
from claimbook.bridge.replay import ALLOCATION_COLUMNS, DEPOSIT_COLUMNS, JOURNALS, Escrows, Journal
from claimbook.bridge.report import (
    Amounts,
    DepositReport,
    EscrowReport,
    Reconciliation,
    TokenReport,
)
from claimbook.ledger.book import Book
from claimbook.ledger.errors import Unavailable
from claimbook.ledger.records import history
from claimbook.ledger.replay import HISTORY, POSTINGS, Replay
from claimbook.ledger.store import Row, Store
from claimbook.ledger.stored import BALANCES, STATES, StoredTable, compare_ledger, compare_rows

FUNDING = "funding"
"""The check of `paid + refunded + locked + free = deposited`, stored and replayed alike."""

CHECKS = (HISTORY, JOURNALS, POSTINGS, BALANCES, STATES, FUNDING, CONTRACT, SOLVENCY)


def reconcile(
    book: Book, nodes: Node | Sequence[Node] | None, *, tokens: Collection[str] = ()
) -> Reconciliation:
    """Check one cut of a book while writers go on.

    `nodes` has one node for each chain; with None, the chain is left out. If `tokens` lists those
    that the operator answers for, any other is still reported but cannot change the verdict.
    """
    answered_for = {parse_address(token) for token in tokens}
    replay = Replay()
    with book.reading() as store:
        escrows = _replay_against_store(store, replay)
        stored_balances = compare_ledger(store, replay)
        cursors = {
            journal: _cursor(store, escrows.journals[journal]) for journal in escrows.journals
        }
    journals = escrows.journals.values()

    deposits = [d for journal in journals for d in _check_funding(replay, journal, stored_balances)]
    reports = [
        EscrowReport(j.escrow.chain, j.escrow.address, sequence_of(j.mark), cursors[j.id].halted)
        for j in journals
    ]
    token_reports: list[TokenReport] = []
    for journal, report in zip(journals, reports, strict=True) if nodes is not None else ():
        try:
            node = _node_for(journal.escrow.chain, nodes)
            cursor = cursors[journal.id]
            token_reports += compare_chain(
                node, replay, journal.escrow, cursor, report, answered_for
            )
        except Unavailable as obstacle:
            replay.findings.obstacles |= dict.fromkeys((CONTRACT, SOLVENCY), str(obstacle))

    findings = replay.findings
    checks = [findings.tally(check) for check in CHECKS]
    return Reconciliation(
        findings.verdict, replay.head, findings.kept, checks, reports, token_reports, deposits
    )


def _replay_against_store(store: Store, replay: Replay) -> Escrows:
    """Replay the history, and hold the stored state of every escrow against it."""

    def name_allocation(row: Row) -> str:
        return f"allocation {row[1]} of {replay.name_of(row[3])}"

    allocations = StoredTable(store, replay, "allocation", ALLOCATION_COLUMNS, name_allocation)
    escrows = Escrows(replay, closed=allocations.expect)
    replay.run(history(store))
    for row in escrows.open_allocation_rows():
        allocations.expect(row)
    allocations.finish()

    deposits = escrows.deposit_rows()
    compare_rows(store, replay, "deposit", DEPOSIT_COLUMNS, lambda r: f"deposit {r[1]}", deposits)
    followed = ((j.id, j.escrow.chain, j.escrow.address) for j in escrows.journals.values())
    columns = ("id", "chain", "address")
    compare_rows(store, replay, "journal", columns, lambda r: f"escrow {r[2]}", followed)
    return escrows


def _cursor(store: Store, journal: Journal) -> Cursor:
    try:
        return read_cursor(store, journal.id)._replace(mark=journal.mark)
    except ValueError:  # a damaged book, which the replay has reported
        return Cursor(journal.mark)


def _check_funding(
    replay: Replay, journal: Journal, stored_balances: Mapping[int, Mapping[str, int]]
) -> Iterator[DepositReport]:
    """The law, by the stored balances, term for term against the model's own count."""
    escrow, findings = journal.escrow, replay.findings
    for name, deposit in escrow.deposits.items():
        fund = journal.funds[name]
        stored = Amounts.from_balances(stored_balances.get(fund, replay.funds[fund].balances))
        findings.cases[FUNDING] += 1
        if stored != (replayed := Amounts.of(deposit)):
            findings.compare(FUNDING, f"deposit {name}", Amounts._fields, replayed, stored)
        if (total := sum(stored[:4])) != stored.deposited:
            what = "paid + refunded + locked + free"
            findings.add(FUNDING, f"deposit {name}", what, stored.deposited, total)
        yield DepositReport(
            name, escrow.address, asset_of(replay, escrow.chain, deposit.token), stored
        )


def _node_for(chain: int, nodes: Node | Sequence[Node] | None) -> Node:
    for node in [nodes] if isinstance(nodes, Node) else nodes or ():
        if node.chain_id == chain:
            return node
    raise Unavailable(f"none of the nodes given serves chain {chain}")
