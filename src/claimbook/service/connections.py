"""The limits that uvicorn lacks: on how long a request takes to arrive, and on its headers."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from claimbook.service import limits


class Connection(HttpToolsProtocol):
    """One client's. Its time runs from when it connects, and again from each answer."""

    _timer: asyncio.TimerHandle
    _unsent = 0
    _head = 0
    """How many bytes of the request under way are not its body."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._give_time()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._head += len(data)
        super().data_received(data)
        if self._head > limits.LARGEST_HEAD:
            self.transport.abort()

    def on_body(self, body: bytes) -> None:
        self._head -= len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head = 0
        super().on_message_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._timer.cancel()
        self._give_time()

    def _give_time(self) -> None:
        self._unsent = self.transport.get_write_buffer_size()
        self._timer = self.loop.call_later(limits.REQUEST_SECONDS, self._on_time)

    def _on_time(self) -> None:
        if unsent := self.transport.get_write_buffer_size():
            is_late = unsent == self._unsent  # a long answer may take long, so long as it moves
        else:
            is_late = not self.cycle or self.cycle.response_complete or self.cycle.more_body
        if is_late:
            self.transport.abort()  # `close` would wait for what is unsent
        else:
            self._give_time()
