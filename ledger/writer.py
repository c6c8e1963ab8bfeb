"""The one way into the history. A single record is a batch of one."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from claimbook.ledger import records
from claimbook.ledger.amounts import LARGEST
from claimbook.ledger.errors import Refused
from claimbook.ledger.records import Head, Leg, Movement, chain_hash
from claimbook.ledger.store import RUN, Row, Store

_TABLES = {
    "record": records.COLUMNS,
    "fund": ("id", "asset"),
    "movement": ("position", "leg", "fund", "source", "target", "amount"),
}
_Rows = tuple[list[Row], list[Row], list[Row]]


class Writer:
    """Appends records within one transaction, while no one else can.

    A record names one fund and a fund has one asset, so no posting can mix assets. A movement has
    both its ends, so none can be unbalanced. The store works the balances out, and refuses an
    overdraft.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._position, self._hash = records.head(store)
        self._records: list[Row] = []
        self._funds: list[Row] = []
        self._movements: list[Row] = []
        self._thread: ThreadPoolExecutor | None = None
        self._flushing: Future[None] | None = None

    @property
    def store(self) -> Store:
        """The transaction's store, once it has all that was flushed."""
        if self._flushing:
            self._flushing.result()
        return self._store

    @property
    def head(self) -> Head:
        """The latest record, stored or not."""
        return Head(self._position, self._hash)

    @property
    def next_position(self) -> int:
        """The next record's position, and so the id of whatever it brings into being."""
        return self._position + 1

    def open_fund(self, asset: int) -> int:
        """Open a fund with the next record, and return its id."""
        self._funds.append((self.next_position, asset))
        return self.next_position

    def append(
        self,
        kind: str,
        body: bytes,
        *,
        actor: str,
        time: int | None = None,
        journal: int | None = None,
        sequence: int | None = None,
        fund: int | None = None,
        subject: int | None = None,
        movements: Sequence[Movement] = (),
    ) -> int:
        """Append a record, and return its position."""
        position = self._position + 1
        legs: list[Leg] = []
        for source, target, amount in movements:
            if type(amount) is not int or not 0 < amount <= LARGEST or fund is None:
                del self._movements[len(self._movements) - len(legs) :]
                raise Refused(f"a movement is a positive whole amount in a fund, not {amount!r}")
            digits = str(amount)
            self._movements.append((position, len(legs), fund, source, target, digits))
            legs.append((source, target, digits))

        header = (position, kind, time, actor, journal, sequence, fund, subject)
        self._position, self._hash = position, chain_hash(self._hash, header, legs, body)
        self._records.append((*header, body, self._hash))
        return position

    def flush(self) -> None:
        """Hand the store what was appended, so that queries see it. A commit does this too."""
        _insert(self.store, self._take(len(self._movements)))

    def flush_behind(self) -> None:
        """Flush in the background, so that the database works while more is appended."""
        whole_runs = len(self._movements) // RUN * RUN  # the rest can follow their records later
        rows, before = self._take(whole_runs), self._flushing

        def insert() -> None:
            if before:
                before.result()  # nothing may follow a failure, which can end the transaction
            _insert(self._store, rows)

        self._thread = self._thread or ThreadPoolExecutor(1)
        self._flushing = self._thread.submit(insert)

    def close(self) -> None:
        """Wait until the store is left alone, so that its transaction can end."""
        if self._thread:
            self._thread.shutdown(cancel_futures=True)

    def _take(self, movements: int) -> _Rows:
        rows = self._records, self._funds, self._movements[:movements]
        self._records, self._funds, self._movements = [], [], self._movements[movements:]
        return rows


def _insert(store: Store, rows: _Rows) -> None:
    for (table, columns), some in zip(_TABLES.items(), rows, strict=True):
        store.insert(table, columns, some)
