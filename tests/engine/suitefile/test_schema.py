"""The suite file's JSON Schema."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from evaltrail.domain.scoring.evaluators.registry import KINDS
from evaltrail.engine import Refused, Workspace
from evaltrail.engine.api import demo
from evaltrail.engine.suitefile.schema import suite_schema
from support.cli import cli, ok
from support.manual import ROOT

WHOLE = """
version: 1
name: 2026
columns: {question: string, tags: "list[list[string]]", loose: , due: {type: date, format: "%d/%m/%Y"}}
cases:
  - {name: 7, values: {question: "How long?"}, must_pass: true}
sources:
  - name: orders
    path: orders.csv
    key: id
    links:
      items: {path: items.csv, key: 2026, on: {id: order_id}, many: true, sheet: }
    columns:
      order: {object: true}
      question: {field: note}
      years: {link: items, field: 2026}
      max_words: {value: 50}
connections:
  - {name: local, base_url: "http://127.0.0.1:8080/v1", prices: {small: {input: 0.15, output: 0.60}}}
targets:
  - {name: bot, kind: python, options: {function: "bot.py:answer"}, inputs: {q: case.question}, messages: output.steps}
  - {name: chat, kind: chat, options: {connection: local, model: 4, system: {$file: system.txt}, prompt: "{question}"}}
  - {name: old, kind: recorded, inputs: {output: case.question}}
evaluators:
  - name: close
    kind: levenshtein
    targets: [bot]
    when: case.question
    inputs: {actual: output, expected: case.question}
    per_target: {bot: {inputs: {actual: output.answer}, options: }}
    extract: {actual: "Answer: (.*)"}
    objectives: {distance: {at_most: 2}, similarity: maximize}
  - {name: own, kind: python, options: {function: "checks.py:f", limit: 3}, objectives: {anything: false}}
gate: {min_pass_rate: 0.95, metrics: {close.similarity: {at_least: 0.85}}}
output: {path: results.csv}
"""


@pytest.fixture(scope="module")
def validator():
    return Draft7Validator(suite_schema())


def problems(validator, text):
    return [error.message for error in validator.iter_errors(YAML(typ="safe").load(text))]


@pytest.fixture
def workspace(tmp_path):
    for name, text in {"orders.csv": "id,note\n1,a", "items.csv": "order_id,2026\n1,b", "system.txt": "Hi"}.items():
        (tmp_path / name).write_text(text)
    return Workspace(tmp_path, search=False)


def test_the_command_writes_a_valid_schema_that_describes_each_option(tmp_path):
    ok(tmp_path, "suite", "schema", "-o", "schema.json")
    schema = json.loads((tmp_path / "schema.json").read_text())
    assert schema == ok(tmp_path, "suite", "schema").json
    Draft7Validator.check_schema(schema)
    for rule, kind in zip(schema["definitions"]["EvaluatorSpec"]["allOf"], KINDS.values(), strict=True):
        options = rule["then"]["properties"]["options"]["properties"]
        assert [name for name, option in options.items() if option["description"]] == list(kind.parameters())


def test_what_applies_validates_and_so_does_its_export(tmp_path, workspace, validator):
    (tmp_path / "suite.yaml").write_text(WHOLE)
    workspace.suites.apply("suite.yaml")
    assert problems(validator, WHOLE) == []
    for name in ("out.yaml", "out.json"):
        workspace.suites.export("2026", name)
        assert problems(validator, (tmp_path / name).read_text()) == []


def test_the_demos_file_and_the_manuals_validate(validator):
    [file] = Path(demo.__file__).parent.rglob("suite.yaml")
    manual = (ROOT / "docs/suite-file.md").read_text()
    for text in (file.read_text(), re.search(r"```yaml\n(name: .*?)```", manual, re.DOTALL)[1]):
        assert problems(validator, text) == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("question: string", "question: strng"),
        ("must_pass: true", "mustpass: true"),
        ("many: true", "mny: true"),
        ("on: {id: order_id}, ", ""),
        ("{field: note}", "note"),
        ("output: 0.60", "output: cheap"),
        ("kind: recorded", "kind: recorder"),
        ("model: 4, ", ""),
        ("system: {", "sistem: {"),
        ("{$file: system.txt}", "{file: system.txt}"),
        ("{output: case.question}", "{answer: case.question}"),
        ("expected: case.question", "expect: case.question"),
        ("{distance: {", "{distanc: {"),
        ("{at_most: 2}", "{under: 2}"),
        ("{inputs: {actual: output.answer}", "{inputs: {actul: output.answer}"),
        ("0.95", "95"),
        ("{path: results.csv}", "{file: results.csv}"),
    ],
)
def test_a_mistake_fails_the_schema_and_is_refused_with_its_line(tmp_path, workspace, validator, right, wrong):
    text = WHOLE.replace(right, wrong, 1)
    assert problems(validator, text)
    (tmp_path / "suite.yaml").write_text(text)
    line = WHOLE[: WHOLE.index(right)].count("\n") + 1
    with pytest.raises(Refused, match=f"^suite.yaml, line {line}: "):
        workspace.suites.apply("suite.yaml")


def test_the_schema_replaces_an_earlier_one_and_never_a_suite_file(tmp_path):
    for _ in range(2):
        ok(tmp_path, "suite", "schema", "-o", "schema.json")
    (tmp_path / "suite.json").write_text('{"name": "s"}')
    assert "something other than a schema" in cli(tmp_path, "suite", "schema", "-o", "suite.json").err
    assert (tmp_path / "suite.json").read_text() == '{"name": "s"}'
