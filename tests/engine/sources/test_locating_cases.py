import json
import sqlite3
from contextlib import closing

import pytest

from evaltrail.engine import SourceSpec, Workspace
from support import otlp
from support.files import write_file


@pytest.fixture
def workspace(tmp_path):
    with Workspace(tmp_path, search=False) as workspace:
        workspace.suites.create("s")
        yield workspace


def add(workspace, path=None, text=None, **settings):
    if text:
        write_file(workspace.folder / path, text)
    workspace.sources.add("s", SourceSpec.parse({"name": "rows", "path": path, **settings}))


def locations(workspace):
    return [workspace.sources.locate("s", case.name) for case in workspace.cases.list("s")]


def lines(workspace):
    return [location.line for location in locations(workspace)]


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.csv", 'Tickets of May\r\n\r\nid,question\r\na,"one\r\n\r\ntwo"\r\n\r\nb,three\r\n', [4, 8]),
        ("a.jsonl", '{"question": "a\u2028"}\n\n{"question": "a\u2028"}\n{"question": "b"}\n', [1, 3, 4]),
        ("a.json", '[\n{"question": "}{\\"", "n": [1, {"a": null}], "n": NaN},\n\n\t{\n"question": "b"}]', [2, 4]),
        ("a.json", '{"other": [1,\n2], "data": {"rows": [\n{"question": "a"},\n{"question": "b"}]}}', [3, 4]),
        ("a.json", '{\n"question": [\n"a",\n"b"\n],\n"n": [1, 2]\n}', [3, 4]),
        ("a.json", '{\n"q1":\n{"question": "a"},\n"q2": {\n"question": "b"}}', [2, 4]),
        ("a.json", '{"columns": ["question"],\n"data": [\n["a"],\n["b"]]}', [3, 4]),
        ("a.json", '\n{"question": "a"}', [2]),
        ("a.yaml", "# Cases\n- question: |\n    a\n    b\n\n# More\n- {question: c}\n", [2, 7]),
        ("a.yaml", "q1:\n  question: a\nq2:\n  question: b\n", [1, 3]),
    ],
)
def test_a_case_is_found_on_the_line_where_its_row_starts_now(workspace, path, text, expected):
    add(workspace, path, text)
    assert lines(workspace) == expected
    write_file(workspace.folder / path, "\n\n" + text)
    assert lines(workspace) == [line + 2 for line in expected]


def test_a_trace_is_found_within_an_export(workspace):
    spans = [otlp.span(1, None, "first"), otlp.span(2, None, "second", trace="cd" * 16)]
    text = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}, indent=1)
    add(workspace, "traces.json", text)
    assert lines(workspace) == [number for number, line in enumerate(text.splitlines(), 1) if "traceId" in line]


def test_the_matching_row_is_found_and_one_that_is_gone_or_unreadable_has_no_line(workspace):
    add(workspace, "a.csv", "id,kind\n1,start\n1,call\n2,call\n", key="id", where="kind=call", sample=2, seed=1)
    assert [str(each) for each in locations(workspace)] == ["a.csv:3", "a.csv:4"]
    for text, said in (("id,kind\n2,call\n", "changed or gone"), ('id,kind\n2,call\n1,"call\n', "never closed")):
        write_file(workspace.folder / "a.csv", text)
        lost = workspace.sources.locate("s", "1")
        assert (lost.file, lost.line) == (workspace.root / "a.csv", None) and said in lost.note
    (workspace.folder / "a.csv").unlink()
    assert workspace.sources.locate("s", "1").file is None


def test_workbooks_databases_and_typed_cases_have_no_file_to_open(workspace):
    import xlsxwriter

    with xlsxwriter.Workbook(workspace.folder / "book.xlsx") as book:
        book.add_worksheet().write_column(1, 0, ["question", "Why?"])
    with closing(sqlite3.connect(workspace.folder / "shop.db")) as db:
        db.execute("create table unused (id)")
    add(workspace, "book.xlsx")
    add(workspace, name="query", database="shop.db", query="select 'How?' as question")
    workspace.cases.add("s", "mine", {"question": "Who?"})
    sheet, query, mine = locations(workspace)
    assert (str(sheet), sheet.file, str(query), query.file, mine) == ("book.xlsx, row 3", None, "shop.db", None, None)
    assert "is a workbook" in sheet.note and "from a database" in query.note
