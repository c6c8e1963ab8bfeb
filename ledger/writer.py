"""The one way into the history. A single record is a batch of one."""

from collections.abc import Callable, Sequence

from claimbook.ledger import records
from claimbook.ledger.amounts import LARGEST
from claimbook.ledger.errors import Refused
from claimbook.ledger.records import Head, Leg, Movement, chain_hash
from claimbook.ledger.store import Row, Store


class Writer:
    """Appends records within one transaction, while no one else can.

    A record names one fund and a fund has one asset, so no posting can mix assets. A movement has
    both its ends, so none can be unbalanced. The store works the balances out, and refuses an
    overdraft.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self._position, self._hash = records.head(store)
        self._records: list[Row] = []
        self._funds: list[Row] = []
        self._movements: list[Row] = []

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

    def flush(self, on_records: Callable[[], object] | None = None) -> None:
        """Hand the store what was appended, so that queries see it. A commit does this too.

        `on_records` is called once the records are in. What is left needs little of Python.
        """
        insert = self.store.insert
        insert("record", records.COLUMNS, self._records)
        if on_records:
            on_records()
        insert("fund", ("id", "asset"), self._funds)
        insert(
            "movement", ("position", "leg", "fund", "source", "target", "amount"), self._movements
        )
        self._records, self._funds, self._movements = [], [], []
