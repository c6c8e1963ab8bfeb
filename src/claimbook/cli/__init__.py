"""The command line. A command's module loads quickly, and imports its machinery when it runs."""

import io
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

import typer
from typer.core import TyperGroup

from claimbook.cli import (
    about,
    anchor,
    binding,
    book,
    budgets,
    demo,
    deploy,
    evidence,
    funding,
    init,
    keys,
    mcp,
    output,
    reconcile,
    review,
    sender,
    serve,
    settings,
    showing,
    statements,
    steps,
    sync,
    tokens,
    work,
)
from claimbook.ledger.errors import ClaimbookError, Unavailable

COMMANDS: dict[str, list[Callable[..., None] | typer.Typer]] = {
    "Try it": [demo.demo],
    "Funders, agents and judges": [
        funding.deposit,
        funding.lock,
        work.work,
        showing.show,
        showing.check,
        steps.claim,
        steps.give_up,
        steps.verdict,
        steps.dispute,
        steps.rule,
        steps.expire,
        steps.collect,
        funding.withdraw,
        funding.appoint,
        steps.relay,
        budgets.budget,
        binding.meter,
        binding.mandate,
        mcp.mcp,
    ],
    "Operators": [
        init.init,
        deploy.deploy,
        keys.key,
        serve.serve,
        tokens.token,
        sync.sync,
        reconcile.reconcile,
        sender.sender,
        review.review,
        anchor.anchor,
        book.book,
    ],
    "Accountants": [statements.statement, statements.trial_balance, statements.tree],
    "Auditors": [evidence.export, evidence.verify],
}
"""Every command, under its heading in the help. A `Typer` is a group with commands of its own."""


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run one command and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    command = root_command()
    try:
        command(arguments, prog_name="claimbook", default_map=settings.defaults(command))
    except ClaimbookError as error:
        output.note(f"claimbook: {error}")
        sys.exit(error.exit_status)
    except SystemExit as end:
        if isinstance(end.__context__, BrokenPipeError):  # Typer's 1 would mean `broken`
            sys.exit(Unavailable.exit_status)
        raise
    sys.exit(0)


def root_command() -> TyperGroup:
    """`claimbook` itself, with every command under it."""
    app = typer.Typer(
        callback=about.root,
        epilog="Any option can also come from a CLAIMBOOK_* variable or from claimbook.toml.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for heading, commands in COMMANDS.items():
        for command in commands:
            if isinstance(command, typer.Typer):
                bare = not command.registered_callback  # or else it has a job of its own
                app.add_typer(command, rich_help_panel=heading, no_args_is_help=bare)
            else:
                app.command(rich_help_panel=heading)(command)
    root = typer.main.get_group(app)
    about.hide_types(root)
    return root
