"""`claimbook statement`, `trial-balance` and `tree`."""

import sys
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, Literal

from typer import Argument, Option

from claimbook.cli.options import BookOption, JsonOption
from claimbook.cli.output import say
from claimbook.cli.reconcile import trusting
from claimbook.ledger.errors import BadInput, Broken

JobsOption = Annotated[
    Path, Option("--jobs", metavar="DIR", help="Job files, which give the jobs' references.")
]
ZoneOption = Annotated[
    str, Option("--tz", metavar="ZONE", help="Where days begin and end, such as Europe/Berlin.")
]
FormatOption = Annotated[
    Literal["table", "csv", "json"], Option("--format", help="How to write it.")
]


def _whose(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel="Whose (default: the whole book)")


def _when(name: str, metavar: str, text: str) -> Any:
    return Option(name, metavar=metavar, help=text, rich_help_panel="When (default: all time)")


def statement(
    book: BookOption,
    deposit: Annotated[str | None, _whose("ID", "One deposit.")] = None,
    funder: Annotated[str | None, _whose("ADDRESS", "All of a funder's deposits.")] = None,
    payee: Annotated[str | None, _whose("ADDRESS", "A beneficiary, verifier or arbiter.")] = None,
    month: Annotated[str | None, _when("--month", "YYYY-MM", "One calendar month.")] = None,
    first: Annotated[str | None, _when("--from", "YYYY-MM-DD", "The first day.")] = None,
    last: Annotated[str | None, _when("--to", "YYYY-MM-DD", "The last day, included.")] = None,
    zone: ZoneOption = "UTC",
    folder: JobsOption = Path("jobs"),
    form: Annotated[
        Literal["table", "csv", "json", "beancount"], Option("--format", help="How to write it.")
    ] = "table",
    json: JsonOption = False,
) -> None:
    """Show opening and closing balances for a period, and every entry between them."""
    from claimbook.bridge.statements import finding
    from claimbook.bridge.statements import statement as statements
    from claimbook.bridge.statements.periods import Period
    from claimbook.bridge.statements.references import from_folder
    from claimbook.bridge.statements.scopes import Scope

    scope = Scope.parse(deposit=deposit, funder=funder, payee=payee)
    period = Period.parse(first, last, month=month, zone=zone)
    writer = _Writer(form, json=json)
    with trusting(book) as opened:
        finding.prepare(opened, scope, period.start)
        with opened.reading() as store:
            found = statements.statement(store, scope, period)
            entries = statements.entries(store, scope, period, from_folder(folder))
            writer.write(writer.format.statement(found, entries))


def trial_balance(
    book: BookOption,
    as_of: Annotated[
        str | None, Option(metavar="YYYY-MM-DD", help="At the end of this day, instead of now.")
    ] = None,
    zone: ZoneOption = "UTC",
    form: FormatOption = "table",
    json: JsonOption = False,
) -> None:
    """Sum every account of the book, those of budgets too."""
    from claimbook.bridge.statements import trial
    from claimbook.bridge.statements.periods import Period

    period = Period.parse(last=as_of, zone=zone)
    writer = _Writer(form, json=json)
    with trusting(book) as opened, opened.reading() as store:
        found = trial.trial_balance(store, period)
    writer.write(writer.format.trial_balance(found))
    if not found.balanced:
        raise Broken("the book's debits do not equal its credits: run `claimbook reconcile`")


def tree(
    book: BookOption,
    root: Annotated[
        str | None,
        Argument(metavar="JOB", help="A job file or an allocation's id. Without it, every tree."),
    ] = None,
    folder: JobsOption = Path("jobs"),
    form: FormatOption = "table",
    json: JsonOption = False,
) -> None:
    """Show jobs under the jobs that they were hired for, and which deposit bore what."""
    from claimbook.bridge.parties.agreements import Agreement
    from claimbook.bridge.statements import tree as trees
    from claimbook.bridge.statements.references import from_folder

    if root is not None and (root.endswith(".json") or not root.startswith("0x")):
        root = Agreement.read(root).id
    writer = _Writer(form, json=json)
    with trusting(book) as opened, opened.reading() as store:
        writer.write(writer.format.tree(trees.tree(store, root, from_folder(folder))))


class _Writer:
    """The format that was asked for, and the way of its lines to standard output."""

    def __init__(self, form: str, *, json: bool) -> None:
        if json and form not in ("table", "json"):
            raise BadInput(f"give --json or --format {form}, not both")
        self._form = "json" if json else form
        self.format: ModuleType = import_module(
            f"claimbook.bridge.statements.formats.as_{self._form}"
        )

    def write(self, lines: Iterable[str]) -> None:
        for line in lines:
            if self._form == "table":
                say(line)
            else:  # a file is UTF-8, whatever the terminal is
                sys.stdout.buffer.write(f"{line}\n".encode())
        sys.stdout.flush()
