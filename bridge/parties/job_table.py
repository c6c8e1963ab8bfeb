"""Jobs from a spreadsheet's CSV file. What could be read in two ways is refused, with its row."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields
from itertools import islice
from pathlib import Path
from typing import Any

from claimbook.bridge.parties.documents import read_text
from claimbook.bridge.parties.offers import Offer
from claimbook.ledger.errors import BadInput

REQUIRED = "reference", "beneficiary", "amount", "deadline"
OPTIONAL = "task", "criteria"
MOST_JOBS = 100_000

_HEADER_WITHIN = 20
_ALIASES = {"ref": "reference"}
# Other columns are the user's own notes. These would look like terms, and yet not be.
_MISLEADING = {each.name for each in fields(Offer)} - {*REQUIRED, *OPTIONAL, "source"} | {
    "token",
    "currency",
    "deposit",
    "parent",
}
_TOTAL = re.compile(r"(.+ )?((sub-?)?tota(l|ls|le|al)|sum(me|ma|a)?|gesamt\w*):?", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([,.' ’])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[,.][0-9]+)?")  # noqa: RUF001


def read_offers(path: Path, shared: Mapping[str, Any]) -> list[Offer]:
    """An offer for each row. `shared` gives the other terms, and fills the cells left empty."""
    text = read_text(path)
    required = [name for name in REQUIRED if name == "reference" or not shared.get(name)]
    delimiter, header_row, names = _header(path, text, required)
    filled = (row for row in _rows(path, text, delimiter) if row[0] > header_row and any(row[1]))
    rows = list(islice(filled, MOST_JOBS + 1))
    if len(rows) > MOST_JOBS:
        raise BadInput(f"{path} has more than the limit of {MOST_JOBS} jobs")
    amounts = [dict(zip(names, cells, strict=False)).get("amount", "") for _, cells in rows]
    marks = _doubtful_marks(amounts, delimiter)
    offers = []
    for number, cells in rows:
        source = f"{path}, row {number}"
        try:
            given = _cells(names, cells, marks)
            if missing := [name for name in required if name not in given]:
                raise BadInput(f"the {missing[0]} is empty")
        except BadInput as error:
            raise BadInput(f"{source}: {error}") from None
        offers.append(Offer(**{**shared, **given, "source": source}))
    if not offers:
        raise BadInput(f"{path} has no jobs under its header")
    return offers


def _header(path: Path, text: str, required: list[str]) -> tuple[str, int, list[str]]:
    """The delimiter, and the header's row and names. A title may stand above it."""
    top = [line[:5_000] for line in islice(io.StringIO(text, newline=""), _HEADER_WITHIN)]
    for delimiter in ",;\t|":
        reader = csv.reader(top, delimiter=delimiter, skipinitialspace=True)
        for number, cells in enumerate(reader, 1):
            names = [re.sub("[ -]+", "_", cell.strip().lower()) for cell in cells]
            names = [_ALIASES.get(name, name) for name in names]
            if not set(required) <= set(names):
                continue
            for name in names:
                if name in _MISLEADING:
                    raise BadInput(f"{path}: the {name} cannot differ by row: remove that column")
                if name in REQUIRED + OPTIONAL and names.count(name) > 1:
                    raise BadInput(f"{path} has two columns named {name}")
            return delimiter, number, names
    raise BadInput(f"{path} has no header row that names the columns {', '.join(required)}")


def _rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    number = 0
    lines = io.StringIO(text, newline="")
    try:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        for number, cells in enumerate(reader, 1):
            yield number, [cell.strip().replace("\r\n", "\n") for cell in cells]
    except csv.Error as error:
        raise BadInput(f"{path}, row {number + 1}: {error}: check its quotes") from None


def _cells(names: list[str], cells: list[str], marks: str) -> dict[str, str]:
    # An unquoted 1,200 is two cells, and only the count gives that away.
    if len(cells) != len(names):
        raise BadInput(f"it has {len(cells)} cells, but the header has {len(names)}")
    pairs = zip(names, cells, strict=True)
    given = {name: cell for name, cell in pairs if cell and name in REQUIRED + OPTIONAL}
    if re.fullmatch(r"[0-9][.,][0-9]+E\+[0-9]+", given.get("reference", "")):
        raise BadInput(f"the reference {given['reference']} was rounded: format its column as text")
    # With the beneficiary given as an option, nothing else tells such a row from a job.
    if "beneficiary" not in given and _TOTAL.fullmatch(given.get("reference", "")):
        raise BadInput(f"{given['reference']!r} looks like a sum of other rows: remove that row")
    if "amount" in given:
        given["amount"] = _plain_amount(given["amount"], marks)
    return given


def _doubtful_marks(amounts: list[str], delimiter: str) -> str:
    """The marks that may part thousands or decimals. A comma always may."""

    def is_decimal(mark: str) -> bool:
        return any(re.search(f"[{mark}](?:[0-9]{{1,2}}|[0-9]{{4,}})$", each) for each in amounts)

    # Where the comma is the decimal mark, most spreadsheets part their cells with something else.
    return ",." if is_decimal(",") or (delimiter != "," and not is_decimal(".")) else ","


def _plain_amount(cell: str, marks: str) -> str:
    """An amount without its thousands marks, and with a decimal point."""
    text = " ".join(cell.split())  # any kind of space
    if re.fullmatch(f"[1-9][0-9]{{0,2}}[{marks}][0-9]{{3}}", text):
        whole, part = text[:-4], text[-3:]
        raise BadInput(f"{cell!r} could mean two amounts: write {whole}{part} or {whole}.{part}0")
    if re.fullmatch("[0-9]+[.][0-9]+", text):
        return text
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    return text.replace(",", ".") if re.fullmatch("[0-9]+,[0-9]+", text) else text
