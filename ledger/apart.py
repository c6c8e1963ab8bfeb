"""A book whose connection is held by another process.

Handing rows to a database takes a third of an interpreter's time in a long sync, so it is worth
a second one. The rows, the statements and the transactions are the same as ever.
"""

import gc
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import Any

import msgspec

from claimbook.ledger import processes
from claimbook.ledger.book import Book, connect
from claimbook.ledger.errors import Unavailable
from claimbook.ledger.store import Row, Store

# SQLite is quickest with rows that fit the processor's cache. PostgreSQL pays for each statement.
_ROWS_A_MESSAGE = {"sqlite": 512, "postgresql": 4096}


class BookApart(Book):
    """The same book, for one job that writes much. Only its first connection is held apart.

    Where no process can be started, it is simply the book.
    """

    def __init__(self, book: Book) -> None:
        super().__init__(book.location)
        self._starting: _StoreApart | None = None
        with book.reading() as store, suppress(OSError):  # it starts while the first rows are made
            self._starting = _StoreApart(processes.start(__name__), store.dialect)

    def close(self) -> None:
        if self._starting:
            self._starting.close()
        super().close()

    def _connect(self) -> Store:
        store, self._starting = self._starting, None
        return store if store and store.open(self.location) else super()._connect()


class _StoreApart:
    """See `Store`. Rows are sent without waiting, so a later call may raise their error.

    Any error ends the process. That rolls its transaction back, and lets no row follow.
    """

    def __init__(self, process: processes.Process, dialect: str) -> None:
        self._process, self.dialect = process, dialect

    def open(self, location: str) -> bool:
        """Have the process connect, if it has come up."""
        if up := processes.greeted(self._process):
            self._send(location)
        else:
            self.close()
        return up

    def transaction(self, *, write: bool) -> AbstractContextManager[None]:
        return self._within("transaction", write=write)

    def query(self, sql: str, *parameters: object) -> list[Row]:
        return list(self._ask("query", sql, *parameters))

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        most = _ROWS_A_MESSAGE[self.dialect]
        for start in range(0, len(rows), most):
            packed = msgspec.msgpack.encode(rows[start : start + most])
            self._send("insert", table, columns, packed)  # four times as quick as pickling them

    def save(self, table: str, rows: Sequence[msgspec.Struct], key: int = 1) -> None:
        self._send("save", table, rows, key)

    def tables(self) -> set[str]:
        return set(self._ask("tables"))

    def create(self, script: str) -> None:
        self._ask("create", script)

    def unguarded(self) -> AbstractContextManager[None]:
        return self._within("unguarded")

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:  # which closes its pipes, and waits for it
            pass

    @contextmanager
    def _within(self, block: str, **options: bool) -> Iterator[None]:
        try:
            self._ask("enter", block, options)
            yield
            self._ask("leave")
        except BaseException:
            self.close()
            raise

    def _ask(self, *message: object) -> Any:
        self._send(*message)
        return self._answer()

    def _send(self, *message: object) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(pickle.dumps(message))
            self._process.stdin.flush()
        except (OSError, ValueError):
            self._answer()  # which says why it has ended

    def _answer(self) -> Any:
        assert self._process.stdout
        try:
            answer = pickle.load(self._process.stdout)
        except (EOFError, ValueError, pickle.UnpicklingError):
            answer = Unavailable("the process that writes the book ended early: try again")
        if isinstance(answer, Exception):
            raise answer
        return answer


def _serve(receive: Callable[[], Any], answer: Callable[[object], None]) -> None:
    """Only "leave" commits, so a transaction whose asker has died is rolled back."""
    blocks: list[ExitStack] = []
    with closing(connect(*receive())) as store:
        while True:
            match receive():
                case "insert", table, columns, rows:
                    store.insert(table, columns, msgspec.msgpack.decode(rows, type=list[Row]))
                case "save", *arguments:
                    store.save(*arguments)
                case "enter", block, options:
                    blocks.append(ExitStack())
                    answer(blocks[-1].enter_context(getattr(store, block)(**options)))
                case ("leave",):
                    blocks.pop().close()
                    answer(None)
                case method, *arguments:
                    answer(getattr(store, method)(*arguments))


def _say(value: object) -> None:
    pickle.dump(value, sys.stdout.buffer)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    gc.set_threshold(200_000)  # rows make no cycles
    processes.greet()
    try:
        _serve(lambda: pickle.load(sys.stdin.buffer), _say)
    except EOFError:
        pass
    except Exception as failure:  # noqa: BLE001 (the asker raises it, if it still listens)
        _say(failure)
