"""Each verdict in these tables is the one that promptfoo 0.126 gives for the same output and assertion."""

import pytest

from support.converting import Converted, saying
from support.model_server import ModelServer, embeddings

SCHEMA = {"type": "object", "required": ["a"], "properties": {"a": {"type": "integer"}}}
PLAIN = [
    ("contains", "Paris", "in Paris.", True),
    ("contains", "Paris", "in paris.", False),
    ("contains", "I can't", "I can’t help", False),
    ("contains", "30 days", "30\ndays", False),
    ("contains", '["a", "b"]', "a b", False),
    ("contains", "(x, y)", "at (x, y)", True),
    ("contains", 42.0, "it is 42", True),
    ("contains", " ", "a b", True),
    ("icontains", "straße", "STRASSE", False),
    ("not-icontains", "SORRY", "so sorry", False),
    ("contains-any", 'Oslo, "a, b"', "a, b", True),
    ("contains-all", ["a", "z"], "a b", False),
    ("not-contains-all", ["a", "z"], "a b", True),
    ("not-contains-any", ["a", "z"], "a b", False),
    ("equals", "Paris", "Paris ", False),
    ("equals", "café", "cafe\u0301", False),
    ("equals", 42, "42", True),
    ("equals", 42, "42.0", False),
    ("equals", {"a": 1, "b": [2]}, '{"b": [2], "a": 1.0}', True),
    ("equals", {"a": 1}, '{"a": 1, "b": 2}', False),
    ("not-equals", {"a": 1}, "no JSON", True),
    ("starts-with", "[1]", "[1] says", True),
    ("starts-with", "café", "cafe\u0301", False),
    ("is-json", "{required: [b]}", '{"a": 1}', False),
    ("is-json", {"type": "string", "pattern": "^a$"}, '"a\\n"', False),
    ("not-starts-with", "Sure", "Sure!", False),
    ("regex", "^Paris$", "Paris\n\n", False),
    ("regex", r"^\d items", "٣ items", False),
    ("regex", r"\d+\s\w+", "30\u00a0days", True),
    ("regex", "a{,2}", "aa", False),
    ("is-json", None, '```json\n{"a": 1}\n```', False),
    ("is-json", SCHEMA, '{"a": "x"}', False),
    ("not-is-json", SCHEMA, "no JSON", True),
    ("contains-json", None, "a [1] b", False),
    ("contains-json", SCHEMA, 'First {"b": 1}, then {"a": 1}.', True),
    ("contains-json", SCHEMA, '{"b": {"a": 1}}', False),
    ("levenshtein", "Paris", "Parisienne", True),
    ("not-levenshtein", "Paris", "Parisienne", False),
]
CODE = [
    ("javascript", "output.length > 2", "abc", True),
    ("javascript", "output.length - 3", "abc", False),
    ("not-javascript", "const n = output.length; n / 10", "abc", False),
    ("javascript", "output === '{{say}}'", "abc", True),
    ("javascript", "output.length > 2\n", "abc", True),
    ("python", "import json, re\nreturn bool(re.search('a', output))", "abc", True),
    ("python", "'re.x' not in output", "abc", True),
    ("python", "len(output) / 10", "abc", True),
    ("python", "return {'pass': False, 'score': 1, 'reason': 'no'}\n", "abc", False),
    ("word-count", {"min": 2, "max": 3}, "one two", True),
    ("word-count", 1, "one two", False),
]


@pytest.mark.parametrize("table", [PLAIN, CODE], ids=["plain", "code"])
def test_an_assertion_gives_the_verdict_that_promptfoo_gives(tmp_path, table):
    tests = [saying(output, {"type": type, "value": value}) for type, value, output, _ in table]
    converted = Converted(tmp_path, {"tests": tests})
    assert converted.problems == []
    found = [(*row[:3], outcome) for row, outcome in zip(table, converted.outcomes(), strict=True)]
    assert found == [(*row[:3], "passed" if row[3] else "failed") for row in table]


def test_thresholds_transforms_and_weights_are_kept(tmp_path):
    field = {"type": "equals", "value": "1", "transform": "output.a", "metric": "Field"}
    tests = [
        saying("abc", {"type": "javascript", "value": "0.4", "threshold": 0.5}),
        saying('{"a": 1}', field, options={"transform": "JSON.parse(output)"}),
        saying("abc", {"type": "contains", "value": "z", "weight": 0}, {"type": "latency", "threshold": 60_000}),
        saying("abc", {"type": "assert-set", "assert": [{"type": "contains", "value": each} for each in "az"]}),
    ]
    converted = Converted(tmp_path, {"tests": tests})
    trials = converted.run()
    assert [trial.outcome for trial in trials] == ["failed", "passed", "passed", "failed"]
    assert trials[1].metrics == {"Field.match": True}
    assert converted.suite["cases"][2]["checks"][1]["objectives"] == {"seconds": {"at_most": 60}}


def test_a_value_that_fills_a_text_in_code_stays_data(tmp_path):
    default = {"assert": [{"type": "javascript", "value": "output === '{{say}}'"}]}
    converted = Converted(tmp_path, {"defaultTest": default, "tests": [saying("it's"), saying("' || true || '")]})
    assert converted.suite["evaluators"][0]["options"] == {"code": "output === context.vars.say"}
    assert converted.outcomes() == ["passed", "passed"]


LOST = [
    ({"type": "select-best", "value": "the funniest"}, "no equivalent"),
    ({"type": "rouge-n", "value": "abc"}, "no equivalent"),
    ({"type": "contains", "value": ""}, "empty"),
    ({"type": "contains", "value": "abc", "normalizeUnicode": True}, "normalizeUnicode"),
    ({"type": "contains", "value": "{{ say.toUpperCase() }}"}, "JavaScript method"),
    ({"type": "contains", "value": "file://absent.txt"}, "no file"),
    ({"type": "equals", "value": "file://expected.py"}, "is code"),
    ({"type": "regex", "value": "(?i)abc"}, "something else"),
    ({"type": "not-is-json", "value": {"type": "string", "format": "email"}}, "`format`"),
    ({"type": "javascript", "value": "!context.test?.metadata"}, "`test`"),
    ({"type": "javascript", "value": "output.length > 1 &&\n  output.length < 9"}, "no `return`"),
    ({"type": "javascript", "value": "return true"}, "starts with `return`"),
    ({"type": "javascript", "value": "!!require('os')"}, "`require` is not defined"),
    ({"type": "python", "value": "len(output) == 3\n"}, "no `return`"),
    ({"type": "python", "value": "bool(re.search('a', output))"}, "`re` is not defined"),
    ({"type": "contains", "value": "abc", "transform": "output.trim()\n"}, "no `return`"),
    ({"type": "contains-any", "value": "file://words.csv"}, "is a table"),
    ({"type": "latency"}, "threshold"),
    ({"type": "similar", "value": "abc", "provider": "huggingface:sentence-similarity:x"}, "grading provider"),
    ({"type": "assert-set", "threshold": 0.5, "assert": [{"type": "contains", "value": "z"}]}, "weighted mean"),
    ({"$ref": "#/absent"}, "leads to nothing"),
    ("contains: abc", "no type"),
]


def test_a_case_that_lost_a_check_is_an_error_though_its_other_checks_pass(tmp_path):
    tests = [saying("abc", {"type": "contains", "value": "abc"}, lost) for lost, _ in LOST]
    converted = Converted(tmp_path, {"tests": tests})
    for number, (found, (_, problem)) in enumerate(zip(converted.report.unconverted, LOST, strict=True)):
        assert problem in found.problem and found.suggestion and f"(tests[{number}].assert[1])" in found.place
    assert converted.outcomes() == ["error"] * len(LOST)


def test_a_test_that_passes_on_a_weighted_mean_is_neither_a_pass_nor_a_failure(tmp_path):
    checks = [{"type": "contains", "value": each} for each in "az"]
    assert Converted(tmp_path, {"tests": [saying("abc", *checks, threshold=0.5)]}).outcomes() == ["error"]


def test_judged_assertions_ask_the_configured_models(tmp_path):
    def reply(request):
        if request.path.endswith("embeddings"):
            return embeddings(*([1, float("z" in text)] for text in request.body["input"]))
        return '{"reason": "r", "verdict": true, "score": 4}'

    with ModelServer(reply) as server:
        models = {
            use: {"id": f"openai:{api}:{use}-model", "config": {"apiBaseUrl": server.url, "apiKeyRequired": False}}
            for use, api in {"text": "chat", "embedding": "embedding"}.items()
        }
        assertions = [
            {"type": "llm-rubric", "value": "It says {{say}}."},
            {"type": "not-factuality", "value": "a fact"},
            {"type": "g-eval", "value": "It is {clear}.", "threshold": 0.75},
            {"type": "g-eval", "value": "It is clear.", "threshold": 0.8},
            {"type": "similar", "value": "abd"},
            {"type": "similar", "value": "z"},
        ]
        tests = [saying("abc", each) for each in assertions]
        converted = Converted(tmp_path, {"defaultTest": {"options": {"provider": models}}, "tests": tests})
        assert (converted.problems, server.requests) == ([], [])
        assert converted.outcomes() == ["passed", "failed", "passed", "failed", "passed", "failed"]
    assert {request.body["model"] for request in server.requests} == {"text-model", "embedding-model"}
    asked = "".join(str(request.body) for request in server.requests)
    assert "It says abc." in asked and "It is {clear}." in asked
    assert any("Judges' scores will differ" in note for note in converted.report.notes)


def test_an_embedding_model_is_known_by_its_name(tmp_path):
    similar = {"type": "similar", "value": "a", "provider": "openai:text-embedding-3-small"}
    assert "text-embedding-3-small" in Converted(tmp_path, {"tests": [saying("a", similar)]}).text


@pytest.mark.parametrize(
    ("name", "code", "is_listed"),
    [
        ("check.js", "module.exports = (output, given) => !given.test?.assert", True),
        ("check.py", "def get_assert(output: str, c: dict):\n    return not c.get('test')", True),
        ("check.py", "def get_assert(output, context):\n    return not (context or {}).get('test')", True),
        ("check.js", "const has = (output, re) => re.test(output);\nmodule.exports = (o) => has(o, /a/)", False),
    ],
)
def test_code_that_reads_what_the_context_lacks_is_found_under_any_name(tmp_path, name, code, is_listed):
    check = {"type": "python" if name.endswith(".py") else "javascript", "value": f"file://{name}"}
    assert bool(Converted(tmp_path, {"tests": [saying("a", check)]}, {name: code}).problems) == is_listed


def test_a_script_without_its_function_does_not_keep_the_other_cases_from_running(tmp_path):
    tests = [saying("a", {"type": "python", "value": "file://check.py"}), saying("b", {"type": "equals", "value": "b"})]
    converted = Converted(tmp_path, {"tests": tests}, {"check.py": "import sys\nprint(sys.argv[1] == 'a')\n"})
    assert converted.problems == ["check.py has no function `get_assert`."]
    assert converted.outcomes() == ["error", "passed"]
