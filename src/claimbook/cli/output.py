"""Results go to standard output, and all else to standard error. Outside text stays text."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from claimbook.log import printable


def say(line: str = "") -> None:
    """Print one line of a result."""
    print(printable(line))


def note(line: str) -> None:
    """Print one line that is not part of the result."""
    print(printable(line), file=sys.stderr)


def say_json(result: object) -> None:
    """Print a result as JSON. Its amounts must be strings already."""
    print(msgspec.json.format(msgspec.json.encode(result)).decode())


def say_signature(message: str, signature: str, *, json: bool) -> None:
    """Print a signature as the result, and what it signs beside it."""
    if json:
        say_json({"message": message, "signature": signature})
        return
    for line in message.splitlines():
        note(line)
    say(signature)


def say_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], numeric: Collection[str] = ()
) -> None:
    """Print aligned columns. No cell is ever cut or wrapped, so ids and amounts stay whole."""
    lines = [headings, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligners = [str.rjust if heading in numeric else str.ljust for heading in headings]
    for line in lines:
        cells = zip(aligners, line, widths, strict=True)
        say("  ".join(align(cell, width) for align, cell, width in cells).rstrip())


@contextmanager
def progress(what: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of (done, total) that moves a bar, if someone is watching."""
    if not sys.stderr.isatty():
        yield lambda _done, _total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(what, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
