"""Which tools there are. A model is shown none that its configuration could not serve."""

from claimbook.mcp import jobs
from claimbook.mcp.jobs import Agent
from claimbook.mcp.server import Tool


def tools(agent: Agent) -> list[Tool]:
    """The tools for this agent."""
    return [
        Tool.of("reads", jobs.list_work, agent),
        Tool.of("reads", jobs.show_job, agent),
        *([Tool.of("reads", jobs.check_job, agent)] if agent.tokens else []),
        Tool.of("commits", jobs.claim, agent),
        Tool.of("commits", jobs.give_up, agent),
        Tool.of("commits", jobs.dispute, agent),
        Tool.of("commits", jobs.expire, agent),
        Tool.of("adds", jobs.collect, agent),
    ]
