"""The funding law, by the book's accounts, and term for term against the model's own count."""

from collections.abc import Iterator, Mapping

from claimbook.bridge.checking.replay import Escrows
from claimbook.bridge.checking.report import Amounts, DepositReport
from claimbook.ledger.replay import Replay

FUNDING = "funding"
"""The check of `paid + refunded + locked + free = deposited`, booked and replayed alike."""


def checked_deposits(
    replay: Replay, escrows: Escrows, differing: Mapping[int, Mapping[str, int]]
) -> Iterator[DepositReport]:
    """Each deposit as it is booked. `differing` has the stored balances that are not the sums."""
    findings = replay.findings
    for journal, name, deposit in escrows.deposits():
        fund = replay.funds.peek(deposit.fund)
        assert fund
        booked = Amounts.from_balances(differing.get(deposit.fund, fund.balances))
        findings.cases[FUNDING] += 1
        if booked != (replayed := Amounts.of(deposit)):
            findings.compare(FUNDING, fund.name, Amounts._fields, replayed, booked)
        if (total := sum(booked[:4])) != booked.deposited:
            what = "paid + refunded + locked + free"
            findings.add(FUNDING, fund.name, what, booked.deposited, total)
        escrow = journal.escrow
        asset = replay.asset_of(escrow.chain, deposit.token)
        yield DepositReport(name, escrow.address, asset, booked)
