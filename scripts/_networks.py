"""What the Ape scripts share. Ape imports it as `scripts._networks`, and does not list it."""

import click
from ape import config


def configured_uri(network: str) -> str:
    """The network's URI in Ape's settings. Left to connect, Ape would pick a public node."""
    ecosystem, name, *_ = *network.split(":"), ""
    known = config.get_config("node").model_dump().get(ecosystem) or {}
    settings = known.get(name) or {}
    if uri := settings.get("uri") or settings.get("http_uri"):
        return str(uri)
    raise click.UsageError("that network has no node.ECOSYSTEM.NETWORK.uri in ape-config.yaml")
