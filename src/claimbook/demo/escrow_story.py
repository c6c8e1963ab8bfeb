"""A deposit pays for one job, and gets back what it locked for another."""

from collections.abc import Iterator
from dataclasses import replace

from claimbook.bridge.parties.offers import Offer
from claimbook.bridge.syncing.sync import SyncReport
from claimbook.demo.stage import Stage


def tell(stage: Stage) -> Iterator[str]:
    """Play it, and say what happens as it does."""
    funder, agent, verifier = stage.funder, stage.agent, stage.verifier
    deposit = funder.deposit(stage.token, "300", reference="january")
    show = deposit.token.show
    yield f"A funder deposits {show(deposit.deposited)}."

    offer = Offer(
        reference="report",
        task="Summarise the quarter's support tickets",
        beneficiary=agent.address,
        amount="200",
        deadline="3d",
        verifier=verifier.address,
        silence="pays",
    )
    report = funder.lock(deposit.id, offer)
    yield f"It locks {show(report.amount)} for an agent's report."
    agent.claim(report, result=b"The report")
    verifier.verdict(report, "all")
    yield "The agent claims, the verifier accepts, and the escrow pays."
    yield f"  {_synced(stage.sync())}"

    offer = replace(offer, reference="chart", task="Chart them", amount="60", deadline="1d")
    chart = funder.lock(deposit.id, offer)
    yield f"The funder locks {show(chart.amount)} for a chart."
    stage.chain.wait(2 * 86400)
    funder.expire(chart)
    yield "It is never delivered, so it times out and is refunded."

    stage.chain.mine()
    yield "The blocks become final."
    yield f"  {_synced(stage.sync())}"
    yield "The bridge runs again."
    yield f"  {_synced(stage.sync())}"


def _synced(report: SyncReport) -> str:
    return (
        f"sync: {report.posted} posted, {report.sequence} in the book,"
        f" {report.pending} waiting for finality"
    )
