"""Every error as an RFC 9457 problem."""

from collections.abc import Mapping
from typing import Any

import msgspec
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from claimbook.bridge.nodes.transport import one_line
from claimbook.bridge.reads.cut import Missing
from claimbook.ledger.budgets.decisions import Denied
from claimbook.ledger.budgets.receipts import Receipt
from claimbook.ledger.errors import BadInput, Broken, ClaimbookError, Refused
from claimbook.log import log

MEDIA_TYPE = "application/problem+json"

KINDS = {
    "bad-input": (400, "The request cannot be used"),
    "unauthenticated": (401, "Sign in, or send a token"),
    "forbidden": (403, "The credential does not allow that"),
    "missing": (404, "There is no such thing"),
    "wrong-method": (405, "The route does not take that method"),
    "refused": (409, "The rules do not allow that"),
    "not-set-up": (409, "This service was started without that"),
    "too-large": (413, "The request is too large"),
    "wrong-host": (421, "This service does not answer to that name"),
    "too-fast": (429, "Too many requests"),
    "broken": (500, "Someone has to look"),
    "unavailable": (503, "Nothing was lost: try again"),
}
"""Each `type` after `urn:claimbook:`, with its status and title."""


class Trouble(Exception):
    """A problem that only HTTP has."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


def problem(
    kind: str, detail: str, headers: Mapping[str, str] | None = None, **more: Any
) -> Response:
    """The response for one kind of problem."""
    status, title = KINDS[kind]
    body = {"type": f"urn:claimbook:{kind}", "title": title, "status": status, "detail": detail}
    usual = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}.get(status)
    return Response(msgspec.json.encode(body | more), status, headers or usual, MEDIA_TYPE)


async def explain(_request: Request, error: Exception) -> Response:
    """The response for any error."""
    match error:
        case Trouble():
            return problem(error.kind, str(error))
        case Missing():
            return problem("missing", str(error))
        case Denied(decision=Receipt()):
            return problem("refused", str(error), receipt=error.decision)
        case Refused() | BadInput():
            # The text may quote what the caller sent.
            text = str(error).encode(errors="replace").decode()
            return problem("refused" if isinstance(error, Refused) else "bad-input", text)
        case RequestValidationError():
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))[:80]
            cause = first["msg"].removeprefix("Value error, ")
            return problem("bad-input", one_line(f"{where}: {cause}"))
        case HTTPException():
            kind = {404: "missing", 405: "wrong-method"}.get(error.status_code, "bad-input")
            return problem(kind, error.detail.lower(), error.headers)
        case ClaimbookError() if not isinstance(error, Broken):
            # Its own words name the operator's nodes, database and files.
            log("warning", "unavailable", error=str(error))
            return problem("unavailable", _plainly(str(error)))
    log("error", "broken", error=str(error) if isinstance(error, Broken) else repr(type(error)))
    return problem("broken", "the service met a fault, and its log says which")


def _plainly(text: str) -> str:
    names_a_place = "/" in text or "database" in text
    return "a node or the book is out of reach" if names_a_place else text


HANDLED = Trouble, ClaimbookError, RequestValidationError, HTTPException, Exception
