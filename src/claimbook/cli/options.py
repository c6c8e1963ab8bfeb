"""The options that several commands share."""

from typing import Annotated

from typer import Option

BookOption = Annotated[
    str,
    Option("--book", metavar="PATH_OR_URL", help="A SQLite file, or a postgresql:// URL."),
]
RpcOption = Annotated[
    list[str],
    Option("--rpc", metavar="URL", help="A JSON-RPC node. Repeat it for more than one."),
]
OptionalRpcOption = Annotated[
    list[str] | None,
    Option("--rpc", metavar="URL", help="A JSON-RPC node. Repeat it for more than one."),
]
JsonOption = Annotated[bool, Option("--json", help="Print the result as JSON.")]
