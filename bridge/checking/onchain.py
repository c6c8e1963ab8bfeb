"""Holding a replayed escrow against the contract itself, and the contract against its tokens."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from claimbook.bridge.checking.model import Escrow, NotAllowed
from claimbook.bridge.checking.replay import Journal
from claimbook.bridge.checking.report import Amounts, EscrowReport, TokenReport
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.syncing.cursor import Cursor, Source
from claimbook.bridge.syncing.snapshot import Snapshot, snapshot
from claimbook.ledger.assets import Asset
from claimbook.ledger.errors import Broken
from claimbook.ledger.findings import Findings
from claimbook.ledger.replay import Replay

CONTRACT = "contract"
"""The check of the contract's head and of each deposit's counters."""
SOLVENCY = "solvency"
"""The check that the escrow holds at least what is locked and free."""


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
    tokens = sorted({deposit.token for deposit in escrow.deposits.values()})
    source = Source(escrow.chain, escrow.address)
    chain = snapshot(node, source, cursor, list(escrow.deposits), tokens)
    report.block = chain.block.number
    findings.cases[CONTRACT] += 1 + len(chain.counters)
    try:
        _catch_up(escrow, chain, report, complete, findings)
    except Broken as fault:
        findings.add(CONTRACT, f"escrow {escrow.address}", "journal", "the book's events", fault)

    owed: Counter[str] = Counter()
    for name, deposit in escrow.deposits.items():
        counters = chain.counters.get(name)  # a deposit newer than the book was not asked for
        if counters:
            findings.compare(
                CONTRACT,
                f"deposit {name}",
                (f"{field}, by the contract" for field in (*Amounts._fields, "token", "manager")),
                (*Amounts.of(counters), counters.token, counters.manager),
                (*Amounts.of(deposit), deposit.token, deposit.manager),
            )
        owed[deposit.token] += (counters or deposit).locked + (counters or deposit).free

    reports = [
        TokenReport(
            escrow.address,
            asset_of(replay, escrow.chain, token),
            owed[token],
            chain.balances[token],
            counts=not answered_for or token in answered_for,
        )
        for token in tokens
    ]
    for token in reports:
        _check_solvency(token, findings)
    return reports


def asset_of(replay: Replay, chain: int, token: str) -> Asset:
    """A token as the history registered it."""
    asset = replay.asset_ids.get((chain, token))
    return Asset(chain, token) if asset is None else replay.assets[asset]


def _catch_up(
    escrow: Escrow, chain: Snapshot, report: EscrowReport, complete: Complete, findings: Findings
) -> None:
    final = chain.finalized.number if chain.finalized else -1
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
    # Only now are the events known to be the contract's own.
    report.lag, report.not_final = lag, not_final
    if lost:  # such a book is not merely behind: its statements are called final without it
        what = f"event {lost}, from a time for which the book is said to be complete"
        findings.add(CONTRACT, f"escrow {escrow.address}", what, "a record", "none")
    for event, reason in refusals:
        findings.add(CONTRACT, event.id, f"event {event.sequence}", "a legal step", reason)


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
