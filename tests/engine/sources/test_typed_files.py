import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
import xlsxwriter

from evaltrail.engine.sources.formats.workbook import sheet_names
from evaltrail.engine.sources.formats.xlsx_survey import MAX_UNPACKED
from support.files import import_file, refusal, write_file

TABLE = [["q", "n"], ["x", 7]]
CASES = [{"q": "x", "n": 7}]


def workbook(folder, finish=None, **sheets):
    with xlsxwriter.Workbook(folder / "a.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        if finish:
            finish(sheet)
    return folder / "a.xlsx"


def rewritten(file, part, old, new):
    with ZipFile(file) as source, ZipFile(file.with_name("b.xlsx"), "w", ZIP_DEFLATED) as target:
        assert old in source.read(part)
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new) if name == part else source.read(name))
    return file.with_name("b.xlsx")


def test_a_workbooks_cells_keep_their_types(tmp_path):
    row = {"n": 7, "f": 2.5, "on": date(2025, 3, 4), "at": datetime(2025, 3, 4, 5, 6), "ok": True, "zip": "00420"}
    rows, types, _ = import_file(workbook(tmp_path, a=[[*row], [*row.values()]]))
    assert rows == [row]
    assert [*types.values()] == ["integer", "float", "date", "timestamp", "boolean", "string"]


def test_a_title_and_margins_around_a_sheets_table_make_no_difference(tmp_path):
    file = workbook(tmp_path, a=[[], [None, "My questions"], [], [None, "q", "n"], [], [None, "x", 7]])
    rows, _, warnings = import_file(file)
    assert rows == CASES
    assert 'took row 4 for the header, and skipped 1 row above it, starting with "My questions"' in warnings
    assert import_file(file, header=4)[::2] == (CASES, "")


def test_among_several_sheets_one_must_be_chosen(tmp_path):
    file = workbook(tmp_path, Notes=[["Read me"], ["first"]], Empty=[], Cases=TABLE)
    assert sheet_names(file) == ["Notes", "Cases"]
    assert "'Notes' and 'Cases'. Choose one with `sheet`." in refusal(file)
    assert import_file(file, sheet="cases").rows == import_file(file, sheet="3").rows == CASES
    assert "Did you mean 'Cases'?" in refusal(file, sheet="Case")
    assert "has no rows" in refusal(file, sheet="Empty")


def test_empty_and_hidden_sheets_need_no_choice(tmp_path):
    assert import_file(workbook(tmp_path, lambda sheet: sheet.hide(), Empty=[], Cases=TABLE, Lists=TABLE)).rows == CASES


def test_a_cell_merged_downwards_belongs_to_each_row(tmp_path):
    table = [["topic", "q"], [None, "x"], [None, "y"], [None, "z"]]
    file = workbook(tmp_path, lambda sheet: sheet.merge_range("A2:A3", "tax"), a=table)
    assert [row.get("topic") for row in import_file(file).rows] == ["tax", "tax", None]


@pytest.mark.parametrize(
    ("number", "shown_as", "said"),
    [
        (-18135, "yyyy-mm-dd", "row 3: Cell C3 holds a date before 1900"),
        (-0.25, "hh:mm", "row 3: Cell C3 holds a date before 1900, or a negative time"),
        (1735000000, "[h]:mm", "row 3: A cell is formatted as a duration"),
        (-0.25, "[h]:mm", None),
    ],
)
def test_a_number_that_its_date_format_cannot_show_is_refused(tmp_path, number, shown_as, said):
    with xlsxwriter.Workbook(file := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", ["n", "when"])
        sheet.write("B3", -5)
        sheet.write("C3", number, book.add_format({"num_format": shown_as}))
    if said:
        assert said in refusal(file)
    else:
        assert import_file(file).rows == [{"n": -5, "when": "-6:00:00"}]


def test_a_cell_without_a_name_counts_on_from_the_formatted_blanks_before_it(tmp_path):
    cells = b'<c r="C2" s="0"/><c r="D2" s="0"/><c t="e"><v>#N/A</v></c></row></sheetData>'
    file = rewritten(workbook(tmp_path, a=TABLE), "xl/worksheets/sheet1.xml", b"</row></sheetData>", cells)
    assert "Cell E2 holds an error" in refusal(file)


def test_a_formula_gives_its_result_but_an_error_or_no_result_is_never_an_empty_cell(tmp_path):
    def giving(value):
        return workbook(tmp_path, lambda sheet: sheet.write_formula("B2", "=C9", None, value), a=TABLE)

    assert import_file(giving(7)).rows == CASES
    assert "row 2: Cell B2 holds an error (#N/A)" in refusal(giving("#N/A"))
    assert "row 2: The formula in cell B2 was never calculated." in refusal(giving(""))


def test_a_far_cell_is_refused_but_far_formatting_and_a_declared_range_are_not(tmp_path):
    file, part, end = workbook(tmp_path, a=TABLE), "xl/worksheets/sheet1.xml", b"</sheetData>"
    far = b'<row r="1048576"><c r="XFD1048576">%b</c></row>' + end
    assert "With cell XFD1048576, the sheet spans more than" in refusal(rewritten(file, part, end, far % b"<v>1</v>"))
    assert import_file(rewritten(file, part, end, far % b"")).rows == CASES
    assert import_file(rewritten(file, part, b"A1:B2", b"A1:XFD1048576")).rows == CASES


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path):
    file = workbook(tmp_path, a=TABLE)
    with ZipFile(file, "a") as zipped:
        zipped.writestr("xl/big.xml", "")
        zipped.getinfo("xl/big.xml").file_size = MAX_UNPACKED
    assert "unpacks to more than 300 MB" in refusal(file)


def test_text_that_repeats_past_the_limit_is_refused(tmp_path):
    file = workbook(tmp_path, a=[["q"], *[["long"]] * 400])
    assert "holds more than" in refusal(rewritten(file, "xl/sharedStrings.xml", b"long", b"x" * 1_000_000))


def test_a_damaged_workbook_is_refused(tmp_path):
    file = workbook(tmp_path, a=TABLE)
    assert "is damaged" in refusal(rewritten(file, "xl/worksheets/sheet1.xml", b"</sheetData>", b""))
    assert "is damaged" in refusal(write_file(file, file.read_bytes()[:900]))


def parquet(folder, **columns):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table(columns), folder / "a.parquet", row_group_size=300)
    return folder / "a.parquet"


def test_parquet_values_keep_their_types(tmp_path):
    import pyarrow

    row = {"n": 2**60 + 1, "tags": ["a"], "meta": {"k": 1.5}, "on": date(2025, 3, 4)}
    file = parquet(
        tmp_path,
        **{name: [value] for name, value in row.items()},
        price=[Decimal("3.50")],
        raw=[b"text"],
        at=pyarrow.array([1_000_000_001], pyarrow.timestamp("ns", "UTC")),
        map=pyarrow.array([[("k", 1)]], pyarrow.map_(pyarrow.string(), pyarrow.int8())),
    )
    converted = {"price": 3.5, "raw": "text", "at": datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC), "map": {"k": 1}}
    assert import_file(file).rows == [row | converted]


def test_parquet_rows_are_counted_across_batches_and_groups(tmp_path):
    assert 'row 601: The key "0" is on row 1 too' in refusal(parquet(tmp_path, id=[*range(600), 0]), key="id")


def test_bytes_are_text_where_they_can_be_and_else_base64_in_parquet_and_databases_alike(tmp_path):
    cells = ["é".encode(), b"\xff", b"\0\1"]
    with closing(sqlite3.connect(tmp_path / "a.db")) as database, database:
        database.execute("create table t as select column1 raw from (values (?), (?), (?))", cells)
    for rows, _, warnings in (
        import_file(parquet(tmp_path, raw=cells)),
        import_file(tmp_path / "a.db", query="select * from t"),
    ):
        assert [row["raw"] for row in rows] == ["é", "/w==", "AAE="]
        assert "read as Base64 in 'raw', first in row 2" in warnings


@pytest.mark.parametrize("content", ["", "q,a\nx,y\n"])
def test_what_is_not_parquet_is_refused(tmp_path, content):
    assert "can't be read as Parquet" in refusal(write_file(tmp_path / "a.parquet", content))
