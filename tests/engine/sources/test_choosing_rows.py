"""Columns that are fed from paths, and the `where` and `sample` of imports and sources."""

import csv
import json
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest

from evaltrail.engine import ColumnSpec, Refused, Selection, SourceSpec, Workspace
from support.files import import_file, refusal, write_file

QUESTION = {"question": {"field": "inputs.messages.0.content"}}


def entry(number, **more):
    messages = [{"role": "user", "content": f"q{number}"}]
    meta = {"id": f"r{number}", "tags": ["even" if number % 2 == 0 else "odd", "all"], "user.level": number}
    return {"at": f"2026-01-{number % 28 + 1:02}", "inputs": {"messages": messages}, "meta": meta} | more


def write_log(folder, rows, name="log.jsonl"):
    return write_file(folder / name, "".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def workspace(tmp_path):
    with Workspace(tmp_path, search=False) as workspace:
        workspace.suites.create("s")
        yield workspace


def add(workspace, **settings):
    return workspace.sources.add("s", SourceSpec.parse({"name": "log", "path": "log.jsonl", **settings}))


def column(workspace, name="question"):
    return [case.values.get(name) for case in workspace.cases.list("s")]


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("a.b", "the very name"),
        ('["a"].b', "nested"),
        ("a.list[-1].n", 2),
        ("a.list.*.n", [1, 2]),
        ("a.gen_ai.prompt.0", "dotted key"),
        ("a.text.inner", True),
        ("A.list.0.n", 1),
        ("Price [USD]", 3),
    ],
)
def test_a_path_feeds_a_column_and_a_field_of_that_very_name_wins(tmp_path, path, value):
    inner = {
        "b": "nested",
        "list": [{"n": 1}, {}, {"n": 2}],
        "gen_ai.prompt": ["dotted key"],
        "text": '{"inner": true}',
    }
    file = write_log(tmp_path, [{"a": inner, "a.b": "the very name", "Price [USD]": 3}])
    assert import_file(file, columns={"x": path}).rows == [{"x": value}]


def test_a_path_leads_into_the_json_or_printed_dict_of_a_csv_cell(tmp_path):
    with (tmp_path / "log.csv").open("w", newline="") as text:
        cells = [json.dumps({"q": "007", "n": 1}), str({"q": "it's", "n": 2}), '{"q": "cut', ""]
        csv.writer(text).writerows([["id", "call.input"], *enumerate(cells)])
    found = import_file(tmp_path / "log.csv", columns={"q": "call.input.q", "n": "call.input.n"})
    assert found.rows == [{"q": "007", "n": 1}, {"q": "it's", "n": 2}, {}, {}]
    assert found.types == {"q": "string", "n": "integer"}
    assert "2 of 4 cases got no 'q', since there is nothing at 'call.input.q' in lines 4 and 5" in found.warnings
    found = import_file(tmp_path / "log.csv", columns={"id": "id"}, where="call.input.n>1")
    assert found.rows == [{"id": "1"}] and "not valid JSON in 1 row, first on line 4" in found.warnings


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"columns": {"q": "inputs.mesages.0"}}, "'inputs' has the keys 'messages'."),
        ({"columns": {"q": "inputs.messages.1.content"}, "sample": 2}, "a list of at most 1 item"),
        ({"columns": {"q": "input.messages"}}, "The rows have the fields 'at', 'inputs' and 'meta'."),
        ({"columns": {"q": "at.day"}}, 'holds values such as "2026-01-01"'),
        ({"key": "meta.ids"}, "'meta' has the keys 'id', 'tags' and 'user.level'."),
        ({"where": "ta!=x"}, "no field named 'ta'"),
        ({"where": "meta.tag="}, "'meta' has the keys"),
        ({"where": "q=x", "columns": {"q": "inputs.message"}}, "'inputs' has the keys 'messages'."),
        ({"where": "meta.tags=Odd"}, '\'meta.tags\' has only "even", "all" and "odd".'),
        ({"where": ["meta.tags=odd", "meta.id=r2"]}, "5 rows for 'meta.tags=odd' and 1 row for 'meta.id=r2'"),
        ({"where": "meta.id>3"}, "line 1: meta.id>3"),
        ({"where": "meta"}, "not a condition"),
        ({"where": {"at": 1}}, "such as status=ok"),
        ({"sample": 0}, "greater than 0"),
        ({"seed": 1}, "is for a `sample`"),
        ({"key": "meta.tags.1", "sample": 3}, 'line 2: The key "all" is on line 1 too'),
    ],
)
def test_a_slip_is_refused_with_what_the_rows_have(tmp_path, settings, said):
    assert said in refusal(write_log(tmp_path, map(entry, range(10))), **settings)


@pytest.mark.parametrize(
    ("where", "numbers"),
    [
        (["meta.tags=odd", "meta.user.level>=3"], [3, 5]),
        (["meta.tags!=odd", "at<2026-01-04"], [0, 2]),
        (["question=q4"], [4]),
        (["first.content=q1"], [1]),
        (["error!="], [2]),
        (["error=", "meta.user.level<3"], [0, 1]),
    ],
)
def test_conditions_test_fields_paths_and_fed_columns(tmp_path, where, numbers):
    file = write_log(tmp_path, (entry(n, **({"error": "late"} if n == 2 else {})) for n in range(6)))
    found = import_file(file, columns=QUESTION | {"first": "inputs.messages.0"}, where=where)
    assert [row["question"] for row in found.rows] == [f"q{number}" for number in numbers]


def test_rows_that_are_left_out_give_no_column_and_no_error(tmp_path):
    rows = [{"kind": "start", "id": 1, "ms": "n/a", "pid": 7}, {"kind": "start"}, {"kind": "call", "id": 1, "ms": 9}]
    found = import_file(write_log(tmp_path, rows), key="id", where=["ms>5", "kind=call"])
    assert (found.rows, found.types) == ([rows[2]], {"kind": "string", "id": "integer", "ms": "integer"})


def test_rows_that_miss_a_condition_only_by_their_spelling_are_counted(tmp_path):
    file = write_log(tmp_path, ({"status": status} for status in ("ok", " OK", "ｏｋ.", "error")))
    assert import_file(file, where="status!=error").warnings == ""
    for where, taken in (("status=ok", 1), ("status!=ok", 3)):
        found = import_file(file, where=where)
        assert len(found.rows) == taken and 'a little differently in 2 rows, as in " OK"' in found.warnings


def test_a_number_that_a_cell_spells_with_more_zeros_is_counted_too(tmp_path):
    (file := tmp_path / "log.csv").write_text("id,rating\na,1.0\nb,10.0\nc,1.50\n")
    assert 'a little differently in 1 row, as in "1.0"' in import_file(file, where="rating!=1").warnings


def test_a_path_that_only_rows_outside_the_sample_have_is_no_error(tmp_path):
    file = write_log(tmp_path, [entry(0, error={"text": "late"}), *map(entry, range(1, 9))])
    found = import_file(file, columns=QUESTION | {"why": "error.text", "all": "error"}, where="meta.id=r3")
    assert found.rows == [{"question": "q3"}]


def test_a_condition_reads_a_column_by_its_type_and_survives_its_renaming(workspace):
    write_file(
        workspace.folder / "log.csv", 'id,ok,day,tags\n1,TRUE,02/03/2026,"[""a""]"\n2,yes,03/02/2026,[]\n3,0,,\n'
    )
    workspace.columns.add("s", ColumnSpec(name="ok", type="boolean"))
    workspace.columns.add("s", ColumnSpec(name="due", type="date", format="day-first"))
    feeds = {"id": {"field": "id"}, "ok": {"field": "ok"}, "due": {"field": "day"}}
    add(workspace, path="log.csv", columns=feeds, where=["ok=true", "due>2026-02-15", "tags=a"])
    assert column(workspace, "id") == ["1"]
    workspace.columns.edit("s", "due", ColumnSpec(name="deadline", type="date", format="day-first"))
    assert workspace.sources.sync("s").selections == (Selection("log.csv", 3, 1, 1),)


def test_a_columns_own_field_may_be_a_path(workspace):
    write_log(workspace.folder, map(entry, range(3)))
    workspace.columns.add("s", ColumnSpec(name="question", field="inputs.messages.0.content"))
    workspace.columns.add("s", ColumnSpec(name="other", field="elsewhere.text"))
    add(workspace, where="question!=q1")
    assert column(workspace) == ["q0", "q2"]
    write_log(workspace.folder, [{"inputs": {"text": "q"}}], "new.jsonl")
    with pytest.raises(Refused, match="'inputs' has the keys 'text'"):
        workspace.cases.import_file("s", "new.jsonl")


def test_a_query_is_filtered_by_a_column_that_a_link_feeds(workspace):
    with closing(sqlite3.connect(workspace.folder / "shop.db")) as db:
        db.executescript("create table orders (id); insert into orders values (1), (2), (3), (4)")
    items = [
        {"order": order, "info": {"title": title}} for order, title in ((1, "pen"), (1, "ink"), (2, "ink"), (3, "x"))
    ]
    write_log(workspace.folder, items, "items.jsonl")
    add(
        workspace,
        path=None,
        database="shop.db",
        query="select * from orders where id != 2",
        key="id",
        links={"items": {"path": "items.jsonl", "on": {"id": "order"}, "many": True}},
        columns={"titles": {"link": "items", "field": "info.title"}, "order": {"object": True}},
        where=["titles=ink", "order.id<3"],
    )
    assert column(workspace, "titles") == [["pen", "ink"]]


def smallest(numbers, size, seed=0):
    ranked = sorted(numbers, key=lambda number: sha256(f"{seed}:r{number}".encode()).digest())
    return [f"q{number}" for number in sorted(ranked[:size])]


def test_a_sample_is_drawn_from_the_matching_rows_by_the_hashes_of_their_keys(workspace):
    write_log(workspace.folder, map(entry, range(500)))
    edit = add(workspace, key="meta.id", columns=QUESTION, where="meta.tags=odd", sample=20)
    assert edit.selections == (Selection("log.jsonl", 500, 250, 20),)
    assert column(workspace) == smallest(range(1, 500, 2), 20)
    workspace.sources.edit("s", "log", workspace.sources.get("s", "log").changed(seed=7))
    assert sorted(column(workspace)) == sorted(smallest(range(1, 500, 2), 20, seed=7))


@pytest.mark.parametrize("key", ["meta.id", None])
def test_a_sample_survives_reordering_and_mostly_survives_growth(workspace, key):
    write_log(workspace.folder, map(entry, range(300)))
    add(workspace, key=key, columns=QUESTION, sample=30)
    write_log(workspace.folder, map(entry, reversed(range(300))))
    assert not workspace.sources.sync("s").changed
    write_log(workspace.folder, map(entry, range(330)))
    grown = workspace.sources.sync("s")
    assert 0 < grown.added == grown.removed <= 6 and grown.edited == 0


def test_equal_rows_count_once_in_a_sample(tmp_path):
    file = write_log(tmp_path, [{"q": "hi"}] * 200 + [{"q": "a"}, {"q": "b"}])
    assert import_file(file, sample=3).rows == [{"q": "hi"}, {"q": "a"}, {"q": "b"}]


def test_a_filter_that_stops_matching_leaves_the_sources_cases(workspace):
    write_log(workspace.folder, [entry(1, status="ok")])
    add(workspace, columns=QUESTION, where="status=ok")
    write_log(workspace.folder, [entry(1, status="OK")])
    with pytest.raises(Refused, match="none matches 'status=ok'"):
        workspace.sources.sync("s")
    assert column(workspace) == ["q1"]


def test_a_suite_files_source_is_filtered_by_a_column_and_exported_as_it_was_written(workspace):
    write_log(workspace.folder, map(entry, range(40)))
    write_file(
        workspace.folder / "suite.yaml",
        """name: s
sources:
  - name: log
    path: log.jsonl
    key: meta.id
    where: level >= 30
    sample: 4
    seed: 2
    columns:
      question: {field: inputs.messages.0.content}
      level: {field: meta.user.level}
""",
    )
    assert workspace.suites.apply("suite.yaml").selections == (Selection("log.jsonl", 40, 10, 4),)
    assert column(workspace) == smallest(range(30, 40), 4, seed=2)
    workspace.suites.export("s", "again.yaml")
    assert not workspace.suites.apply("again.yaml").changed
