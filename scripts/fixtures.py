"""Write the book and the export that every later release must open: `python scripts/fixtures.py`.

They go into tests/fixtures/format-N, and hold every kind of record. Once a format is released, its
folder never changes.
"""

import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from claimbook import deploy
from claimbook.bridge.abi import contract
from claimbook.bridge.checking import rotation
from claimbook.bridge.checking.anchors import anchor
from claimbook.bridge.checking.restoring import restore
from claimbook.bridge.parties.client import Client
from claimbook.bridge.parties.escrow import Escrow
from claimbook.bridge.parties.offers import Offer
from claimbook.bridge.parties.wallet import Wallet
from claimbook.bridge.sending import nonces
from claimbook.bridge.sending.attempts import GasLimits
from claimbook.bridge.sending.mandates import Mandate, hiring_grant
from claimbook.bridge.sending.metering import claim_metered, metering_grant
from claimbook.bridge.sending.sender import Sender
from claimbook.bridge.syncing.cursor import Source
from claimbook.budgets import Budgets
from claimbook.demo import budget_story, escrow_story
from claimbook.demo.stage import Stage
from claimbook.ledger import credentials, gaps
from claimbook.ledger.backups import back_up
from claimbook.ledger.book import FORMAT, Book
from claimbook.ledger.budgets import state
from claimbook.ledger.budgets.decisions import Denied
from claimbook.ledger.budgets.keys import release_message
from claimbook.ledger.budgets.requests import Commit, Release
from claimbook.ledger.evidence import export
from claimbook.ledger.sqlite import SqliteStore

FOLDER = Path(__file__).parent.parent / "tests" / "fixtures" / f"format-{FORMAT}"
DAY = 86_400


def write(folder: Path) -> None:
    """Replace a folder with `book.db`, `export` and `receipts.jsonl`."""
    with tempfile.TemporaryDirectory() as scratch:
        stage, draft = Stage.set(Path(scratch)), Path(scratch, "fixture")
        draft.mkdir()
        with stage.book, Budgets(stage.book, stage.key) as budgets:
            for story in escrow_story, budget_story:
                list(story.tell(stage))
            deposit = stage.funder.deposit(stage.token, "100", reference="february").id
            _dispute(stage)
            _meter(stage, budgets, deposit)
            _hire(stage, budgets, deposit)
            _let_in(stage)
            # The key that is left in force is the embedded chain's tenth: the number 10.
            key = stage.chain.keys[9]
            rotation.rotate(stage.book, key.address, signer=stage.key.signer)
            anchor(
                stage.book, Wallet(stage.node, key), deploy(stage.node, key, contract="anchor-log")
            )
            back_up(stage.book, Path(scratch, "backup.db"))

        with Book.open(Path(scratch, "backup.db")) as backup:
            restored = restore(backup, Path(scratch, "restored.db"), [stage.node])
        with Book.open(restored.book) as book:
            lost = gaps.pending(book, [], int(time.time())).losses
            gaps.confirm(book, restored.position, lost, key.address)
            nonces.resume(book, stage.node, restored.senders[0], key.address)
            export(book, draft / "export", key.signer)
        store = SqliteStore(Path(restored.book), create=False)
        store.query("PRAGMA page_size = 512")  # most tables have a row or two
        store.query("VACUUM INTO ?", str(draft / "book.db"))
        store.close()
        shutil.copy(stage.receipts, draft)
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(draft, folder)


def _offer(stage: Stage, reference: str) -> Offer:
    return Offer(
        reference=reference,
        beneficiary=stage.agent.address,
        amount="10",
        deadline="9d",
        verifier=stage.verifier.address,
        silence="pays",
    )


def _dispute(stage: Stage) -> None:
    """A job that goes to its arbiter, and whose payee is blocked for a while."""
    keys, code = stage.chain.keys, contract("UsdcLike")
    issuer, arbiter = Wallet(stage.node, keys[0]), Client(stage.node, stage.escrow, keys[7])
    token = str(issuer.transact(None, code.deployment("USD Coin", "USDC", "2")).contract_address)
    issuer.transact(token, code.call("mint", stage.funder.address, 50 * 10**6))
    deposit = stage.funder.deposit(token, "50", reference="march").id
    offer = replace(_offer(stage, "logo"), arbiter=arbiter.address, dispute_fee="1")
    job = stage.funder.lock(deposit, offer)
    stage.agent.claim(job)
    stage.verifier.verdict(job, "4")
    stage.agent.dispute(job)
    issuer.transact(token, code.call("setBlocked", stage.agent.address, True))
    arbiter.rule(job, "8")
    issuer.transact(token, code.call("setBlocked", stage.agent.address, False))
    stage.agent.collect(job)
    stage.funder.withdraw(deposit, "5")


def _meter(stage: Stage, budgets: Budgets, deposit: str) -> None:
    """A budget with a child, a refusal, two holds under review, and a claim."""
    job = stage.funder.lock(deposit, _offer(stage, "calls"))
    _finalize(stage)
    source = Source(job.chain, job.escrow)
    ask = metering_grant(stage.book, source, job.id, grantor=stage.agent.address, spender="user")
    root = budgets.desk.decide(ask).accepted().position
    child = budgets.share(root, "3", spender="child", key="share").position
    budgets.narrow(child, ceiling="2")
    meter = budgets.meter(child)
    with meter.call("1") as committed, meter.call("1") as released:
        pass  # no cost is reported, so both are retained
    with suppress(Denied), meter.call("1"):
        pass
    budgets.decide(Commit(committed.id))
    with stage.book.reading() as store:
        keys = state.founded(state.keyring(store))
        message = release_message(keys, state.hold(store, released.id))
    signatures = tuple(operator.signer.sign(message) for operator in stage.chain.keys[5:7])
    budgets.decide(Release(released.id, signatures))
    budgets.revoke(child)
    claim_metered(stage.book, budgets.desk, stage.agent, job)


def _hire(stage: Stage, budgets: Budgets, deposit: str) -> None:
    """The sender locks a job out of a hiring budget, and the job is paid."""
    funder, manager = stage.chain.keys[1], stage.chain.keys[8]
    escrow, limits = Escrow(stage.node, stage.escrow), GasLimits(daily_gas=10**18)
    sender = Sender(
        stage.book, escrow, manager, funders=[funder.address], limits=limits, keeper=False
    )
    stage.funder.appoint(deposit, manager.address)
    _finalize(stage)
    with stage.book.reading() as store:
        name = state.founded(state.keyring(store)).book
    mandate = Mandate(
        book=name,
        chain=escrow.chain,
        escrow=escrow.address,
        deposit=deposit,
        spender="boss",
        ceiling=20 * 10**6,
        expires=int(time.time()) + 90 * DAY,
        verifiers=(stage.verifier.address,),
        longest_job=30 * DAY,
    )
    ask = hiring_grant(stage.book, stage.node, mandate.signed(funder))
    job = sender.draft(deposit, _offer(stage, "hired"), folder=stage.folder / "jobs")
    sender.hire(budgets.desk.decide(ask).accepted().position, job, spender="boss")
    stage.agent.claim(job)
    stage.verifier.verdict(job, "all")
    for _ in "locked", "settled":
        _finalize(stage)
        sender.tick()


def _let_in(stage: Stage) -> None:
    """Two tokens and two readers, of which one each is taken back."""
    now, by, funder = int(time.time()), stage.key.address, stage.funder.address
    with stage.book.writing() as writer:
        for reader in stage.agent.address, stage.verifier.address:
            token, _ = credentials.issue(
                writer, "agent", reader, ["read"], expires=now + DAY, by=by, now=now
            )
            credentials.add_reader(writer, funder, reader, now)
        credentials.revoke(writer, token, by=by, now=now)
        credentials.remove_reader(writer, funder, reader, now)


def _finalize(stage: Stage) -> None:
    stage.chain.mine()
    stage.sync()


if __name__ == "__main__":
    write(FOLDER)
