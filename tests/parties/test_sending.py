"""What goes wrong between a party and the chain: no fault pays twice, or passes for success."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from eth_account.typed_transactions import TypedTransaction
from hexbytes import HexBytes

from claimbook import Agreement, BadInput, Refused, Unknown, Wallet
from claimbook.bridge.abi import contract, to_hex
from claimbook.bridge.parties.money import authorization_domain
from node_faults import answers, first, on, when
from proxy import HangUp, RpcError

SEND = "eth_sendRawTransaction"
LOCK = (
    "lock march --reference logo --beneficiary {agent} --amount 100 --deadline 3d "
    "--verifier {verifier} --silence pays"
)
REQUESTS = [
    pytest.param("deposit 50 --token {usdc} --reference april", 650, 300, id="deposit"),
    pytest.param(LOCK, 700, 200, id="lock"),
    pytest.param("withdraw march 40", 740, 260, id="withdraw"),
]


def money(world):
    return world.holds(world.funder), world.client("funder").escrow.deposit(world.march).free / 1e6


@pytest.mark.parametrize(("line", "held", "free"), REQUESTS)
def test_a_command_repeated_after_a_timeout_acts_once(world, run, line, held, free):
    before = world.sent_by(world.funder)
    world.anvil.call("evm_setAutomine", False)
    for _ in range(2):  # the second time, the first is still under way
        ran = run("funder", f"{line} --timeout 0s")
        assert (ran.status, "the outcome is unknown" in ran.err) == (3, True)
    world.wait(360)
    world.anvil.call("evm_setAutomine", True)

    assert run("funder", f"{line} --json").json["rows"][0]["status"] == "repeated"
    assert (money(world), world.sent_by(world.funder)) == ((held, free), before + 1)


@pytest.mark.parametrize(("line", "held", "free"), REQUESTS)
def test_a_transaction_that_turns_up_after_its_retry_does_nothing(
    world, run, faulty, line, held, free
):
    withheld = []
    faulty.faults = [on(SEND, lambda call, _: withheld.append(call.params[0]))]
    assert run("funder", f"{line} --timeout 0s --rpc {faulty.url}").status == 3
    world.poke(world.usdc, "mint", world.agent, 1, by="funder")
    assert run("funder", line).status == 0

    data = TypedTransaction.from_bytes(HexBytes(withheld[0])).as_dict()["data"]
    with contextlib.suppress(Refused):
        Wallet(world.node, world.keys["funder"]).transact(world.escrow, bytes(data))
    assert money(world) == (held, free)


def test_two_withdrawals_with_known_outcomes_are_two(world):
    for _ in range(2):
        world.client("funder").withdraw("march", "40")
    assert money(world) == (780, 220)


def test_a_withdrawal_that_never_went_out_is_not_taken_for_a_later_one(world, run, faulty):
    faulty.faults = [on(SEND, answers("0x"))]
    assert run("funder", f"withdraw march 10 --timeout 0s --rpc {faulty.url}").status == 3
    for amount in 20, 10:
        run("funder", f"withdraw march {amount}")
    assert (money(world), list(Path("jobs").iterdir())) == ((730, 270), [])


@pytest.mark.usefixtures("_idle_time")
def test_a_dropped_transaction_is_sent_again_as_the_same_bytes(world, faulty):
    sent = []

    def drop_the_first(call, forward):
        sent.append(call.params[0])
        return forward(call) if len(sent) > 1 else "0x"

    faulty.faults = [on(SEND, drop_the_first)]
    world.client("funder", faulty.url, timeout=3).lock("march", world.offer())
    assert (len(sent), len(set(sent)), money(world)) == (2, 1, (700, 100))


@pytest.mark.parametrize("failure", [HangUp(), RpcError(-32000, "nonce too low")])
def test_a_send_that_fails_after_arriving_is_not_sent_anew(world, faulty, failure):
    def arrive_and_fail(call, forward):
        forward(call)
        raise failure

    before = world.sent_by(world.funder)
    faulty.faults = [on(SEND, arrive_and_fail)]
    (row,) = world.client("funder", faulty.url).withdraw("march", "40").rows
    assert (row.status, world.sent_by(world.funder)) == ("done", before + 1)


def test_a_nonce_that_another_program_took_is_given_up(world, faulty):
    stale = hex(world.sent_by(world.funder) - 1)
    faulty.faults = [on("eth_getTransactionCount", first(4, answers(stale)))]
    world.client("funder", faulty.url).withdraw("march", "40")
    assert (faulty.calls[SEND], money(world)) == (2, (740, 260))


def test_threads_share_a_key(world):
    def lock(number):
        return world.client("funder").lock("march", world.offer(f"job {number}", amount="10"))

    before = world.sent_by(world.funder)
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lock, range(6)))
    assert (money(world), world.sent_by(world.funder)) == ((700, 240), before + 6)


def test_a_job_file_is_never_replaced(world, run, lock):
    job = Path(lock())
    written = job.read_text()
    for change, field in ("--amount 99", "amount"), ("--amount 200 --deadline 4d", "claim by"):
        assert f"has this reference with another {field}" in run("funder", f"{LOCK} {change}").err
    assert job.read_text() == written
    elsewhere = run("funder", f"{LOCK} --jobs elsewhere")
    assert ("locked already" in elsewhere.err, Path("elsewhere").exists()) == (True, False)


def test_of_two_runs_at_once_only_the_one_that_wrote_the_job_file_locks(world, faulty):
    reading = to_hex(contract("Escrow").member("allocations").topic[:4])

    def the_other_run_writes(call, forward):
        if call.params[0]["data"].startswith(reading):
            world.client("funder").plan.lock("march", [world.offer()])
        return forward(call)

    faulty.faults = [on("eth_call", the_other_run_writes)]
    with pytest.raises(BadInput, match="File exists"):
        world.client("funder", faulty.url).lock("march", world.offer())
    assert money(world) == (700, 300)


def test_the_job_file_is_there_before_the_lock_is_sent(world):
    def deliver(call):
        (file,) = Path("jobs").iterdir()
        raise Unknown(f"it carries {call.jobs == (Agreement.read(file).job,)}")

    with pytest.raises(Unknown, match="it carries True"):
        world.client("funder", courier=SimpleNamespace(deliver=deliver)).lock(
            "march", world.offer()
        )


def test_a_successful_receipt_without_the_event_is_no_success(world):
    wallet = Wallet(world.node, world.keys["stranger"])
    idle = SimpleNamespace(deliver=lambda _: wallet.transact(world.agent, b"").transaction_hash)
    with pytest.raises(Unknown, match="no event"):
        world.client("funder", courier=idle).lock("march", world.offer())


def test_a_hash_that_is_no_transactions_is_settled_by_the_escrow(world):
    def deliver(call):
        Wallet(world.node, world.keys["stranger"]).deliver(call)
        return "0x" + "ab" * 32

    world.client("funder", courier=SimpleNamespace(deliver=deliver)).lock("march", world.offer())
    assert money(world) == (700, 100)


def test_a_row_that_goes_stale_on_the_way_is_reported(world):
    funder, agent = world.client("funder"), world.client("agent")
    offers = [world.offer(name, amount="10", claim_optional=True) for name in "ab"]
    jobs, _ = funder.lock_many("march", offers)

    def deliver(call):
        agent.give_up(jobs[0])
        return Wallet(world.node, world.keys["stranger"]).deliver(call)

    report = world.client("verifier", courier=SimpleNamespace(deliver=deliver)).verdict(jobs, "all")
    assert [row.status for row in report.rows] == ["refused", "done"]
    assert report.refused[0].text == "it is settled"


@pytest.mark.parametrize("version", ["1", "2", "2.2"])
def test_a_deposit_by_authorization_needs_no_ether(world, version):
    token = world.create("UsdcLike", "USDC", "USDC", version)
    world.poke(token, "mint", world.gasless, 5 * 10**6)
    sponsor = Wallet(world.node, world.keys["stranger"])
    assert world.client("gasless", courier=sponsor).deposit(token, "5", reference="a").free == 5e6


def test_a_domain_that_does_not_match_falls_back_to_approve(world, faulty):
    separator = to_hex(contract("UsdcLike").call("DOMAIN_SEPARATOR"))
    asked = lambda call: call.method == "eth_call" and call.params[0]["data"] == separator  # noqa: E731
    faulty.faults = [when(asked, answers("0x" + "11" * 32))]
    funder, before = world.client("funder", faulty.url), world.sent_by(world.funder)
    assert authorization_domain(funder.escrow.node, world.usdc) is None
    assert funder.deposit(world.usdc, "5", reference="april").free == 5 * 10**6
    assert world.sent_by(world.funder) == before + 2


def test_approval_is_exact_and_goes_through_zero(world):
    world.poke(world.odd, "approve", world.escrow, 1, by="funder", abi="OddToken")
    world.poke(world.odd, "setFault", 1, "0x" + "00" * 20, abi="OddToken")  # no return value
    for _ in range(2):
        funds = world.client("funder").deposit(world.odd, "0.5", reference="odd")
        allowed = world.ask(world.odd, "allowance", world.funder, world.escrow)
        assert (funds.free, allowed) == (5e17, 0)


def test_a_token_that_takes_a_fee_is_refused_in_words(world):
    world.poke(world.odd, "setFault", 7, "0x" + "00" * 20, abi="OddToken")
    with pytest.raises(Refused, match="did not deliver the exact amount"):
        world.client("funder").deposit(world.odd, "1", reference="odd")


def test_a_copied_authorization_that_lands_first_makes_the_same_deposit(world):
    def deliver(call):
        world.client("stranger").relay([call])
        return Wallet(world.node, world.keys["agent"]).deliver(call)

    funder = world.client("funder", courier=SimpleNamespace(deliver=deliver))
    assert funder.deposit(world.usdc, "50", reference="april").free == 50 * 10**6
    assert world.holds(world.funder) == 650


def test_an_account_with_delegated_code_signs_with_its_key(world):
    world.anvil.call("anvil_setCode", world.gasless, "0xef0100" + world.odd[2:])
    job = world.client("funder").lock("march", world.offer(beneficiary=world.gasless))
    sponsor = Wallet(world.node, world.keys["stranger"])
    assert world.client("gasless", courier=sponsor).claim(job).rows[0].event.by == world.gasless
