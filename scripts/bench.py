"""Run one benchmark: `scripts/bench.py NAME [--json]`.

Each is the module scripts/benchmarks/NAME.py, with two functions: `add_arguments(parser)`, and
`measure(arguments)`, which returns its figures as a dictionary and prints only to standard error.
A third, `table(figures)`, lays them out as lines, where a plain list will not do.
"""

import argparse
import importlib
import json
import sys
from collections.abc import Iterator, Mapping

BENCHMARKS = {
    "sparse": "requests on a sparse chain, and how soon a final event is booked",
    "gas": "gas a job, on each path through the escrow",
    "holds": "signed, durable decisions a second, beside a plain SQL transfer",
    "service": "each route on a small book and a large one, and holds over HTTP",
    "sync": "a cold sync on both databases, beside Envio",
    "audit": "reconcile, export, verify and a statement on a long book, beside Envio",
    "shapes": "each feature through each interface, on books of odd shapes",
}


def lines(figures: Mapping[str, object], indent: str = "") -> Iterator[str]:
    """The figures as aligned text, with each group indented under its name."""
    width = max(map(len, figures), default=0)
    for name, figure in figures.items():
        if isinstance(figure, Mapping):
            yield indent + name
            yield from lines(figure, indent + "  ")
        else:
            text = f"{figure:,}" if type(figure) in (int, float) else figure
            yield f"{indent}{name:<{width}}  {text}"


def main() -> None:
    parser = argparse.ArgumentParser(description="Run one benchmark.")
    commands = parser.add_subparsers(required=True, metavar="NAME")
    for name, summary in BENCHMARKS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        command.add_argument("--json", action="store_true", help="print the figures as JSON")
        # Only the one that runs is imported, so that the others add nothing to its time or memory.
        if sys.argv[1:2] == [name]:
            benchmark = importlib.import_module(f"benchmarks.{name}")
            benchmark.add_arguments(command)
            command.set_defaults(
                measure=benchmark.measure, lines=vars(benchmark).get("table", lines)
            )

    arguments = parser.parse_args()
    figures = arguments.measure(arguments)
    print(json.dumps(figures, indent=2) if arguments.json else "\n".join(arguments.lines(figures)))


if __name__ == "__main__":
    main()
