"""`ape run reconcile [--network ECOSYSTEM:NETWORK] --book BOOK`: `claimbook reconcile` in Ape."""

import click
from scripts._networks import configured_uri

from claimbook.cli import main


@click.command(context_settings={"ignore_unknown_options": True})
@click.option("--network", metavar="ECOSYSTEM:NETWORK", help="One with a URI in ape-config.yaml.")
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def cli(network: str | None, options: tuple[str, ...]) -> None:
    """Reconcile a book. It takes `claimbook reconcile`'s options, with a network for `--rpc`."""
    main(["reconcile", *(["--rpc", configured_uri(network)] if network else []), *options])
