"""What every party's command shares: whose step it is, and which way its calls go."""

import functools
import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from getpass import getpass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from claimbook.cli import output
from claimbook.cli.options import JsonOption, RpcOption
from claimbook.ledger.errors import BadInput, Refused

if TYPE_CHECKING:
    from claimbook.bridge.parties.agreements import AnyJob
    from claimbook.bridge.parties.calls import Call
    from claimbook.bridge.parties.client import Client
    from claimbook.bridge.parties.escrow import Escrow
    from claimbook.bridge.parties.keys import Key
    from claimbook.bridge.parties.outcomes import Report
    from claimbook.bridge.parties.plans import Plan

PASSWORD_VARIABLE = "CLAIMBOOK_PASSWORD"
# These two are as in the bridge, which the help must not load.
JOBS = Path("jobs")
MAX_FEE = "100"
_SENDING = "Signing and sending"

EscrowAddress = Annotated[str, Option("--escrow", metavar="ADDRESS", help="The escrow.")]
JobEscrow = Annotated[
    str | None, Option("--escrow", metavar="ADDRESS", help="The escrow. Else the job file's.")
]
JobNames = Annotated[
    list[str],
    Argument(metavar="JOB", help="Job files. For a lost one, the id or the lock's transaction."),
]
KeystoreOption = Annotated[
    Path | None,
    Option(
        "--keystore",
        metavar="FILE",
        help=f"An encrypted key, opened by {PASSWORD_VARIABLE} or a prompt. Else CLAIMBOOK_KEY.",
        rich_help_panel=_SENDING,
    ),
]
TimeoutOption = Annotated[
    str,
    Option(metavar="DURATION", help="How long to wait for a receipt.", rich_help_panel=_SENDING),
]
MaxFeeOption = Annotated[
    str,
    Option(
        "--max-fee",
        metavar="GWEI",
        help="The most to offer for a unit of gas.",
        rich_help_panel=_SENDING,
    ),
]
FolderOption = Annotated[
    Path,
    Option(
        "--jobs",
        metavar="DIR",
        help="Where job files, and notes for a retry, are kept.",
        rich_help_panel=_SENDING,
    ),
]
Labels = Mapping[str, Mapping[str, str]]
"""By a job's id, what to print beside its outcome."""


def password(prompt: str) -> str:
    """A keystore's password, from the environment or the terminal."""
    if PASSWORD_VARIABLE in os.environ:
        return os.environ[PASSWORD_VARIABLE]
    if not sys.stdin.isatty():
        raise BadInput(f"there is no terminal to ask for a password: set {PASSWORD_VARIABLE}")
    return getpass(prompt)


def new_password(prompt: str) -> str:
    """A password for a keystore that is yet to be made. A person types it twice."""
    chosen = password(prompt)
    if password("The same again: ") != chosen:
        raise BadInput("the two passwords differ")
    return chosen


def fee_cap(max_fee: str) -> int:
    """`--max-fee`, in wei."""
    from claimbook.bridge.sending.attempts import checked_fee_cap
    from claimbook.ledger.amounts import parse_amount

    return checked_fee_cap(parse_amount(max_fee, 9))


def load_key(keystore: Path | None) -> "Key":
    """The key in the keystore, or failing that in the environment."""
    from claimbook.bridge.parties.keys import Key

    if keystore is None:
        return Key.from_environment()
    return Key.from_keystore(keystore, password(f"Password for {keystore}: "))


@dataclass
class Party:
    """The options that say who acts and how. `plan` comes first, then `finish`."""

    rpc: RpcOption
    keystore: KeystoreOption = None
    sign_only: Annotated[
        bool,
        Option(
            "--sign-only",
            help="Print the signed step, for anyone to `claimbook relay`.",
            rich_help_panel=_SENDING,
        ),
    ] = False
    valid_for: Annotated[
        str,
        Option(metavar="DURATION", help="How long that signature works.", rich_help_panel=_SENDING),
    ] = "1h"
    safe: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Write a Safe Transaction Builder batch, and send nothing.",
            rich_help_panel=_SENDING,
        ),
    ] = None
    safe_address: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="The Safe that will send it.", rich_help_panel=_SENDING),
    ] = None
    relay: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="Only sign, and have this service send the step and pay its gas.",
            rich_help_panel=_SENDING,
        ),
    ] = None
    max_fee: MaxFeeOption = MAX_FEE
    timeout: TimeoutOption = "3m"
    folder: FolderOption = JOBS
    as_json: JsonOption = False

    def plan(self, escrow: str) -> "Plan":
        """Connect, as the key or as the Safe."""
        from claimbook.bridge.abi import parse_address
        from claimbook.bridge.nodes.node import Node
        from claimbook.bridge.parties.escrow import Escrow
        from claimbook.bridge.parties.plans import Plan

        self._client: Client | None = None
        if not self.safe:
            self._client = connect(
                self.rpc, escrow, self.keystore, self.timeout, self.max_fee, self.folder, self.relay
            )
            self._plan = self._client.plan
        elif self.sign_only or not self.safe_address:
            raise BadInput("--safe goes with --safe-address, and without --sign-only")
        else:
            safe = parse_address(self.safe_address)
            self._plan = Plan(Escrow(Node(self.rpc), escrow), safe, self.folder)
        return self._plan

    def finish(self, calls: Sequence["Call"], labels: Labels | None = None) -> None:
        """Send the calls, sign them, or write them for the Safe."""
        if self._client is None:
            self._write_for_safe(calls, labels or {})
        elif self.sign_only:
            signed = self._client.sign(calls, self.valid_for)
            output.say_json({"calls": [call.to_json() for call in signed]})
            for label in (labels or {}).values():
                if "file" in label:
                    output.note(f"Job file: {label['file']}")
        else:
            with output.progress("Sending") as advance:
                report = self._client.send(calls, advance)
            say_report(report, labels or {}, self.as_json)

    def step(
        self,
        names: Sequence[str],
        escrow: str | None,
        calls: Callable[["Plan", list["AnyJob"]], list["Call"]],
    ) -> None:
        """Take one step on the jobs of these names."""
        from claimbook.bridge.parties.agreements import Agreement

        plan = self.plan(escrow_for(names[0], escrow))
        jobs = [job_named(plan.escrow, name) for name in names]
        labels = {j.id: {"reference": j.reference} for j in jobs if isinstance(j, Agreement)}
        self.finish(calls(plan, jobs), labels)

    def _write_for_safe(self, calls: Sequence["Call"], labels: Labels) -> None:
        from claimbook.bridge.parties.documents import create
        from claimbook.bridge.parties.safe import safe_batch

        assert self.safe
        if not calls:
            raise Refused("there is nothing for the Safe to do")
        create({self.safe: safe_batch(self._plan.escrow, self._plan.party, calls)})
        ids = [subject for call in calls for subject in call.subjects(self._plan.party)]
        rows = [{"id": subject, **labels.get(subject, {})} for subject in ids]
        if self.as_json:
            output.say_json({"safe": str(self.safe), "rows": rows})
            return
        output.say(f"Wrote {self.safe} for the Safe's Transaction Builder. Then `claimbook show`:")
        for row in rows:
            output.say(f"  {row.get('file') or row.get('reference') or row['id']}")


def connect(
    rpc: list[str],
    escrow: str,
    keystore: Path | None,
    timeout: str,
    max_fee: str,
    folder: Path = JOBS,
    relay: str | None = None,
) -> "Client":
    """A client with the user's key. With a relay, that key signs in there too."""
    from claimbook.bridge.nodes.node import Node
    from claimbook.bridge.parties.client import Client
    from claimbook.bridge.parties.times import parse_duration

    cap, seconds = fee_cap(max_fee), parse_duration(timeout)
    key, courier = load_key(keystore), None
    if relay:
        from claimbook.service.client import Remote

        courier = Remote(relay, key=key, timeout=seconds)
    return Client(
        Node(rpc), escrow, key, folder=folder, courier=courier, timeout=seconds, max_fee=cap
    )


def job_named(escrow: "Escrow", name: str) -> "AnyJob":
    """The job in a file or, with that lost, what the escrow holds under an id."""
    from claimbook.bridge.parties.agreements import Agreement
    from claimbook.bridge.parties.recovery import names_a_lock, recover

    return recover(escrow, name) if names_a_lock(name) else Agreement.read(name)


def escrow_for(name: str, given: str | None) -> str:
    """The user's own escrow, or failing that the one that a job file names."""
    from claimbook.bridge.parties.agreements import Agreement
    from claimbook.bridge.parties.recovery import names_a_lock

    if not given and names_a_lock(name):
        raise BadInput("an id does not say which escrow it is in: give --escrow")
    return given or Agreement.read(name).escrow


def say_report(report: "Report", labels: Labels, as_json: bool) -> None:
    """Print each row, and exit with status 1 if any was refused."""
    from claimbook.bridge.parties import views

    if as_json:
        rows = [{**labels.get(row.id, {}), **views.as_json(row)} for row in report.rows]
        output.say_json({"rows": rows})
    elif not report.rows:
        output.say("There is nothing to do.")
    else:
        for row in report.rows:
            label = labels.get(row.id, {})
            name = label.get("reference", row.id)
            if row.status == "refused":
                output.note(f"claimbook: {name}: refused: {row.text}")
            else:
                output.say(
                    f"{name}: {row.text}" + (f" ({label['file']})" if "file" in label else "")
                )
    if report.refused:
        raise Exit(1)


def acting(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `Party`, gathered into its first parameter."""
    _, *own = inspect.signature(command).parameters.values()
    shared = inspect.signature(Party).parameters
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]

    @functools.wraps(command)
    def run(**options: Any) -> None:
        command(Party(**{name: options.pop(name) for name in shared}), **options)

    run.__dict__["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
