"""Workbooks that openpyxl wrote and Parquet files that pyarrow wrote, through the command line."""

import gzip
import itertools
import json
import os
import random
import subprocess
from datetime import UTC, date, datetime, time
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter
from openpyxl.utils.datetime import CALENDAR_MAC_1904

HEADER = ["id", "zip", "day", "at", "price", "paid", "note"]
FACTS = [
    [1, "00420", date(2024, 1, 2), datetime(2024, 1, 2, 10, 30), 1234.5, True, "=1+1 é"],
    [2, "12345", date(2024, 1, 31), datetime(2024, 1, 31, 18, 0, 5), 0.1 + 0.2, False, None],
    [3, "00007", date(1999, 12, 5), datetime(1999, 12, 5), None, True, "NA"],
]
TYPES = ["bigint", "text", "date", "timestamp", "decimal(18,2)", "boolean", "text"]
STORED = [
    [1, "00420", "2024-01-02", "2024-01-02T10:30:00Z", "1234.50", True, "=1+1 é"],
    [2, "12345", "2024-01-31", "2024-01-31T18:00:05Z", "0.30", False, None],
    [3, "00007", "1999-12-05", "1999-12-05T00:00:00Z", None, True, "NA"],
]
NAMES = (f"t{number}" for number in itertools.count())


class RefusedError(Exception):
    pass


def smartviews(*arguments):
    command = [os.environ["SMARTVIEWS"], *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RefusedError(done.stderr)
    return done.stdout


def load(path, *options):
    """The types and rows of the table that is guessed from a file."""
    name, template = next(NAMES), path.with_name("template.json")
    template.write_text(smartviews("init", path, "--name", name, *options))
    smartviews("deploy", template)
    smartviews("load", name, path, *options)
    answer = json.loads(smartviews("sql", f"SELECT * FROM {name} ORDER BY _id", "--format=json"))
    return [column["type"] for column in answer["columns"]], answer["rows"]


def workbook(rows=(HEADER, *FACTS)):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell in itertools.chain(*book.active.rows):
        if cell.value == "=1+1 é":
            cell.data_type = "s"
    return book


def titled(sheet):
    sheet.insert_rows(3)
    sheet.insert_rows(1, 3)
    sheet.insert_cols(1)
    sheet["B2"] = "Sales, 2024"
    sheet["K30"].number_format = "0.00"


def among_notes(sheet):
    sheet.parent.create_sheet("Notes", 0).append(["Read me first"])
    hidden = sheet.parent.copy_worksheet(sheet)
    hidden.sheet_state = "hidden"


def from_an_old_mac(sheet):
    sheet.parent.epoch = CALENDAR_MAC_1904


def with_padded_numbers(sheet):
    for cell in sheet["B"][1:]:
        cell.value, cell.number_format = int(cell.value), "00000"


def with_typed_values(sheet):
    sheet["A2"], sheet["C2"], sheet["C3"] = "1", "02/01/2024", "31/01/2024"
    sheet["E2"], sheet["E4"] = "1.234,50", "#N/A"


@pytest.mark.parametrize(
    "change", [id, titled, among_notes, from_an_old_mac, with_padded_numbers, with_typed_values]
)
def test_a_workbook_as_people_keep_it_gives_the_same_table(tmp_path, change):
    book = workbook()
    change(book.active)
    book.save(tmp_path / "sales.xlsx")
    assert load(tmp_path / "sales.xlsx") == (TYPES, STORED)


def test_of_two_tables_a_sheet_must_be_named(tmp_path):
    book, path = workbook(), tmp_path / "sales.xlsx"
    book.copy_worksheet(book.active).title = "Later"
    book["Later"].delete_rows(2)
    book.save(path)
    with pytest.raises(RefusedError, match='`sheet` to one of: "Sheet", "Later"'):
        load(path)
    assert load(path, "--sheet", "later")[1] == STORED[1:]
    (tmp_path / "both.json").write_text(smartviews("init", path, "--sheet=Sheet", "--name=both"))
    smartviews("deploy", tmp_path / "both.json")
    book["Later"]["H1"] = "more"
    book.save(path)
    with pytest.raises(RefusedError, match="several sheets have the table's columns"):
        smartviews("load", "both", path)


def test_what_a_workbook_does_not_hold_is_not_made_up(tmp_path):
    path = tmp_path / "odd.xlsx"
    workbook([["a", "b"], [time(9, 30), 2**53 + 1]]).save(path)
    assert load(path) == (["text", "double"], [["09:30:00", 2.0**53]])
    smartviews("sql", "CREATE TABLE whole (a text, b bigint)")
    with pytest.raises(RefusedError, match="more digits than a spreadsheet keeps"):
        smartviews("load", "whole", path)
    workbook([["a", "b"], ["x", 1], ["y", "=B2*2"]]).save(path)
    with pytest.raises(RefusedError, match="formula in row 3 and column 2"):
        smartviews("load", "whole", path)
    assert load(path, "--rename", '{"b": null}')[1] == [["x"], ["y"]]
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "b"])
        sheet.write_row(1, 0, ["x", "=2*3"])
    with pytest.raises(RefusedError, match="formula in row 2 and column 2"):
        smartviews("load", "whole", path)


def test_a_cell_means_what_its_format_shows(tmp_path):
    book = workbook([["zip", "shift", "change", "label"], [4201234, 1.25, 100.1 - 100, 4.35 * 100]])
    book.active.append([None, None, 1, "x"])
    book.active["A2"].number_format = r"00000\-0000"
    book.active["B2"].number_format = "h:mm"
    book.save(tmp_path / "a.xlsx")
    assert load(tmp_path / "a.xlsx")[1][0] == ["00420-1234", "30:00:00", "0.10", "435"]


PARQUET = [
    (pa.array([-1, None], pa.int8()), "int", [-1, None]),
    (pa.array([2**64 - 1, 0], pa.uint64()), "decimal(20,0)", [str(2**64 - 1), "0"]),
    (pa.array([0.1, 1e30], pa.float32()), "double", [0.1, 1e30]),
    (pa.array([Decimal("-0.10"), Decimal("99.99")]), "decimal(4,2)", ["-0.10", "99.99"]),
    (pa.array(["007", ""]).dictionary_encode(), "text", ["007", ""]),
    (pa.array([b"\x00\xff", None]), "bytes", ["0x00ff", None]),
    (pa.array([True, False]), "boolean", [True, False]),
    (pa.array([date(1, 1, 1), date(9999, 12, 31)]), "date", ["0001-01-01", "9999-12-31"]),
    (
        pa.array(
            [datetime(9999, 1, 1, tzinfo=UTC), datetime(2024, 7, 1, 0, 0, 0, 1, UTC)],
            pa.timestamp("us", "Europe/Athens"),
        ),
        "timestamp",
        ["9999-01-01T00:00:00Z", "2024-07-01T00:00:00.000001Z"],
    ),
]


@pytest.mark.parametrize("compression", ["snappy", "zstd", "gzip", "brotli", "lz4"])
def test_parquet_keeps_its_types_and_values(tmp_path, compression):
    arrays, types, values = zip(*PARQUET, strict=True)
    table, path = pa.table(list(arrays), names=list("abcdefghi")), tmp_path / "facts"
    is_old = compression == "snappy"
    pyarrow.parquet.write_table(
        table, path, 1, compression=compression, use_deprecated_int96_timestamps=is_old
    )
    if is_old:
        path.write_bytes(gzip.compress(path.read_bytes()))
    assert load(path) == (list(types), [list(row) for row in zip(*values, strict=True)])


def test_parquet_values_that_no_column_holds_are_named(tmp_path):
    path = tmp_path / "facts.parquet"
    table = pa.table({"n": [1.0, float("nan")], "tags": [None, ["a"]]})
    pyarrow.parquet.write_table(table, path)
    with pytest.raises(RefusedError, match="row 2: column `tags`: an object or array"):
        load(path)
    with pytest.raises(RefusedError, match='row 2: column `n`: "NaN"'):
        load(path, "--rename", '{"tags": null}')


def test_a_damaged_file_gives_a_message_or_a_template_and_no_crash(tmp_path):
    draw, path = random.Random(1), tmp_path / "facts"
    workbook().save(tmp_path / "sound.xlsx")
    pyarrow.parquet.write_table(pa.table({"a": ["x"] * 9, "b": range(9)}), tmp_path / "sound")
    for sound in [(tmp_path / name).read_bytes() for name in ("sound.xlsx", "sound")] * 20:
        damaged = bytearray(sound[: draw.choice([len(sound), len(sound), len(sound) // 2])])
        damaged[draw.randrange(5, len(damaged))] = draw.randrange(256)
        path.write_bytes(damaged)
        command = [os.environ["SMARTVIEWS"], "init", path]
        done = subprocess.run(command, capture_output=True, check=False)
        assert done.returncode in (0, 1), done.stderr
