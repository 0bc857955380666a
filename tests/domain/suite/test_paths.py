from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Column
from evaltrail.domain.suite.paths import Scope, bind_path, parse_path, unbind
from evaltrail.domain.suite.templates import Template, bind_template, doubled_names, map_texts
from support.scoring import texts_of

VALUES = {"question": "Why?", "Best Answer": "So.", "a.b": "dot", "page": "<b>{case.total}</b> {{ x", "empty": None}
VALUES |= {"input": 'say "hi"\nbye', "command": "a; echo b", "source": '["first", "last"]'}
COLUMNS = [Column(f"{index:026x}", name) for index, name in enumerate(VALUES)] + [Column("f" * 26, "n", "integer")]
NAMES = {column.id: column.name for column in COLUMNS}
PIECES = ("case", "output", "trace", ".", "[", "]", '"', "'", "*", "0", "question", "a.b", "@", "\\", "{", "}")


def scope(output=None):
    return Scope({c.id: c for c in COLUMNS}, {c.id: VALUES.get(c.name) for c in COLUMNS}, output, {"latency": 0.2})


def read(path, output=None):
    return parse_path(bind_path(path, COLUMNS)).read(scope(output))


def expand(template):
    return Template(bind_template(template, COLUMNS)).expand(scope())


@pytest.mark.parametrize(
    ("path", "output", "value"),
    [
        ("case.Best Answer", None, "So."),
        ('case["a.b"]', None, "dot"),
        ("case.source.0", None, "first"),
        ("case.source[-1]", None, "last"),
        ("case.empty", None, None),
        ("trace.latency", None, 0.2),
        ("output.docs.*.text", {"docs": [{"text": "a"}, {"text": "b"}]}, ["a", "b"]),
        ("output.a", '{"a": 1}', 1),
        ("output.a", 'Sure:\n```json\n{"a": 1}\n```\nDone.', 1),
        ("output.a", 'Sure: ```json {"a": 1}```', 1),
        ("output.a", '```python\nf()\n```\n```\n{"a": 1}\n```', 1),
    ],
)
def test_a_path_reaches_into_values_and_into_json_text(path, output, value):
    assert read(path, output) == value


@pytest.mark.parametrize("output", [None, "plain", "\ud800", {"b": 1}, [1], "[" * 5000], ids=range(6))
def test_a_path_that_leads_nowhere_says_so(output):
    with pytest.raises(Missing, match=r"output\.a: there is no 'a'"):
        read("output.a", output)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("question", "Did you mean 'case.question'"),
        ("case.questoin", "Did you mean 'question'"),
        ("trace.latncy", "Did you mean 'latency'"),
        ("case.n.x", "nothing inside"),
        ("output..a", "not a path"),
    ],
)
def test_a_path_that_cannot_work_is_refused(path, message):
    with pytest.raises(Refused, match=message):
        bind_path(path, COLUMNS)


@given(st.text(min_size=1).filter(lambda name: name == name.strip() and name.isprintable()) | st.sampled_from(PIECES))
def test_a_renamed_column_is_spelled_so_that_it_binds_again(name):
    column = Column("a" * 26, name)
    path, template = f"case.@{column.id}.x", f"Say {{@{column.id}}} and {{@{column.id}.x}}"
    assert bind_path(unbind(path, {column.id: name}), [column]) == path
    assert bind_template(unbind(template, {column.id: name}), [column]).replace("case.@", "@") == template


@settings(max_examples=300)
@given(texts_of(*PIECES).map("output".__add__) | texts_of(*PIECES))
@example("output.\ud800 .case")
def test_any_text_is_a_path_that_survives_spelling_or_is_refused(text):
    try:
        bound = bind_path(text, COLUMNS)
    except Refused:
        return
    assert bind_path(unbind(bound, NAMES), COLUMNS) == bound


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("Explain {case.page}", "Explain <b>{case.total}</b> {{ x"),
        ('Reply like {"a": {"b": 1}}: {question}', 'Reply like {"a": {"b": 1}}: Why?'),
        ('{"q": {question}}', '{"q": Why?}'),
        ('{Best Answer} {case["a.b"]} {source.0}', "So. dot first"),
        ("{{question}} {{{question}}}", "{question} {Why?}"),
        ("{} { } {{ x", "{} { } {{ x"),
    ],
)
def test_a_template_expands_once_and_other_braces_are_text(template, text):
    assert expand(template) == text


def test_values_in_a_structure_stay_whole():
    assert map_texts({"q": "{case.input}"}, expand) == {"q": 'say "hi"\nbye'}
    assert map_texts(["run", "{command}"], expand) == ["run", "a; echo b"]


@pytest.mark.parametrize("template", ["{questoin}", "{env.KEY}", "{output}"])
def test_a_name_that_cannot_be_filled_is_refused(template):
    with pytest.raises(Refused):
        bind_template(template, COLUMNS)


def test_a_placeholder_without_a_value_is_never_sent_as_a_hole():
    with pytest.raises(Missing, match=r"case\.empty has no value"):
        expand("{empty}")


def test_a_column_in_doubled_braces_is_pointed_out():
    assert doubled_names("{{ question }} {{other}}", COLUMNS) == ["question"]


@settings(max_examples=300)
@given(texts_of(*PIECES, "{{", "}}", "{question}", "{a.b}", "{case.", "{source."))
@example("{source.@\ud800}")
def test_any_text_is_a_template_that_survives_spelling_or_is_refused(text):
    try:
        bound = bind_template(text, COLUMNS)
    except Refused:
        return
    assert bind_template(unbind(bound, NAMES), COLUMNS) == bound
    with suppress(Missing):
        assert "0" * 25 not in Template(bound).expand(scope())
