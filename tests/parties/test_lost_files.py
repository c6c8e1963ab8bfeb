"""A job whose file is lost can be shown and moved on, and is never passed off as its agreement."""

from pathlib import Path

import pytest

from claimbook import Agreement, Escrow, Unavailable, recover
from claimbook.bridge.parties.times import HOUR
from node_faults import each_log, pruned_receipts, pruned_state, range_limit


def lose(file):
    job = Agreement.read(file)
    Path(file).unlink()
    return job


def test_a_funder_finds_the_job_by_its_reference_and_is_refunded(world, run, lock):
    job = lose(lock("--task Draw"))
    shown = run("funder", "show march --job logo --json").json
    assert (shown["id"], shown["agreement"]) == (job.id, None)
    assert shown["terms"]["agreement"] == job.hash
    assert "agreement    not at hand" in run(None, f"show {job.id}").out
    world.wait(73 * HOUR)
    assert "200 USDC sent to the funder" in run("stranger", f"expire {job.id}").out


def test_every_step_works_by_id_on_a_node_that_gives_one_block_at_a_time(world, run, lock, faulty):
    job = lose(lock("--arbiter {arbiter}"))
    lock(f"--amount 5 --parent {job.id}", "child")
    faulty.faults = [range_limit(1), pruned_state()]
    steps = {"agent": "claim --amount 90", "verifier": "verdict --award all", "funder": "dispute"}
    for name, step in (steps | {"arbiter": "rule --award 12.50"}).items():
        world.anvil.call("anvil_mine", 7, 60)
        assert run(name, f"{step} {job.id} --rpc {faulty.url}").status == 0
    assert world.holds(world.agent) == 12.5


def test_the_locks_transaction_serves_on_a_node_without_old_logs(world, faulty):
    jobs, report = world.client("funder").lock_many("march", [world.offer()])
    world.client("agent").claim(jobs)
    faulty.faults = [pruned_receipts(before=report.rows[0].event.provenance.block + 1)]
    escrow = Escrow(faulty.url, world.escrow)
    transaction = report.rows[0].event.provenance.transaction
    with pytest.raises(Unavailable, match="ID@TRANSACTION"):
        recover(escrow, jobs[0].id)
    assert recover(escrow, transaction).job == jobs[0].job


def test_a_batchs_transaction_names_no_job_by_itself(world, run):
    offers = [world.offer(name, amount="10") for name in "ab"]
    jobs, report = world.client("funder").lock_many("march", offers)
    transaction = report.rows[0].event.provenance.transaction
    assert "locked 2 jobs" in run("agent", f"give-up {transaction}").err
    (row,) = run("agent", f"give-up {jobs[1].id}@{transaction} --json").json["rows"]
    assert (row["id"], row["status"]) == (jobs[1].id, "done")


def test_terms_that_a_node_altered_are_not_believed(world, lock, faulty):
    job, (agent, stranger) = lose(lock()), (world.agent[2:], world.stranger[2:])
    faulty.faults = [each_log(lambda log: {"data": log["data"].replace(agent, stranger)})]
    with pytest.raises(Unavailable):
        recover(Escrow(faulty.url, world.escrow), job.id)


def test_an_unknown_id_is_refused_and_an_id_needs_its_escrow(run, monkeypatch):
    assert "is no job of this escrow" in run("funder", "expire 0x" + "12" * 32).err
    monkeypatch.delenv("CLAIMBOOK_ESCROW")
    assert "give --escrow" in run("funder", "expire 0x" + "12" * 32).err
