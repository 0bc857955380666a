import csv
import json
import random
import sqlite3
from contextlib import closing

import pytest

from evaltrail.engine import Refused, SourceSpec, Workspace
from evaltrail.engine.frontend import checks_text, parse_checks
from support.files import refusal
from support.git import commit, commit_edit, git
from support.projects import run_suite, write_suite

FIRST = [{"keywords": ["007", "1.50"]}, {"regex_match": r"\d+ days"}]
EXPECTED = {"a": FIRST, "b": [{"starts_with": "30"}], "c": []}
CELLS = ["- keywords: [007, 1.50]\n- regex_match: \\d+ days", "starts_with: 30", " "]


@pytest.fixture
def workspace(tmp_path):
    with Workspace(tmp_path, search=False) as workspace:
        yield workspace


def checks_of(workspace):
    return {case.name: case.checks for case in workspace.cases.list("s")}


def write_csv(file, *cells):
    with file.open("w", newline="") as out:
        csv.writer(out).writerows([("id", "output", "checks"), *zip("abc", ("x", "y", "z"), cells, strict=False)])
    return file


def write_rows(file):
    rows = [{"id": id, "output": "x", "checks": checks or None} for id, checks in EXPECTED.items()]
    table = [("id", "output", "checks"), *zip("abc", "xyz", CELLS, strict=True)]
    match file.name:
        case "yaml.csv":
            write_csv(file, *CELLS)
        case "json.csv":
            write_csv(file, r'[{"keywords": ["007", 1.50]}, {"regex_match": "\\d+ days"}]', '{"starts_with": 30}', "[]")
        case "python.csv":
            write_csv(file, repr(FIRST), repr({"starts_with": "30"}), "")
        case "rows.jsonl":
            rows[1]["checks"], rows[2]["checks"] = {"starts_with": 30}, float("nan")
            file.write_text("\n".join(map(json.dumps, rows)))
        case "rows.json":
            file.write_text(json.dumps([*rows[:2], {"id": "c", "output": "x"}]))
        case "rows.yaml":
            file.write_text(
                "- {id: a, output: x, checks: [{keywords: [007, 1.50]}, {regex_match: '\\d+ days'}]}\n"
                "- {id: b, output: x, Checks: {starts_with: 30}}\n- {id: c, output: x}"
            )
        case "rows.parquet":
            import pyarrow.parquet

            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file)
        case "rows.xlsx":
            from openpyxl import Workbook

            book = Workbook()
            for row in table:
                book.active.append(row)
            book.save(file)
        case "rows.db":
            with closing(sqlite3.connect(file)) as db, db:
                db.execute("create table t (id, output, checks)")
                db.executemany("insert into t values (?, ?, ?)", table[1:])


FILES = ["yaml.csv", "json.csv", "python.csv", "rows.jsonl", "rows.json", "rows.yaml", "rows.parquet", "rows.xlsx"]


@pytest.mark.parametrize("name", [*FILES, "rows.db"])
def test_every_format_gives_the_same_checks_and_no_column_for_them(workspace, name):
    write_rows(workspace.folder / name)
    query = "select * from t" if name.endswith(".db") else None
    workspace.cases.import_file("s", name, key="id", checks="checks", query=query)
    assert checks_of(workspace) == EXPECTED
    assert [column.name for column in workspace.columns.list("s")] == ["id", "output"]


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("keyword: [a]", "Check 1: There is no evaluator kind named 'keyword'"),
        ("regex_match: '('", "check 1: Option 'pattern'"),
        ("{kind: keywords, inputs: {keywords: case.gone}}", "no column named 'gone'"),
        ("- latency\n- python: bot.py:score", "Check 2: A check of the kind python runs code"),
        ("{kind: python, options: {function: 'os:getcwd'}}", "runs code"),
        ("starts_with: Order #5", "what follows # is a comment"),
        ("starts_with: a\nstarts_with: b", "Begin each check with `- `"),
        ('{"starts_with": "a", "starts_with": "b"}', "already stands"),
        ("keywords: [a", "not valid YAML"),
        ("7", "of type int is not a check"),
    ],
)
def test_a_bad_check_names_its_row_and_imports_nothing(tmp_path, cell, words):
    message = refusal(write_csv(tmp_path / "t.csv", "keywords: x", cell), checks="checks")
    assert "t.csv, line 3: " in message
    assert words in message


def test_the_field_must_exist_and_be_no_key(tmp_path):
    file = write_csv(tmp_path / "t.csv", "keywords: x")
    assert "no field named 'check'. Did you mean 'checks'?" in refusal(file, checks="check")
    assert "both the key and the checks" in refusal(file, checks="checks", key="checks")


def test_a_value_that_may_have_been_written_otherwise_is_refused(tmp_path):
    import pyarrow.parquet

    (file := tmp_path / "t.jsonl").write_text('{"q": "a", "checks": {"starts_with": 1.50}}')
    assert "Put it in quotes" in refusal(file, checks="checks")
    rows = [{"q": key, "checks": [{"json_match": {key: 1}}]} for key in "ab"]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file := tmp_path / "t.parquet")
    assert "row 1: A map in a check has a null" in refusal(file, checks="checks")


def test_an_import_replaces_checks_only_if_it_reads_them(workspace):
    workspace.cases.import_file("s", write_csv(workspace.folder / "t.csv", *CELLS), key="id", checks="checks")
    (workspace.folder / "u.csv").write_text("id,output\na,new\n")
    assert workspace.cases.import_file("s", "u.csv", key="id").edited == 1
    assert checks_of(workspace) == EXPECTED
    workspace.cases.import_file(
        "s", write_csv(workspace.folder / "t.csv", "", "keywords: y"), key="id", checks="checks"
    )
    assert checks_of(workspace) == {"a": [], "b": [{"keywords": "y"}], "c": []}


def test_a_row_without_a_key_stays_the_same_case_when_its_checks_change(tmp_path):
    write_csv(file := tmp_path / "t.csv", "keywords: x", "keywords: no")
    with write_suite(tmp_path, sources=[{"name": "t", "path": "t.csv", "checks": "checks"}]) as workspace:
        workspace.suites.apply("suite.json")
        ids = [case.id for case in workspace.cases.list("s")]
        assert not workspace.sources.sync("s").changed
        assert not workspace.suites.apply("suite.json").changed
        run = run_suite(workspace)
        assert [trial.outcome for trial in workspace.trials.list(run.run)] == ["passed", "failed"]
        write_csv(file, "keywords: x", "keywords: y")
        edit = workspace.sources.sync("s")
        assert (edit.added, edit.edited, edit.removed) == (0, 1, 0)
        assert [case.id for case in workspace.cases.list("s")] == ids


def test_a_source_s_checks_follow_its_setting_and_a_renamed_column(workspace):
    write_csv(workspace.folder / "t.csv", "{kind: keywords, inputs: {keywords: case.output}}")
    workspace.suites.create("s")
    spec = SourceSpec(name="t", path="t.csv", key="id")
    workspace.sources.add("s", spec)
    assert "now gives checks instead" in workspace.sources.edit("s", "t", spec.changed(checks="checks")).warnings[0]
    workspace.columns.edit("s", "output", workspace.columns.get("s", "output").changed(name="said"))
    assert not workspace.sources.sync("s").changed
    assert checks_of(workspace) == {"a": [{"kind": "keywords", "inputs": {"keywords": "case.said"}}]}
    with pytest.raises(Refused, match="holds the checks"):
        workspace.sources.edit("s", "t", spec.changed(checks="checks", columns={"said": {"field": "checks"}}))
    workspace.sources.edit("s", "t", spec)
    assert checks_of(workspace) == {"a": []}


def test_blame_credits_each_check_to_the_commit_that_changed_it(tmp_path):
    git(tmp_path, "init", "--quiet")
    (file := tmp_path / "t.csv").write_text("id,output\na,x\n")
    with write_suite(tmp_path, sources=[{"name": "t", "path": "t.csv", "key": "id"}]) as workspace:
        commit(tmp_path, "first", "Start")
        write_csv(file, "- keywords: x\n- starts_with: old")
        commit(tmp_path, "second", "Add checks")
        commit_edit(tmp_path / "suite.json", '"key": "id"', '"key": "id", "checks": "checks"', "second")
        workspace.suites.apply("suite.json")
        commit_edit(file, "old", "new", "third")
        commit_edit(file, "a,x", "a,y", "fourth")
        workspace.sources.sync("s")
        blamed = workspace.history.blame("s", case="a")
        assert {each.label: [made.author for made in each.commits] for each in blamed if each.value} == {
            "name": ["first"],
            "id": ["first"],
            "output": ["fourth"],
            "checks.keywords.options.keywords": ["second"],
            "checks.starts_with.options.expected": ["third"],
        }


def test_checks_that_are_shown_as_text_read_back_the_same():
    rng = random.Random(1)
    pieces = [*"aé10 .,:#'\"?-!()[{\\\n\t\x85\u2028😀", "True", "null", "word", "30 ", "e5"]
    for _ in range(150):
        text = "".join(rng.choices(pieces, k=rng.randrange(5)))
        value = rng.choice([text, 7, 1.5, 1e30, True, [text, None], {text: {"a": text}}])
        checks = [{"judge": text}, {"exact_match": value}, {"keywords": [text], "name": text}]
        assert parse_checks(checks_text(checks)) == checks
