"""What a funder can arrange against an agent or a judge, and wallets that are more than a key."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from eth_account import Account

from claimbook import Agreement, Call, Refused, State, Wallet, typed_data
from claimbook.bridge.abi import checksummed, to_hex


def test_a_signed_verdict_never_covers_a_job_that_it_was_refused_for(world):
    offers = [world.offer(name, amount="10") for name in "ab"]
    jobs, _ = world.client("funder").lock_many("march", offers)
    agent, seen = world.client("agent"), []
    agent.claim(jobs[0])

    def deliver(call):
        seen.append(call)
        return Wallet(world.node, world.keys["stranger"]).deliver(call)

    report = world.client("verifier", courier=SimpleNamespace(deliver=deliver)).verdict(jobs, "all")
    assert [row.status for row in report.rows] == ["done", "refused"]
    agent.claim(jobs[1])
    agent.relay(seen)  # the signature is public by now
    assert (agent.escrow.standing(jobs[1]).state, world.holds(world.agent)) == (State.CLAIMED, 10)


@pytest.mark.parametrize("later", ["--sign-only", "--safe safe.json --safe-address {verifier}"])
def test_a_step_for_later_holds_no_refused_row(run, lock, later):
    jobs = [lock("--amount 10", ref) for ref in "ab"]
    run("agent", "claim", jobs[0])
    ran = run("verifier", f"verdict --award all {later}", *jobs)
    assert (ran.status, ran.out, "has not been claimed: leave it out" in ran.err) == (1, "", True)
    assert not Path("safe.json").exists()


@pytest.mark.parametrize(
    ("terms", "problem", "leave"),
    [
        ("--arbiter {stranger}", "its arbiter", "--trust {stranger}"),
        ("--verdict-window 1s", "only 1s for the verdict", "--allow-short-windows"),
    ],
)
def test_check_sees_a_way_round_the_trusted_verifier(world, run, lock, terms, problem, leave):
    job = lock(f"--silence refunds --allow-short-windows {terms}")
    world.anvil.finalize()
    ran = run("agent", line := f"check {job} --accept {{usdc}} --trust {{verifier}}")
    assert (ran.status, problem in ran.out) == (1, True)
    assert run("agent", f"{line} {leave}").status == 0


def test_amounts_are_in_the_deposits_token_whatever_the_job_file_names(world, run):
    funder = world.client("funder")
    funder.deposit(world.odd, "200", reference="odd")
    (honest,), (call,) = funder.plan.lock("odd", [world.offer()])
    job = Agreement.of(honest.model_dump() | {"token": world.usdc}, "the job")
    funder.send([Call(call.chain, call.escrow, "lock", (job.terms, (job.job,)))])
    Path("job.json").write_text(json.dumps(job.model_dump(mode="json")))
    shown = run(None, "show job.json").out
    assert ("USDC" in shown, "on other terms than this file's" in shown) == (False, True)
    assert world.client("agent").claim(job, "10").rows[0].event.fact.amount == 10 * 10**18


def test_the_users_escrow_comes_before_the_job_files(run, lock, monkeypatch):
    job, trusted = lock(), run("agent", "deploy").out.strip()
    for command in "show", "claim":
        assert "is for escrow" in run("agent", f"{command} {job} --escrow {trusted}").err
    monkeypatch.delenv("CLAIMBOOK_ESCROW")
    assert "on the job file's word" in run(None, f"show {job}").out
    assert run("agent", f"claim {job}").status == 0


def test_an_erc_1271_wallet_claims_by_its_owners_signature(world):
    wallet, twin = (world.create("OwnedWallet", world.gasless) for _ in range(2))
    job = world.client("funder").lock("march", world.offer(beneficiary=wallet))
    relayer = world.client("stranger")
    (call,), expiry = relayer.plan.claim(job), relayer.escrow.now() + 3600

    def claim(address, name):
        signature = world.keys[name].sign(typed_data(call, address, expiry))
        signed = call.with_signature(checksummed(address), expiry, signature)
        return relayer.relay([signed]).rows[0]

    assert "the signature is not" in claim(wallet, "agent").text
    assert "only the beneficiary" in claim(twin, "gasless").text
    assert claim(wallet, "gasless").event.by == wallet
    world.client("verifier").verdict(job, "all")
    assert world.holds(wallet) == 200


def test_an_eip_7702_account_signs_with_its_key_and_sends_its_own_steps(world):
    delegate = checksummed(world.create("OwnedWallet", world.stranger))
    leave = {"chainId": 31337, "address": delegate, "nonce": 0}
    fields = {"chainId": 31337, "to": delegate, "nonce": world.sent_by(world.stranger)}
    fields |= {"gas": 200_000, "maxFeePerGas": 10**10, "maxPriorityFeePerGas": 1}
    fields |= {"authorizationList": [Account.sign_authorization(leave, bytes([2]) * 32)]}
    raw = world.keys["stranger"].sign_transaction(fields)
    world.anvil.call("eth_sendRawTransaction", to_hex(raw))
    Wallet(world.node, world.keys["stranger"]).catch_up()
    code = world.anvil.call("eth_getCode", world.agent, "latest")
    assert (raw[0], code) == (4, "0xef0100" + delegate[2:].lower())

    offers = [world.offer(name, amount="10") for name in "ab"]
    (signed, sent), _ = world.client("funder").lock_many("march", offers)
    sponsored = world.client("agent", courier=Wallet(world.node, world.keys["stranger"]))
    assert sponsored.claim(signed).rows[0].event.by == world.agent
    assert world.client("agent").claim(sent).rows[0].event.by == world.agent
    with pytest.raises(Refused, match="is claimed"):
        sponsored.give_up(sent)


def test_a_job_file_that_says_two_things_is_refused(run, lock):
    job = Path(lock("--task Anything"))
    job.write_text(job.read_text().replace("{", '{"task": "A logo",', 1))
    ran = run("agent", f"check {job} --accept {{usdc}}")
    assert (ran.status, "gives 'task' twice" in ran.err) == (2, True)
