"""`claimbook demo`."""

import shlex
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Option

from claimbook.cli import reports
from claimbook.cli.options import JsonOption
from claimbook.cli.output import note, say, say_json
from claimbook.ledger.errors import BadInput, Broken

if TYPE_CHECKING:
    from claimbook.demo.gallery import Exhibit
    from claimbook.demo.stage import Stage


def demo(
    faults: Annotated[
        bool, Option("--faults", help="Forge ten books that balance, and see each one exposed.")
    ] = False,
    keep: Annotated[
        Path | None, Option(metavar="DIR", help="Leave the book and the job files in a new folder.")
    ] = None,
    serve: Annotated[
        bool, Option("--serve", help="Serve the page on that chain, with wallets to try it with.")
    ] = False,
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="For --serve. 0 takes a free one.")
    ] = 0,
    json: JsonOption = False,
) -> None:
    """Watch the whole story on an embedded chain. It needs no node, key or set-up."""
    from claimbook.demo.stage import Stage

    if serve and faults:
        raise BadInput("choose one of --serve and --faults")
    with _folder(keep) as folder:
        stage = Stage.set(folder)
        with stage.book:
            if serve:
                _serve(stage, port, json=json)
            else:
                (_show_gallery if faults else _tell_story)(stage, json=json)
    if keep and not serve:
        _suggest(stage)


def _tell_story(stage: "Stage", *, json: bool) -> None:
    from claimbook.bridge.checking.reconcile import reconcile
    from claimbook.bridge.checking.trust import Trust
    from claimbook.demo import budget_story, escrow_story

    narrate = note if json else say
    for story in escrow_story, budget_story:
        for line in story.tell(stage):
            narrate(line)
        narrate("")
    result = reconcile(stage.book, stage.node, trust=Trust.of(receipts=[stage.receipts]))
    if json:
        say_json(result.to_json())
    else:
        say("Reconciliation compares the stored book, a replay of its history, and the chain.")
        say()
        reports.show(result)
        for deposit in result.deposits:
            terms = zip(
                deposit.amounts._fields, map(deposit.asset.format, deposit.amounts), strict=True
            )
            *parts, whole = (f"{name} {amount}" for name, amount in terms)
            say(f"{' + '.join(parts)} = {whole}")
    reports.conclude(result.verdict, result.checks)


def _serve(stage: "Stage", port: int, *, json: bool) -> None:
    from claimbook.demo.serving import keep_mining, serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    note("Playing a few jobs, to have something to look at.")
    with suppress(KeyboardInterrupt), serving(stage, port) as url:
        print(f'{{"url": "{url}"}}' if json else f"Open {url}", flush=True)
        note("Sign in as the demo funder: it takes no extension. Ctrl-C stops the demo.")
        note(f"To lock a job for the demo agent, its address is {stage.agent.address}.")
        keep_mining(stage)


def _show_gallery(stage: "Stage", *, json: bool) -> None:
    from claimbook.demo import budget_story, escrow_story
    from claimbook.demo.gallery import GALLERY, exhibit

    for story in escrow_story, budget_story:
        list(story.tell(stage))
    narrate = note if json else say
    narrate("A forger has the demo's book, its database and its key. Amounts are in minor units.")
    exhibits = {}
    for number, (fault, forge) in enumerate(GALLERY.items(), 1):
        package = stage.folder / f"fault-{number}"
        exhibits[fault] = exhibit(stage, forge, package.with_suffix(".db"), package)
        for line in "", f"{number}. {fault.capitalize()}", *_describe(exhibits[fault]):
            narrate(line)
    if json:
        say_json({"faults": [{"fault": name, **e._asdict()} for name, e in exhibits.items()]})
    if missed := [fault for fault, each in exhibits.items() if not each.as_promised]:
        raise Broken(f"the gallery does not show what it should of {missed[0]}")
    narrate("")
    narrate(f"All {len(exhibits)} books balance, and all {len(exhibits)} are exposed.")


def _describe(shown: "Exhibit") -> Iterator[str]:
    sums, hashes = ("pass" if each else "FAIL" for each in (shown.sums_pass, shown.hashes_pass))
    exposed = f"exposed by {shown.source}" if shown.source else "NOT EXPOSED"
    exported = shown.export + (" (its history is true)" if shown.export == "ok" else "")
    yield f"   sums {sums}, hashes {hashes}; verdict {shown.verdict}, {exposed}; export {exported}"
    yield f"   {shown.finding or shown.culprit}"


def _suggest(stage: "Stage") -> None:
    book, jobs, package, receipts = (
        shlex.quote(str(path.absolute()))
        for path in (
            *(Path(stage.book.name), stage.folder / "jobs"),
            *(stage.folder / "export", stage.receipts),
        )
    )
    note("")
    note("Explore what is left:")
    for command in (
        f"reconcile --book {book} --offline",
        f"statement --book {book} --jobs {jobs}",
        f"budget show --book {book}",
        f"export --book {book} --unsigned {package}",
        f"verify {package} --receipts {receipts}",
    ):
        note(f"  claimbook {command}")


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
