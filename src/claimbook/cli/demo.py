"""`claimbook demo`."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from claimbook.cli import reconcile as reconciling
from claimbook.cli.options import JsonOption
from claimbook.cli.output import note, say, say_json
from claimbook.ledger.errors import BadInput


def demo(
    keep: Annotated[
        Path | None, Option(metavar="DIR", help="Leave the book and the job files in a new folder.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Watch the whole story on an embedded chain. It needs no node, key or set-up."""
    from claimbook.bridge.reconcile import reconcile
    from claimbook.demo import escrow_story
    from claimbook.demo.stage import Stage

    narrate = note if json else say
    with _folder(keep) as folder:
        stage = Stage.set(folder)
        with stage.book:
            for line in escrow_story.tell(stage):
                narrate(line)
            result = reconcile(stage.book, stage.node)

    if json:
        say_json(result.to_json())
    else:
        say()
        say("Reconciliation compares the stored book, a replay of its history, and the chain.")
        say()
        reconciling.show(result)
        for deposit in result.deposits:
            terms = zip(
                deposit.amounts._fields, map(deposit.asset.format, deposit.amounts), strict=True
            )
            *parts, whole = (f"{name} {amount}" for name, amount in terms)
            say(f"{' + '.join(parts)} = {whole}")
    if keep:
        note(f"Explore it: claimbook reconcile --offline --book {shlex.quote(stage.book.name)}")
    reconciling.conclude(result.verdict, result.checks)


@contextmanager
def _folder(keep: Path | None) -> Iterator[Path]:
    if keep is None:
        with TemporaryDirectory(prefix="claimbook-demo-") as folder:
            yield Path(folder)
        return
    try:
        keep.mkdir(parents=True, exist_ok=True)
        if any(keep.iterdir()):
            raise BadInput(f"{keep} is not empty: the demo needs a folder of its own")
    except OSError as error:
        raise BadInput(f"cannot keep the demo in {keep}: {error.strerror}") from None
    yield keep
