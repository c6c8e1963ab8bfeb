"""Budgets that are bound to money on chain, and the metered claim."""

from pathlib import Path

import pytest
from eth_account import Account

from claimbook import BadInput, Mandate, Refused, Source, claim_metered, metering_grant
from claimbook.bridge.abi import contract, to_hex
from claimbook.bridge.parties.agreements import hash_reference, job_file
from claimbook.bridge.terms import Consent
from claimbook.ledger.budgets.requests import SENDER, Dispatch, Grant, Hiring, Reconcile, Reserve
from worlds import sqlite_only


def spend(world, budget, held, cost=None):
    hold = world.budgets.decide(Reserve(budget, str(held), 60), by=world.agent).position
    world.budgets.decide(Dispatch(hold), by=world.agent)
    if cost is not None:
        world.budgets.decide(Reconcile(hold, str(cost)), by=world.agent)
    return hold


def test_many_calls_become_one_claim(world):
    job = world.client("funder").lock(world.march, world.offer())

    def bind(grantor=world.funder, **options):
        source = Source(job.chain, job.escrow)
        ask = metering_grant(world.book, source, job.id, grantor=grantor, spender="app", **options)
        return world.budgets.desk.decide(ask).accepted().position

    with pytest.raises(Refused, match="not be final"):
        bind()
    world.sync()
    with pytest.raises(Refused, match="only a party"):
        bind(world.stranger)
    with pytest.raises(Refused, match="exceed"):
        bind(ceiling="61")
    budget = bind()
    spend(world, budget, 800_000, 210_000)
    spend(world, budget, 800_000, 40_000)
    unknown = spend(world, budget, 800_000)

    with pytest.raises(Refused, match="beneficiary"):
        claim_metered(world.book, world.budgets.desk, world.client("funder"), job)
    agent = world.client("agent")
    assert claim_metered(world.book, world.budgets.desk, agent, job).rows[0].status == "done"
    world.budgets.decide(Reconcile(unknown, "1"), by=world.agent)
    assert claim_metered(world.book, world.budgets.desk, agent, job).rows[0].status == "repeated"
    assert agent.escrow.standing(job).claim == 250_000
    world.sync()


@sqlite_only
def test_a_mandate_serves_once_and_only_as_it_was_signed(world):
    signed = world.mandate().signed(world.keys["funder"])
    changes = {
        "ceiling": 10**9,
        "spender": world.stranger,
        "expires": signed.expires + 1,
        "calls": 7,
        "verifiers": (world.stranger,),
        "longest_job": 10**8,
        "nonce": "0x" + "11" * 32,
    }
    for name, value in changes.items():
        with pytest.raises(Refused, match="not signed by"):
            world.grant(signed.model_copy(update={name: value}))
    with pytest.raises(Refused, match="not signed by"):
        world.grant(signed.signed(world.keys["manager"]))
    with pytest.raises(Refused, match="another book"):
        world.grant(world.mandate(book="0x" + "22" * 32).signed(world.keys["funder"]))
    world.grant(signed)
    with pytest.raises(Refused, match="already made a budget"):
        world.grant(signed)


@sqlite_only
def test_a_mandate_names_a_spender_that_the_book_can_have(world):
    for name in "", "Two Words", "sender":
        with pytest.raises(BadInput, match="spender"):
            Mandate.of(world.mandate().model_dump() | {"spender": name}, "the mandate")
        unchecked = world.mandate().model_copy(update={"spender": name})
        with pytest.raises(BadInput, match=r"spender|the book's own"):
            world.grant(unchecked.signed(world.keys["funder"]))


@sqlite_only
def test_the_sender_does_not_take_the_books_word_for_a_mandate(world):
    place = 31337, world.escrow, world.march, world.funder
    unsigned = Hiring(*place, (world.verifier,), 10**7, "0x" + "33" * 32, "0x")
    asset, expires = world.budgets.show(world.budget).asset, int(world.now()) + 10**6
    grant = Grant(asset, "100000000", world.boss, SENDER, expires, None, unsigned)
    world.budget = world.budgets.decide(grant).position
    with pytest.raises(Refused, match="not signed by"):
        world.hire(world.sender())


@sqlite_only
def test_a_wallet_is_asked_by_erc_1271(world):
    # This wallet accepts one signature for each hash: the hash itself.
    wallet = "0x" + "77" * 20
    world.anvil.call("anvil_setCode", wallet, "0x60043560643514631626ba7e0260e01b5f5260205ff3")
    world.anvil.call("anvil_setBalance", wallet, hex(10**18))
    world.anvil.call("anvil_impersonateAccount", wallet)

    def execute(name, callee, *call):
        fields = {"from": wallet, "to": callee, "data": to_hex(contract(name).call(*call))}
        world.anvil.call("eth_sendTransaction", fields)
        world.sync()

    world.poke(world.usdc, "mint", wallet, 500)
    execute("UsdcLike", world.usdc, "approve", world.escrow, 500)
    execute("Escrow", world.escrow, "deposit", world.usdc, 500, hash_reference("x"), Consent())
    mandate = world.mandate(deposit=world.client("funder").escrow.deposit_id(wallet, "x"))
    digest = Account.sign_typed_data(b"\1" * 32, full_message=mandate.typed_data).message_hash
    accepted = mandate.model_copy(update={"signature": to_hex(bytes(digest))})
    with pytest.raises(Refused, match="manager"):
        world.grant(accepted)
    execute("Escrow", world.escrow, "appoint", mandate.deposit, world.manager, Consent())
    with pytest.raises(Refused, match="not signed by"):
        world.grant(mandate.signed(world.keys["stranger"]))
    assert world.budgets.show(world.grant(accepted)).grantor == wallet


@sqlite_only
def test_from_the_command_line(world, run):
    limits = f"--spender {world.boss} --verifier {world.verifier} --longest-job 7d --expires 30d"
    signed = run(f"mandate sign march 75 {limits} --book-id {run('mandate book-id')}", by="funder")
    Path("mandate.json").write_text(signed)
    past = f"mandate sign march 75 {limits} --expires 2020-01-01 --book-id 0x{'11' * 32}"
    assert "no hire" in run(past, by="funder", status=2)
    grant = "budget grant 1 --spender app --meter gate --expires 1d --decimals 2 --token"
    assert "6 decimals, not 2" in run(f"{grant} {world.usdc}", status=2)
    run(f"{grant} {world.stranger}")  # it states none
    world.budget = run("mandate grant mandate.json --json")["budget"]
    job, _ = world.hire(world.sender())
    world.sync()
    assert run("sender --once --json")["operations"][0]["state"] == "locked"

    file = job_file(Path("jobs"), job.deposit, job.reference)
    spend(
        world, run(f"meter bind {file} --spender app --ceiling 5 --json")["budget"], 9**6, 210_000
    )
    assert "fee cap" in run(f"meter claim {file} --max-fee 0.0000001", by="agent", status=3)
    assert "0.21 USDC" in run(f"meter claim {file}", by="agent")
