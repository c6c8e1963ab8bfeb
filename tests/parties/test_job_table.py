"""`lock --from jobs.csv`."""

from pathlib import Path

import pytest

from claimbook import BadInput
from claimbook.bridge.parties.job_table import read_offers
from claimbook.bridge.parties.times import HOUR, parse_deadline, parse_duration

HEADER = "reference,beneficiary,amount,deadline\n"
LOCK = "lock march --from jobs.csv --verifier {verifier} --silence refunds --json"


def read(tmp_path, text):
    (path := tmp_path / "jobs.csv").write_bytes(text.encode())
    offers = read_offers(path, {"verifier": "0xV", "silence": "pays"})
    return [(each.reference, each.beneficiary, each.amount, each.deadline) for each in offers]


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "logo,0xA,1200.50,3d",
        "\ufeffReference, Beneficiary, Amount, Deadline\r\nlogo, 0xA, 1200.50 , 3d\r\n,,,\r\n",
        "March jobs;;;\n\nRef;Beneficiary;Amount;Deadline\nlogo;0xA;1.200,50;3d\n",
        "sep=;\nreference;beneficiary;amount;deadline\nlogo;0xA;1\u202f200,50;3d\n",
        "notes\tdeadline\tamount\tbeneficiary\treference\nurgent\t3d\t1,200.50\t0xA\tlogo\n",
        HEADER + '"logo","0xA","1200,50","3d"\n',
        '"reference", "beneficiary", "amount", "deadline"\nlogo, 0xA, "1,200.50", 3d',
        "March\u2028jobs\n" + HEADER + "logo,0xA,1200.50,3d",
    ],
)
def test_a_spreadsheets_file_reads_as_a_clean_one(tmp_path, text):
    assert read(tmp_path, text) == [("logo", "0xA", "1200.50", "3d")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + 'a,0xA,"1,200",3d', "row 2: '1,200' could mean two amounts"),
        (HEADER + "a,0xA,1,3d\nb,0xA,1,200,3d", "row 3: it has 5 cells"),
        (HEADER + 'a,0xA,1.200,3d\nb,0xA,"2,50",3d', "row 2: '1.200' could mean two"),
        (HEADER.replace(",", ";") + "a;0xA;1.200;3d", "row 2: '1.200' could mean two"),
        (HEADER + "a,0xA,,3d", "row 2: the amount is empty"),
        (HEADER + "1.23E+11,0xA,1,3d", "row 2: the reference 1.23E\\+11 was rounded"),
        (HEADER + 'a,0xA,1,"3d\nb,0xA,1,3d', "row 2: .* check its quotes"),
        ("verifier," + HEADER + "0xB,a,0xA,1,3d", "the verifier cannot differ by row"),
        ("amount," + HEADER + "2,a,0xA,1,3d", "two columns named amount"),
        (HEADER, "no jobs"),
        ("a,0xA,1,3d", "no header row"),
    ],
)
def test_what_is_unclear_is_refused_with_its_row(tmp_path, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("label", ["Total", "GRAND TOTAL:", "March Subtotal", "Summe"])
def test_a_row_of_totals_is_never_a_job(tmp_path, label):
    shared = {"beneficiary": "0xA", "deadline": "3d", "verifier": "0xV", "silence": "pays"}
    (path := tmp_path / "jobs.csv").write_text(f"reference,amount\na,1\nb,2\n{label},3")
    with pytest.raises(BadInput, match=r"row 4: .* looks like a sum"):
        read_offers(path, shared)
    assert read(tmp_path, f"{HEADER}{label},0xA,3,3d") == [(label, "0xA", "3", "3d")]


def test_deadlines_and_durations():
    end_of_day = ["2030-02-01", "2030/02/01", "1 Feb 2030", "February 1, 2030"]
    times = ["2030-02-01 23:59:59", "2030-02-02T01:59:59+02:00", "2030-02-01 23:59:59 UTC"]
    assert {parse_deadline(each, 0) for each in end_of_day + times} == {1_896_220_799}
    assert {parse_duration(each) for each in ("36h", "1d12h", "1 day 12 hours")} == {129_600}
    for unclear in "01/02/2030", "1.2.2030", "47515", "20300201", "3", "1.5d", "3 months", "1M", "":
        with pytest.raises(BadInput):
            parse_deadline(unclear, 0)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,{agent},1,3d", "row 3: the reference 'a' is used twice"),
        ("b,0x12,1,3d", "row 3: cannot be locked: beneficiary: '0x12' is not an address"),
        ("b,{agent},$1,3d", "row 3: '$1' is not an amount"),
        ("b,{agent},1,01/02/2027", "row 3: '01/02/2027' does not say which is the day"),
        ("b,{agent},300,3d", "locking takes 301 USDC"),
    ],
)
def test_one_bad_row_stops_them_all(world, run, row, cause):
    Path("jobs.csv").write_text(f"{HEADER}a,{{agent}},1,3d\n{row}".format(agent=world.agent))
    assert cause in run("funder", LOCK).err
    assert run("funder", "show march --json").json["locked"] == "0"
    assert not Path("jobs").exists()


def test_a_long_table_is_split_and_can_be_run_again_with_more_rows(world, run):
    def lock(count):
        rows = "".join(f"job {number},{world.agent},1,3d\n" for number in range(count))
        Path("jobs.csv").write_text(HEADER + rows)
        return [row["status"] for row in run("funder", LOCK).json["rows"]]

    before = world.sent_by(world.funder)
    assert lock(260) == ["done"] * 260
    world.wait(HOUR)
    assert lock(270) == ["repeated"] * 260 + ["done"] * 10
    assert world.sent_by(world.funder) == before + 3
    assert run("agent", "claim", *Path("jobs").iterdir()).status == 0
    assert run("verifier", "verdict --award all", *Path("jobs").iterdir()).status == 0
    assert world.holds(world.agent) == 270
