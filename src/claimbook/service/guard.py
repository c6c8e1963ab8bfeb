"""What every request passes: the Host check, the size limit, the headers, and the clock."""

import re
import time
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from claimbook.service.limits import LARGEST_BODY
from claimbook.service.problems import problem

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self';"
    " img-src 'self' data:; font-src 'self'; base-uri 'none'; form-action 'none';"
    " frame-ancestors 'none'"
)
"""A wallet announces its icon as a data URI."""

_HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]
_LOOPBACK = re.compile(rb"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]{1,5})?")
# No DNS answer can make a stranger's page send an IP address as its Host.
_AN_ADDRESS = re.compile(rb"([0-9]{1,3}(\.[0-9]{1,3}){3}|\[[0-9a-f:]+\])(:[0-9]{1,5})?")
_PROBES = frozenset({"/health", "/ready", "/metrics"})

Observe = Callable[[str, int, float], None]
"""Takes a route's name, a status, and how many seconds the answer took."""


class Guard:
    """Plain ASGI, since it is on the path of every hold."""

    def __init__(self, app: ASGIApp, public_url: str | None, observe: Observe) -> None:
        self._app, self._observe = app, observe
        self._public = urlsplit(public_url).netloc.encode() if public_url else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
                route = getattr(scope.get("route"), "name", None) or "other"
                self._observe(route, message["status"], time.perf_counter() - started)
            await send(message)

        headers = dict(scope["headers"])
        if not self._answers_to(headers.get(b"host", b"").lower(), scope["path"]):
            refusal = problem("wrong-host", "the Host is neither loopback nor the --public-url")
            return await refusal(scope, receive, answer)
        declared = int(headers.get(b"content-length", 0))
        body = await _body(receive) if declared <= LARGEST_BODY else None
        if body is None:
            refusal = problem("too-large", f"a body is at most {LARGEST_BODY >> 10} KiB")
            return await refusal(scope, receive, answer)
        if body["type"] == "http.disconnect":
            return None
        waiting = [body]

        async def replay() -> Message:
            return waiting.pop() if waiting else await receive()

        return await self._app(scope, replay, answer)

    def _answers_to(self, host: bytes, path: str) -> bool:
        if host == self._public or _LOOPBACK.fullmatch(host):
            return True
        return path in _PROBES and _AN_ADDRESS.fullmatch(host) is not None


async def _body(receive: Receive) -> Message | None:
    """The whole body as one message, or the news that the client left. None if it is too large."""
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        if len(body) > LARGEST_BODY:
            return None
        if not message.get("more_body"):
            return {"type": "http.request", "body": bytes(body)}
    return message
