"""`claimbook deploy`."""

from claimbook.cli import output
from claimbook.cli.options import JsonOption, RpcOption
from claimbook.cli.party import KeystoreOption, TimeoutOption, load_key


def deploy(
    rpc: RpcOption,
    keystore: KeystoreOption = None,
    timeout: TimeoutOption = "3m",
    as_json: JsonOption = False,
) -> None:
    """Deploy an escrow, and print its address. Deploying gives no power over it."""
    from claimbook.bridge import deployment
    from claimbook.bridge.abi import checksummed
    from claimbook.bridge.node import Node
    from claimbook.bridge.times import parse_duration

    node = Node(rpc)
    address = deployment.deploy(node, load_key(keystore), parse_duration(timeout))
    if as_json:
        output.say_json({"chain": node.chain_id, "escrow": address})
    else:
        output.say(checksummed(address))
