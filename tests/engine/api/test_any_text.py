"""Whatever users type or save is read or refused. Any other exception would reach them as a fault.

Paths, templates, objectives and judges' replies have such tests beside their own, under tests/domain.
"""

import copy
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaltrail.domain.scoring.evaluators.registry import KINDS as EVALUATOR_KINDS
from evaltrail.domain.text.jsontext import dumps
from evaltrail.domain.values.column_types import TYPES, convert, parse_type
from evaltrail.domain.values.typed import encode
from evaltrail.engine import OperationFilter, Refused, RunOptions
from evaltrail.engine.calls.targets.registry import TARGET_KINDS
from evaltrail.presentation.parse_input import parse_cost_limit, parse_integer, parse_price
from support.files import write_file
from support.projects import MATCH, run_suite, write_suite
from support.scoring import JSON, texts_of

FEW = settings(max_examples=settings().max_examples // 4)
"""The settings for property tests that go through a file or the log."""
NUMBER = "0", "1", "12", "234", "9" * 20, "9" * 400, ".", ",", "'", "-", "+", "e", "e999", "%", "$", "٣", "²", "nan"
MOMENT = "2026", "0001", "9999", "-01", "-12-31", "03/", "31.", "Jan", "T", "23:59", ":60", "Z", "+23:59", "-05", "pm"
STRUCTURE = "[", "]", "{", "}", '"', ",", ":", "\\", "null", "true", "1", "1e999", "NaN", '"\\ud800"', '"a"', '"a":'
TAGS = [f'"${tag}":' for tag in ("date", "timestamp", "float", "text", "object", "objects", "model", "file")]
CELLS = ",", ";", "\t", "|", '"', '""', "\r\n", "\r", "\ufeff", "a", "A", "a,b\n", "1,2\n", "sep=", "3,5", "[", "{"
YAML = "name: ", "cases:", "values: ", "columns: ", "\n  ", "- ", "? ", ": ", "&a ", "*a", "<<: ", "!!int ", "!x ", "|"
YAML += ">", "#", "---", "...", "%YAML 1.", "'", "~", "0x", "0o9", ".inf", "2026-13-01", "\t", "\\U", "FFFFFFFF"
ENCODINGS = st.sampled_from(["utf-8", "utf-8", "utf-16", "utf-32"])
SUITE = {
    "version": 1,
    "name": "every key",
    "columns": {"q": "string", "due": {"type": "date", "format": "%d/%m/%Y"}, "n": "list[integer]", "any": "json"},
    "cases": [{"name": "one", "values": {"q": "Why?", "due": "03/04/2025", "n": [1], "any": 1}, "must_pass": True}],
    "sources": [
        {
            "name": "rows",
            "path": "rows.csv",
            "key": "id",
            "links": {"same": {"path": "rows.csv", "key": "id", "on": {"id": "id"}, "many": True}},
            "columns": {"row": {"object": True}, "q": {"link": "same", "field": "q"}, "any": {"value": 5}},
        }
    ],
    "connections": [{"name": "c", "base_url": "http://127.0.0.1/v1", "prices": {"m": {"input": 1, "output": 2}}}],
    "targets": [
        {"name": "t", "kind": "chat", "options": {"connection": "c", "model": "m", "prompt": {"$file": "rows.csv"}}},
        {"name": "h", "kind": "http", "options": {"url": "http://127.0.0.1", "headers": {"a": "b"}, "body": ["{q}"]}},
        {"name": "p", "kind": "python", "options": {"function": "a.py:b"}, "messages": "output.steps"},
    ],
    "evaluators": [
        {
            "name": "e",
            "kind": "levenshtein",
            "targets": ["t"],
            "when": "case.q",
            "inputs": {"expected": "case.q"},
            "per_target": {"t": {"inputs": {"actual": "output.a"}}},
            "extract": {"actual": "(.*)"},
            "objectives": {"distance": {"at_most": 2}},
        }
    ],
    "gate": {"min_pass_rate": 0.5, "metrics": {"e.similarity": {"at_least": 0.5}}},
    "output": {"path": "results.csv"},
}


def any_text(*pieces):
    return texts_of(*pieces) | st.text(max_size=20)


def contents(*pieces, start=""):
    texts = st.tuples(st.sampled_from(["", start]), any_text(*pieces), any_text(*pieces)).map("".join)
    return st.builds(str.encode, texts, ENCODINGS, st.just("surrogatepass")) | st.binary(max_size=20)


def places(tree, path=()):
    for key in tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield (*path, key)
        yield from places(tree[key], (*path, key))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """One project is shared, since no test below writes to it or calls a target."""
    folder = tmp_path_factory.mktemp("any-text")
    write_file(folder / "rows.csv", "id,q\n1,How?\n")
    chat = {"name": "chat", "kind": "chat", "options": {"model": "m", "prompt": "{output}", "connection": "c"}}
    with write_suite(folder, cases=[{"output": "a", "expected": "a"}], evaluators=[MATCH]) as workspace:
        run_suite(workspace)
        write_suite(folder, name="v", cases=[{"output": "a"}], connections=SUITE["connections"], targets=[chat])
        workspace.suites.apply("suite.json")
        yield workspace


@given(
    any_text(*NUMBER) | any_text(*MOMENT) | any_text(*STRUCTURE, *TAGS),
    st.sampled_from([None, "day-first", "month-first", "decimal-comma"]) | texts_of("%", "%d", "%Y", "%z", "%G", "("),
)
def test_any_text_is_a_value_of_a_type_or_is_refused(text, format):
    for type in (*TYPES, "list[date]"):
        with suppress(Refused):
            assert dumps(encode(convert(encode(text), type, format)))


@given(any_text(*NUMBER) | any_text(*STRUCTURE, *TAGS) | any_text("list[", "]", "date"))
def test_any_text_is_a_setting_or_is_refused(text):
    kinds = *TARGET_KINDS.values(), *EVALUATOR_KINDS.values()
    options = {parameter.shape: parameter.parse for kind in kinds for parameter in kind.parameters().values()}
    for read in (parse_type, parse_integer, parse_cost_limit, lambda text: parse_price("m", text), *options.values()):
        with suppress(Refused):
            read(text)


@pytest.mark.parametrize(
    ("ending", "content"),
    [
        ("csv", contents(*CELLS, start="a,b\n")),
        ("tsv", contents(*CELLS, start="a\tb\n")),
        ("json", contents(*STRUCTURE, *TAGS, "}]", start='[{"a":')),
        ("jsonl", contents(*STRUCTURE, *TAGS, "}\n", '{"a":', start='{"a":')),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
@FEW
@given(data=st.data(), key=st.sampled_from([None, "a"]))
def test_any_file_is_a_table_or_is_refused_by_name(project, ending, content, data, key):
    file = write_file(project.root / f"table.{ending}", data.draw(content))
    try:
        assert project.cases.import_file("new", file, key=key, dry_run=True).operation is None
    except Refused as refusal:
        assert file.name in refusal.message


@FEW
@given(contents(*YAML, *STRUCTURE, start="name: y\ncases:\n- values:\n    a: "))
def test_any_file_is_a_suite_or_is_refused_by_name(project, content):
    try:
        assert project.suites.preview_apply(write_file(project.root / "any.yaml", content))
    except Refused as refusal:
        assert "any.yaml" in refusal.message


def test_the_suite_with_every_key_is_sound_as_it_stands(project):
    assert project.suites.apply(write_file(project.root / "sound.json", json.dumps(SUITE)), dry_run=True).added == 2


@FEW
@given(st.sampled_from(list(places(SUITE))), JSON | texts_of(*STRUCTURE, "case.", "output", ".", "q", "%", "*", "("))
def test_any_value_at_any_place_of_a_suite_file_is_taken_or_refused(project, place, value):
    # A source with an address would be fetched.
    if "://" in json.dumps(value, default=str):
        return
    holder = suite = copy.deepcopy(SUITE)
    for key in place[:-1]:
        holder = holder[key]
    holder[place[-1]] = value
    with suppress(Refused):
        assert project.suites.preview_apply(write_file(project.root / "any.json", json.dumps(suite, default=str)))


@given(any_text(*MOMENT, "#", "1", "9" * 19, "-W01-1", "."))
def test_any_text_is_a_point_in_the_past_or_is_refused(project, text):
    with suppress(Refused):
        assert len(project.suites.list(at=text)) <= 2
    with suppress(Refused):
        assert len(project.history.list(only=OperationFilter(since=text))) <= 3


@given(any_text("1", "0", "9" * 19, "²", "-", "latest", "s", "@latest", "@", ":", "bot"))
def test_any_text_names_a_run_and_target_or_is_refused(project, text):
    with suppress(Refused):
        assert project.runs.compare(text, "1")[0].paired == 1


@FEW
@given(
    st.sampled_from(["", "model=", "prompt=", "params=", "params.a.b=", "tools=", "connection="]),
    any_text(*STRUCTURE, *TAGS, "a,b", "'", "=", ".", "\r", "{output}"),
)
def test_any_text_is_a_grid_of_variants_or_is_refused(project, option, values):
    with suppress(Refused):
        assert project.runs.estimate("v", RunOptions.parse({"vary": [option + values]})).trials >= 1


@FEW
@given(
    contents(
        "c1", "bot", "pass", "no", "1", "0", "9" * 20, "²", ",", ",,", '"', start="case,label,iteration,target\nc1,"
    )
)
def test_any_file_gives_labels_or_is_refused_by_name(project, content):
    try:
        assert (
            project.reviews.import_file(write_file(project.root / "labels.csv", content), run=1, dry_run=True).run == 1
        )
    except Refused as refusal:
        assert "labels.csv" in refusal.message
