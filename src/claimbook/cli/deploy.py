"""`claimbook deploy`."""

from typing import Annotated, Literal

from typer import Option

from claimbook.cli import output
from claimbook.cli.options import JsonOption, RpcOption
from claimbook.cli.party import KeystoreOption, TimeoutOption, load_key


def deploy(
    rpc: RpcOption,
    contract: Annotated[
        Literal["escrow", "anchor-log", "test-token"],
        Option(
            metavar="NAME",
            help="escrow, anchor-log, or test-token: a worthless token, with a million for you.",
        ),
    ] = "escrow",
    keystore: KeystoreOption = None,
    timeout: TimeoutOption = "3m",
    as_json: JsonOption = False,
) -> None:
    """Deploy an escrow or another contract, and print its address. That gives no power over it."""
    from claimbook.bridge.abi import checksummed
    from claimbook.bridge.nodes.node import Node
    from claimbook.bridge.parties import deployment
    from claimbook.bridge.parties.times import parse_duration

    node = Node(rpc)
    create = {
        "escrow": deployment.deploy,
        "anchor-log": deployment.deploy_anchor_log,
        "test-token": deployment.deploy_test_token,
    }[contract]
    address = create(node, load_key(keystore), parse_duration(timeout))
    if as_json:
        output.say_json({"chain": node.chain_id, contract.replace("-", "_"): address})
    else:
        output.say(checksummed(address))
