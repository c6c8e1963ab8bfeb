"""The whole replay, with every model plugged in. `reconcile` and `verify` both run it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing

from claimbook.bridge.checking.anchors import Logs
from claimbook.bridge.checking.funding import FUNDING, checked_deposits
from claimbook.bridge.checking.gap_model import GAPS, Gaps
from claimbook.bridge.checking.metered_claims import CLAIMS, MeteredClaims
from claimbook.bridge.checking.onchain import CONTRACT, SOLVENCY, Complete, compare_chain
from claimbook.bridge.checking.replay import Escrows
from claimbook.bridge.checking.report import (
    DepositReport,
    EscrowReport,
    Reconciliation,
    TokenReport,
)
from claimbook.bridge.checking.seals import JOURNALS, Breach, checked
from claimbook.bridge.journal import sequence_of
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.reads.stakes import expect_stakes
from claimbook.bridge.sending.replay import OPERATIONS, Operations
from claimbook.bridge.statements.checking import check_folios
from claimbook.ledger.budgets.replay import BUDGETS, DECISIONS, Decisions
from claimbook.ledger.credential_model import Credentials
from claimbook.ledger.damage import require_readable
from claimbook.ledger.errors import Unavailable
from claimbook.ledger.packed import Packed
from claimbook.ledger.records import Record, head
from claimbook.ledger.replay import HISTORY, POSTINGS, Replay
from claimbook.ledger.store import Store
from claimbook.ledger.stored import BALANCES, STATES, Stored


class Audit:
    """Decides a history again. Given the cut that it was read from, checks what that stores too.

    Call `run` with the records, then `finish`, and then `compare_chain` if there is a node.
    """

    def __init__(self, store: Store | None = None) -> None:
        self.replay = Replay()
        self.findings = self.replay.findings
        self.stored = Stored(self.replay, store)
        self.escrows = Escrows(self.replay, self.stored)
        self.decisions = Decisions(self.replay, self.stored)
        self.operations = Operations(self.replay, self.stored)
        self.logs = Logs(self.replay)
        self.credentials = Credentials(self.replay, self.stored)
        MeteredClaims(self.replay, self.escrows, self.decisions.model)
        Gaps(self.replay, self.decisions.model, self.logs)
        self.deposits = Packed(DepositReport)
        """In the order of `Escrows.deposits`, once finished."""
        self.reports: dict[int, EscrowReport] = {}
        """By journal, once finished."""
        self.tokens: list[TokenReport] = []
        self._complete: defaultdict[int, Complete] = defaultdict(Complete)
        self._checks = [
            HISTORY,
            JOURNALS,
            POSTINGS,
            *((BALANCES, STATES) if store else ()),
            FUNDING,
            DECISIONS,
            BUDGETS,
            CLAIMS,
            OPERATIONS,
            GAPS,
        ]

    def run(self, records: Iterable[Record], count: int = 0) -> None:
        """Take the whole history in. Without a store, `count` says about how long it is."""
        if store := self.stored.store:
            require_readable(store)
            count = head(store).position
        with closing(checked(records, count, self._on_breach)) as pages:
            for page in pages:
                self.replay.run(page)
                self.escrows.tidy()

    def finish(self, folios_vouched: Callable[[], int] = int) -> None:
        """Check all that must hold where the history ends, but folios that were checked apart."""
        self.escrows.finish()
        self.decisions.finish()
        self.credentials.finish()
        expect_stakes(self.escrows, self.stored)
        self.operations.finish()
        deposits = checked_deposits(self.replay, self.escrows, self.stored.finish())
        self.deposits = Packed(DepositReport, deposits)
        for journal in self.escrows.journals.values():
            chain, address = journal.escrow.chain, journal.escrow.address
            self.reports[journal.id] = EscrowReport(chain, address, sequence_of(journal.mark))
        if store := self.stored.store:
            self._read_cursors(store)
        check_folios(self.stored, self.findings, folios_vouched)

    def abandon(self, reason: str) -> None:
        """Say that no check was finished."""
        self.findings.obstacles |= dict.fromkeys(self._checks, reason)

    def compare_chain(self, nodes: Sequence[Node], answered_for: Collection[str] = ()) -> None:
        """Hold each escrow against its contract. This moves the models past the history's end."""
        self._checks += CONTRACT, SOLVENCY
        for journal in self.escrows.journals.values():
            try:
                node = node_for(journal.escrow.chain, nodes)
                report, through = self.reports[journal.id], self._complete[journal.id]
                self.tokens += compare_chain(
                    node, self.replay, journal, report, answered_for, through
                )
            except Unavailable as obstacle:
                self.findings.obstacles |= dict.fromkeys((CONTRACT, SOLVENCY), str(obstacle))

    def report(self, *more: str) -> Reconciliation:
        """All that was found, with a tally of each check that was run and then of each of these."""
        return Reconciliation(
            verdict=self.findings.verdict,
            head=self.replay.head,
            findings=self.findings.kept,
            checks=[self.findings.tally(check) for check in (*self._checks, *more)],
            escrows=list(self.reports.values()),
            tokens=self.tokens,
            deposits=self.deposits,
        )

    def _on_breach(self, breach: Breach) -> None:
        journal = self.escrows.journals.get(breach.journal or 0)
        name = f"escrow {journal.escrow.address}" if journal else self.replay.name_of(breach.fund)
        what = breach.what, breach.expected, breach.found
        self.findings.add(breach.check, name, *what, breach.position)

    def _read_cursors(self, store: Store) -> None:
        """How far the book holds each escrow to be complete. That makes a statement final."""
        rows = store.query("SELECT journal, final_block, final_time, halted FROM cursor")
        cursors = {journal: rest for journal, *rest in rows}
        for journal, report in self.reports.items():
            match cursors.get(journal):
                case [int(block), int(time), str() | None as halted]:
                    self._complete[journal], report.halted = Complete(block, time), halted
                case found:
                    subject = f"escrow {report.address}"
                    self.findings.add(STATES, subject, "cursor", "a block and a time", found)
                    self.stored.repairs += [
                        ("DELETE FROM cursor WHERE journal = ?", (journal,)),
                        ("INSERT INTO cursor VALUES (?, 0, 0, NULL)", (journal,)),
                    ]


def node_for(chain: int, nodes: Sequence[Node]) -> Node:
    """The node that serves a chain."""
    for node in nodes:
        if node.chain_id == chain:
            return node
    raise Unavailable(f"none of the nodes given serves chain {chain}")
