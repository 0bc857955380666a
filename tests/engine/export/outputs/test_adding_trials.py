import csv
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from zipfile import ZipFile

import openpyxl
import pytest
from openpyxl.chart import BarChart
from python_calamine import CalamineWorkbook

from evaltrail.engine import EvaluatorSpec, OutputSpec, Refused, RunOptions
from support.cli import cli, ok
from support.projects import MATCH, run_suite, write_suite

TABLE = 't"; drop table kept; -- 100%'
ODD = 'it\'s "x" :y %s'
PLACES = {
    "csv": {"path": "r.csv"},
    "tsv": {"path": "r.tsv"},
    "jsonl": {"path": "r.jsonl"},
    "xlsx": {"path": "r.xlsx"},
    "sqlite": {"database": "r.db", "table": TABLE},
    "sqlalchemy": {"database_env": "RESULTS_URL", "table": TABLE},
}
everywhere = pytest.mark.parametrize("kind", PLACES)


def suite(folder, kind, output="京都", **more):
    (folder / ".env").write_text("RESULTS_URL=sqlite:///r.db")
    cases = [{"output": output, "expected": output, ODD: "'); --"}]
    return write_suite(folder, cases=cases, evaluators=[MATCH], output=PLACES.get(kind), **more)


def sql(folder, statement):
    with closing(sqlite3.connect(folder / "r.db")) as db, db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(statement)]


def rows(folder, kind, sheet="Trials"):
    if kind.startswith("sql"):
        return sql(folder, 'select * from "{}"'.format(TABLE.replace('"', '""')))
    if kind == "xlsx":
        header, *body = (
            CalamineWorkbook.from_path(folder / "r.xlsx").get_sheet_by_name(sheet, load_merged_cells=False).to_python()
        )
        return [dict(zip(header, row, strict=True)) for row in body]
    with (folder / f"r.{kind}").open(encoding="utf-8-sig", newline="") as stream:
        separator = "\t" if kind == "tsv" else ","
        return list(map(json.loads, stream) if kind == "jsonl" else csv.DictReader(stream, delimiter=separator))


@everywhere
def test_each_run_is_added_once_and_a_new_metric_adds_a_column(tmp_path, kind):
    workspace = suite(tmp_path, kind)
    assert run_suite(workspace).output.status == "added"
    workspace.evaluators.add("s", EvaluatorSpec(name="close", kind="levenshtein", options={"expected": "京"}))
    run_suite(workspace)
    assert not workspace.runs.add_to_output(1) and not workspace.runs.add_to_output(2)
    first, second = rows(tmp_path, kind)
    assert (int(first["run"]), first["output"], first[ODD]) == (1, "京都", "'); --")
    assert first.get("close.distance") in (None, "")
    assert (int(second["run"]), second["outcome"], float(second["close.distance"])) == (2, "passed", 1)


@pytest.mark.parametrize("kind", ["csv", "xlsx", "sqlite", "sqlalchemy"])
def test_runs_that_are_added_at_once_lose_nothing_and_repeat_nothing(tmp_path, kind):
    workspace = suite(tmp_path, None)
    numbers = [run_suite(workspace).run for _ in range(3)]
    workspace.suites.set_output("s", OutputSpec(**PLACES[kind]))
    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(workspace.runs.add_to_output, numbers * 2)) == 3
    assert sorted(int(row["run"]) for row in rows(tmp_path, kind)) == numbers


@pytest.mark.parametrize(
    ("kind", "shown"), [("csv", "'=1+1␛␀_x0041_"), ("xlsx", "=1+1␛␀_x0041_"), ("sqlite", "=1+1\x1b␀_x0041_")]
)
def test_an_output_stays_text_through_later_runs(tmp_path, kind, shown):
    workspace = suite(tmp_path, kind, "=1+1\x1b\0_x0041_")
    run_suite(workspace)
    run_suite(workspace)
    assert [row["output"] for row in rows(tmp_path, kind)] == [shown, shown]


@pytest.mark.parametrize(
    ("old", "encoding", "separator", "kept"),
    [
        ('Outcome;mine\n"ok";"1,5\n2"', "utf-8", ";", '\n"ok";"1,5\n2";;'),
        ("Results, by week\r\n\r\nmine\toutcome\r\nä\tok\r\n", "utf-16", "\t", "\r\nä\tok\t\t"),
        ("sep=|\r\noutcome|mine\r\nok|x|stray\r\n", "utf-8-sig", "|", "\r\nok|x|stray||"),
    ],
)
def test_a_text_file_keeps_its_rows_columns_separator_and_encoding(tmp_path, old, encoding, separator, kept):
    (tmp_path / "r.csv").write_bytes(old.encode(encoding))
    run_suite(suite(tmp_path, "csv", "a\rb"))
    with (tmp_path / "r.csv").open(encoding=encoding, newline="") as stream:
        text = stream.read()
        stream.seek(0)
        *_, header, mine, added = csv.reader(stream, delimiter=separator)
    assert text.startswith(old[:10]) and kept in text and ("\r\n" in text) == ("\r\n" in old)
    assert len(header) == len(mine) == len(added)
    row = dict(zip(map(str.lower, header), added, strict=True))
    assert (row["outcome"], row["mine"], row["output"], row["run"]) == ("passed", "", "a\rb", "1")


def test_a_workbook_keeps_its_other_sheets_and_its_own_columns(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = "=COUNTA(trials!A:A)"
    for row in (["mine", "Case"], ["note", "old"]):
        (book["trials"] if "trials" in book else book.create_sheet("trials")).append(row)
    book["trials"]["A50"].number_format = "0.0"
    book.save(tmp_path / "r.xlsx")
    run_suite(suite(tmp_path, "xlsx"))
    assert [(row["mine"], row["Case"]) for row in rows(tmp_path, "xlsx", "trials")] == [("note", "old"), ("", "c1")]
    assert openpyxl.load_workbook(tmp_path / "r.xlsx")["Sheet"]["A1"].value == "=COUNTA(trials!A:A)"


def test_a_workbook_as_libreoffice_saves_it_is_added_to_and_keeps_its_booleans(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["=TRUE()", "=FALSE()"])
    book.save(tmp_path / "r.xlsx")
    with ZipFile(tmp_path / "r.xlsx", "a") as archive:
        archive.writestr("xl/drawings/drawing1.xml", '<?xml version="1.0"?>\n<xdr:wsDr xmlns:xdr="x"></xdr:wsDr>')
    run_suite(suite(tmp_path, "xlsx"))
    assert [row["case"] for row in rows(tmp_path, "xlsx", "Trials")] == ["c1"]
    assert CalamineWorkbook.from_path(tmp_path / "r.xlsx").get_sheet_by_index(
        0, load_merged_cells=False
    ).to_python() == [[True, False]]


def with_chart(file):
    book = openpyxl.Workbook()
    book.active.add_chart(BarChart())
    book.save(file)


def with_required_column(file):
    sql(file.parent, 'create table "{}" (owner text not null)'.format(TABLE.replace('"', '""')))


@pytest.mark.parametrize(
    ("kind", "file", "content", "cause"),
    [
        ("csv", "r.csv", b'a,b\n1,"2\n', "line 2"),
        ("csv", "r.csv", b"a,b\n\xe4,2\n", "not UTF-8"),
        ("jsonl", "r.jsonl", b"{}\n[1]\n", "Line 2"),
        ("xlsx", "r.xlsx", b"a,b", "not an Excel workbook"),
        ("xlsx", "r.xlsx", with_chart, "lose its charts"),
        ("sqlite", "r.db", b"text " * 100, "not a database"),
        ("sqlite", "r.db", with_required_column, "'owner' needs a value"),
        ("sqlalchemy", "r.db", with_required_column, "'owner' needs a value"),
    ],
)
def test_an_output_that_cannot_be_added_to_refuses_the_run_and_stays_as_it_was(tmp_path, kind, file, content, cause):
    content(tmp_path / file) if callable(content) else (tmp_path / file).write_bytes(content)
    before, workspace = (tmp_path / file).read_bytes(), suite(tmp_path, kind)
    with pytest.raises(Refused, match=cause):
        run_suite(workspace)
    assert (workspace.runs.count(), (tmp_path / file).read_bytes()) == (0, before)


def test_trials_are_never_added_to_the_file_that_the_cases_come_from(tmp_path):
    (tmp_path / "r.csv").write_text("output,expected\na,a\n")
    with pytest.raises(Refused, match="reads its cases from that file"):
        run_suite(suite(tmp_path, "csv", sources=[{"name": "rows", "path": "r.csv"}]))


def test_a_run_that_did_not_finish_adds_nothing(tmp_path):
    workspace = suite(tmp_path, "csv", code="import time\ndef answer(output):\n    time.sleep(0.05)\n    return output")
    options = RunOptions(iterations=1_000)
    run = workspace.runs.start("suite.json", options, on_progress=lambda run: workspace.runs.stop(run.id, wait=False))
    assert (run.status, run.output, (tmp_path / "r.csv").exists()) == ("stopped", None, False)
    with pytest.raises(Refused, match="not complete"):
        workspace.runs.add_to_output(1)


def test_a_failure_after_the_run_keeps_it_exits_with_3_and_can_be_tried_again(tmp_path):
    code = "def answer(output):\n    open('r.jsonl', 'w').write('broken')\n    return output"
    workspace = suite(tmp_path, "jsonl", code=code)
    started = cli(tmp_path, "run", "start", "suite.json")
    assert started.code == 3 and "were not added to r.jsonl. Line 1" in started.out and "run output 1" in started.out
    assert (tmp_path / "r.jsonl").read_text() == "broken"
    shown = ok(tmp_path, "run", "show", "--json").json
    assert (shown["status"], shown["passed"], shown["output"]["status"]) == ("completed", True, "failed")
    assert cli(tmp_path, "run", "output", "1").code == 3
    (tmp_path / "r.jsonl").write_text('{"mine": 1}')
    assert "are added to r.jsonl" in ok(tmp_path, "run", "output", "1").out
    assert "already" in ok(tmp_path, "run", "output", "1").out
    assert [row.get("case") for row in rows(tmp_path, "jsonl")] == [None, "c1"]
    assert workspace.runs.get(1).output.status == "added"
    assert "tried the output of run 1" in ok(tmp_path, "history").out
    ok(tmp_path, "verify")


@pytest.mark.parametrize("kind", ["sqlite", "sqlalchemy"])
def test_a_table_that_refuses_a_row_gains_no_row_and_no_column(tmp_path, kind):
    sql(tmp_path, 'create table "{}" (iteration integer check (iteration < 2))'.format(TABLE.replace('"', '""')))
    before = (tmp_path / "r.db").read_bytes()
    assert "CHECK constraint" in run_suite(suite(tmp_path, kind), iterations=2).output.error
    assert (tmp_path / "r.db").read_bytes() == before


def test_a_sqlite_table_is_found_in_any_letter_case_and_a_view_is_refused(tmp_path):
    table = '"{}"'.format(TABLE.upper().replace('"', '""'))
    sql(tmp_path, f"create view {table} as select 1 as run")
    workspace = suite(tmp_path, "sqlite")
    with pytest.raises(Refused, match="view"):
        run_suite(workspace)
    sql(tmp_path, f"drop view {table}")
    sql(tmp_path, f"create table {table} (id integer primary key not null, RUN integer)")
    run_suite(workspace)
    assert [(row["id"], row["RUN"], row["output"]) for row in rows(tmp_path, "sqlite")] == [(1, 1, "京都")]
