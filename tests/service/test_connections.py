"""No client keeps a connection by sending slowly, by sending without end, or by not reading."""

import asyncio
import socket
import time
from contextlib import suppress
from unittest.mock import AsyncMock, Mock
from urllib.parse import urlsplit

import pytest
from fastapi import APIRouter, Response

from claimbook import serving
from claimbook.service import limits
from claimbook.service.guard import Guard

GET = b"GET /health HTTP/1.1\r\nHost: localhost\r\n"
POST = b"POST /api/holds HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\n"
LIMIT = 0.2
LARGE = 32 << 20


@pytest.fixture(scope="module")
def address(world):
    extra = APIRouter(include_in_schema=False)
    extra.get("/slow")(lambda: time.sleep(3 * LIMIT))
    extra.get("/large")(lambda: Response(bytes(LARGE)))
    with serving(world.service(), extra=extra) as url:
        yield "127.0.0.1", urlsplit(url).port


@pytest.fixture
def hasty(address, monkeypatch):
    """Connects and sends in one go, since a client's time runs from when it connects."""

    def send(start):
        client.connect(address)
        client.sendall(start)
        return client

    monkeypatch.setattr(limits, "REQUEST_SECONDS", LIMIT)
    with socket.socket() as client:
        client.settimeout(30)
        yield send


def is_cut_off(client, more):
    """Whether the service hangs up on a client that keeps sending this."""
    client.settimeout(0.02)
    try:
        for _ in range(250):
            client.sendall(more)
            with suppress(TimeoutError):
                if not client.recv(1 << 16):
                    return True
    except ConnectionError:
        return True
    return False


@pytest.mark.parametrize(
    ("start", "more"),
    [(b"", b""), (GET, b"x"), (POST, b" "), (GET + b"\r\n" + GET, b"x")],
    ids=["silence", "headers", "body", "a second request"],
)
def test_a_request_that_trickles_in_is_cut_off(hasty, start, more):
    assert is_cut_off(hasty(start), more)


def test_half_a_request_reaches_no_route():
    app, half = AsyncMock(), {"type": "http.request", "body": b"{", "more_body": True}
    scope = {"type": "http", "path": "/api/holds", "headers": [(b"host", b"localhost")]}
    receive = AsyncMock(side_effect=[half, {"type": "http.disconnect"}])
    asyncio.run(Guard(app, None, Mock())(scope, receive, AsyncMock()))
    app.assert_not_called()


def test_the_time_that_an_answer_takes_is_not_the_clients(hasty):
    client = hasty(GET.replace(b"/health", b"/slow") + b"\r\n")
    assert client.recv(12) == b"HTTP/1.1 200"


def test_an_answer_is_dropped_once_nobody_reads_it(world, hasty):
    client = hasty(GET.replace(b"/health", b"/large") + b"\r\n")
    assert client.recv(12) == b"HTTP/1.1 200"
    with pytest.raises(ConnectionError):  # only writing shows it, if nothing is to be read
        world.until(lambda: client.sendall(b"\r\n"))


def test_headers_without_end_are_cut_off(address):
    with socket.create_connection(address) as client:
        client.sendall(GET + b"X-Long: ")
        assert is_cut_off(client, b"x" * (limits.LARGEST_HEAD // 4))
