"""A proxy in front of PostgreSQL that cuts a connection on either side of a commit."""

import re
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import BinaryIO

from servers import LOOPBACK

PLAIN = "sslmode=disable&gssencmode=disable"
"""What a URL needs so that the proxy can read along."""


@dataclass(frozen=True)
class Cut:
    """An order to cut the next transaction that copies such rows in."""

    rows: re.Pattern[bytes]
    committed: bool
    """Whether the server commits first, so that only its reply is lost."""
    done: threading.Event = field(default_factory=threading.Event)


class Wire(ThreadingTCPServer):
    """Passes everything on, until a cut is put into `orders`."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, upstream: int, orders: list[Cut]) -> None:
        super().__init__((LOOPBACK, 0), _Connection)
        self.upstream, self.orders = upstream, orders
        self.port = self.server_address[1]

    def take(self, copied: bytes) -> Cut | None:
        """The order for a transaction, which no other connection will then get."""
        for cut in list(self.orders):
            if cut.rows.search(copied):
                with suppress(ValueError):
                    self.orders.remove(cut)
                    return cut
        return None


@contextmanager
def wire(upstream: int, orders: list[Cut]) -> Iterator[Wire]:
    """Run a proxy in front of a port on loopback."""
    with Wire(upstream, orders) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Connection(BaseRequestHandler):
    server: Wire
    _losing: Cut | None = None

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection((LOOPBACK, self.server.upstream)) as up:
            for end in (up, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._pass_replies, args=(up,), daemon=True).start()
            try:
                with self.request.makefile("rb") as client:
                    self._pass_requests(client, up)
            finally:
                up.shutdown(socket.SHUT_RDWR)

    def _pass_requests(self, client: BinaryIO, up: socket.socket) -> None:
        up.sendall(_sized(client))  # the start-up message alone has no type
        prepared: dict[bytes, bytes] = {}
        copied = unsent = b""
        while kind := client.read(1):
            message = _sized(client)
            first, second, *_ = message[4:].split(b"\0", 2) + [b""] * 2
            if kind == b"P":
                prepared[first] = second
            elif kind == b"d":
                copied += message
            elif {b"Q": first, b"B": prepared.get(second)}.get(kind) in (b"COMMIT", b"ROLLBACK"):
                commits = b"COMMIT" in (first, prepared.get(second))
                cut, copied = self.server.take(copied) if commits else None, b""
                if cut and not cut.committed:
                    cut.done.set()
                    return
                self._losing = cut
            unsent += kind + message
            if kind not in b"PBDE":  # these wait for the Sync that follows them
                up.sendall(unsent)
                unsent = b""

    def _pass_replies(self, up: socket.socket) -> None:
        with suppress(OSError):
            while reply := up.recv(1 << 16):
                if self._losing and b"COMMIT\0" in reply:
                    self._losing.done.set()
                    break
                self.request.sendall(reply)
        with suppress(OSError):
            self.request.shutdown(socket.SHUT_RDWR)


def _sized(stream: BinaryIO) -> bytes:
    size = stream.read(4)
    return size + stream.read(max(0, int.from_bytes(size) - 4))
