import json

import pytest

from evaltrail.domain.suite.model import Connection, Target
from evaltrail.domain.text.jsontext import digest
from evaltrail.engine.calls.settings_digests import target_recipe
from support.model_server import ModelServer
from support.projects import run_suite, write_suite
from support.targets import services

URL = "http://127.0.0.1:9/v1"
CHAT = {"connection": "c", "model": "m", "prompt": "hi"}


def recipe(root, kind, options, connection, **environ):
    connections = [Connection("c", "c", **{"base_url": URL} | connection)]
    return target_recipe(
        Target("t", "t", kind, options), None, services(root, connections=connections, environ=environ)
    )


@pytest.mark.parametrize(
    ("kind", "options", "connection"),
    [
        ("http", {"url": URL + "?v={env.NAME}"}, {}),
        ("http", {"url": URL + "/{env.NAME}/ask"}, {}),
        ("http", {"url": "http://{env.NAME}@127.0.0.1:9"}, {}),
        ("http", {"url": URL, "headers": {"X-V": "v{env.NAME}"}}, {}),
        ("command", {"argv": ["sh", "-c", "echo $NAME"]}, {}),
        ("chat", CHAT, {"base_url": URL + "?v={env.NAME}"}),
        ("chat", CHAT, {"headers": {"X-V": "{env.NAME}"}}),
        ("chat", CHAT, {"params": {"user": "{env.NAME}"}}),
    ],
)
def test_a_variables_value_counts_unless_its_name_marks_a_secret(tmp_path, kind, options, connection):
    for name, recipes in (("V", 2), ("MY_TOKEN", 1)):
        named = [json.loads(json.dumps(settings).replace("NAME", name)) for settings in (options, connection)]
        assert len({recipe(tmp_path, kind, *named, **{name: value}) for value in ("aa", "bb")}) == recipes


def test_of_a_url_in_a_variable_the_query_counts_but_not_its_key(tmp_path):
    queries = "?v=1&key=a", "?v=1&key=b", "?v=2&key=a"
    first, rotated, other = (recipe(tmp_path, "http", {"url": "{env.U}"}, {}, U=URL + query) for query in queries)
    assert first == rotated != other


def test_settings_whose_variables_are_an_address_and_a_key_keep_the_digest_of_the_first_release(tmp_path):
    options = {"url": "{env.BASE}/ask?key={env.TOKEN}", "headers": {"Authorization": "Bearer {env.TOKEN}"}}
    expected = digest([["http", [URL + "/ask"], options], None])[:16]
    assert recipe(tmp_path, "http", options, {}, BASE=URL, TOKEN="abcdefgh") == expected


def test_a_reuse_calls_again_once_a_variable_has_changed(tmp_path):
    with ModelServer({"ok": True}) as server:
        target = {"name": "api", "kind": "http", "options": {"url": server.url + "?v={env.V}"}}
        workspace = write_suite(tmp_path, cases=[{"q": "a"}], targets=[target])
        for value in "112":
            (tmp_path / ".env").write_text(f"V={value}")
            run_suite(workspace, reuse=True)
    assert [request.path for request in server.requests] == ["/v1?v=1", "/v1?v=2"]
