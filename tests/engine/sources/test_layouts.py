"""Tables that are stored in other ways than as a list of rows under a single header."""

import json

import openpyxl
import pytest

from evaltrail.engine.sources.formats.json_rows import MAX_DOCUMENT
from evaltrail.engine.sources.formats.yaml_rows import MAX_YAML
from support.cli import cli, ok
from support.files import import_file, refusal, write_file

ROWS = [{"question": "a", "answer": "c"}, {"question": "b", "answer": "d"}]
WITH_IDS = [{"id": "q1"} | ROWS[0], {"id": "q2"} | ROWS[1]]
COLUMNS = {"question": ["a", "b"], "answer": ["c", "d"]}
SPLIT = {"columns": ["question", "answer"], "data": [["a", "c"], ["b", "d"]]}
TURNS = [{"role": "user"}]


def document(tmp_path, content, name="a.json", indent=None):
    return write_file(tmp_path / name, json.dumps(content, indent=indent))


@pytest.mark.parametrize(("name", "indent"), [("a.json", None), ("a.yaml", 1)])
@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (COLUMNS, ROWS),
        ({"question": {"0": "a", "1": "b"}, "answer": {"1": "d", "0": "c"}}, ROWS),
        ({"question": {"q1": "a", "q2": "b"}, "answer": {"q1": "c", "q2": "d"}}, WITH_IDS),
        ({"0": ROWS[0], "1": ROWS[1]}, ROWS),
        ({"q1": ROWS[0], "q2": ROWS[1]}, WITH_IDS),
        ({"q1": WITH_IDS[0], "q2": WITH_IDS[1]}, WITH_IDS),
        ({"refund": ROWS[0]}, [{"id": "refund"} | ROWS[0]]),
        (SPLIT | {"index": [0, 1]}, ROWS),
        (SPLIT | {"index": ["q1", "q2"]}, WITH_IDS),
        ({"schema": {"fields": [{"name": "question"}]}, "data": ROWS}, ROWS),
        ({"queries": {"q1": "Why?"}, "responses": {}}, [{"id": "q1", "queries": "Why?"}]),
        ({"question": ["a"], "meta": [{"k": 1}]}, [{"question": "a", "meta": {"k": 1}}]),
        ({"question": {"0": "a"}, "turns": {"0": TURNS}}, [{"question": "a", "turns": TURNS}]),
    ],
)
def test_a_table_in_any_usual_layout_becomes_its_rows(tmp_path, name, indent, content, rows):
    imported = import_file(document(tmp_path, content, name, indent))
    assert (imported.rows, imported.warnings) == (rows, "")


@pytest.mark.parametrize(
    ("content", "rows", "warning"),
    [
        ({"version": 1, "data": COLUMNS}, ROWS, "only the table at 'data'"),
        ({"cases": {"q1": ROWS[0], "q2": ROWS[1]}}, WITH_IDS, "only the table at 'cases'"),
        ({"labels": ["x", "y"], "data": ROWS}, ROWS, "only the list at 'data'"),
        ({"s1": {"0": "a"}, "s2": {"0": "b"}}, [{"s1": "a", "s2": "b"}], "1 row with the fields 's1' and 's2'"),
        (
            {"queries": {"q1": "Why?"}, "corpus": {"d1": "X", "d2": "Y"}, "docs": {"q1": ["d2"]}, "mode": "text"},
            [{"id": "q1", "queries": "Why?", "docs": ["d2"], "corpus": ["Y"]}],
            "left out 'mode'",
        ),
    ],
)
def test_a_guess_or_an_omission_draws_a_warning(tmp_path, content, rows, warning):
    imported = import_file(document(tmp_path, content, indent=1))
    assert imported.rows == rows
    assert warning in imported.warnings


@pytest.mark.parametrize(
    ("content", "said", "setting", "rows"),
    [
        ({"x": {"y": 1}}, "could name rows, columns or tables", "*", [{"id": "x", "y": 1}]),
        ({"x": {"y": 1}}, "'*.*' for columns", "*.*", [{"id": "y", "x": 1}]),
        (
            {"x": {"turns": TURNS}, "y": {"turns": TURNS}},
            "'*' for a map of rows",
            "*",
            [{"id": id, "turns": TURNS} for id in "xy"],
        ),
        ({"train": COLUMNS, "test": COLUMNS}, "the path of one table", "test", ROWS),
        ({"version": 1} | COLUMNS, "If it is one row", "*.*", ROWS),
        ({"queries": {"q1": "a"}, "corpus": {"d1": "b"}}, "different ids", "queries", [{"id": "q1", "queries": "a"}]),
    ],
)
def test_an_ambiguous_layout_is_refused_until_rows_settles_it(tmp_path, content, said, setting, rows):
    file = document(tmp_path, content, indent=1)
    assert said in refusal(file)
    assert import_file(file, rows=setting).rows == rows


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ({"question": ["a", "b"], "answer": ["c"]}, "'question' has 2 values, but 'answer' has 1"),
        ({"queries": {"q1": "a", "q2": "b"}, "answers": {"q1": "c"}}, 'Only one of them has "q2"'),
        (SPLIT | {"data": [["a", "c"], ["b"]]}, "Row 2 of 'data' has 1 value"),
        (SPLIT | {"columns": ["q", "q"]}, '2 columns are named "q"'),
        (SPLIT | {"index": [0]}, "'index' has 1 value"),
        (SPLIT["data"], "have no column names"),
    ],
)
def test_a_ragged_table_is_refused_with_the_cause(tmp_path, content, said):
    assert said in refusal(document(tmp_path, content))


def test_one_line_with_a_plain_value_stays_one_row(tmp_path):
    row = {"question": "Why?", "contexts": ["a", "b"], "truths": ["c", "d"], "x": {"1": 1}, "y": {"1": 2}}
    assert import_file(document(tmp_path, row))[::2] == ([row], "")
    assert "If its lists are columns" in import_file(document(tmp_path, {"version": 1} | COLUMNS)).warnings


def test_a_yaml_number_among_texts_stays_as_it_was_written(tmp_path):
    file = write_file(tmp_path / "a.yml", "- {v: 3.10, n: 1.50, tags: [a, 1.0]}\n- {v: no, n: 2, tags: [b]}\n")
    assert import_file(file).rows == [{"v": "3.10", "n": 1.5, "tags": ["a", "1.0"]}, {"v": "no", "n": 2, "tags": ["b"]}]
    assert "a.yml, line 2: The key 'q'" in refusal(write_file(file, "- q: 1\n  q: 2"))


def test_a_suite_file_takes_a_yaml_source_but_is_not_one(tmp_path):
    write_file(tmp_path / "rows.yaml", "- question: a\n  answer: c\n- question: b\n  answer: d\n")
    write_file(tmp_path / "suite.yaml", "name: s\nsources: [{name: rows, path: rows.yaml}]")
    ok(tmp_path, "apply", "suite.yaml")
    assert [case["values"] for case in ok(tmp_path, "case", "list", "s", "--json").json] == ROWS
    assert "case import" in cli(tmp_path, "apply", "rows.yaml").err
    for cases in (ROWS, COLUMNS, "rows.yaml"):
        file = document(tmp_path, {"name": "s", "cases": cases})
        assert "a file that `sources` names" in cli(tmp_path, "apply", file).err


@pytest.mark.parametrize(
    ("name", "start", "limit", "said"),
    [
        ("a.json", '{"rows": [{"q": "', MAX_DOCUMENT, "larger than 200 MB"),
        ("a.jsonl", '[{"q": "', MAX_DOCUMENT, "larger than 200 MB"),
        ("a.yaml", "- q: ", MAX_YAML, "larger than 20 MB"),
    ],
)
def test_a_huge_document_on_one_line_names_the_limit_on_documents(tmp_path, name, start, limit, said):
    with write_file(tmp_path / name, start).open("ab") as file:
        file.truncate(limit + 1)
    assert said in refusal(tmp_path / name)


@pytest.mark.parametrize(
    ("second", "warning"),
    [
        (",,kg,s", "units"),
        (",,m/s^2,", "units"),
        ("Unit,-,%,ms", "units"),
        (",,[m2],(in seconds)", "units"),
        ("text,text,kg,s", "units"),
        ("question,answer,mass,time", "column names"),
        ("Hello,Hi,n/a,n/a", None),
        ("Hello,Hi,,", None),
        (",,3,4", None),
        ("How heavy?,Very,light,slow", None),
    ],
)
def test_a_second_row_that_describes_the_columns_draws_a_warning(tmp_path, second, warning):
    text = f"question,answer,mass,time\n{second}\nWhy?,So.,1.5,20\nHow?,Thus.,2,30\n"
    rows, _, warnings = import_file(write_file(tmp_path / "a.csv", text))
    assert len(rows) == 3
    assert f"line 2 looks like a row of {warning}" in warnings if warning else not warnings


@pytest.mark.parametrize(
    ("rows", "merged", "warning"),
    [
        ([["question", "mass"], [None, "kg"], ["Why?", 2]], [], "units"),
        ([[None, "in", "out"], [None, "question", "city", "land"], [0, "Where?", "Oslo", "Norway"]], [], "column"),
        (
            [["question", "expected"], [None, "city", "land"], ["Where?", "Oslo", "Norway"]],
            ["A1:A2", "B1:C1"],
            "column",
        ),
        ([["question", "expected"], [None, "city", "land"], ["Where?", "Oslo", "Norway"]], [], "column"),
    ],
)
def test_a_sheet_with_a_header_of_two_rows_draws_a_warning(tmp_path, rows, merged, warning):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    assert f"row 2 looks like a row of {warning}" in import_file(tmp_path / "a.xlsx").warnings
