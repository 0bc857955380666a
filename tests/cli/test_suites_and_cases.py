import shlex
import sqlite3
from contextlib import closing

import pytest

from support.cli import cli, ok


@pytest.fixture
def do(tmp_path):
    def command(line):
        return ok(tmp_path, *shlex.split(line), "--json").json

    command("suite create s")
    command("case add s one --value 'question=a=b?' --value words=7")
    return command


def test_a_write_reports_its_operation_and_keeps_its_message(do, tmp_path):
    said = ok(tmp_path, "case", "edit", "s", "one", "--value", "words=8", "-m", "too short").out
    assert said == "s: edited 1 case (operation 3).\n"
    (latest,) = do("history s -n 1")
    expected = {"operation": 3, "actor": "tester", "message": "too short", "summary": "edited 1 case"}
    assert latest.items() >= expected.items()


def test_a_write_that_changes_nothing_logs_nothing(do):
    assert do("case edit s one --value words=7")["operation"] is None
    assert len(do("history")) == 2


@pytest.mark.parametrize(
    ("type", "typed", "read"),
    [
        ("string", "007", "007"),
        ("integer", "007", 7),
        ("float", "1.5", 1.5),
        ("boolean", "Yes", True),
        ("list[integer]", "[1, 2]", [1, 2]),
        ("json", '{"a": null}', {"a": None}),
        ("date --format %d/%m/%Y", "05/01/2026", "2026-01-05"),
    ],
)
def test_a_value_is_parsed_by_its_columns_type(do, type, typed, read):
    do(f"column add s x {type}")
    do(f"case add s two --value 'x={typed}'")
    assert do("case show s two")["values"] == {"x": read}


def test_a_value_that_does_not_fit_is_refused_with_its_place(do, tmp_path):
    result = cli(tmp_path, "column", "retype", "s", "question", "integer")
    assert result.code == 2
    assert "'question'" in result.err
    assert "one" in result.err


def test_editing_a_case_changes_only_what_is_given(do):
    do("case edit s one --must-pass")
    do("case edit s one --unset words --name first")
    assert do("case list s") == [
        {"name": "first", "values": {"question": "a=b?"}, "must_pass": True, "source": None, "checks": []}
    ]


def test_columns_are_renamed_retyped_moved_and_removed(do):
    do("column rename s words limit")
    do("column retype s limit --type integer")
    do("column move s limit 1")
    assert [(each["name"], each["type"]) for each in do("column list s")] == [
        ("limit", "integer"),
        ("question", "string"),
    ]
    do("column remove s question")
    assert do("case show s one")["values"] == {"limit": 7}


def test_at_reads_the_past(do):
    do("case remove s one")
    assert do("case list s") == []
    assert [case["name"] for case in do("case list s --at 2")] == ["one"]
    assert do("suite show s --at 1")["columns"] == []


def test_a_list_can_be_searched_and_says_when_it_is_cut(do, tmp_path):
    do("case add s two --value question=refund")
    assert [case["name"] for case in do("case list s --search refund")] == ["two"]
    result = ok(tmp_path, "case", "list", "s", "-n", "1")
    assert result.out.splitlines() == ["Case  question  words", "one   a=b?      7"]
    assert "1 of 2 cases" in result.err


def test_an_archived_suite_is_hidden_until_it_is_restored(do):
    do("suite rename s old")
    do("suite archive old")
    assert do("suite list") == []
    assert do("suite list --archived")[0]["archived"]
    do("suite restore old")
    assert [(each["name"], each["cases"]) for each in do("suite list")] == [("old", 1)]


def test_export_then_apply_changes_nothing_in_the_suite(do):
    do("target add s old --kind recorded --input output=case.question")
    before = do("suite show s"), do("case list s")
    do("suite export s -o s.yaml")
    do("apply s.yaml")
    assert (do("suite show s"), do("case list s")) == before


def test_a_dry_run_says_what_would_change_and_writes_nothing(tmp_path):
    (tmp_path / "s.yaml").write_text("name: s\ncases: [{name: one, values: {a: 1}}]\n")
    said = ok(tmp_path, "apply", "s.yaml", "--dry-run").out
    assert "added 1 case" in said
    assert "nothing was written" in said
    assert not (tmp_path / ".evaltrail").exists()


def test_import_creates_the_suite_and_names_cases_by_the_key(do, tmp_path):
    (tmp_path / "rows.csv").write_text("id,question\na,Why?\nb,How?\n")
    assert do("case import new rows.csv --key id")["added"] == 2
    assert [(each["name"], each["values"]["question"]) for each in do("case list new")] == [
        ("a", "Why?"),
        ("b", "How?"),
    ]


def test_verify_exits_with_1_on_a_damaged_table_which_rebuild_mends(do, tmp_path):
    intact = do("verify")
    with closing(sqlite3.connect(tmp_path / ".evaltrail" / "log.db")) as db, db:
        db.execute("delete from cases")
    damaged = cli(tmp_path, "verify", "--json")
    assert (damaged.code, damaged.json["ok"]) == (1, False)
    assert do("rebuild") == {"events": intact["events"]}
    assert do(f"verify --head {intact['head']}") == intact
    assert cli(tmp_path, "verify", "--head", "f" * 64).code == 1
