"""Jinja, `messages` and prompts on every kind of target, from a suite file to the request that is sent."""

import json
import sys

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.engine import RunOptions
from support.cli import cli, ok
from support.model_server import ModelServer, completion, tool_call
from support.prompts import USER, details, prompted, results

JINJA = {"syntax": "jinja"}
TRICKY = 'a "b"\\n\n{{ 7 * 7 }} {q} &/é'


@pytest.fixture
def server():
    with ModelServer("ok") as running:
        yield running


def sent(server):
    return [request.body["messages"] for request in server.requests]


def test_jinja_fills_the_system_message_and_a_prompt_file_and_expands_no_value(tmp_path, server):
    options = JINJA | {"system": "Be {{ case['the tone'] | default('brief') }}", "prompt": {"$file": "p.txt"}}
    cases = {"q": TRICKY, "the tone": "kind", "docs": ["x", "y"]}, {"q": "Hi"}
    files = {"p.txt": "{% for d in docs %}- {{ d }}\n{% endfor %}{{ q }}"}
    assert results(prompted(tmp_path, "chat", options, *cases, server=server, files=files)) == ["ok", "ok"]
    contents = [[message["content"] for message in messages] for messages in sent(server)]
    assert contents == [["Be kind", f"- x\n- y\n{TRICKY}"], ["Be brief", "Hi"]]


@pytest.mark.parametrize(
    ("syntax", "text"),
    [
        ("jinja", '[{"role": "user", "name": "ann", "content": [{"type": "text", "text": "{{ q }}"}]}]'),
        ("jinja", '- {role: user, name: ann, content: [{type: text, text: "{{ q }}"}]}'),
        ("jinja", '[{"role": "user", "name": "ann", "content": [{"type": "text", "text": {{ q | dump }} }]}]'),
        (
            "jinja",
            "{% for x in [q] %}\n- role: user\n  name: ann\n  content:\n  - type: text\n    text: {{ x | dump }}\n"
            "{% endfor %}",
        ),
        ("braces", '[{"role": "user", "name": "ann", "content": [{"type": "text", "text": "{q}"}]}]'),
        ("braces", '- role: user\n  name: ann\n  content: [{type: text, text: "{q}"}]'),
    ],
)
def test_messages_from_a_file_are_sent_with_their_extra_keys_and_parts(tmp_path, server, syntax, text):
    options = {"syntax": syntax, "messages": {"$file": "chat.txt"}}
    results(prompted(tmp_path, "chat", options, {"q": TRICKY}, server=server, files={"chat.txt": text}))
    assert sent(server) == [[{"role": "user", "name": "ann", "content": [{"type": "text", "text": TRICKY}]}]]


def test_a_system_message_reads_the_column_named_prompt(tmp_path, server):
    options = JINJA | {"system": "{{ prompt }}", "prompt": "{{ prompt }}!"}
    results(prompted(tmp_path, "chat", options, {"prompt": "a"}, server=server))
    assert [message["content"] for message in sent(server)[0]] == ["a", "a!"]


def test_a_text_that_renders_to_no_messages_is_an_error_and_is_not_sent(tmp_path, server):
    options = JINJA | {"messages": '[{% if q %}{"role": "user", "content": "{{ q }}"}{% endif %}]'}
    found = results(prompted(tmp_path, "chat", options, {"q": 'a"b'}, {"other": "x"}, {"q": "c"}, server=server))
    assert "is not valid JSON" in found[0]
    assert "is not a list of messages" in found[1]
    assert sent(server) == [[{"role": "user", "content": "c"}]]


def test_earlier_messages_go_before_the_users_last_one(tmp_path, server):
    shots = [{"role": "user", "content": "1+1"}, {"role": "assistant", "content": "2"}]
    before = [{"role": "user", "content": "earlier"}]
    case, target = {"q": "Hi", "before": before}, {"inputs": {"history": "case.before"}}
    results(prompted(tmp_path, "chat", JINJA | {"messages": [*shots, USER]}, case, server=server, target=target))
    assert sent(server) == [[*shots, *before, {"role": "user", "content": "Hi"}]]


@pytest.mark.parametrize(
    ("last", "said"), [([], ["a", "ok", "b"]), ([USER | {"content": "<{{ turn.message }}>"}], ["a", "ok", "<b>"])]
)
def test_messages_open_a_conversation(tmp_path, server, last, said):
    options = JINJA | {"messages": [{"role": "system", "content": "{{ q }}"}, *last]}
    target = {"conversation": {"turns": "case.turns"}}
    results(prompted(tmp_path, "chat", options, {"q": "Hi", "turns": ["a", "b"]}, server=server, target=target))
    assert [message["content"] for message in sent(server)[-1]] == ["Hi", *said]


@pytest.mark.parametrize(("syntax", "form"), [("jinja", "{{ %s }}"), ("braces", "{%s}")])
def test_a_file_is_its_text_and_an_image_its_data_url_in_a_content_part(tmp_path, server, syntax, form):
    parts = [{"type": "text", "text": form % "doc"}, {"type": "image_url", "image_url": {"url": form % "photo"}}]
    options = {"syntax": syntax, "messages": [{"role": "user", "content": parts}]}
    files, columns = {"a.txt": "text\n", "b.png": "png"}, {"doc": "file", "photo": "file"}
    case = {"doc": "a.txt", "photo": "b.png"}
    results(prompted(tmp_path, "chat", options, case, server=server, files=files, columns=columns))
    text, image = sent(server)[0][0]["content"]
    assert (text["text"], image["image_url"]["url"]) == ("text", "data:image/png;base64,cG5n")


def test_echo_gives_its_prompt_which_evaluators_can_read_in_the_trace(tmp_path):
    evaluator = {"name": "e", "kind": "exact_match", "inputs": {"expected": "trace.prompt"}}
    [detail] = details(prompted(tmp_path, "echo", JINJA | {"messages": [USER]}, evaluators=[evaluator]))
    assert (detail.trial.output, detail.trial.outcome) == (
        json.dumps([{"role": "user", "content": "Hi"}], indent=2),
        "passed",
    )


def test_an_http_request_escapes_jinjas_values_keeps_their_types_and_masks_its_key(tmp_path, server, monkeypatch):
    monkeypatch.setenv("BASE", server.url)
    monkeypatch.setenv("MY_VALUE", "hunter2-hunter2+x")
    options = JINJA | {
        "messages": [USER | {"content": "Say {{ prompt }}"}],
        "url": "{{ env.BASE }}/{{ q }}?a={{ q | urlencode }}{% if n %}&k={{ env.MY_VALUE }}{% endif %}",
        "headers": {"Authorization": "Bearer {{ env.MY_VALUE }}", "X-N": "{{ n + 1 }}"},
        "body": {"m": "{{ prompt }}", "text": "{{ prompt | string }}", "n": "{{ n }}", "own": "{{ case.prompt }}"},
    }
    [detail] = details(prompted(tmp_path, "http", options, {"q": "a/b c&%", "n": 2, "prompt": "column"}))
    [request], text = server.requests, json.dumps([{"role": "user", "content": "Say column"}], indent=2)
    assert request.path == "/v1/a%2Fb%20c%26%25?a=a%2Fb%20c%26%25&k=hunter2-hunter2%2Bx"
    assert (request.headers["authorization"], request.headers["x-n"]) == ("Bearer hunter2-hunter2+x", "3")
    assert request.body == {"m": json.loads(text), "text": text, "n": 2, "own": "column"}
    assert detail.trace["prompt"] == text
    assert not any(b"hunter2" in file.read_bytes() for file in (tmp_path / ".evaltrail").glob("*.*"))


def test_a_jinja_value_adds_no_header_and_no_step_of_dots(tmp_path, server):
    options = JINJA | {"url": server.url + "/{{ step }}/x", "headers": {"X-Q": "{{ q }}"}}
    found = results(prompted(tmp_path, "http", options, {"q": "a\nB: c", "step": "a"}, {"q": "a", "step": ".."}))
    assert ("line break" in found[0], "only dots" in found[1], server.requests) == (True, True, [])


def test_a_jinja_body_that_is_json_only_once_rendered_is_sent_as_that_json(tmp_path, server):
    options = JINJA | {"url": server.url, "body": '{"q": {{ q | dump }}, "raw": "{{ raw }}"}'}
    found = results(prompted(tmp_path, "http", options, {"q": TRICKY, "raw": "a"}, {"q": "a", "raw": '"'}))
    assert [request.body for request in server.requests] == [{"q": TRICKY, "raw": "a"}]
    assert "is not valid JSON" in found[1]


def test_a_plain_text_body_may_start_with_a_bracket(tmp_path, server):
    options = JINJA | {"url": server.url, "headers": {"Content-Type": "text/plain"}, "body": "[INST] {{ q }}"}
    results(prompted(tmp_path, "http", options))
    assert server.requests[0].body == "[INST] Hi"


def test_a_command_gets_the_prompt_as_an_argument_and_on_stdin(tmp_path):
    argv = [
        sys.executable,
        "-Sc",
        "import sys; print(sys.argv[1:], sys.stdin.read(), end='')",
        "{prompt}",
        "{case.prompt}",
    ]
    workspace = prompted(tmp_path, "command", {"prompt": "Say {prompt}", "argv": argv}, {"prompt": "{q} a"})
    assert results(workspace) == ["""['Say {q} a', '{q} a'] {"prompt":"Say {q} a"}"""]


def test_a_command_is_not_given_the_path_of_a_file_that_changed_during_the_run(tmp_path):
    options, case = {"argv": ["sh", "-c", 'echo more >> "$0"', "{doc}"]}, {"doc": "a.txt"}
    workspace = prompted(tmp_path, "command", options, case, files={"a.txt": ""}, columns={"doc": "file"})
    assert sum("has changed since the run began" in each for each in results(workspace, iterations=2)) == 1


def test_a_python_function_gets_the_prompt_in_place_of_the_column(tmp_path):
    files = {"bot.py": "def answer(prompt, q): return [prompt, q]"}
    options = {"function": "bot.py:answer", "prompt": "{q}, {prompt}"}
    assert results(prompted(tmp_path, "python", options, {"q": "a", "prompt": "b"}, files=files)) == [["a, b", "a"]]


def test_tool_calls_are_the_output_of_a_reply_without_text(tmp_path):
    call, old = tool_call("find", city="Oslo"), {"name": "find", "arguments": '{"city": "Oslo"}'}
    replies = [
        completion(None, finish="tool_calls", tool_calls=[call]),
        completion(None, finish="function_call", function_call=old),
        completion("Oslo", finish="tool_calls", tool_calls=[call]),
    ]
    options = {"prompt": "{q}", "calls_as_output": True, "params": {"functions": [{"name": "find"}]}}
    with ModelServer(*replies) as server:
        found = details(prompted(tmp_path, "chat", options, *({"q": q} for q in "abc"), server=server))
    assert [each.trial.output for each in found] == [[call], old, "Oslo"]
    assert [each.trace["tool_calls"] for each in found] == [[{"name": "find", "arguments": {"city": "Oslo"}}]] * 3


URL = "http://127.0.0.1:1"


@pytest.mark.parametrize(
    ("kind", "options", "problem"),
    [
        ("echo", JINJA | {"prompt": "{% if false %}{{ qq }}{% endif %}"}, "no column named 'qq'"),
        ("echo", JINJA | {"prompt": "{{ case['Q 2'] }}"}, "no column named 'Q 2'"),
        ("echo", JINJA | {"prompt": "{{ q | shout }}"}, "no Jinja filter named 'shout'"),
        ("echo", JINJA | {"prompt": "{{ env.HOME }}"}, "`url` and `headers` alone"),
        ("echo", JINJA | {"prompt": "{{ turn.message }}"}, "conversation"),
        ("echo", JINJA | {"messages": "[{{ q }"}, "not valid Jinja"),
        ("echo", {"messages": [{"content": "a"}]}, "not a list of messages"),
        ("echo", {"prompt": "a", "messages": [USER]}, "each give the prompt"),
        ("echo", {}, "has no prompt"),
        ("echo", {"prompt": "a", "filters": {"a": "a.js"}}, "without Jinja"),
        ("http", JINJA | {"url": URL, "body": "{{ prompt }}"}, "no column named 'prompt'"),
        ("http", JINJA | {"url": URL + "{{ q }}"}, "URL's host"),
        ("http", JINJA | {"url": URL + "{% if q %}0{% endif %}/"}, "URL's host"),
        ("http", {"url": URL + "{prompt}/", "prompt": "a"}, "URL's host"),
        ("http", JINJA | {"url": URL + "/{% set a %}{{ q }}{% endset %}"}, "captures"),
        ("http", JINJA | {"url": URL, "headers": {"Host": "{{ q }}"}}, "can't come from a case"),
        ("http", JINJA | {"url": URL, "headers": {"A": "{{ env.HOME | upper }}"}}, "with no filter"),
        ("http", JINJA | {"url": URL, "headers": {"A": "{{- env.HOME }}"}}, "with no filter"),
        ("command", JINJA | {"argv": ["{{ q }}"]}, "program can't come from a case"),
        ("command", {"argv": ["{prompt}"], "prompt": "{q}"}, "program can't come from a case"),
    ],
)
def test_a_template_that_cannot_work_is_refused_when_it_is_applied(tmp_path, kind, options, problem):
    with pytest.raises(Refused, match=problem):
        prompted(tmp_path, kind, options).suites.apply("suite.json")


def test_an_output_is_reused_until_a_value_that_the_template_reads_changes(tmp_path, server):
    options = JINJA | {"prompt": "{% if case['a b'] %}{{ q }}{% endif %}{{ range }}"}
    case = {"a b": "yes", "q": "Hi", "range": "1", "note": "x"}
    calls = []
    for change in ({}, {"note": "y"}, {"a b": "no"}, {"q": "Ho"}, {"range": "2"}):
        results(prompted(tmp_path, "chat", options, case | change, server=server), reuse=True)
        calls.append(len(server.requests))
    assert calls == [1, 1, 2, 3, 4]


def test_a_jinja_template_follows_a_renamed_column_and_no_other_takes_its_place(tmp_path):
    ok(tmp_path, "suite", "create", "s")
    for name in ("q", "other"):
        ok(tmp_path, "column", "add", "s", name)
    ok(tmp_path, "case", "add", "s", "c", "--value", "q=Hi", "--value", "other=Ho")
    ok(tmp_path, "target", "add", "s", "t", "--kind", "echo", "--option", "syntax=jinja", "--option", "prompt={{ q }}!")
    ok(tmp_path, "column", "rename", "s", "q", "question")
    assert "Hi!" in ok(tmp_path, "target", "try", "s", "t").out
    for change in (["rename", "s", "other", "q"], ["remove", "s", "question"]):
        assert "is used by target 't'" in cli(tmp_path, "column", *change).err


def test_a_jinja_url_is_called_again_for_another_address_but_not_for_another_key(tmp_path, server, monkeypatch):
    workspace = prompted(tmp_path, "http", JINJA | {"url": "{{ env.BASE }}/ask?v={{ env.V }}&k={{ env.API_KEY }}"})
    for base, version, key in [("a", "1", "a"), ("a", "1", "b"), ("a", "2", "b"), ("b", "2", "b")]:
        for name, value in {"BASE": f"{server.url}/{base}", "V": version, "API_KEY": key * 12}.items():
            monkeypatch.setenv(name, value)
        results(workspace, reuse=True)
    assert [each.path[:13] for each in server.requests] == ["/v1/a/ask?v=1", "/v1/a/ask?v=2", "/v1/b/ask?v=2"]


def test_a_variant_of_a_jinja_prompt_is_jinja_and_the_syntax_cannot_vary(tmp_path):
    workspace = prompted(tmp_path, "echo", JINJA | {"prompt": "{{ q }}"}, files={"p.txt": "{{ q | lower }}"})
    assert sorted(results(workspace, vary=['prompt=["{{ q | upper }}", {"$file": "p.txt"}]'])) == ["HI", "hi"]
    with pytest.raises(Refused, match="can't be varied"):
        results(workspace, vary=["syntax=jinja,braces"])


def test_a_template_that_was_read_as_braces_is_never_sent_as_jinja(tmp_path):
    workspace = prompted(tmp_path, "echo", {"syntax": {"$file": "s.txt"}, "prompt": "{q}"}, files={"s.txt": "jinja"})
    with pytest.raises(Refused, match="written for the syntax `braces`"):
        results(workspace)


def test_an_estimate_counts_the_rendered_messages(tmp_path, server):
    options = JINJA | {"messages": [USER | {"content": "{{ q * 200 }}"}]}
    [forecast] = prompted(tmp_path, "chat", options, server=server).runs.estimate("suite.json", RunOptions()).forecasts
    assert (forecast.input_tokens, forecast.basis, server.requests) == (100, "prompt length", [])


def test_an_exported_suite_has_its_templates_as_written_and_applies_without_a_change(tmp_path):
    options = JINJA | {"url": URL + "/{{ q }}", "messages": [USER], "body": {"a": "{{ prompt }} {q} {{ '{{' }}"}}
    workspace = prompted(tmp_path, "http", options)
    assert "{q} is sent as it is" in " ".join(workspace.suites.apply("suite.json").warnings)
    workspace.suites.export("s", tmp_path / "suite.json")
    assert json.loads((tmp_path / "suite.json").read_text())["targets"][0]["options"] == options
    workspace.suites.apply("suite.json")
    assert workspace.targets.get("s", "t").options == options
