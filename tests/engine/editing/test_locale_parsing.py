from datetime import UTC, date, datetime

import pytest

from evaltrail.domain.values.column_types import convert
from evaltrail.engine import Refused, Workspace
from support.cli import cli, ok

APRIL_3, CHRISTMAS = date(2025, 4, 3), date(2025, 12, 25)
COLUMNS = [
    ("float", ["3,5", "1.234", "1,234"], [3.5, 1234, 1.234]),
    ("float", ["1,234", "2.5"], [1234, 2.5]),
    ("float", ["1.234", "7"], [1.234, 7]),
    ("integer", ["1,000", "1,234"], [1000, 1234]),
    ("integer", ["1.000", "1.234.567"], [1000, 1234567]),
    ("date", ["03/04/2025", "25/12/2025"], [APRIL_3, CHRISTMAS]),
    ("date", ["04/03/2025", "12/25/2025"], [APRIL_3, CHRISTMAS]),
    ("list[date]", ['["3.4.2025"]', '["25.12.2025"]'], [[APRIL_3], [CHRISTMAS]]),
]


def table(folder, *cells):
    (folder / "t.csv").write_text("id;v\n" + "".join(f"r{n};{cell}\n" for n, cell in enumerate(cells)))


def read(folder):
    return [case.values["v"] for case in Workspace(folder).cases.list("s")]


def apply(folder, column, rest="sources: [{name: t, path: t.csv, key: id}]"):
    (folder / "s.yaml").write_text(f"name: s\ncolumns:\n  v: {column}\n{rest}\n")
    return Workspace(folder, search=False).suites.apply("s.yaml")


def listed(*cells):
    return "cases:\n" + "".join(f"- name: r{n}\n  values:\n    v: '{cell}'\n" for n, cell in enumerate(cells))


@pytest.mark.parametrize(
    "text",
    ["25/12/2025", "12-25-2025", "25.12.2025", "2025/12/25", "25 Dec 2025", "25-DEC-2025", "Thu, December 25th, 2025"],
)
def test_a_date_that_reads_one_way_needs_no_format(text):
    assert convert(text, "date") == CHRISTMAS
    assert convert(f"{text} 2:30 PM", "timestamp") == datetime(2025, 12, 25, 14, 30)
    assert convert(f"{text}, 12:05:09 a.m. UTC", "timestamp") == datetime(2025, 12, 25, 0, 5, 9, tzinfo=UTC)


@pytest.mark.parametrize("text", ["1,234,567.5", "1.234.567,5", "1\u202f234\u202f567,5", "1'234'567.5", "12,34,567.5"])
def test_thousands_may_be_parted(text):
    assert convert(text, "float") == 1234567.5


@pytest.mark.parametrize(
    ("text", "type"), [("1,2,3", "float"), ("1,23.4", "float"), ("31/02/2025", "date"), ("25/12/25", "date")]
)
def test_what_fits_no_spelling_is_refused(text, type):
    with pytest.raises(Refused, match="not a valid"):
        convert(text, type)


@pytest.mark.parametrize(("type", "cells", "clean"), COLUMNS)
def test_the_whole_column_settles_a_value_in_a_source_and_in_a_suite_file(tmp_path, type, cells, clean):
    table(tmp_path, *cells)
    for rest in ("sources: [{name: t, path: t.csv, key: id}]", listed(*cells)):
        apply(tmp_path, type, rest)
        assert read(tmp_path) == clean
        assert not apply(tmp_path, type, rest).changed


@pytest.mark.parametrize(("type", "cells", "clean"), COLUMNS)
def test_a_retype_settles_imported_text_and_changing_back_gives_the_text(tmp_path, type, cells, clean):
    table(tmp_path, *cells)
    ok(tmp_path, "case", "import", "s", "t.csv", "--key", "id")
    ok(tmp_path, "column", "retype", "s", "v", type)
    assert read(tmp_path) == clean
    ok(tmp_path, "column", "retype", "s", "v", "string")
    assert read(tmp_path) == cells


@pytest.mark.parametrize(
    ("type", "cell", "format", "value"),
    [
        ("date", "03/04/2025", "day-first", APRIL_3),
        ("float", "1,234", "decimal-comma", 1.234),
        ("integer", "1.000", "decimal-comma", 1000),
    ],
)
def test_what_no_row_settles_is_refused_naming_the_column_and_the_option(tmp_path, type, cell, format, value):
    table(tmp_path, cell)
    with pytest.raises(Refused, match=f"line 2.*'v'.*two ways.*`format`.*{format}"):
        apply(tmp_path, type)
    with pytest.raises(Refused, match=f"line 7.*'v'.*two ways.*`format`.*{format}"):
        apply(tmp_path, type, listed(cell))
    ok(tmp_path, "case", "import", "s", "t.csv")
    assert "--format" in cli(tmp_path, "column", "retype", "s", "v", type).err
    ok(tmp_path, "column", "retype", "s", "v", type, "--format", format)
    assert read(tmp_path) == [value]
    columns = Workspace(tmp_path).columns
    columns.edit("s", "v", columns.get("s", "v").changed(format=None))
    assert read(tmp_path) == [value]


def test_rows_that_disagree_are_refused_with_both_lines(tmp_path):
    table(tmp_path, "25/12/2025", "12/25/2025")
    with pytest.raises(Refused, match=r"'v'.*line 2\) is day-first, but .*line 3\) is month-first"):
        apply(tmp_path, "date")


@pytest.mark.parametrize(
    ("type", "cell", "settling", "opposite", "value"),
    [("date", "03/04/2025", "25/12/2025", "12/25/2025", APRIL_3), ("float", "1.234", "3,5", "3.5", 1234)],
)
def test_a_settled_value_outlives_the_row_that_settled_it_and_never_flips(
    tmp_path, type, cell, settling, opposite, value
):
    table(tmp_path, cell, settling)
    apply(tmp_path, type)
    table(tmp_path, cell, cell)
    apply(tmp_path, type)
    for each in ("string", type):
        ok(tmp_path, "column", "retype", "s", "v", each)
    table(tmp_path, cell, opposite)
    with pytest.raises(Refused, match="has been read as"):
        apply(tmp_path, type)
    assert read(tmp_path) == [value, value]


def test_a_plain_float_is_not_turned_into_thousands_by_a_later_row(tmp_path):
    table(tmp_path, "1.234")
    apply(tmp_path, "float")
    table(tmp_path, "1.234", "3,5")
    with pytest.raises(Refused, match="has been read as decimal-point"):
        apply(tmp_path, "float")


def test_a_case_typed_by_hand_follows_the_column(tmp_path):
    apply(tmp_path, "date", listed("25/12/2025"))
    Workspace(tmp_path).cases.add("s", "new", {"v": "03/04/2025"})
    ok(tmp_path, "suite", "export", "s", "-o", "out.yaml")
    assert Workspace(tmp_path).suites.apply("out.yaml").edited == 0
    assert read(tmp_path) == [CHRISTMAS, APRIL_3]


@pytest.mark.parametrize(("type", "cell"), [("float", "3,5"), ("date", "January 5, 2026")])
def test_a_comma_between_braces_does_not_cut_a_value_short(tmp_path, type, cell):
    with pytest.raises(Refused, match=r"line 4.*A comma ends the value.*quotes"):
        apply(tmp_path, type, f"cases: [{{values: {{v: {cell}}}}}]")
