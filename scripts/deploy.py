"""`ape run deploy [--network ECOSYSTEM:NETWORK]`: `claimbook deploy` on one of Ape's networks."""

import click
from ape import accounts, networks
from scripts._networks import configured_uri

from claimbook import Key, Node, deploy
from claimbook.bridge.abi import checksummed
from claimbook.cli import main

LOCAL = "ethereum:local"


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--network", default=LOCAL, show_default=True, metavar="ECOSYSTEM:NETWORK")
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def cli(network: str, options: tuple[str, ...]) -> None:
    """Deploy an escrow. On a live network, it takes `claimbook deploy`'s options."""
    if network.removesuffix(":foundry") != LOCAL:
        main(["deploy", "--rpc", configured_uri(network), *options])
    with networks.parse_network_choice(network) as provider:
        key = Key(accounts.test_accounts[0].private_key)
        click.echo(checksummed(deploy(Node(str(provider.http_uri)), key)))
