import shutil
from datetime import date

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evaltrail.engine import ColumnSpec, EvaluatorSpec, GateSpec, Refused, TargetSpec, Workspace

TRICKY = [
    "",
    " ",
    "no",
    "null",
    "true",
    "007",
    "1e3",
    "2026-01-05",
    "a: b",
    "a #b",
    "<<",
    "x\n",
    "x\n\n",
    " x\ny",
    "\x85",
]
TEXT = st.sampled_from(TRICKY) | st.text(max_size=12) | st.text("a \n#:-\t", max_size=8)
LEAVES = TEXT | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.dates()
JSON = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3), max_leaves=5
)
TYPES = {
    "string": TEXT,
    "integer": st.integers(),
    "float": st.floats(allow_nan=False, allow_infinity=False),
    "boolean": st.booleans(),
    "date": st.dates(),
    "timestamp": st.datetimes(),
    "list[string]": st.lists(TEXT, max_size=3),
    "json": JSON,
}
NAMES = TEXT.filter(lambda name: name.strip() and "\0" not in name)
CASES = st.dictionaries(NAMES, st.fixed_dictionaries({}, optional=TYPES), max_size=4)


def state(workspace):
    suite = workspace.suites.get("s")
    listed = [(case.name, repr(case.values), case.must_pass) for case in workspace.cases.list("s")]
    return suite.columns, suite.targets, suite.evaluators, suite.gate, listed


@pytest.fixture(scope="module")
def without_cases(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("here"), search=False) as here:
        here.suites.create("s")
        for type in TYPES:
            here.columns.add("s", ColumnSpec(name=type, type=type))
        here.targets.add("s", TargetSpec(name="t", kind="chat", options={"model": "3.5", "prompt": "{string} {{x}}"}))
        here.evaluators.add("s", EvaluatorSpec(name="e", kind="levenshtein", targets=["t"], options={"expected": "no"}))
        here.suites.set_gate("s", GateSpec(min_pass_rate=0.5, metrics={"e.distance": {"at_most": 1}}))
    return here.root


@settings(max_examples=40)
@given(CASES, st.sampled_from(["out.yaml", "out.json"]))
@example(listed={"missing": {"json": "null", "integer": " "}}, file="out.yaml")
def test_export_then_apply_changes_nothing(tmp_path_factory, without_cases, listed, file):
    folder = shutil.copytree(without_cases, tmp_path_factory.mktemp("here"), dirs_exist_ok=True)
    with Workspace(folder, search=False) as here:
        for name, values in listed.items():
            here.cases.add("s", name, values, must_pass=len(values) == 2)
        before = state(here)
        here.suites.export("s", file)
        edit = here.suites.apply(file)
        assert (edit.summary, edit.warnings) == ("recorded what the suite file says", ())
        assert state(here) == before
        with Workspace(tmp_path_factory.mktemp("there"), search=False) as there:
            there.suites.apply(here.root / file)
            assert state(there) == before


def test_an_export_after_names_were_swapped_changes_nothing(tmp_path):
    (tmp_path / "s.yaml").write_text("name: s\ncases: [{name: a, values: {x: 1, y: 2}}, {name: b, values: {x: 3}}]")
    workspace = Workspace(tmp_path, search=False)
    workspace.suites.apply("s.yaml")
    for old, new in (("a", "c"), ("b", "a"), ("c", "b")):
        workspace.cases.edit("s", old, new_name=new)
    for old, new in (("x", "z"), ("y", "x"), ("z", "y")):
        workspace.columns.edit("s", old, workspace.columns.get("s", old).changed(name=new))
    before = state(workspace)
    workspace.suites.export("s", "s.yaml")
    workspace.suites.apply("s.yaml")
    assert state(workspace) == before


def test_an_export_leaves_out_a_sources_cases_and_finds_its_files_from_where_it_is(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "r.csv").write_text("q\nsecret\n")
    (tmp_path / "s.yaml").write_text("name: s\nsources: [{name: r, path: r.csv}]")
    workspace = Workspace(tmp_path, search=False)
    workspace.suites.apply("s.yaml")
    workspace.columns.add("s", ColumnSpec(name="due", type="date", format="%d/%m/%Y"))
    workspace.cases.add("s", "own", {"due": "03/04/2025"})
    workspace.suites.export("s", "out/s.yaml")
    text = (tmp_path / "out/s.yaml").read_text()
    assert "../r.csv" in text
    assert "secret" not in text
    assert workspace.suites.apply("out/s.yaml").edited == 0
    assert workspace.cases.get("s", "own").values == {"due": date(2025, 4, 3)}


@pytest.mark.parametrize(("file", "words"), [("s.txt", "End it in"), ("gone/s.yaml", "no folder")])
def test_an_export_to_an_unfit_place_is_refused(tmp_path, file, words):
    workspace = Workspace(tmp_path, search=False)
    workspace.suites.create("s")
    with pytest.raises(Refused, match=words):
        workspace.suites.export("s", file)


def test_a_suite_is_not_exported_over_the_file_that_holds_its_cases(tmp_path):
    (tmp_path / "rows.json").write_text('[{"q": "x"}]')
    (tmp_path / "s.yaml").write_text("{name: s, sources: [{name: a, path: rows.json}]}")
    with Workspace(tmp_path, search=False) as workspace:
        workspace.suites.apply("s.yaml")
        with pytest.raises(Refused, match="reads its cases from"):
            workspace.suites.export("s", "rows.json")
    assert (tmp_path / "rows.json").read_text() == '[{"q": "x"}]'
