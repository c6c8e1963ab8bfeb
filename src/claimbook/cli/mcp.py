"""`claimbook mcp`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from claimbook.cli.options import JsonOption, OptionalRpcOption
from claimbook.cli.party import (
    MAX_FEE,
    KeystoreOption,
    MaxFeeOption,
    TimeoutOption,
    fee_cap,
    load_key,
)
from claimbook.ledger.errors import BadInput


def mcp(
    rpc: OptionalRpcOption = None,
    escrow: Annotated[
        str | None, Option(metavar="ADDRESS", help="The only escrow that its key acts on.")
    ] = None,
    accept: Annotated[
        list[str] | None, Option(metavar="ADDRESS", help="A token that it takes. Repeatable.")
    ] = None,
    trust: Annotated[
        list[str] | None, Option(metavar="ADDRESS", help="A verifier that it takes. Else any.")
    ] = None,
    jobs: Annotated[
        Path, Option(metavar="DIR", help="The job files. No tool reads anything else.")
    ] = Path("jobs"),
    service: Annotated[
        str | None,
        Option(metavar="URL", help="For work and budgets, by CLAIMBOOK_ACCESS_TOKEN or the key."),
    ] = None,
    relay: Annotated[
        str | None, Option(metavar="URL", help="A service that sends its steps and pays their gas.")
    ] = None,
    hire_from: Annotated[
        str | None, Option(metavar="DEPOSIT", help="Let it spend all that is free in this deposit.")
    ] = None,
    keystore: KeystoreOption = None,
    max_fee: MaxFeeOption = MAX_FEE,
    timeout: TimeoutOption = "45s",  # many hosts give a tool a minute
    _json: JsonOption = False,
) -> None:
    """Serve an agent's tools over MCP, on standard input and output."""
    import asyncio

    from claimbook.bridge.abi import parse_address
    from claimbook.bridge.nodes.node import Node
    from claimbook.bridge.parties.client import Client
    from claimbook.bridge.parties.keys import KEY_VARIABLE
    from claimbook.bridge.parties.times import parse_duration
    from claimbook.mcp import offered, server
    from claimbook.mcp.jobs import Agent
    from claimbook.service.client import TOKEN_VARIABLE, Remote

    token, seconds, cap = os.environ.get(TOKEN_VARIABLE), parse_duration(timeout), fee_cap(max_fee)
    tokens, verifiers = ([*map(parse_address, each or ())] for each in (accept, trust))
    keyless = service and token and not (keystore or os.environ.get(KEY_VARIABLE))
    key, agent = None if keyless else load_key(keystore), None
    if key and rpc and escrow:
        courier = Remote(relay, key=key, timeout=seconds) if relay else None
        if courier and not courier.about().sender:
            raise BadInput(f"{courier.url} has no sender, so it relays nothing")
        client = Client(
            Node(rpc), escrow, key, folder=jobs, courier=courier, timeout=seconds, max_fee=cap
        )
        agent = Agent(client, tokens, verifiers or None)
    elif accept or relay or hire_from or (key and (rpc or escrow)):
        raise BadInput("the tools for jobs take all of a key, --rpc and --escrow")
    remote = Remote(service, token=token, key=key) if service else None
    asyncio.run(server.serve(offered.tools(agent, remote, jobs, hire_from)))
