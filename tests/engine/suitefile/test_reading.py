from datetime import date

import pytest

from evaltrail.engine import Refused, Workspace

LINKED = "name: s\nsources:\n- name: a\n  path: a.csv\n  links:\n    items:\n      path: a.csv\n"


def applied(folder, text, name="suite.yaml"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    workspace = Workspace(folder, search=False)
    workspace.suites.apply(name)
    return workspace


def refusal(folder, text):
    with pytest.raises(Refused) as caught:
        applied(folder, text)
    assert not (folder / ".evaltrail").exists()
    return str(caught.value)


def test_only_the_name_is_required(tmp_path):
    assert applied(tmp_path, "name: 2024\ncases:\ngate:\n").suites.get("2024").case_count == 0


@pytest.mark.parametrize("typed", ["00420", "no", "true", "1.50", "1e3", "0x1F", "2026-01-05", "12:30", ".nan", "+7"])
def test_a_string_column_keeps_the_text_as_typed(tmp_path, typed):
    text = "name: s\ncolumns: {a: string, b: 'list[string]'}\ncases:\n- name: 7\n  values:\n"
    text += f"    a: {typed}\n    b:\n    - {typed}"
    assert applied(tmp_path, text).cases.get("s", "7").values == {"a": typed, "b": [typed]}


def test_an_undeclared_column_keeps_its_type(tmp_path):
    text = """name: s
cases:
  - {name: a, values: {n: 1, x: 1, d: 2026-01-05, q: "2026-01-05", zip: 00420, mixed: "7", l: [a]}}
  - {name: b, values: {n: 2, x: 1.5, mixed: 7}}
"""
    workspace = applied(tmp_path, text)
    types = {column.name: column.type for column in workspace.columns.list("s")}
    assert types == {
        "n": "integer",
        "x": "float",
        "d": "date",
        "q": "string",
        "zip": "string",
        "mixed": "json",
        "l": "list[string]",
    }
    assert workspace.cases.get("s", "a").values["d"] == date(2026, 1, 5)
    assert [case.values["mixed"] for case in workspace.cases.list("s")] == ["7", 7]


def test_a_text_option_keeps_the_text_as_typed(tmp_path):
    text = "name: s\nevaluators:\n- {name: k, kind: keywords, options: {keywords: [1.50, true]}}"
    assert applied(tmp_path, text).evaluators.get("s", "k").options == {"keywords": ["1.50", "true"]}


def test_anchors_and_merge_keys_share_settings(tmp_path):
    text = "name: s\ncases:\n- {name: a, values: &v {q: hi, n: 1}}\n- {name: b, values: {<<: *v, n: 2}}"
    assert applied(tmp_path, text).cases.get("s", "b").values == {"q": "hi", "n": 2}


def test_json_indented_with_tabs_is_read(tmp_path):
    text = '{\n\t"name": "s",\n\t"cases": [\n\t\t{"name":"a", "values": {"q":"\\ud83d\\ude00"}}\n\t]\n}'
    assert applied(tmp_path, text, "suite.json").cases.get("s", "a").values == {"q": "😀"}


def test_equal_unnamed_cases_stay_separate(tmp_path):
    assert applied(tmp_path, "name: s\ncases: [{values: {q: hi}}, {values: {q: hi}}]").cases.count("s") == 2


def test_paths_are_relative_to_the_file(tmp_path):
    (tmp_path / "evals").mkdir()
    (tmp_path / "evals/rows.csv").write_text("q\nhi\n")
    (tmp_path / "evals/p.txt").write_text("Say {q}")
    text = """name: s
sources: [{name: rows, path: rows.csv}]
targets:
  - {name: f, kind: python, options: {function: "../bot.py:f"}}
  - {name: c, kind: chat, options: {model: m, prompt: {$file: p.txt}}}
"""
    suite = applied(tmp_path, text, "evals/suite.yaml").suites.get("s")
    assert suite.sources[0].path == "evals/rows.csv"
    assert suite.targets[0].options["function"] == "bot.py:f"
    assert suite.targets[1].options["prompt"] == {"$file": "evals/p.txt"}


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("name: s\ntarget: []", 2, "Did you mean 'targets'"),
        ("name: s\nname: t", 2, "already stands on line 1"),
        ("name: s\nversion: 2", 2, "Upgrade"),
        ("name: s\ncases:\n\t- a", 3, "tabs"),
        ("name: s\ncases: {a: 1}", 2, "should be a list"),
        ("name: s\ncolumns:\n  a: string\n  b: strng", 4, "Did you mean 'string'"),
        ("name: s\ncases:\n- name: a\n- name: a", 4, "Two cases"),
        ("name: s\ncolumns: {n: integer}\ncases:\n- name: a\n  values:\n    n: many", 6, "not a valid integer"),
        ("name: s\ntargets:\n- name: a.b\n  kind: recorded\n  inputs:\n    output: case.x", 6, "no column named 'x'"),
        ("name: s\ntargets:\n- name: a\n  kind: chat\n  options:\n    model: m\n    prompt: {q}", 7, "in quotes"),
        ("name: s\ntargets:\n- name: a\n  kind: pyton", 4, "Did you mean 'python'"),
        ("name: s\nevaluators:\n- name: a\n  kind: levenshtein\n  option: {}", 5, "Did you mean 'options'"),
        ("name: s\ngate:\n  min_pass_rate: 95", 3, "write 0.95"),
        ("name: s\nsources:\n- {name: a, path: gone.csv}", 3, "no file"),
        (LINKED + "      on: {id: nope}", 8, "no field named 'nope'"),
        (LINKED + "      on: {id: id}\n      mny: true", 9, "Did you mean 'many'"),
        (LINKED + "      on: {id: id}\n  columns:\n    a:\n      link: item", 11, "Did you mean 'items'"),
        ("name: s\noutput:\n  table: t\n  pth: x", 4, "Did you mean 'path'"),
        ("name: s\noutput:\n  path: x.doc", 3, "which format"),
        ("name: s\n---\nname: t", 3, "second document"),
        ("name: !!python/name:os.system s", 1, "not supported"),
        ("name: s\ncases: &a [*a]", 2, "refers to nothing"),
        pytest.param("name: s\ncases: " + "[" * 100_000, 2, "nested more than", id="open brackets"),
        ("name: s\nx: \x00", 2, "not valid YAML"),
    ],
)
def test_a_refusal_names_the_line(tmp_path, text, line, words):
    (tmp_path / "a.csv").write_text("id\n1\n")
    said = refusal(tmp_path, text)
    assert said.startswith(f"suite.yaml, line {line}: ")
    assert words in said


def test_aliases_cannot_expand_without_bound(tmp_path):
    lines = ["a0: &a0 x", *(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30))]
    assert "Aliases repeat more than" in refusal(tmp_path, "\n".join(lines))


def test_aliases_cannot_nest_without_bound(tmp_path):
    lines = ["a0: &a0 x", *(f"a{n}: &a{n} [*a{n - 1}]" for n in range(1, 200))]
    assert "nested more than" in refusal(tmp_path, "\n".join(lines))


@pytest.mark.parametrize(("text", "words"), [("", "is empty"), ("- a", "not a suite file"), ("cases: []", "'name'")])
def test_a_file_that_is_no_suite_is_refused(tmp_path, text, words):
    assert words in refusal(tmp_path, text)
