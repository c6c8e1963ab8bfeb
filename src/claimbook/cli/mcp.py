"""`claimbook mcp`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from claimbook.cli.options import JsonOption, RpcOption
from claimbook.cli.party import KeystoreOption, TimeoutOption, connect


def mcp(
    rpc: RpcOption,
    escrow: Annotated[str, Option(metavar="ADDRESS", help="The escrow that you trust.")],
    accept: Annotated[
        list[str] | None,
        Option(metavar="ADDRESS", help="A token that you take. Repeat it for more."),
    ] = None,
    trust: Annotated[
        list[str] | None, Option(metavar="ADDRESS", help="A verifier that you take. Else any.")
    ] = None,
    jobs: Annotated[
        Path, Option(metavar="DIR", help="The job files. No tool reads anything else.")
    ] = Path("jobs"),
    keystore: KeystoreOption = None,
    timeout: TimeoutOption = "45s",  # many hosts give a tool a minute
    _json: JsonOption = False,
) -> None:
    """Serve an agent's tools over MCP, on standard input and output."""
    import asyncio

    from claimbook.bridge.abi import parse_address
    from claimbook.mcp import offered, server
    from claimbook.mcp.jobs import Agent

    tokens, verifiers = ([*map(parse_address, each or ())] for each in (accept, trust))
    agent = Agent(connect(rpc, escrow, keystore, timeout, jobs), tokens, verifiers or None)
    asyncio.run(server.serve(offered.tools(agent)))
