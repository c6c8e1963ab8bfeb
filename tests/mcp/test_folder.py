"""What it costs to find a job among many files."""

from unittest.mock import Mock

from claimbook import Agreement
from claimbook.bridge.parties.agreements import job_file
from claimbook.mcp.jobs import Agent, list_work
from claimbook.mcp.shapes import PageForm


def test_a_job_is_found_by_its_id_without_reading_the_other_files(world, monkeypatch):
    world.lock(reference="a first job")
    job = world.lock(reference="the last job")
    agent = Agent(world.client("funder"), [], None)
    monkeypatch.setattr(Agreement, "read", read := Mock(wraps=Agreement.read))
    assert agent.job(job.id) == job
    assert read.call_count == 1

    job_file(world.folder, job.deposit, job.reference).rename(
        world.folder / "order-202701040001.json"
    )
    assert agent.job(job.id) == job


def test_jobs_that_are_over_cost_a_list_of_work_nothing(world, tmp_path, monkeypatch):
    def listed():
        return {each.id for each in list_work(agent, PageForm()).items}

    client = world.client("agent", folder=tmp_path)
    agent = Agent(client, [], None)
    *over, undone, live = (world.lock(folder=tmp_path) for _ in range(4))
    world.lock(folder=tmp_path, beneficiary=world.stranger)
    client.give_up(over)
    listed()
    world.wait(1)
    world.mine()
    snapshot = world.anvil.call("evm_snapshot")
    client.give_up(undone)
    assert listed() == listed() == {live.id}
    world.anvil.call("evm_revert", snapshot)
    assert listed() == {undone.id, live.id}

    monkeypatch.setattr(Agreement, "read", read := Mock(wraps=Agreement.read))
    monkeypatch.setattr(client.escrow, "look_up", look_up := Mock(wraps=client.escrow.look_up))
    assert listed() == {undone.id, live.id}
    assert (read.call_count, len(look_up.call_args.args[0])) == (2, 2)

    other = world.lock()
    job_file(tmp_path, undone.deposit, undone.reference).write_text(other.model_dump_json())
    job_file(tmp_path, live.deposit, live.reference).unlink()
    assert listed() == {other.id}
