"""The page on the embedded chain, with a job in each state to look at."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NoReturn

from claimbook.bridge.parties.agreements import Agreement
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.parties.offers import Offer
from claimbook.bridge.syncing.cursor import Source
from claimbook.bridge.syncing.sync import Bridge
from claimbook.demo import budget_story, wallets
from claimbook.demo.stage import Stage
from claimbook.service import keeping, server
from claimbook.service.forms import ResultForm
from claimbook.service.parts import Service

BLOCK_SECONDS = 2


@contextmanager
def serving(stage: Stage, port: int) -> Iterator[str]:
    """Fill the book, serve it on loopback for as long as the block lasts, and yield the URL."""
    keys = stage.chain.keys
    cast = dict(zip(("funder", "agent", "verifier"), keys[1:4], strict=True))
    cast |= {"arbiter": keys[7], "operator": keys[5], "second operator": keys[6]}
    _play(stage, cast["arbiter"])
    bridge = Bridge(stage.node, stage.escrow)
    service = Service(
        stage.book, [bridge], book_key=stage.key, tokens=[stage.token], reconcile_every=60
    )
    with server.serving(service, port=port, extra=wallets.routes(stage.node, cast)) as url:
        yield url


def keep_mining(stage: Stage) -> NoReturn:
    """Make blocks until interrupted, so that what is sent becomes final."""
    while True:
        time.sleep(BLOCK_SECONDS)
        stage.chain.mine(1)


def _play(stage: Stage, arbiter: Key) -> None:
    funder, agent = stage.funder, stage.agent
    usual = Offer(
        reference="",
        beneficiary=agent.address,
        amount="",
        deadline="5d",
        verifier=funder.address,
        silence="pays",
    )

    def lock(deposit: str, name: str, amount: str, task: str, **terms: Any) -> Agreement:
        job = funder.lock(
            deposit, replace(usual, reference=name, amount=amount, task=task, **terms)
        )
        with stage.book.writing() as writer:
            keeping.keep_agreement(writer.store, job, funder.address, int(time.time()))
        return job

    def claim(job: Agreement, result: str) -> Agreement:
        agent.claim(job, result=result.encode())
        with stage.book.writing() as writer:
            source, form = Source(job.chain, job.escrow), ResultForm(reference=result)
            keeping.keep_result(writer.store, source, job.id, form, agent.address, int(time.time()))
        return job

    small = funder.deposit(stage.token, "150", reference="design").id
    lock(small, "Logo", "40", "Draw a logo.", deadline="5s", allow_short_windows=True)
    judges = {"verifier": stage.verifier.address, "verifier_fee": "2", "arbiter": arbiter.address}
    icons = lock(small, "Icon set", "60", "Draw twelve icons.", dispute_fee="5", **judges)
    stage.verifier.verdict(claim(icons, "Nine of the twelve are drawn."), "45")

    main = funder.deposit(stage.token, "600", reference="support").id
    report = lock(main, "Ticket report", "200", "Summarise the quarter's support tickets.")
    funder.verdict(claim(report, "Two tickets in five are about billing."), "all")
    tags = lock(main, "Ticket tags", "90", "Tag each open ticket by its product.")
    funder.verdict(claim(tags, "All but the oldest are tagged."), "62.50")
    manual = lock(main, "French manual", "120", "Translate the manual into French.")
    claim(manual, "The translation is in the shared folder.")
    stage.chain.mine()
    stage.sync()
    list(budget_story.tell(stage))  # it leaves a hold for review
    lock(main, "Release notes", "75", "Write the notes for the next release.")
