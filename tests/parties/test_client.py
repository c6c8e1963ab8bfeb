"""The Python client: signed steps, calls as JSON, agreements, and the agent's check."""

import json
from decimal import Decimal
from typing import get_args

import pytest
from eth_utils import keccak

from claimbook import Agreement, BadInput, Call, Escrow, Refused, State, Units, Wallet
from claimbook.bridge.abi import contract
from claimbook.bridge.parties import sentences, views
from claimbook.bridge.parties.agreements import job_file
from claimbook.bridge.parties.calls import Function
from claimbook.bridge.parties.times import HOUR
from node_faults import fails, finalized, pruned_state, range_limit
from proxy import RpcError


def test_every_function_can_be_signed_and_survives_json(world):
    carried = []

    class Relay:
        def deliver(self, call):
            carried.append(Call.from_json(json.loads(json.dumps(call.to_json()))))
            assert carried[-1] == call
            return Wallet(world.node, world.keys["stranger"]).deliver(carried[-1])

    names = "funder", "agent", "verifier", "arbiter"
    funder, agent, verifier, arbiter = (world.client(name, courier=Relay()) for name in names)
    funder.deposit(world.usdc, "1", reference="by authorization")
    funder.deposit(world.odd, "1", reference="by approval")
    funder.appoint("march", world.agent)
    funder.withdraw("march", "1")
    job = funder.lock("march", world.offer(arbiter=world.arbiter))
    children = [world.offer(name, amount="5") for name in "ab"]
    (dropped, late), _ = agent.lock_many(world.march, children, parent=job)
    agent.give_up(dropped)
    agent.claim(job, result=b"the work")
    verifier.verdict(job, "all")
    funder.dispute(job)
    world.poke(world.usdc, "setBlocked", world.agent, True)
    arbiter.rule(job, "12.5")
    world.poke(world.usdc, "setBlocked", world.agent, False)
    agent.collect(job)
    world.wait(73 * HOUR)
    funder.expire(late)

    assert {call.function for call in carried} == set(get_args(Function))
    assert (world.holds(world.agent), world.sent_by(world.agent)) == (12.5, 0)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"amount": "200000000"', '"amount": 200000000'),
        ('"amount": "200000000"', '"amount": "-1"'),
        ('"amount": "200000000"', f'"amount": "{2**256}"'),
        ('"silencePays": true', '"silencePays": "true"'),
        ('"claimBy"', '"claim_by"'),
        ('"ref": "0x', '"ref": "0x00'),
        ('"function": "lock"', '"function": "isolatedTransfer"'),
    ],
)
def test_a_malformed_call_is_bad_input(world, old, new):
    _, (call,) = world.client("funder").plan.lock("march", [world.offer()])
    with pytest.raises(BadInput):
        Call.from_json(json.loads(json.dumps(call.to_json()).replace(old, new)))


def test_an_amount_is_never_a_bare_number(world):
    token = world.client("funder").escrow.token(world.usdc)
    assert {token.units(each) for each in ("12.50", Decimal("1.25E+1"), Units(12_500_000))} == {
        12_500_000
    }
    for amount in 12, 12.5, Decimal("NaN"), Units(-1):
        with pytest.raises(BadInput):
            token.units(amount)


def test_the_chain_holds_the_canonical_hash_and_no_words(world):
    offer = world.offer("invoice for Zoë", task="Draw a logo")
    funder = world.client("funder")
    (job,), (call,) = funder.plan.lock("march", [offer])
    document = json.loads(job_file(funder.plan.folder, job.deposit, job.reference).read_text())
    canonical = json.dumps(document, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    assert keccak(text=canonical) in call.data
    assert b"invoice" not in call.data
    assert b"logo" not in call.data
    (other,), _ = world.client("funder", folder="other").plan.lock("march", [offer])
    assert (other.id, other.hash != job.hash) == (job.id, True)


def test_no_reference_leads_out_of_the_folder(world, tmp_path):
    names = "../../up", "/etc/passwd", "A", "a", "数据"
    assert len(files := {job_file(tmp_path, world.march, name) for name in names}) == len(names)
    assert {file.parent for file in files} == {tmp_path}


def test_every_revert_of_the_escrow_has_a_sentence():
    at_deployment = {"InvalidShortString", "StringTooLong"}
    for error in contract("Escrow").abi:
        if error.type == "error" and error.name not in {"NothingDone", *at_deployment}:
            data = error.topic[:4] + bytes(32 * len(error.inputs))
            assert "may be paused" not in sentences.revert(data, None), error.name


def problems(world, job, name="agent", node=None, **accepted):
    return "; ".join(
        world.client(name, node).check(job, **{"tokens": [world.usdc]} | accepted).problems
    )


def test_check_names_each_reason_not_to_start(world):
    funder = world.client("funder")
    (job,), calls = funder.plan.lock("march", [world.offer()])
    assert problems(world, job) == "nothing is locked for it"
    funder.send(calls)
    world.anvil.finalize()
    assert problems(world, job) == ""
    assert "not you" in problems(world, job, "stranger")
    assert "its token" in problems(world, job, tokens=[world.odd])
    assert "its verifier" in problems(world, job, judges=[world.arbiter])
    for change in {"task": "Less"}, {"amount": job.amount + 1}, {"silence": "refunds"}:
        assert "does not match" in problems(world, job.model_copy(update=change))
    with pytest.raises(BadInput, match="is for chain 1,"):
        problems(world, job.model_copy(update={"chain": 1}))
    world.wait(73 * HOUR)
    assert "deadline passed" in problems(world, job)
    funder.expire(job)
    assert "settled already" in problems(world, job)


def test_check_sees_an_agreement_that_names_another_token_than_its_deposit(world):
    funder = world.client("funder")
    funder.deposit(world.odd, "200", reference="odd")
    (honest,), (call,) = funder.plan.lock("odd", [world.offer()])
    job = Agreement.of(honest.model_dump() | {"token": world.usdc, "amount": 10**6}, "the job")
    funder.send([Call(call.chain, call.escrow, "lock", (job.terms, (job.job,)))])
    world.anvil.finalize()
    assert funder.escrow.standing(job).state is State.LOCKED
    assert problems(world, job) == "what is locked does not match the job file"


def test_check_sees_a_token_that_shrank_and_a_funder_who_judges(world):
    funder = world.client("funder")
    funder.deposit(world.odd, "200", reference="odd")
    job = funder.lock("odd", world.offer(verifier=world.funder))
    world.poke(world.odd, "rebase", world.escrow, 1, abi="OddToken")
    check = world.client("agent").check(job, tokens=[world.odd])
    assert (bool(check), check.funded, check.funder_judges) == (False, False, True)


def test_check_waits_for_finality_on_a_node_without_old_state(world, faulty):
    faulty.faults = [pruned_state()]
    job = world.client("funder").lock("march", world.offer())
    assert problems(world, job, node=faulty.url) == "its lock is not final yet"
    world.wait(36)
    assert problems(world, job, node=faulty.url) == "its lock is not final yet"
    world.anvil.finalize()
    assert problems(world, job, node=faulty.url) == ""
    faulty.faults = [finalized(fails(RpcError(-32602, "unknown block tag")))]
    assert problems(world, job, node=faulty.url) == "its lock is not final yet"


def test_show_finds_the_last_step_on_a_node_that_gives_one_block_at_a_time(world, faulty):
    faulty.faults = [range_limit(1), pruned_state()]
    job = world.client("funder").lock("march", world.offer())
    world.client("agent").claim(job, result="ab" * 32)
    world.anvil.call("anvil_mine", 40, 60)
    escrow = Escrow(faulty.url, world.escrow)
    assert views.job_as_json(escrow, job)["result"] == "0x" + "ab" * 32
    world.client("verifier").verdict(job, "0")
    world.anvil.call("anvil_mine", 5, 0)
    assert views.job_as_json(escrow, job)["award"] == "0"


def test_a_step_that_cannot_be_done_raises(world):
    job = world.client("funder").lock("march", world.offer())
    with pytest.raises(Refused, match="the claim is more than the job's amount"):
        world.client("agent").claim(job, "200.000001")
