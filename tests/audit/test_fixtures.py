"""What each format's first release wrote, every later release must open, check and carry on."""

import shutil
from pathlib import Path

import pytest

from claimbook import Asset, Book, Budgets, Key, Trust, reconcile, verify
from claimbook.bridge.checking.audit import Audit
from claimbook.ledger import copying, records
from claimbook.ledger.book import FORMAT

FIXTURES = Path(__file__).parent.parent / "fixtures"
KEY = Key((10).to_bytes(32))


@pytest.fixture(params=range(1, FORMAT + 1))
def folder(request, tmp_path):
    return shutil.copytree(FIXTURES / f"format-{request.param}", tmp_path / "fixture")


@pytest.fixture
def kept(folder):
    with Book.open(folder / "book.db") as book:
        yield book


def test_the_export_verifies_and_is_of_the_book(folder, kept):
    trust = Trust.of(signers=[KEY.address], receipts=[folder / "receipts.jsonl"])
    result = verify(folder / "export", trust)
    assert (result.verdict, result.report.head) == ("ok", kept.head())
    assert result.proven == kept.head().position


def test_the_book_reconciles_and_takes_a_further_write(kept):
    before = reconcile(kept, None)
    assert {tally.result for tally in before.checks} == {"ok"}
    assert before.deposits[0].amounts == tuple(n * 10**6 for n in (200, 60, 0, 40, 300))

    with Budgets(kept, KEY) as budgets:
        asset = Asset(1, "0x" + "11" * 20, "USD", 2)
        grant = budgets.grant(asset, "5", spender="agent", meter="gateway", expires="1d")
        with budgets.meter(grant.position).call("0.80") as call:
            call.cost("0.21")
    after = reconcile(kept, None, trust=Trust.of(receipts=call.receipts))
    assert (after.verdict, after.head.position) == ("ok", call.receipts[-1].position)


def test_the_book_moves_into_todays_schema(kept, book_url):
    with Book.open(book_url, create=True) as moved:
        copying.move(kept, moved)
        assert reconcile(moved, None) == reconcile(kept, None)


def test_the_latest_format_has_every_kind_of_record(tmp_path):
    file = shutil.copy(FIXTURES / f"format-{FORMAT}" / "book.db", tmp_path)
    with Book.open(file) as book, book.reading() as store:
        assert {record.kind for record in records.history(store)} == set(Audit().replay.models)
