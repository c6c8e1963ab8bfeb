"""`claimbook work`."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from claimbook.cli import output
from claimbook.cli.options import JsonOption, OptionalRpcOption
from claimbook.cli.party import KeystoreOption, load_key
from claimbook.ledger.errors import BadInput

if TYPE_CHECKING:
    from claimbook.bridge.reads.shapes import AllocationView


def work(
    address: Annotated[
        str | None, Argument(metavar="ADDRESS", help="Whose. By default, your own.")
    ] = None,
    service: Annotated[
        str | None,
        Option(metavar="URL", help="A service to ask, with CLAIMBOOK_ACCESS_TOKEN or your key."),
    ] = None,
    book: Annotated[
        str | None, Option(metavar="PATH_OR_URL", help="Or a book to read, with --rpc.")
    ] = None,
    rpc: OptionalRpcOption = None,
    keystore: KeystoreOption = None,
    json: JsonOption = False,
) -> None:
    """List what awaits an address in any role, by deadline, with the steps not yet final."""
    from claimbook.bridge.reads.work import work as awaiting
    from claimbook.bridge.syncing.chains import nodes_by_chain
    from claimbook.ledger.book import Book

    if service:
        from claimbook.service.client import TOKEN_VARIABLE, Remote

        token = os.environ.get(TOKEN_VARIABLE)
        remote = Remote(service, token=token, key=None if token else load_key(keystore))
        _list(remote.work(address), json=json)
    elif book and rpc:
        with Book.open(book) as opened:
            nodes, _ = nodes_by_chain(rpc)
            _list(awaiting(opened, nodes, address or load_key(keystore).address), json=json)
    else:
        raise BadInput("say where to look: a --service, or a --book and an --rpc")


def _list(jobs: Iterator["AllocationView"], *, json: bool) -> None:
    """Print each page as it comes: an agent can have more jobs than fit in memory."""
    from claimbook.bridge.statements.formats.as_json import array

    if json:
        lines = array("work", (job.model_dump(mode="json") for job in jobs))
        print("{", next(lines), sep="\n")
        for line in lines:
            print(line)
        print("}")
        return
    job = None
    for job in jobs:
        _say(job)
    if job is None:
        output.say("Nothing is waiting.")


def _say(job: "AllocationView") -> None:
    from claimbook.bridge.parties.money import Token

    amount = Token.of(job.asset).show(job.amount)
    state = job.state if job.events[-1].final else f"{job.state} (not final yet)"
    output.say(job.id + (f"  {job.reference}" if job.reference else ""))
    output.say(f"  {amount}, {state}. {job.outlook}")
    steps = ", ".join(step.replace("_", " ") for step in job.steps) or "wait"
    output.say(f"  As {' and '.join(job.roles)}: {steps}")
