import json

import pytest

from support.cli import cli, ok
from support.projects import write_suite

KEY, URL = "Zq81xWv7Kd40PmTr55uLLs", "http://127.0.0.1:9/ask"


def applied(folder, **suite):
    write_suite(folder, cases=[{"q": "a", "output": "b"}], **suite)
    return ok(folder, "apply", "suite.json").err


def target(options):
    return {"name": "t", "kind": "command" if "argv" in options else "http", "options": {**options}}


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"url": URL, "headers": {"Authorization": f"Bearer sk-{KEY}"}}, "{env.NAME}"),
        ({"url": URL, "headers": {"x-goog-api-key": KEY}}, "{env.NAME}"),
        ({"url": URL, "headers": json.dumps({"Cookie": f"session={KEY}"})}, "{env.NAME}"),
        ({"url": URL, "headers": {"X-Other": f"sk-{KEY}"}}, "{env.NAME}"),
        ({"url": f"{URL}?q={{q}}&api_key={KEY}"}, "{env.NAME}"),
        ({"url": f"http://{KEY}@127.0.0.1:9/"}, "{env.NAME}"),
        ({"url": URL, "body": {"auth": {"token": KEY}}}, ".env"),
        ({"argv": ["env", f"MY_TOKEN={KEY}", "cat"]}, ".env"),
        ({"argv": ["cat", "--api-key", KEY]}, ".env"),
        ({"argv": ["curl", "-H", f"Authorization: Bearer {KEY}"]}, ".env"),
    ],
)
def test_a_key_that_is_written_out_gets_a_warning_that_does_not_repeat_it(tmp_path, options, advice):
    said = applied(tmp_path, targets=[target(options)])
    assert advice in said and "redact-text" in said and KEY not in said


@pytest.mark.parametrize(
    "command",
    [
        ("target", "edit", "s", "bot", "--transform", f"python=output + 'sk-{KEY}'"),
        ("evaluator", "configure", "s", "e", "--kind", "python", "--option", f"code='sk-{KEY}' in output"),
        ("evaluator", "configure", "s", "e", "--kind", "json_schema", "--transform", f"python='sk-{KEY}'"),
    ],
)
def test_a_key_in_code_gets_a_warning_and_is_not_saved_to_the_file(tmp_path, command):
    applied(tmp_path)
    said = ok(tmp_path, *command).err
    assert "seems to hold a key" in said and KEY not in said
    assert "seems to hold a key" in cli(tmp_path, "suite", "save", "s").err
    assert KEY not in (tmp_path / "suite.json").read_text()


def test_variables_and_ordinary_values_get_no_warning(tmp_path):
    headers = {"Authorization": "Bearer {env.TOKEN}", "X-Api-Key": "{q}", "Idempotency-Key": "order-12345"}
    options = {"url": f"{URL}?key={{env.K}}&max_tokens=1000000", "headers": headers, "body": {"q": "Key: a question?"}}
    assert not applied(tmp_path, targets=[target(options)])


def test_a_connection_a_file_a_command_line_and_a_bundle_are_warned_of_too(tmp_path):
    (tmp_path / "headers.json").write_text(json.dumps({"api-key": KEY}))
    connection = {"name": "c", "base_url": f"{URL}?key={KEY}", "headers": {"api-key": KEY}}
    assert applied(tmp_path, connections=[connection]).count("{env.NAME}") == 2
    added = ok(tmp_path, "target", "add", "s", "t", "--kind", "http", "--option", f"url={URL}?token={KEY}")
    assert "{env.NAME}" in added.err
    edited = ok(
        tmp_path, "target", "edit", "s", "t", "--option", f"url={URL}", "--option", 'headers={"$file": "headers.json"}'
    )
    assert "'api-key'" in edited.err
    ok(tmp_path, "run", "start", "s", "--target", "bot")
    ok(tmp_path, "run", "export", "1", "-o", "run.evaltrail")
    (other := tmp_path / "other" / ".evaltrail").mkdir(parents=True)
    assert "redact-text" in ok(other.parent, "run", "import", tmp_path / "run.evaltrail").err
