"""Which tools there are. A model is shown none that its configuration could not serve.

This only tidies the list: the escrow and the service decide each call.
"""

from dataclasses import replace
from pathlib import Path

from claimbook.ledger.errors import BadInput
from claimbook.mcp import budgets, hiring, jobs
from claimbook.mcp.jobs import Agent
from claimbook.mcp.server import Tool
from claimbook.service.answers import About, EscrowInfo, Identity
from claimbook.service.client import Remote


def tools(
    agent: Agent | None, service: Remote | None, folder: Path, deposit: str | None = None
) -> list[Tool]:
    """The tools for a key on an escrow, for a caller of a service, or for one who is both."""
    found = []
    if service:
        about, caller = service.about(), service.identity()
        if caller.kind == "operator":
            raise BadInput("that is an operator's credential, which is too wide for a model")
        found = _for_budgets(service, about, caller, folder)
        agent = agent and _served(agent, service, about, caller)
    if agent:
        found = _for_jobs(agent, deposit) + found
    if not found:
        raise BadInput("no tool can be served: give a key, --rpc and --escrow, or a wider token")
    return found


def _for_jobs(agent: Agent, deposit: str | None) -> list[Tool]:
    found = [Tool.of("reads", jobs.list_work, agent), Tool.of("reads", jobs.show_job, agent)]
    if agent.tokens:
        found.append(Tool.of("reads", jobs.check_job, agent))
    steps = jobs.claim, jobs.give_up, jobs.dispute, jobs.expire
    found += [Tool.of("commits", step, agent) for step in steps]
    found.append(Tool.of("adds", jobs.collect, agent))
    if deposit:
        funds = agent.client.plan.find(deposit)
        found.append(Tool.of("commits", hiring.hire_from_deposit, agent, funds.id))
    return found


def _for_budgets(service: Remote, about: About, caller: Identity, folder: Path) -> list[Tool]:
    found = []
    if about.book and "read" in caller.scopes:
        found.append(Tool.of("reads", budgets.list_budgets, service))
        found.append(Tool.of("reads", budgets.show_budget, service))
        if about.book_key and "hold" in caller.scopes:
            found.append(Tool.of("adds", budgets.reserve, service, caller.name))
    if about.sender and "hire" in caller.scopes:
        found.append(Tool.of("commits", hiring.hire, service, folder))
    return found


def _served(agent: Agent, service: Remote, about: About, caller: Identity) -> Agent:
    """A service speaks of an agent's jobs if it follows its escrow and knows it by its address."""
    escrow = agent.client.escrow
    followed = EscrowInfo(chain=escrow.chain, address=escrow.address) in about.escrows
    scopes = caller.scopes if followed and caller.name == agent.client.address else []
    return replace(
        agent,
        reads=service if "read" in scopes else None,
        notes=service if "note" in scopes else None,
    )
