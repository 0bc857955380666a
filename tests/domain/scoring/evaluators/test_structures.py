import json

import pytest

from support.scoring import result, scope, score, scorer

SCHEMA = {
    "type": "object",
    "required": ["id"],
    "properties": {"id": {"$ref": "#/$defs/id"}},
    "$defs": {"id": {"type": "string", "pattern": "^A"}},
}


def said(*calls):
    made = [{"type": "function", "function": {"name": name, "arguments": json.dumps(given)}} for name, given in calls]
    return {"role": "assistant", "content": None, "tool_calls": made}


MESSAGES = [
    {"role": "user", "content": "Weather?"},
    said(("search", {"city": "Oslo", "days": 1}), ("search", {"city": "Rome"})),
    {"role": "tool", "name": "delete", "content": "cold"},
    said(("reply", {})),
]
OSLO = {"name": "search", "arguments": {"city": "Oslo"}}
SEARCH = {"name": "search", "parameters": {"required": ["city"], "properties": {"days": {"type": "integer"}}}}


@pytest.mark.parametrize(
    ("output", "note"),
    [
        ('{"id": "A1"}', None),
        ({"id": "A1"}, None),
        ({"id": "B1"}, "at $.id"),
        ("{}", "'id' is a required"),
        ('{"id": NaN}', "not JSON"),
        ('```json\n{"id": "A1"}\n```', "narrow it with `extract`"),
    ],
)
def test_json_must_parse_and_fit_its_schema(output, note):
    evaluation = score("json_schema", output, schema=json.dumps(SCHEMA))
    assert evaluation.metrics == {"match": note is None}
    assert note is None or note in evaluation.notes["reason"]


def test_without_a_schema_any_json_will_do():
    assert [score("json_schema", text).outcome for text in ("[1]", "[1", None)] == ["passed", "failed", "failed"]


@pytest.mark.parametrize(
    "schema",
    [
        None,
        {"type": "text"},
        {"$ref": "#"},
        {"$ref": "other.json"},
        {"$schema": 1},
        {"pattern": "("},
        {"$ref": "#/x", "x": {"$ref": "other.json"}},
        {"$ref": "#/title", "title": "a"},
        {"$ref": "#/minimum/a", "minimum": 1},
    ],
)
def test_a_schema_that_cannot_work_is_an_error(schema):
    assert score("json_schema", '"a"', schema=schema).outcome == "error"


@pytest.mark.parametrize(
    ("parameters", "outcome"),
    [
        ({"expected": ["reply", "search"]}, "passed"),
        ({"expected": ["reply", "search"], "ordered": True}, "failed"),
        ({"expected": ["search", "reply"], "ordered": True}, "passed"),
        ({"expected": ["search"] * 3}, "failed"),
        ({"expected": ["search", OSLO]}, "passed"),
        ({"expected": [OSLO, OSLO]}, "failed"),
        ({"expected": [OSLO], "arguments": "exact"}, "failed"),
        ({"expected": [{"name": "search", "arguments": {"city": "Rome"}}], "arguments": "exact"}, "passed"),
        ({"expected": [{"name": "search", "arguments": {"days": True}}]}, "failed"),
        ({"expected": "reply"}, "passed"),
        ({"expected": []}, "failed"),
        ({"forbidden": ["delete"]}, "passed"),
        ({"expected": ["search"], "forbidden": "reply"}, "failed"),
        ({"expected": [{"name": "search", "args": {"city": "Paris"}}]}, "error"),
        ({"expected": None}, "error"),
        ({"expected": ["search", "reply"], "only": True}, "failed"),
        ({"expected": ["reply", "search", OSLO], "only": True}, "passed"),
        ({"tools": [{"type": "function", "function": SEARCH}, {"name": "reply"}]}, "passed"),
        ({"tools": [{"name": "search", "input_schema": {}}, {"name": "reply"}]}, "error"),
        ({"tools": [{"name": "search", "parameters": {"type": "text"}}]}, "error"),
    ],
)
def test_each_expected_tool_needs_a_call_of_its_own(parameters, outcome):
    assert result(score("tool_calls", MESSAGES, **parameters)) == outcome


@pytest.mark.parametrize(
    ("call", "note"),
    [
        ({"name": "serch"}, 'there is no tool named "serch"'),
        ({"name": "search"}, "'city' is a required property"),
        ({"name": "search", "arguments": {"city": "Oslo", "days": "two"}}, "at $.days"),
        ({"name": "search", "arguments": '{"city'}, "not a JSON object"),
    ],
)
def test_each_call_must_fit_its_tools_definition(call, note):
    evaluation = score("tool_calls", [OSLO, call], tools=[SEARCH])
    assert evaluation.outcome == "failed"
    assert note in evaluation.notes["reason"]


def test_a_map_where_text_is_wanted_has_its_fields_named():
    reason = score("keywords", {"answer": "yes", "id": 1}, keywords="yes").notes["reason"]
    assert reason.endswith('map one of its fields: ["answer", "id"]')


def test_tool_calls_read_the_traces_messages_unless_mapped_to_a_list_of_calls():
    check = scorer("tool_calls", options={"expected": [OSLO]})
    assert check.evaluate(scope("cold", {"messages": MESSAGES})).outcome == "passed"
    assert check.evaluate(scope("cold")).unusable
    assert score("tool_calls", [OSLO], expected=[OSLO]).outcome == "passed"
    assert score("tool_calls", [{"name": "search", "arguments": '{"city'}], expected=[OSLO]).outcome == "failed"


@pytest.mark.parametrize(
    ("output", "parameters", "values"),
    [
        (["x", "a", "y", "b"], {"expected": ["a", "b", "c"]}, (2 / 3, 0.5, 0.5)),
        (["x", "a", "y", "b"], {"expected": ["a", "b"], "k": 2}, (0.5, 0.5, 0.5)),
        (["a"], {"expected": "a", "k": 4}, (1, 0.25, 1)),
        ("[7, 7]", {"expected": ["7"]}, (1, 0.5, 1)),
        ([], {"expected": ["a"]}, (0, 0, 0)),
    ],
)
def test_retrieval_gives_recall_precision_and_reciprocal_rank(output, parameters, values):
    assert tuple(score("retrieval", output, **parameters).metrics.values()) == values


def test_retrieval_needs_relevant_ids_and_a_list():
    assert score("retrieval", ["a"], expected=[]).outcome == "error"
    assert score("retrieval", "a", expected=["a"]).unusable
