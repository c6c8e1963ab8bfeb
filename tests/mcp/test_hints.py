"""Every tool is called twice, and its hints are held against the chain, the book and the folder."""

from typing import NamedTuple

import pytest

from claimbook import Agreement
from claimbook.service.client import Remote

SHORT = {"verdict_window": "1s", "allow_short_windows": True}


class Traces(NamedTuple):
    blocks: int
    records: list
    notes: list
    files: set
    stakes: tuple
    """Where the job is, and what the deposits have free. Nobody can put these back."""


@pytest.fixture(scope="module")
def model(served):
    """An agent that is offered every tool."""
    served.own = served.fund("own", by="agent").id
    line = "--rpc {rpc} --escrow {escrow} --accept {usdc} --service {url} --hire-from own"
    with served.model(line, key=served.secrets["agent"]) as model:
        yield model


def traces(world, job):
    height, escrow = world.height(), world.client("agent").escrow
    with world.book.reading() as store:
        notes = store.query("SELECT * FROM note")
    free = [escrow.deposit(each).free for each in (world.march, world.own)]
    stakes = escrow.standing(job).state, *free
    return Traces(height, world.records(), notes, set(world.folder.iterdir()), stakes)


def locked(world):
    return world.lock(), {}


def for_claim(world):
    return world.lock(), {"amount": "5", "result": "In the post."}


def decided(world):
    job = world.lock(arbiter=world.arbiter)
    world.client("agent").claim(job)
    world.client("verifier").verdict(job, "none")
    return job, {}


def never_judged(world):
    job = world.lock(**SHORT)
    world.client("agent").claim(job)
    world.wait(2)
    return job, {}


def owed(world):
    job = world.lock()
    world.client("agent").claim(job)
    world.poke(world.usdc, "setBlocked", world.agent, True)
    world.client("verifier").verdict(job, "all")
    world.poke(world.usdc, "setBlocked", world.agent, False)
    return job, {}


def for_reserve(world):
    return world.lock(), {"budget": world.budget(world.agent), "amount": "1", "request_key": "one"}


def for_hire(world):
    offer = world.offer(beneficiary=world.stranger)
    return world.lock(), offer | {"budget": world.mandate(world.agent)}


CASES = {
    "list_work": locked,
    "show_job": locked,
    "check_job": locked,
    "claim": for_claim,
    "give_up": locked,
    "dispute": decided,
    "expire": never_judged,
    "collect": owed,
    "hire_from_deposit": lambda world: (world.lock(), world.offer(beneficiary=world.stranger)),
    "list_budgets": locked,
    "show_budget": lambda world: (world.lock(), {"budget": world.budget(world.agent)}),
    "reserve": for_reserve,
    "hire": for_hire,
}


def test_every_tool_has_a_case_and_both_schemas(model):
    assert list(model.tools) == list(CASES)
    for tool in model.tools.values():
        assert tool.input_schema["additionalProperties"] is False
        assert tool.output_schema["required"]


@pytest.mark.parametrize("name", CASES)
def test_the_hints_are_true(served, model, name):
    tool, (job, arguments) = model.tools[name], CASES[name](served)
    if "job" in tool.input_schema["properties"]:
        arguments["job"] = job.id
    before = traces(served, job)
    model(name, **arguments)
    once = traces(served, job)
    model(name, **arguments)
    twice = traces(served, job)

    assert tool.annotations.read_only_hint == (once == before)
    assert tool.annotations.destructive_hint == (once.stakes != before.stakes)
    assert tool.annotations.idempotent_hint == (twice == once)


def test_a_hire_from_a_deposit_reaches_its_beneficiary_and_stays_within_it(served, model):
    parent, offer = served.lock(), served.offer(beneficiary=served.stranger)
    model("list_work")  # so that the service's view of the chain is from before the hire
    hired = model("hire_from_deposit", parent=parent.id, **offer)
    job = Remote(served.url, key=served.keys["stranger"]).agreement(hired["job"]["id"])
    assert (hired["shared"], job.deposit, job.parent) == (True, served.own, parent.id)
    assert Agreement.read(served.folder / hired["file"]) == job

    other = served.offer(beneficiary=served.stranger)
    assert "deposit: Extra" in model.fails("hire_from_deposit", deposit=served.march, **other)
    said = model.fails("hire_from_deposit", **other | {"amount": "10000"})
    assert said.startswith("refused: locking takes 10000")
