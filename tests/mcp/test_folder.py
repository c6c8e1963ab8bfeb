"""What it costs to find a job among many files."""

from unittest.mock import Mock

from claimbook import Agreement
from claimbook.bridge.parties.agreements import job_file
from claimbook.mcp.jobs import Agent


def test_a_job_is_found_by_its_id_without_reading_the_other_files(world, monkeypatch):
    world.lock(reference="a first job")
    job = world.lock(reference="the last job")
    agent = Agent(world.client("funder"), [], None)
    monkeypatch.setattr(Agreement, "read", read := Mock(wraps=Agreement.read))
    assert agent.job(job.id) == job
    assert read.call_count == 1

    job_file(world.jobs, job.deposit, job.reference).rename(world.jobs / "order-202701040001.json")
    assert agent.job(job.id) == job
