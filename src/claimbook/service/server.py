"""Running a service on a socket."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address

import uvicorn
from fastapi import APIRouter

from claimbook.ledger.errors import BadInput, Unavailable
from claimbook.service.app import create_app
from claimbook.service.connections import Connection
from claimbook.service.parts import Service

LOOPBACK = "127.0.0.1"
MOST_CONNECTIONS = 4096
DRAIN_SECONDS = 10


@contextmanager
def serving(
    service: Service, host: str = LOOPBACK, port: int = 0, *, extra: APIRouter | None = None
) -> Iterator[str]:
    """Serve in a thread for as long as the block lasts, and yield the URL. Port 0 is any free one.

    At the end it answers the requests in hand, stops the duties, and closes the service.
    """
    try:
        address = ip_address(LOOPBACK if host == "localhost" else host)
    except ValueError:
        raise BadInput(f"{host!r} is not an IP address to listen on") from None
    if not address.is_loopback and not service.public_url:
        raise BadInput("to listen beyond loopback, give the --public-url that callers will use")
    config = uvicorn.Config(
        create_app(service, extra),
        log_level="warning",
        access_log=False,
        server_header=False,
        lifespan="on",
        http=Connection,
        ws="none",
        limit_concurrency=MOST_CONNECTIONS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    server = uvicorn.Server(config)
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    try:
        listener = socket.create_server((str(address), port), family=family, backlog=2048)
    except OSError as error:
        raise BadInput(f"cannot listen on {host} port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    name = f"[{address}]" if address.version == 6 else address
    url = f"http://{name}:{listener.getsockname()[1]}"
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while not server.started:
            thread.join(0.01)
            if not thread.is_alive():
                raise Unavailable("the server could not start")
        yield url
    finally:
        server.should_exit = True
        thread.join(2 * DRAIN_SECONDS)
        listener.close()
