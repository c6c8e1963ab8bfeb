"""Budgets, holds and the book's keys. All but the secret follows from the history."""

from sqlalchemy import CheckConstraint, Index, text

from claimbook.ledger.tables.columns import APPEND_ONLY, Table, exact, money, number, word

# These are saved by an insert that overwrites, so triggers of their own stand guard over that.
_KEPT = {"refuses": ("DELETE",)}


def _index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


class Secret(Table, table=True):
    """What request keys are hashed with. It is in no record and no export."""

    __table_args__ = (CheckConstraint("id = 1", name="one_secret"), {"info": APPEND_ONLY})

    id: int = number(primary_key=True)
    secret: bytes


class Keyring(Table, table=True):
    """The book's id, its key, its operators, its freeze, and the time of its latest decision."""

    __table_args__ = (CheckConstraint("id = 1", name="one_keyring"), {"info": _KEPT})

    id: int = number(primary_key=True)
    book: str = word()
    key: str = word()
    operators: str = word()
    since: int = number()
    frozen: int | None = number()
    time: int = number()


class Request(Table, table=True):
    """The keyed hash of a request key, and the record of its first outcome."""

    __table_args__ = ({"info": APPEND_ONLY, "sqlite_with_rowid": False},)

    key: str = word(primary_key=True)
    position: int = number()


class Budget(Table, table=True):
    """A budget and its totals. Its money is in its fund's accounts, which cannot be overdrawn."""

    __table_args__ = (
        CheckConstraint("spender <> meter", name="a_spender_is_not_its_meter"),
        _index("budget_by_parent", "parent", "id", where="parent IS NOT NULL"),
        _index("budget_by_binding", "bound_to", where="bound_to IS NOT NULL"),
        Index("budget_by_spender", "spender", "id"),
        {"info": _KEPT},
    )

    id: int = number(primary_key=True)
    fund: int = number()
    asset: int = number()
    parent: int | None = number()
    grantor: str = word()
    spender: str = word()
    meter: str = word()
    expires: int = number()
    call_limit: int | None = number()
    bound_to: str | None = word()
    calls: int = number()
    revoked: int | None = number()
    closed: int | None = number()
    ceiling: int = money()
    available: int = money()
    shared: int = money()
    withheld: int = money()
    deficit: int = money()
    reserved: int = money()
    committed: int = money()
    released: int = money()
    retained: int = money()
    outstanding: int = money()
    overrun: int = money()
    spent: int = money()


class Hold(Table, table=True):
    """A hold. Each step has one column, for its record's position, and so happens once."""

    __table_args__ = (
        *exact("amount", positive=True),
        CheckConstraint(
            "dispatched > id AND retained > dispatched"
            " AND ended > coalesce(retained, dispatched, id)"
            " AND (retained IS NULL OR dispatched IS NOT NULL)"
            " AND (ended IS NULL) = (committed IS NULL)"
            " AND (committed = '0' OR dispatched IS NOT NULL)",
            name="steps_come_in_order",
        ),
        CheckConstraint(
            "committed = '0' OR committed GLOB '[1-9]*' AND committed NOT GLOB '*[^0-9]*'"
            " AND (length(committed), committed) <= (length(amount), amount)",
            name="commits_at_most_the_hold",
        ).ddl_if(dialect="sqlite"),
        CheckConstraint(
            "committed BETWEEN 0 AND amount AND scale(committed) = 0",
            name="commits_at_most_the_hold",
        ).ddl_if(dialect="postgresql"),
        CheckConstraint("deadline BETWEEN 0 AND 1099511627776", name="a_hold_has_a_deadline"),
        _index("open_holds", "retained", "deadline", where="ended IS NULL"),
        {"info": _KEPT},
    )

    id: int = number(primary_key=True)
    budget: int = number()
    amount: int = money()
    deadline: int = number()
    dispatched: int | None = number()
    retained: int | None = number()
    ended: int | None = number()
    committed: int | None = money()
