"""`claimbook deploy`."""

from typing import Annotated, Literal

from typer import Option

from claimbook.cli import output
from claimbook.cli.options import JsonOption, RpcOption
from claimbook.cli.party import (
    JOBS,
    MAX_FEE,
    FolderOption,
    KeystoreOption,
    MaxFeeOption,
    TimeoutOption,
    fee_cap,
    load_key,
)


def deploy(
    rpc: RpcOption,
    contract: Annotated[
        Literal["escrow", "anchor-log", "test-token"],
        Option(
            metavar="NAME",
            help="escrow, anchor-log, or test-token: a worthless token, with a million for you.",
        ),
    ] = "escrow",
    another: Annotated[
        bool, Option("--another", help="Deploy a new one, though this key has deployed one before.")
    ] = False,
    keystore: KeystoreOption = None,
    max_fee: MaxFeeOption = MAX_FEE,
    timeout: TimeoutOption = "3m",
    folder: FolderOption = JOBS,
    as_json: JsonOption = False,
) -> None:
    """Deploy an escrow or another contract, and print its address. That gives no power over it."""
    from claimbook.bridge.abi import checksummed
    from claimbook.bridge.nodes.node import Node
    from claimbook.bridge.parties.deployment import deploy_once
    from claimbook.bridge.parties.times import parse_duration
    from claimbook.bridge.parties.wallet import Wallet

    node, seconds, cap = Node(rpc), parse_duration(timeout), fee_cap(max_fee)
    wallet = Wallet(node, load_key(keystore), seconds, max_fee=cap, folder=folder)
    deployed = deploy_once(wallet, contract, another=another)
    if as_json:
        place = {"chain": node.chain_id, contract.replace("-", "_"): deployed.address}
        output.say_json(place | {"status": "repeated" if deployed.repeated else "done"})
        return
    if deployed.repeated:
        output.note("This key has deployed it already. For a new one, add --another.")
    output.say(checksummed(deployed.address))
