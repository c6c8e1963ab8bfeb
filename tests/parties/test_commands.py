"""Each party's commands, as they are typed."""

import hashlib
import json
from pathlib import Path

import pytest

from claimbook import Agreement, Escrow
from claimbook.bridge.parties.times import HOUR

DISPUTABLE = "--verifier-fee 2 --arbiter {arbiter} --dispute-fee 5"
LOCK = "lock march --reference logo --beneficiary {agent} --amount 200 --verifier {verifier} "


def counters(run):
    shown = run("funder", "show march --json").json
    return [int(shown[name]) / 10**6 for name in ("paid", "refunded", "locked", "free")]


def test_a_job_is_locked_checked_claimed_judged_and_the_rest_withdrawn(world, run, lock):
    job = lock("--verifier-fee 1.50")
    Path("logo.svg").write_bytes(b"<svg/>")
    early = run("agent", f"check {job} --accept {{usdc}}")
    assert (early.status, "not final yet" in early.out) == (1, True)
    world.anvil.finalize()
    ready = run("agent", f"check {job} --accept {{usdc}}")
    assert (ready.status, "is paid in full" in ready.out) == (0, True)

    assert run("agent", f"claim {job} --amount 150 --result logo.svg").out == (
        "logo: claimed 150 USDC\n"
    )
    digest = "0x" + hashlib.sha256(b"<svg/>").hexdigest()
    assert digest in run(None, f"show {job}").out
    assert run("verifier", f"verdict {job} --award all").out == (
        "logo: judged and settled: 150 USDC sent to the beneficiary, "
        "1.50 USDC sent to the verifier, 50 USDC sent to the funder\n"
    )
    shown = run(None, f"show {job} --json").json
    assert (shown["state"], shown["award"], shown["result"]) == ("settled", "150000000", digest)

    assert "withdrew 8.50 USDC" in run("funder", "withdraw march 8.5").out
    assert "withdrew 90 USDC" in run("funder", "withdraw march").out
    assert run("funder", "withdraw march")[:2] == (0, "There is nothing to do.\n")
    assert counters(run) == [151.5, 148.5, 0, 0]
    assert (world.holds(world.agent), world.holds(world.funder)) == (150, 848.5)


def test_check_takes_the_escrow_from_the_agent_and_not_from_the_job_file(run, lock):
    job, trusted = lock(), run("agent", "deploy").out.strip()
    ran = run("agent", f"check {job} --accept {{usdc}} --escrow {trusted}")
    assert (ran.status, "is for escrow" in ran.err) == (2, True)


def test_a_dispute_is_ruled_on(world, run, lock):
    job = lock(DISPUTABLE)
    run("agent", f"claim {job}")
    assert "awarded 0 USDC, open to dispute" in run("verifier", f"verdict {job} --award none").out
    assert "only the funder or the beneficiary" in run("stranger", f"dispute {job}").err
    assert run("agent", f"dispute {job}").status == 0
    assert run(None, f"show {job} --json").json["state"] == "disputed"
    assert run("arbiter", f"rule {job} --award 120").status == 0
    held = [world.holds(each) for each in (world.agent, world.verifier, world.arbiter)]
    assert held == [120, 2, 5]


@pytest.mark.parametrize(("silence", "paid"), [("pays", 200), ("refunds", 0)])
def test_silence_means_what_was_chosen(world, run, lock, silence, paid):
    job = lock(f"--silence {silence}")
    run("agent", f"claim {job}")
    assert "its deadline has not passed (20" in run("stranger", f"expire {job}").err
    world.wait(73 * HOUR)
    assert "its deadline has passed" in run("verifier", f"verdict {job} --award all").err
    assert "never judged" in run("stranger", f"expire {job}").out
    assert world.holds(world.agent) == paid


def test_a_job_is_given_up(run, lock):
    assert "given up and settled: 200 USDC sent" in run("agent", f"give-up {lock()}").out
    assert counters(run) == [0, 200, 0, 100]


def test_a_blocked_payee_is_owed_and_collects_later(world, run, lock):
    job = lock("--claim-optional --verifier-fee 1")
    world.poke(world.usdc, "setBlocked", world.agent, True)
    assert "200 USDC owed to the beneficiary" in run("verifier", f"verdict {job} --award all").out
    assert "to collect   200 USDC to the beneficiary" in run(None, f"show {job}").out
    shown = run(None, f"show {job} --json").json
    assert (shown["last_step"]["kind"], shown["last_step"]["unpaid"]) == (
        "settled",
        ["beneficiary"],
    )
    assert shown["terms"]["claim_by"] == shown["agreement"]["claim_by"]
    refused = run("stranger", f"collect {job}")
    assert (refused.status, "may block a party" in refused.err) == (1, True)
    world.poke(world.usdc, "setBlocked", world.agent, False)
    assert "collected 200 USDC for the beneficiary" in run("stranger", f"collect {job}").out
    assert world.holds(world.agent) == 200


def test_a_manager_locks_a_child_until_removed(world, run, lock):
    parent = lock()
    assert "can spend all that is free" in run("funder", "appoint march {agent}").out
    assert "can spend all that is free" in run("funder", "appoint march {agent} --sign-only").err
    assert "can spend all that is free" in run("funder", "show march").out
    child = lock(f"--parent {parent} --beneficiary {{stranger}} --amount 30", "icon", by="agent")
    assert Agreement.read(child).parent == Agreement.read(parent).id
    assert counters(run) == [0, 0, 230, 70]
    assert "removed the manager" in run("funder", "appoint march none").out
    again = run("agent", LOCK.replace("march", "{march}") + "--deadline 1d --silence pays")
    assert "neither the deposit's funder nor manager" in again.err


def test_a_batch_goes_in_one_transaction_and_names_the_row_that_it_skips(world, run, lock):
    jobs = [lock("--amount 10", ref) for ref in ("a", "b", "c")]
    run("agent", "claim", *jobs[:2])
    ran = run("verifier", "verdict --award 4", *jobs)
    assert (ran.status, ran.err) == (1, "claimbook: c: refused: it has not been claimed\n")
    assert (world.sent_by(world.verifier), world.holds(world.agent)) == (1, 8)


def test_a_step_that_was_taken_is_no_error_but_another_one_is(world, run, lock):
    job = lock()
    for name, line in ("agent", "claim --amount 50"), ("verifier", "verdict --award 40"):
        statuses = [run(name, f"{line} --json {job}").json["rows"][0]["status"] for _ in range(2)]
        assert statuses == ["done", "repeated"]
        assert run(name, f"{line[:-1]} {job}").status == 1
    assert (world.sent_by(world.agent), world.sent_by(world.verifier)) == (1, 1)


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        (LOCK + "--deadline 3d", 2, "--silence"),
        (LOCK + "--silence pays", 2, "a job needs --deadline"),
        (LOCK + "--silence pays --deadline 30m", 2, "30m for the claim is under an hour"),
        (LOCK + "--silence pays --deadline 3d --verdict-window 59m", 2, "59m for the verdict"),
        (LOCK + "--silence pays --deadline 2020-01-01", 2, "has passed"),
        (LOCK + "--silence pays --deadline 01/02/2099", 2, "which is the day"),
        (LOCK + "--silence pays --deadline 3d --amount 0.0000001", 2, "only 6"),
        (LOCK + "--silence pays --deadline 3d --amount 301", 1, "has 300 USDC free"),
        (LOCK + "--silence pays --deadline 3d --verifier {agent}", 2, "cannot be the verifier"),
        (LOCK + "--silence pays --deadline 3d --dispute-fee 1", 2, "needs an arbiter"),
        (
            "deposit 701 --token {usdc} --reference april",
            1,
            "holds 700 USDC, and it takes 701 USDC",
        ),
        ("deposit 1 --token {usdc} --reference march", 1, "another token or amount"),
        ("deposit 1 --token {agent} --reference april", 2, "no ERC-20 token"),
        ("deposit 1 --token {usdc} --reference april --escrow {usdc}", 2, "not a Claimbook escrow"),
        ("withdraw march 301", 1, "has 300 USDC free, which is less than 301 USDC"),
        ("withdraw april", 1, "no deposit with the reference 'april'"),
        ("claim missing.json", 2, "cannot read missing.json"),
    ],
)
def test_a_refusal_is_a_sentence_and_leaves_nothing(world, run, line, status, cause):
    before = world.sent_by(world.funder)
    ran = run("funder", line)
    assert (ran.status, cause in ran.err) == (status, True), ran.err
    assert (world.sent_by(world.funder), list(Path().iterdir())) == (before, [])


def test_short_windows_can_be_allowed(lock):
    assert Agreement.read(lock("--verdict-window 5m --allow-short-windows")).verdict_window == 300


def test_a_party_without_ether_signs_and_anyone_sends(world, run, lock):
    job = lock("--beneficiary {gasless}")
    assert "has 0 ether" in run("gasless", f"claim {job}").err
    assert "only the beneficiary" in run("agent", f"claim {job} --sign-only").err
    signed = run("gasless", f"claim {job} --amount 70 --sign-only").out

    Path("step.json").write_text(signed.replace('"70000000"', '"80000000"'))
    assert "the signature is not" in run("stranger", "relay step.json").err
    Path("step.json").write_text(signed)
    (row,) = run("stranger", "relay step.json --json").json["rows"]
    assert (row["event"]["by"], row["event"]["amount"]) == (world.gasless, "70000000")


def test_a_signature_expires(world, run):
    Path("step.json").write_text(run("funder", "withdraw march 1 --sign-only --valid-for 2h").out)
    world.wait(3 * HOUR)
    assert "the signature expired at" in run("stranger", "relay step.json").err


def test_an_unsigned_step_is_never_sent_as_the_senders_own(world, run):
    bundle = run("funder", "appoint march {stranger} --sign-only").json
    bundle["calls"][0]["consent"] = None
    Path("step.json").write_text(json.dumps(bundle))
    assert run("funder", "relay step.json").status == 2
    assert run("funder", "show march --json").json["manager"] is None


def test_a_safe_executes_the_batches_and_show_follows_the_events(world, run):
    world.safe = "0x" + "5a" * 20
    world.anvil.call("anvil_impersonateAccount", world.safe)
    world.anvil.call("anvil_setBalance", world.safe, hex(10**18))
    world.poke(world.usdc, "mint", world.safe, 250 * 10**6)
    for name, line in {
        "deposit.json": "deposit 250 --token {usdc} --reference march",
        "lock.json": LOCK + "--deadline 3d --silence pays",
    }.items():
        ran = run(None, f"{line} --safe {name} --safe-address {{safe}} --json")
        batch = json.loads(Path(name).read_text())
        assert (batch["version"], batch["chainId"]) == ("1.0", "31337")
        for each in batch["transactions"]:
            sent = world.anvil.call("eth_sendTransaction", each | {"from": world.safe})
            while not world.anvil.call("eth_getTransactionReceipt", sent):
                world.anvil.call("evm_mine")
    assert "locked 200 USDC" in run(None, "show", ran.json["rows"][0]["file"]).out
    assert run(None, "show march --as {safe} --json").json["free"] == "50000000"
    assert world.ask(world.usdc, "allowance", world.safe, world.escrow) == 0


def test_a_keystore_deploys_and_its_key_is_never_shown(world, run, monkeypatch):
    monkeypatch.setenv("CLAIMBOOK_PASSWORD", "open sesame")
    assert run("agent", "key import agent.json").out.lower().strip() == world.agent
    kept = Path("agent.json").read_text()
    assert ("02" * 32 in kept, Path("agent.json").stat().st_mode & 0o077) == (False, 0)
    assert (run(None, "key new agent.json").status, Path("agent.json").read_text()) == (2, kept)

    deployed = run(None, "deploy --keystore agent.json --json").json
    assert Escrow(world.node, deployed["escrow"]).chain == deployed["chain"] == 31337
    monkeypatch.setenv("CLAIMBOOK_PASSWORD", "barley")
    assert "does not open" in run(None, "key address --keystore agent.json").err
    assert "set CLAIMBOOK_KEY" in run(None, "key address").err
