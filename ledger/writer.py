"""The one way into the history. A single record is a batch of one."""

from collections.abc import Sequence

from claimbook.ledger import records
from claimbook.ledger.amounts import LARGEST
from claimbook.ledger.errors import Refused
from claimbook.ledger.records import Head, Leg, Movement, chain_hash
from claimbook.ledger.store import Row, Store

_TABLES = {
    "record": records.COLUMNS,
    "asset": ("id", "chain", "token", "symbol", "decimals"),
    "fund": ("id", "asset"),
    "movement": ("position", "leg", "fund", "source", "target", "amount"),
}


class Draft:
    """Records that follow a head. It needs no database, and so no lock.

    A record names one fund and a fund has one asset, so no posting can mix assets. A movement has
    both its ends, so none can be unbalanced.
    """

    def __init__(self, after: Head) -> None:
        self.after = after
        self._position, self._hash = after
        self._rows: dict[str, list[Row]] = {table: [] for table in _TABLES}

    @property
    def head(self) -> Head:
        """The latest record, stored or not."""
        return Head(self._position, self._hash)

    @property
    def next_position(self) -> int:
        """The next record's position, and so the id of whatever it brings into being."""
        return self._position + 1

    def open_asset(self, fields: Row) -> None:
        """Give the asset that the next record registers its row."""
        self._rows["asset"].append((self.next_position, *fields))

    def open_fund(self, asset: int) -> int:
        """Open a fund with the next record, and return its id."""
        self._rows["fund"].append((self.next_position, asset))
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
            rows = self._rows["movement"]
            if type(amount) is not int or not 0 < amount <= LARGEST or fund is None:
                del rows[len(rows) - len(legs) :]
                raise Refused(f"a movement is a positive whole amount in a fund, not {amount!r}")
            digits = str(amount)
            rows.append((position, len(legs), fund, source, target, digits))
            legs.append((source, target, digits))

        header = (position, kind, time, actor, journal, sequence, fund, subject)
        self._position, self._hash = position, chain_hash(self._hash, header, legs, body)
        self._rows["record"].append((*header, body, self._hash))
        return position


class Writer(Draft):
    """The draft that a transaction stores, while no one else can write.

    The store works the balances out, and refuses an overdraft.
    """

    def __init__(self, store: Store) -> None:
        super().__init__(records.head(store))
        self.store = store

    def adopt(self, draft: Draft) -> None:
        """Take over the records of a draft, which must follow the latest one here."""
        if draft.after != self.head:
            raise Refused(f"the draft does not follow record {self._position} of this book")
        taken, draft._rows = draft._rows, {}
        if not taken:
            raise Refused("the draft has given its records to another transaction")
        self._position, self._hash = draft.head
        for table, rows in taken.items():
            self._rows[table] += rows

    def flush(self) -> None:
        """Hand the store what was appended, so that queries see it. A commit does this too."""
        for table, columns in _TABLES.items():
            some, self._rows[table] = self._rows[table], []
            self.store.insert(table, columns, some)
