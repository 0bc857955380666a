"""Prompt functions, `values`, filters, and targets that are inline code or JavaScript."""

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.engine import RunOptions
from support.cli import ok
from support.model_server import ModelServer
from support.prompts import details, prompted, results

JINJA = {"syntax": "jinja"}
HI = [{"role": "user", "content": "Hi {{ q }}"}]


@pytest.fixture
def server():
    with ModelServer("ok") as running:
        yield running


def test_a_prompt_function_gives_text_messages_or_both_with_params_and_nothing_else(tmp_path, server):
    returned = [
        "Hi {{ q }}",
        HI,
        '[{"role": "user", "content": "Hi {{ q }}"}]',
        {"prompt": HI, "config": {"temperature": 1}},
        *(None, "", [], {"role": "user"}, {"prompt": "a", "other": 1}),
        {"prompt": "a", "config": {"model": "other"}},
    ]
    files = {"p.py": f"def build(n): return {returned!r}[n]"}
    options = {"prompt_function": "p.py:build", "params": {"temperature": 0}}
    cases = ({"name": f"c{n}", "values": {"n": n}} for n in range(len(returned)))
    found = results(prompted(tmp_path, "chat", options, *cases, server=server, files=files))
    bodies = [request.body for request in server.requests]
    assert bodies == [{"model": "m", "messages": HI, "temperature": each} for each in (0, 0, 0, 1)]
    assert all("which is no prompt" in error for error in found[4:-1])
    assert "can't hold 'model'" in found[-1]


@pytest.mark.parametrize(
    "function", ["p.js", "p.py:build", {"function": "p.py:build", "python": "fn(context)"}], ids=str
)
def test_a_prompt_function_sees_the_case_and_the_provider(tmp_path, server, function):
    files = {
        "p.js": "module.exports = async ({vars, provider}) => [vars.q, provider.id, provider.label].join()",
        "p.py": "def build(context): return ','.join([context['vars']['q'], *context['provider'].values()])",
    }
    results(prompted(tmp_path, "chat", {"prompt_function": function}, server=server, files=files))
    assert server.requests[0].prompt == "Hi,m,t"


def test_a_prompt_functions_time_is_no_latency_and_its_prints_and_errors_are_the_trials(tmp_path):
    files = {"p.py": "import time\ndef build(q):\n    print('built'); time.sleep(0.05); return {'a': 'A'}[q]"}
    workspace = prompted(tmp_path, "echo", {"prompt_function": "p.py:build"}, {"q": "a"}, {"q": "b"}, files=files)
    good, bad = details(workspace)
    assert (good.trial.output, good.trial.latency, good.trace["printed"]) == ("A", 0, "built\n")
    assert bad.trial.error.startswith("The prompt function failed: KeyError")


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"prompt_function": "code.js"},
        JINJA | {"prompt": "{{ word }}", "values": {"function": "code.js", "javascript": "({word: fn()})"}},
        JINJA | {"prompt": "{{ q | word }}", "filters": {"word": "code.js"}},
    ],
)
def test_no_output_is_reused_after_a_file_that_the_prompts_code_imports_changed(tmp_path, server, options):
    for word in ("a", "a", "b"):
        files = {"code.js": "module.exports = () => require('./word.js')", "word.js": f"module.exports = '{word}'"}
        results(prompted(tmp_path, "chat", options, server=server, files=files), reuse=True)
    assert [request.prompt for request in server.requests] == ["a", "b"]


@pytest.mark.parametrize(("syntax", "prompt"), [("jinja", "{{ q }} {{ more.n }}"), ("braces", "{q} {more.n}")])
def test_values_add_and_replace_names_in_order_and_are_kept_in_the_trace(tmp_path, syntax, prompt):
    steps = [
        {"python": "{'q': context['vars']['q'] + '{{ 1 }}'}"},
        {"javascript": "context.vars.q.startsWith('Hi') ? {more: {n: context.vars.q.length}} : {}"},
    ]
    options = {"syntax": syntax, "prompt": prompt, "values": steps}
    evaluator = {
        "name": "e",
        "kind": "exact_match",
        "inputs": {"actual": "trace.values.more.n"},
        "options": {"expected": 9},
    }
    good, bad = details(prompted(tmp_path, "echo", options, {"q": "Hi"}, {"q": "Ho"}, evaluators=[evaluator]))
    assert (good.trial.output, good.trial.outcome) == ("Hi{{ 1 }} 9", "passed")
    assert good.trace["values"] == {"q": "Hi{{ 1 }}", "more": {"n": 9}}
    assert "more" in bad.trial.error


def test_a_check_sees_the_computed_values_of_a_reused_output_and_of_no_pruned_one(tmp_path):
    check = {"name": "e", "kind": "python", "options": {"code": "context['vars']['q'] == 'computed'"}}
    workspace = prompted(
        tmp_path, "echo", {"prompt": "a", "values": {"python": "{'q': 'computed'}"}}, evaluators=[check]
    )
    first, reused = (details(workspace, reuse=True)[0].trial for _ in range(2))
    assert (first.outcome, reused.outcome, bool(reused.origin)) == ("passed", "passed", True)
    ok(tmp_path, "run", "prune", "1", "2", "--yes")
    [again] = details(workspace, reuse=True)
    assert (again.trial.outcome, again.trial.origin) == ("passed", None)


def test_a_turns_check_sees_the_values_that_were_computed_for_it(tmp_path):
    turns = [{"say": "a", "checks": [{"python": {"code": "context['vars']['q'] + context['prompt'] == 'newa'"}}]}, "b"]
    options = {"prompt": "{turn.message}", "values": {"python": "{'q': 'new'}"}}
    target, columns = {"conversation": {"turns": "case.t"}}, {"q": "string", "t": "json"}
    [detail] = details(prompted(tmp_path, "echo", options, {"q": "old", "t": turns}, target=target, columns=columns))
    assert [check.outcome for check in detail.checks] == ["passed"]


def test_braces_in_code_get_no_warning_about_templates(tmp_path):
    options = {"code": "(({q}) => q)(context.vars)", "values": {"javascript": "const q = 1; ({q})"}}
    assert not prompted(tmp_path, "javascript", options).suites.apply("suite.json").warnings


def test_a_redacted_case_leaves_no_prompt_and_no_computed_value(tmp_path):
    options = {"code": "1", "prompt": "Say {q}", "values": {"python": "{'more': context['vars']['q'][::-1]}"}}
    details(prompted(tmp_path, "python", options, {"q": "private-words"}))
    ok(tmp_path, "redact", "s", "c1", "--yes")
    stored = b"".join(file.read_bytes() for file in (tmp_path / ".evaltrail").glob("*.*"))
    assert b"Say {" in stored
    assert b"private-words" not in stored and b"sdrow-etavirp" not in stored


def test_trying_a_target_shows_its_computed_values_and_its_prompt(tmp_path):
    options = {"code": "len(prompt)", "prompt": "{q} {n}", "values": {"python": "{'n': 7}"}}
    prompted(tmp_path, "python", options).suites.apply("suite.json")
    assert "Computed values\n  n: 7\n\nPrompt\n  Hi 7\n" in ok(tmp_path, "target", "try", "s", "t").out


def test_a_values_step_that_returns_no_map_is_an_error(tmp_path):
    [error] = results(prompted(tmp_path, "echo", {"prompt": "{q}", "values": {"python": "None"}}))
    assert "not a map of values" in error


def test_a_python_target_takes_computed_values_by_name(tmp_path):
    files = {"bot.py": "def answer(q, docs): return [q, docs]"}
    options = {"function": "bot.py:answer", "values": {"python": "{'q': 1, 'docs': 2}"}}
    assert results(prompted(tmp_path, "python", options, files=files)) == [[1, 2]]


def test_filters_in_either_language_get_the_value_and_the_arguments(tmp_path):
    files = {
        "f.js": "module.exports = (text, end) => text.toUpperCase() + end",
        "f.py": "def twice(text):\n    assert text != 'BAD!'\n    return [text, text]",
    }
    options = JINJA | {"prompt": "{{ q | shout('!') | twice }}", "filters": {"shout": "f.js", "twice": "f.py:twice"}}
    cases = [{"q": q} for q in ("bad", *"abcdefg")]
    bad, *good = results(prompted(tmp_path, "echo", options, *cases, files=files), concurrency=8)
    assert good == [f'["{q}!","{q}!"]' for q in "ABCDEFG"]
    assert bad.startswith("The filter 'twice' failed: AssertionError")


FILES = {
    "bot.js": "module.exports = (...all) => all\nmodule.exports.Bot = class { async call(p) { return {output: p} } }",
    "bot.py": "async def call(prompt, context): return {'output': [prompt, context]}",
}


@pytest.mark.parametrize(
    ("kind", "options", "output"),
    [
        ("javascript", {"function": "bot.js"}, [{"q": "Hi"}]),
        ("javascript", {"function": "bot.js", "prompt": "{q}!"}, ["Hi!", {"vars": {"q": "Hi"}}]),
        (
            "javascript",
            {"function": "bot.js:Bot", "prompt": "{q}!", "code": "(await new fn().call(prompt)).output"},
            "Hi!",
        ),
        ("python", {"function": "bot.py:call", "code": "fn(prompt, context)['output']"}, [None, {"vars": {"q": "Hi"}}]),
        ("python", {"code": "prompt.upper()", "prompt": "{q}!"}, "HI!"),
    ],
)
def test_a_targets_code_sees_the_prompt_and_the_case(tmp_path, kind, options, output):
    assert results(prompted(tmp_path, kind, options, files=FILES)) == [output]


def test_a_javascript_target_is_told_each_turn(tmp_path):
    options, target = (
        {"code": "context.vars.history.length + context.vars.message"},
        {"conversation": {"turns": "case.t"}},
    )
    assert results(prompted(tmp_path, "javascript", options, {"t": ["a", "b"]}, target=target)) == ["2b"]


@pytest.mark.parametrize(
    ("kind", "options", "problem"),
    [
        ("echo", {"prompt_function": "gone.js"}, "no JavaScript file named 'gone.js'"),
        ("echo", {"prompt_function": "bot.py:call"}, "Nothing feeds the parameter 'prompt'"),
        ("echo", {"prompt": "a", "values": {"python": "1 +"}}, "values.*Syntax"),
        ("echo", {"prompt": "a", "node": "node"}, "no effect"),
        ("python", {"function": "os:getcwd", "prompt": "a"}, "no parameter to take it"),
        ("python", {"code": "1", "isolated": True}, "can't be used with `code`"),
        ("python", {}, "needs the option 'function'"),
        ("javascript", {"function": "bot.py:call"}, "is not a JavaScript function"),
    ],
)
def test_code_that_cannot_work_is_refused_before_any_call(tmp_path, kind, options, problem):
    with pytest.raises(Refused, match=problem):
        results(prompted(tmp_path, kind, options, files=FILES))


def test_an_estimate_calls_no_prompt_function_and_guesses_no_tokens(tmp_path, server):
    options = {"prompt_function": {"python": "open('called', 'w').close()"}}
    [forecast] = prompted(tmp_path, "chat", options, server=server).runs.estimate("suite.json", RunOptions()).forecasts
    assert (forecast.calls, forecast.input_tokens, forecast.cost) == (1, None, None)
    assert not (tmp_path / "called").exists()
