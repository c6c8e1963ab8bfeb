"""A page costs the same for a huge deposit or funder as for a small one, in steps of SQLite."""

from itertools import product

import pytest

from claimbook import Book
from claimbook.bridge.events import LINK_AT, decode
from claimbook.bridge.reads import allocations, deposits, work
from claimbook.bridge.reads.cut import Viewer, cut_of
from claimbook.bridge.syncing import poster
from claimbook.bridge.syncing.cursor import Source, follow


def crowded(world, location, count):
    """One funder with this many deposits, and on the first as many open jobs for as many payees,
    of which every other is claimed. The events are copies of real ones, under other ids.
    The book follows a second chain too."""
    with world.book.reading() as store:
        select = "SELECT body FROM record WHERE kind = ? ORDER BY position LIMIT 1"
        real = {k: store.query(select, k)[0][0] for k in ("deposited", "locked", "claimed")}
    events = []

    def add(kind, name, payee=world.agent):
        body = real[kind].replace(bytes.fromhex(world.agent[2:]), bytes.fromhex(payee[2:]))
        stamp = bytes(22) + (len(events) + 1).to_bytes(6)
        start, end = LINK_AT - 32, LINK_AT + len(stamp)
        events.append(decode(body[:start] + bytes.fromhex(name[2:]) + stamp + body[end:]))

    events.append(decode(real["deposited"]))
    for n in range(1, count):
        add("deposited", f"{world.funder}{n:024x}")
        add("locked", f"0x{n:064x}", f"0x{n:040x}" if n % 3 else world.agent)
        if n % 2:
            add("claimed", f"0x{n:064x}")
    book, source = Book.open(location, create=True), Source(31337, world.escrow)
    poster.post(book, source, events, lambda new: [("USDC", 6)] * len(new))
    with book.writing() as writer:
        follow(writer, Source(7, world.escrow))
    return book


def last_open(cut, deposit):
    """A page that begins near the end of many jobs with the same deadline."""
    [(due, position)] = cut.store.query(
        "SELECT due, position FROM allocation ORDER BY position DESC LIMIT 1"
    )
    return allocations.open_on(cut, deposit, f"{due}-{position - 100}", 9)


def reads(world):
    return {
        "deposits": (world.funder, lambda cut: deposits.deposits(cut, None, None, 20)),
        "another's": (world.rival, lambda cut: deposits.deposits(cut, world.funder, None, 20)),
        "deposit": (world.funder, lambda cut: deposits.deposit(cut, world.march)),
        "history": (world.funder, lambda cut: deposits.history(cut, world.march, None, 20)),
        "locked": (world.funder, lambda cut: allocations.of_deposit(cut, world.march, None, 20)),
        "open": (world.funder, lambda cut: allocations.open_on(cut, world.march, None, 20)),
        "old deposits": (world.funder, lambda cut: deposits.deposits(cut, None, "200", 20)),
        "old locks": (
            world.funder,
            lambda cut: allocations.of_deposit(cut, world.march, "200", 20),
        ),
        "old jobs": (world.agent, lambda cut: allocations.of_beneficiary(cut, "200", 20)),
        "last open": (world.funder, lambda cut: last_open(cut, world.march)),
        "one": (world.funder, lambda cut: allocations.allocation(cut, f"0x{1:064x}")),
        "own": (world.agent, lambda cut: allocations.of_beneficiary(cut, None, 20)),
        **{
            f"work of the {name}": (party, lambda cut: work.page(cut, cut.viewer.name, None, 20))
            for name in ("funder", "agent", "verifier", "arbiter")
            if (party := getattr(world, name))
        },
    }


def cost(book, chain, party, read):
    steps = []
    with cut_of(book, [], Viewer(party, chain=chain)) as cut:
        cut.store._connection.set_progress_handler(lambda: steps.append(1), 10)
        read(cut)
    return len(steps)


@pytest.fixture(scope="module")
def seeded(world):
    [job] = world.lock(world.march, world.terms("tiny", amount="0.000001", arbiter=world.arbiter))
    world.client("agent").claim(job)
    world.finalize()
    return world


def test_no_read_grows_with_the_book(seeded, tmp_path):
    with (
        crowded(seeded, tmp_path / "a", 800) as small,
        crowded(seeded, tmp_path / "b", 8000) as big,
    ):
        for chain, (name, read) in product((None, 31337), reads(seeded).items()):
            assert 0 < cost(big, chain, *read) <= 1.2 * cost(small, chain, *read), (chain, name)


def test_postgresql_keeps_lists_to_the_viewers_chain(seeded, postgres):
    with crowded(seeded, postgres.new_database(), 30) as book:
        for name in "deposits", "own", "work of the agent", "work of the verifier":
            party, read = reads(seeded)[name]
            pages = {}
            for chain in None, 31337, 7:
                with cut_of(book, [], Viewer(party, chain=chain)) as cut:
                    page = read(cut)
                pages[chain] = [each.id for each in page.items], page.next
            assert pages[None] == pages[31337] != pages[7] == ([], None), name
