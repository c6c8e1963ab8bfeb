"""A JSON-RPC proxy on loopback that misbehaves on request. Its faults are in node_faults.py.

with proxy(anvil.url, hidden_cap(50), sometimes(0.1, seed, fails(HangUp()))) as node:
    sync(book, Node(node.url), escrow)
"""

import json
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

import urllib3

from servers import CALL_SECONDS, LOOPBACK


class Call(NamedTuple):
    """One JSON-RPC call."""

    method: str
    params: list[Any]


Forward = Callable[[Call], Any]
Fault = Callable[[Call, Forward], Any]
"""Stands between a call and the node. It returns a result, or raises one of the three below."""


@dataclass
class RpcError(Exception):
    """Answer with a JSON-RPC error."""

    code: int
    message: str
    status: int = 200
    data: Any = None


@dataclass
class HttpReply(Exception):
    """Answer with these very bytes."""

    status: int
    body: bytes
    headers: tuple[tuple[str, str], ...] = ()


class HangUp(Exception):
    """Close the connection without a word."""


class Proxy(ThreadingHTTPServer):
    """Its faults, of which the first is nearest the client, can be changed while it runs."""

    request_queue_size = 128

    def __init__(self, upstream: str, faults: list[Fault]) -> None:
        super().__init__((LOOPBACK, 0), _Handler)
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.faults = faults
        self.batch_cap = 1_000
        self.calls: Counter[str] = Counter()
        self.requests = 0
        self.most_at_once = 0
        self._at_once = 0
        self._counting = threading.Lock()
        self._upstream = urllib3.connection_from_url(
            upstream, maxsize=16, retries=False, timeout=CALL_SECONDS
        )

    def forward(self, call: Call) -> Any:
        """What the node itself answers."""
        body = json.dumps({"jsonrpc": "2.0", "id": 1, **call._asdict()})
        try:
            reply = self._upstream.urlopen("POST", "/", body, {"Content-Type": "application/json"})
        except urllib3.exceptions.HTTPError:
            raise HttpReply(502, b"Bad Gateway") from None
        answer = reply.json()
        if "error" in answer:
            raise RpcError(**answer["error"])
        return answer["result"]

    def answer(self, message: Any) -> tuple[int, Any]:
        """The status and the JSON of the reply. A batch comes back in reverse, as it may."""
        batch = message if isinstance(message, list) else [message]
        with self._counting:
            self.calls.update(each["method"] for each in batch)
            self.requests += 1
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            if batch is not message:
                return self._answer_one(message)
            if len(batch) > self.batch_cap:
                return 200, _error(None, RpcError(-32005, "batch too large"))
            return 200, [self._answer_one(each)[1] for each in reversed(batch)]
        finally:
            with self._counting:
                self._at_once -= 1

    def _answer_one(self, message: dict[str, Any]) -> tuple[int, Any]:
        forward: Forward = self.forward
        for fault in reversed(self.faults):
            forward = partial(_through, fault, forward)
        try:
            result = forward(Call(message["method"], message.get("params", [])))
        except RpcError as error:
            return error.status, _error(message["id"], error)
        return 200, {"jsonrpc": "2.0", "id": message["id"], "result": result}


@contextmanager
def proxy(upstream: str, *faults: Fault) -> Iterator[Proxy]:
    """Run a proxy in front of a node."""
    with Proxy(upstream, list(faults)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.faults = [_hang_up]  # connections that are kept alive outlast the listener
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def handle(self) -> None:
        with suppress(OSError, HangUp, json.JSONDecodeError):  # a client may be killed at any time
            super().handle()

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        try:
            status, answer = self.server.answer(message)
            reply = HttpReply(status, json.dumps(answer).encode())
        except HttpReply as given:
            reply = given
        self.send_response(reply.status)
        for header in (("Content-Length", str(len(reply.body))), *reply.headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_: Any) -> None:
        pass


def _through(fault: Fault, forward: Forward, call: Call) -> Any:
    return fault(call, forward)


def _hang_up(_call: Call, _forward: Forward) -> Any:
    raise HangUp


def _error(key: object, error: RpcError) -> dict[str, Any]:
    fields = {"code": error.code, "message": error.message, "data": error.data}
    return {"jsonrpc": "2.0", "id": key, "error": fields}
