"""The `javascript` evaluator, and the `python` evaluator with `code`, in real runs."""

import json
from contextlib import suppress

import psutil
import pytest

from evaltrail.domain.errors import Refused
from evaltrail.engine import RunOptions
from support.cli import ok, start_cli
from support.conversations import details
from support.model_server import ModelServer
from support.projects import run_suite, until, write_suite
from support.targets import write


def results(folder, checks, output="abc", values=None, **suite):
    """Run one case with these checks, and return the result of each."""
    case = {"name": "c", "values": {"output": output, **(values or {})}, "checks": checks}
    workspace = write_suite(folder, cases=[case], **suite)
    run = run_suite(workspace)
    return details(workspace, run)["c"].checks


def test_a_placeholder_in_code_gets_a_warning_but_the_languages_own_braces_do_not(tmp_path):
    codes = {"placeholder": "!output.includes('{{ topic }}')", "own": "const {topic} = context.vars; `${topic}` != ''"}
    evaluators = [{"name": name, "kind": "javascript", "options": {"code": code}} for name, code in codes.items()]
    write_suite(tmp_path, cases=[{"topic": "a", "output": "b"}], evaluators=evaluators)
    said = ok(tmp_path, "apply", "suite.json").err
    assert "{{ topic }} stays as it is" in said and "'own'" not in said


def verdicts(folder, kind, texts, **options):
    found = results(folder, [{kind: {"code": text, **options}} for text in texts])
    return {text: (each.outcome, each.metrics) for text, each in zip(texts, found, strict=True)}


def test_what_javascript_returns_decides_the_metric_match(tmp_path):
    passed, failed, erred = ("passed", {"match": True}), ("failed", {"match": False}), ("error", {})
    wanted = {
        "output.length < 100": passed,
        "Promise.resolve(false)": failed,
        "0.1": ("passed", {"match": True, "score": 0.1}),
        "0": ("failed", {"match": False, "score": 0}),
        "{pass: true, score: 0, reason: 'fine', other: false}": ("passed", {"match": True, "score": 0}),
        "{pass: false, namedScores: {a: true, match: 1}}": ("failed", {"match": False, "a": 1, "namedScores.match": 1}),
        "{pass: true, match: false}": failed,
        **dict.fromkeys(["undefined", "null", "NaN", "1/0", "'true'", "[true]", "output.match(/a/)", "{}"], erred),
        **dict.fromkeys(["{score: 1}", "{pass: 1}", "{pass: true, score: NaN}", "{pass: true, score: '1'}"], erred),
        "{pass: true, namedScores: {a: NaN}}": erred,
        "output.nothing.at.all": erred,
    }
    assert verdicts(tmp_path, "javascript", wanted) == wanted


@pytest.mark.parametrize(
    ("kind", "wanted"),
    [
        ("javascript", {"0.5": "passed", "0.4": "failed", "true": "passed", "{pass: true, score: 0.1}": "passed"}),
        (
            "python",
            {
                **dict.fromkeys(["0.5", "True", "'True'", "'0.7'", "{'pass_': True}", "'{\"pass\": true}'"], "passed"),
                **dict.fromkeys(["0.4", "'false'", "{'pass': True, 'score': 0.1}"], "failed"),
                **dict.fromkeys(["None", "x = 1", "'yes'", "math.nan", "'NaN'", "re.search('a', output)"], "error"),
            },
        ),
    ],
)
def test_a_threshold_applies_to_scores(tmp_path, kind, wanted):
    assert {text: found[0] for text, found in verdicts(tmp_path, kind, wanted, threshold=0.5).items()} == wanted


def test_a_negated_check_does_not_pass_on_an_error(tmp_path):
    checks = [{"javascript": text, "objectives": {"match": False}} for text in ("false", "null", "boom()")]
    assert [each.outcome for each in results(tmp_path, checks)] == ["passed", "error", "error"]


def test_code_sees_the_answer_the_case_and_its_config_as_data(tmp_path):
    write(
        tmp_path, {"doc.txt": " text \n", "a.png": "png", "seen.js": "exports.all = (...seen) => ({pass: true, seen})"}
    )
    values = {"odd name": "`${process.exit(1)}`", "day": "2026-01-05", "doc": "doc.txt", "image": "a.png"}
    [check] = results(
        tmp_path,
        [{"javascript": {"function": "seen.js:all", "config": {"max": 3}}}],
        {"a": 1},
        values,
        columns={"day": "date", "doc": "file", "image": "file", "empty": "string"},
        targets=[{"name": "t", "kind": "recorded", "inputs": {"output": "case.output"}, "answer": "output.a"}],
    )
    output, context = json.loads(check.notes["seen"])
    assert (output, context["config"], context["prompt"]) == (1, {"max": 3}, None)
    assert context["vars"] == values | {"output": {"a": 1}, "doc": "text", "image": "data:image/png;base64,cG5n"}


@pytest.mark.parametrize(
    ("options", "prompt"),
    [
        ({}, "Say abc"),
        (
            {"system": "S"},
            json.dumps([{"role": "system", "content": "S"}, {"role": "user", "content": "Say abc"}], indent=2),
        ),
    ],
)
def test_the_prompt_of_a_chat_target_is_in_the_context(tmp_path, options, prompt):
    with ModelServer("hello") as server:
        chat = {"name": "t", "kind": "chat", "options": {"connection": "c", "model": "m", "prompt": "Say {output}"}}
        chat["options"] |= options
        check = {"python": {"code": "{'pass': True, 'reason': context['prompt']}"}}
        [found] = results(tmp_path, [check], targets=[chat], connections=[{"name": "c", "base_url": server.url}])
    assert found.notes == {"reason": prompt}


def test_inline_python_calls_the_function_beside_it(tmp_path):
    write(tmp_path, {"a.py": "async def get(code, context):\n    return len(code) * context['config']['a'] / 10\n"})
    options = {"function": "a.py:get", "code": "fn(output, context)", "config": {"a": 1}, "threshold": 0.5}
    [check] = results(tmp_path, [{"python": options}])
    assert (check.outcome, check.metrics) == ("failed", {"match": False, "score": 0.3})


@pytest.mark.parametrize("parameters", ["actual, code, config, threshold", "**given"])
def test_a_function_still_gets_options_named_like_those_of_inline_code(tmp_path, parameters):
    write(tmp_path, {"a.py": f"def f({parameters}):\n    return {{'n': 1, 'got': str(locals())}}\n"})
    options = {"function": "a.py:f", "code": "fn main() { let output = 1; }", "config": None, "threshold": "high"}
    [check] = results(tmp_path, [{"kind": "python", "options": options}])
    assert check.metrics == {"n": 1}
    assert all(f"{name!r}: {options[name]!r}" in check.notes["got"] for name in ("code", "config", "threshold"))


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({"javascript": "output.("}, "SyntaxError"),
        ({"javascript": "await output.length >"}, "SyntaxError: Unexpected end of input"),
        ({"javascript": "true }"}, "SyntaxError"),
        ({"python": "len(output) < 3"}, "Inline code goes in the option `code`"),
        ({"python": {"code": "output.("}}, "SyntaxError"),
        ({"javascript": " "}, "the code is empty"),
        ({"kind": "javascript"}, "has no code"),
        ({"javascript": {"function": "bot.py:answer"}}, "not a JavaScript function"),
        ({"javascript": {"code": "true", "node": "no-such-node"}}, "no Node.js at"),
        ({"kind": "javascript", "inputs": {"code": "case.output"}}, "can't be mapped"),
        ({"kind": "python", "inputs": {"code": "case.output"}}, "needs 'function'"),
        ({"python": {"code": "fn(output)"}, "inputs": {"function": "case.output"}}, "can't be mapped"),
        ({"python": {"code": "True", "function": "bot.py:answer"}}, "doesn't pass the output"),
    ],
)
def test_code_that_cannot_work_is_refused_before_any_call(tmp_path, check, message):
    cases = [
        {"name": f"c{n}", "values": {"output": "a"}, "checks": [each]}
        for n, each in enumerate([{"javascript": "true"}, check])
    ]
    workspace = write_suite(tmp_path, "def answer(output):\n    open('called', 'w')", cases=cases)
    with pytest.raises(Refused, match=message):
        run_suite(workspace)
    assert not (tmp_path / "called").exists()


@pytest.mark.parametrize(
    "check", [{"javascript": "true"}, {"python": {"code": "True"}}, {"keywords": "a", "transform": {"python": "'a'"}}]
)
def test_a_data_file_cannot_give_code(tmp_path, check):
    write(tmp_path, {"rows.jsonl": json.dumps({"output": "a", "checks": [check]})})
    workspace = write_suite(tmp_path, sources=[{"name": "rows", "path": "rows.jsonl", "checks": "checks"}])
    with pytest.raises(Refused, match="which a data file can't choose"):
        run_suite(workspace)


def test_a_secret_that_code_prints_returns_or_throws_is_masked(tmp_path):
    write(tmp_path, {".env": "MY_API_KEY=sk-0123456789abcdefghij\n"})
    key = "process.env.MY_API_KEY"
    found = results(
        tmp_path,
        [
            {"javascript": f"console.log({key}); ({{pass: false, reason: {key}}})"},
            {"javascript": f"throw new Error({key})"},
        ],
    )
    assert found[0].notes == {"reason": "[$MY_API_KEY]"} and "[$MY_API_KEY]" in found[1].error
    assert found[0].trace["calls"][0]["printed"] == "[$MY_API_KEY]\n"
    assert not any(b"0123456789abcdefghij" in file.read_bytes() for file in (tmp_path / ".evaltrail").glob("log.db*"))


def test_code_keeps_its_name_for_a_renamed_column(tmp_path):
    check = {"name": "e", "kind": "javascript", "options": {"code": "!output.includes(context.vars.banned)"}}
    workspace = write_suite(tmp_path, cases=[{"output": "abc", "banned": "b"}], evaluators=[check])
    workspace.suites.apply("suite.json")
    workspace.columns.edit("s", "banned", workspace.columns.get("s", "banned").changed(name="forbidden"))
    [detail] = details(workspace, workspace.runs.start("s", RunOptions())).values()
    assert detail.trial.outcome == "failed"


def test_paths_are_relative_to_the_suite_file_and_survive_an_export(tmp_path):
    suite = """
        name: s
        targets:
          - {name: t, kind: recorded, inputs: {output: case.output}, transform: {function: a.js:same}}
        cases:
          - name: c
            values: {output: abc}
            checks:
              - javascript: {function: "a.js:yes"}
              - python: {function: "a.py:yes", code: "fn(output)"}
              - javascript: true
              - python: {code: True}
              - {keywords: abc, transform: [{function: "a.js:same"}, text]}
        """
    scripts = {"a.js": "exports.yes = () => true; exports.same = (a) => a", "a.py": "def yes(a):\n    return True"}
    write(tmp_path / "evals", scripts | {"suite.yaml": suite})
    ok(tmp_path, "run", "start", "evals/suite.yaml")
    ok(tmp_path, "suite", "export", "s", "-o", tmp_path / "evals/again.yaml")
    assert "evals/" not in (tmp_path / "evals/again.yaml").read_text()
    ok(tmp_path, "run", "start", "evals/again.yaml")


@pytest.mark.slow
def test_node_dies_with_a_run_that_is_killed(tmp_path):
    code = "require('fs').writeFileSync('pid', `${process.pid}`); while (true);"
    write_suite(tmp_path, cases=[{"name": "c", "values": {"output": "a"}, "checks": [{"javascript": code}]}])
    with start_cli(tmp_path, "run", "start", "suite.json") as run:
        try:
            node = psutil.Process(int(until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())))
        finally:
            run.kill()

    def has_ended():
        with suppress(psutil.NoSuchProcess):
            return node.status() == psutil.STATUS_ZOMBIE
        return True

    assert until(has_ended, seconds=10)


def test_redacting_a_case_erases_its_code_and_its_original_output(tmp_path):
    check = {"javascript": "output == 'private code'", "transform": {"python": "output + ' private step'"}}
    target = {"name": "t", "kind": "recorded", "inputs": {"output": "case.output"}, "transform": {"python": "'x'"}}
    results(tmp_path, [check], "private output", targets=[target])
    ok(tmp_path, "redact", "s", "c", "--yes")
    assert not any(b"private" in file.read_bytes() for file in (tmp_path / ".evaltrail").glob("log.db*"))
    ok(tmp_path, "verify")
