"""`ape run reconcile --network NETWORK --book PATH_OR_URL`: `claimbook reconcile` on Ape's node."""

import click
from ape.api import ProviderAPI
from ape.cli import ConnectedProviderCommand

from claimbook.cli import main


@click.command(cls=ConnectedProviderCommand, context_settings={"ignore_unknown_options": True})
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def cli(provider: ProviderAPI, options: tuple[str, ...]) -> None:
    """Reconcile a book against the chosen network. Takes `claimbook reconcile`'s options."""
    main(["reconcile", "--rpc", str(provider.http_uri), *options])
