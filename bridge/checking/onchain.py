"""Holding a replayed escrow against the contract itself, and the contract against its tokens."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import zip_longest
from typing import NamedTuple

from claimbook.bridge.checking.model import NotAllowed
from claimbook.bridge.checking.replay import Journal
from claimbook.bridge.checking.report import Amounts, EscrowReport, TokenReport
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.syncing.cursor import Cursor, Source
from claimbook.bridge.syncing.snapshot import Snapshot, snapshot
from claimbook.bridge.terms import Counters
from claimbook.ledger.errors import Broken
from claimbook.ledger.findings import Findings
from claimbook.ledger.replay import Replay

CONTRACT = "contract"
"""The check of the contract's head and of each deposit's counters."""
SOLVENCY = "solvency"
"""The check that the escrow holds at least what is locked and free."""

_BY_THE_CONTRACT = [f"{field}, by the contract" for field in (*Amounts._fields, "token", "manager")]


class Complete(NamedTuple):
    """The finalized block through which a book says that it has every event."""

    block: int = 0
    time: int = 0


def compare_chain(
    node: Node,
    replay: Replay,
    journal: Journal,
    report: EscrowReport,
    answered_for: Collection[str],
    complete: Complete,
) -> list[TokenReport]:
    """Read the contract at a recent block, bring the model up to that block, and compare them.

    The events in between are for this check alone: none of them reaches the book.
    """
    findings, escrow = replay.findings, journal.escrow
    cursor = Cursor(journal.mark, *journal.latest.provenance[:2]) if journal.latest else Cursor()
    tokens = sorted({deposit.token for _, deposit in journal.deposits.walk()})
    source = Source(escrow.chain, escrow.address)
    chain = snapshot(node, source, cursor, escrow.deposits, tokens)
    report.block = chain.block.number
    findings.cases[CONTRACT] += 1 + len(chain.counters)
    try:
        _catch_up(journal, chain, report, complete, findings)
    except Broken as fault:
        findings.add(CONTRACT, f"escrow {escrow.address}", "journal", "the book's events", fault)

    owed = _compare_deposits(journal, chain.counters, findings)
    reports = [
        TokenReport(
            escrow.address,
            replay.asset_of(escrow.chain, token),
            owed[token],
            chain.balances[token],
            counts=not answered_for or token in answered_for,
        )
        for token in tokens
    ]
    for token in reports:
        _check_solvency(token, findings)
    return reports


def _catch_up(
    journal: Journal, chain: Snapshot, report: EscrowReport, complete: Complete, findings: Findings
) -> None:
    escrow, final = journal.escrow, chain.finalized.number if chain.finalized else -1
    lag = not_final = 0
    refusals, lost = [], None
    for batch in chain.tail():
        for event in batch:
            block = event.provenance.block
            if not lost and (block <= complete.block or event.time < complete.time):
                lost = event.sequence
            if block <= final:
                lag += 1
            else:
                not_final += 1
            try:
                escrow.check(event.id, event.fact, event.by, event.time)
                escrow.apply(event.id, event.fact, event.by, event.time)
            except NotAllowed as refusal:
                refusals.append((event, refusal))
        journal.deposits.tidy()
    # Only now are the events known to be the contract's own.
    report.lag, report.not_final = lag, not_final
    if lost:  # such a book is not merely behind: its statements are called final without it
        what = f"event {lost}, from a time for which the book is said to be complete"
        findings.add(CONTRACT, f"escrow {escrow.address}", what, "a record", "none")
    for event, reason in refusals:
        findings.add(CONTRACT, event.id, f"event {event.sequence}", "a legal step", reason)


def _compare_deposits(
    journal: Journal, on_chain: Iterable[Counters], findings: Findings
) -> Counter[str]:
    """Returns what is locked or free in each token."""
    owed: Counter[str] = Counter()
    # The deposits that are newer than the book come last, and the contract was not asked for them.
    for (name, deposit), counters in zip_longest(journal.deposits.walk(), on_chain):
        if counters:
            due = *Amounts.of(counters), counters.token, counters.manager
            found = *Amounts.of(deposit), deposit.token, deposit.manager
            if due != found:
                findings.compare(CONTRACT, f"deposit {name}", _BY_THE_CONTRACT, due, found)
        owed[deposit.token] += (counters or deposit).locked + (counters or deposit).free
    return owed


def _check_solvency(token: TokenReport, findings: Findings) -> None:
    if not token.counts or token.owed == 0:
        return
    if token.held is None:
        findings.obstacles[SOLVENCY] = (
            f"token {token.asset.token} will not give its balance;"
            " if it is a stranger's, list the tokens that you answer for"
        )
        return
    findings.cases[SOLVENCY] += 1
    if token.held < token.owed:
        subject = f"token {token.asset.token} in escrow {token.escrow}"
        findings.add(SOLVENCY, subject, "balance", f"at least {token.owed}", token.held)
