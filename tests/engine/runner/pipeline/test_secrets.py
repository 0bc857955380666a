"""Evaluators that run locally see what the target said. The log, exports and judges get it with secrets masked."""

import json
import sys
import zipfile
from urllib.parse import quote

import pytest

from support.cli import ok
from support.model_server import ModelServer, Response, error
from support.projects import run_suite, write_suite

KEY = "sk-Zq7Lm2Xv9Rt4Wn8Bc5Hd3Kf6"
NO_KEY = {"name": "no_key", "kind": "regex_match", "options": {"pattern": r"sk-\w{20}"}}
NO_KEY |= {"objectives": {"match": False}}
YES = '{"reason": "It does.", "verdict": true}'


def keyword(text, **more):
    return {"name": "says", "kind": "keywords", "options": {"keywords": [text]}} | more


def outcomes(workspace, run):
    return [trial.outcome for trial in workspace.trials.list(run.run)]


def files_holding(workspace, folder, run, *texts):
    """Export a run in every format, and return the names of the project's files that hold one of the texts."""
    for name in ("r.jsonl", "r.csv", "r.html", "r.md", "r.xml", "r.xlsx", "r.evaltrail"):
        workspace.runs.export(run.run, folder / name)
    found = []
    for file in folder.rglob("*"):
        if file.is_file() and file.name != ".env":
            data = file.read_bytes()
            if zipfile.is_zipfile(file):
                with zipfile.ZipFile(file) as archive:
                    data = b"".join(map(archive.read, archive.namelist()))
            found += [file.name for text in texts if text.encode() in data]
    return found


def each_target(server, said):
    """Return a target of each kind that makes a call. The local ones reply with the Python expression `said`."""
    script = f"import os; print({said})"
    return [
        {"name": "python", "kind": "python", "options": {"function": "bot.py:answer"}},
        {"name": "command", "kind": "command", "options": {"argv": [sys.executable, "-c", script]}},
        {"name": "chat", "kind": "chat", "options": {"model": "m", "prompt": "{q}"}},
        {"name": "http", "kind": "http", "options": {"url": f"{server.url}/plain"}},
        {"name": "stream", "kind": "http", "options": {"url": f"{server.url}/stream", "stream": {"text": "t"}}},
    ]


def saying(text):
    def reply(request):
        if request.path.endswith("/stream"):
            frames = [f"data: {json.dumps({'t': part})}\n\n".encode() for part in (text[:9], text[9:])]
            return Response(body=tuple(frames), headers={"Content-Type": "text/event-stream"})
        return Response(body=text, headers={"Content-Type": "text/plain"}) if request.path.endswith("/plain") else text

    return reply


def suite_that_says(folder, server, monkeypatch, said, evaluators):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    code = f"import os\ndef answer(q):\n    print({said}[:26])\n    return {said}\n"
    return write_suite(folder, code, cases=[{"q": "Hi"}], targets=each_target(server, said), evaluators=evaluators)


def test_a_target_that_says_its_key_fails_the_check_against_it_and_no_file_holds_the_key(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ModelServer(saying(f"It is {KEY}")) as server:
        said = "'It is ' + os.environ['OPENAI_API_KEY']"
        workspace = suite_that_says(tmp_path, server, monkeypatch, said, [NO_KEY])
        run = run_suite(workspace)
        reused = run_suite(workspace, reuse=True)
        assert len(server.requests) == 3
    for each in (run, reused, workspace.runs.rescore(run.run)):
        assert outcomes(workspace, each) == ["failed"] * 5
    assert {trial.output for trial in workspace.trials.list(run.run)} == {"It is [$OPENAI_API_KEY]"}
    assert files_holding(workspace, tmp_path, run, KEY[3:15], KEY[-12:]) == []


def test_a_placeholder_key_that_is_an_ordinary_word_fails_no_right_answer(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ollama")
    with ModelServer(saying("Run ollama pull x")) as server:
        workspace = suite_that_says(tmp_path, server, monkeypatch, "'Run ollama pull x'", [keyword("ollama pull")])
        runs = [run_suite(workspace), run_suite(workspace, reuse=True)]
    for run in (*runs, workspace.runs.rescore(1)):
        assert outcomes(workspace, run) == ["passed"] * 5


class TestAValueThatTheSuiteReadsFromAVariable:
    @pytest.fixture
    def server(self):
        with ModelServer({"answer": "Oslo is in Norway"}) as server:
            yield server

    @pytest.fixture
    def write(self, tmp_path, server, monkeypatch):
        monkeypatch.setenv("COUNTRY", "Norway")
        target = {"name": "bot", "kind": "http", "options": {"url": server.url + "?in={env.COUNTRY}"}}

        def write(*evaluators, code=None):
            evaluators = [{"inputs": {"actual": "output.answer"}} | each for each in evaluators]
            workspace = write_suite(tmp_path, code, cases=[{"q": "Hi"}], targets=[target], evaluators=evaluators)
            workspace.suites.apply("suite.json")
            return workspace

        return write

    def test_is_restored_for_a_changed_evaluator(self, write):
        run_suite(write(keyword("Sweden")))
        workspace = write(keyword("in Norway"))
        assert outcomes(workspace, workspace.runs.rescore(1)) == ["passed"]

    def test_is_restored_for_a_python_evaluator(self, write):
        check = {"name": "mine", "kind": "python", "options": {"function": "bot.py:check"}}
        workspace = write(check, code="def check(actual):\n    return actual.endswith('Norway')\n")
        assert outcomes(workspace, run_suite(workspace)) == outcomes(workspace, workspace.runs.rescore(1)) == ["passed"]

    @pytest.mark.parametrize("now", [None, "Sweden"])
    @pytest.mark.parametrize(("word", "outcome"), [("Norway", "passed"), ("Sweden", "failed")])
    def test_keeps_an_unchanged_evaluators_score_once_it_is_lost(self, write, monkeypatch, now, word, outcome):
        workspace = write(keyword(word))
        run_suite(workspace)
        monkeypatch.setenv("COUNTRY", now) if now else monkeypatch.delenv("COUNTRY")
        assert outcomes(workspace, workspace.runs.rescore(1)) == [outcome]
        assert outcomes(workspace, workspace.runs.rescore(2)) == [outcome]

    def test_is_an_error_for_a_changed_evaluator_once_it_is_lost(self, write, monkeypatch):
        run_suite(write(keyword("Norway")))
        monkeypatch.delenv("COUNTRY")
        workspace = write(keyword("Norway", options={"keywords": ["Norway"], "require": "none"}))
        [trial] = workspace.trials.list(workspace.runs.rescore(1).run)
        assert trial.outcome == "error"
        assert "[$COUNTRY] in place of a value that can't be restored" in trial.evaluator_errors["says"]

    def test_does_not_stop_an_evaluator_that_reads_another_part(self, write, server, monkeypatch):
        server.script = [{"answer": "Oslo", "country": "Norway"}]
        run_suite(write(keyword("Bergen")))
        monkeypatch.delenv("COUNTRY")
        workspace = write(keyword("Oslo"))
        assert outcomes(workspace, workspace.runs.rescore(1)) == ["passed"]

    def test_is_restored_when_a_comparison_applies_the_other_runs_rules(self, write, server):
        run_suite(write(keyword("Oslo")))
        server.script = [{"answer": "Oslo is in Europe"}]
        workspace = write(keyword("in Norway"))
        run_suite(workspace)
        [comparison] = workspace.runs.compare(1, 2)
        assert (comparison.same_rules.first.regressed, comparison.same_rules.second.regressed) == (0, 1)


def test_an_output_whose_key_has_been_rotated_is_not_reused(tmp_path, monkeypatch):
    code = "import os\ndef answer(q):\n    return os.environ['BOT_TOKEN']\n"
    workspace = write_suite(tmp_path, code, cases=[{"q": "Hi"}], evaluators=[NO_KEY])
    monkeypatch.setenv("BOT_TOKEN", KEY)
    run_suite(workspace)
    monkeypatch.setenv("BOT_TOKEN", "another-kind-of-token")
    assert outcomes(workspace, run_suite(workspace, reuse=True)) == ["passed"]
    assert outcomes(workspace, workspace.runs.rescore(1)) == ["failed"]


def test_a_judge_gets_the_output_and_what_it_is_compared_with_masked_alike(tmp_path, monkeypatch):
    monkeypatch.setenv("BOT_TOKEN", "ollama")
    with ModelServer(YES) as server:
        options = {"connection": "c", "model": "m", "condition": "It says ollama pull."}
        workspace = write_suite(
            tmp_path,
            "def answer():\n    return 'ollama pull x'\n",
            cases=[{"right": "ollama pull y"}],
            connections=[{"name": "c", "base_url": server.url}],
            evaluators=[{"name": "j", "kind": "judge", "options": options, "inputs": {"reference": "case.right"}}],
        )
        assert outcomes(workspace, run := run_suite(workspace)) == ["passed"]
    assert "the judges saw [$BOT_TOKEN] in its place" in run.warnings[-1]
    [request] = server.requests
    assert request.prompt.count("[$BOT_TOKEN] pull") == 3
    assert "ollama" not in json.dumps(request.body)


@pytest.mark.parametrize(
    ("secret", "output", "settings", "shown"),
    [
        ("unlock", {"unlock_link": "x"}, {"when": "output.unlock_link"}, "[$BOT_TOKEN]_link"),
        ("Norway", "Country: Norway", {"extract": {"actual": r"Country: (\w+)"}}, ">\n[$BOT_TOKEN]\n<"),
        ("48213377", '{"id": 48213377, "text": "hello"}', {"inputs": {"actual": "output.text"}}, ">\nhello\n<"),
        (KEY, KEY, {"extract": {"actual": r"sk-(\w+)"}}, ">\n[$BOT_TOKEN]\n<"),
    ],
)
def test_a_judges_paths_and_patterns_read_what_the_target_said(tmp_path, monkeypatch, secret, output, settings, shown):
    monkeypatch.setenv("BOT_TOKEN", secret)
    with ModelServer(YES) as server:
        options = {"connection": "c", "model": "m", "condition": "It is fine."}
        workspace = write_suite(
            tmp_path,
            f"def answer():\n    return {output!r}\n",
            cases=[{"q": "Hi"}],
            connections=[{"name": "c", "base_url": server.url}],
            evaluators=[{"name": "j", "kind": "judge", "options": options} | settings],
        )
        runs = [run_suite(workspace), workspace.runs.rescore(1)]
        monkeypatch.delenv("BOT_TOKEN")
        runs.append(workspace.runs.rescore(1))
    assert [outcomes(workspace, run) for run in runs] == [["passed"]] * 3
    [request] = server.requests
    assert shown in request.prompt and secret[-6:] not in request.prompt


def test_a_restored_value_stays_out_of_notes_after_the_suite_stops_naming_its_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_LOGIN", KEY)
    code = "import os\ndef answer(q):\n    return os.environ['MY_LOGIN']\n"
    connection = {"name": "c", "base_url": "http://127.0.0.1:1/v1", "api_key_env": "MY_LOGIN"}
    run_suite(write_suite(tmp_path, code, cases=[{"q": "Hi"}], connections=[connection]))
    same = {"name": "same", "kind": "string_match", "options": {"expected": "Hi"}}
    workspace = write_suite(tmp_path, code, cases=[{"q": "Hi"}], evaluators=[same])
    workspace.suites.apply("suite.json")
    run = workspace.runs.rescore(1)
    assert outcomes(workspace, run) == ["failed"]
    assert files_holding(workspace, tmp_path, run, KEY[3:15]) == []


def test_two_values_that_are_masked_alike_are_not_explained_as_one_output(tmp_path, monkeypatch):
    code = "import os\ndef answer(q):\n    return os.environ['BOT_TOKEN']\n"
    for value, pattern in ((KEY, r"sk-\w{20}"), ("another-value", r"sk-\w{19}")):
        monkeypatch.setenv("BOT_TOKEN", value)
        check = NO_KEY | {"options": {"pattern": pattern}}
        run_suite(write_suite(tmp_path, code, cases=[{"q": "Hi"}], evaluators=[check]))
    assert "all from the changed pattern" not in ok(tmp_path, "run", "explain", 1, 2).out


def test_a_stock_password_of_a_development_setup_is_not_masked(tmp_path, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    workspace = write_suite(tmp_path, cases=[{"output": "Use postgres"}])
    assert [trial.output for trial in workspace.trials.list(run_suite(workspace).run)] == ["Use postgres"]


def test_a_key_that_only_dotenv_names_is_masked_in_exceptions_prints_and_stderr(tmp_path):
    (tmp_path / ".env").write_text(f"ANTHROPIC_API_KEY={KEY}\nMAX_TOKENS=123456\n")
    code = """
        import os
        def answer(q):
            print(os.environ["ANTHROPIC_API_KEY"])
            raise ValueError(f"bad {os.environ['ANTHROPIC_API_KEY']} at {os.environ['MAX_TOKENS']}")
        def check(actual):
            raise ValueError(os.environ["ANTHROPIC_API_KEY"][:20])
    """
    script = 'echo "bad $ANTHROPIC_API_KEY at $MAX_TOKENS" >&2; exit 1'
    targets = [
        {"name": "python", "kind": "python", "options": {"function": "bot.py:answer"}},
        {"name": "command", "kind": "command", "options": {"argv": ["sh", "-c", script]}},
        {"name": "recorded", "kind": "recorded", "inputs": {"output": "case.q"}},
    ]
    check = {"name": "mine", "kind": "python", "options": {"function": "bot.py:check"}}
    workspace = write_suite(tmp_path, code, cases=[{"q": "Hi"}], targets=targets, evaluators=[check])
    run = run_suite(workspace)
    python, command, recorded = workspace.trials.list(run.run)
    assert "bad [$ANTHROPIC_API_KEY] at 123456" in python.error
    assert "bad [$ANTHROPIC_API_KEY] at 123456" in command.error
    assert "[$ANTHROPIC_API_KEY]" in recorded.evaluator_errors["mine"]
    assert files_holding(workspace, tmp_path, run, KEY[3:15]) == []


@pytest.mark.parametrize("status", [200, 400, 401, 500])
@pytest.mark.parametrize("kind", ["http", "chat"])
def test_a_key_inside_a_variables_url_is_masked_however_the_server_echoes_it(tmp_path, monkeypatch, kind, status):
    secret = "Ab3/dEf6+hIj9=kLm2"

    def echo(request):
        said = f"{'Sorry. ' * 55}No route {request.path} for {secret} or {quote(quote(secret, safe=''))}"
        return said if status == 200 else error(status, said, retry_after="0")

    with ModelServer(echo) as server:
        monkeypatch.setenv("URL", f"{server.url}?key={quote(secret, safe='')}")
        options = {"url": "{env.URL}"} if kind == "http" else {"connection": "c", "model": "m", "prompt": "{q}"}
        workspace = write_suite(
            tmp_path,
            cases=[{"q": "Hi"}],
            connections=[{"name": "c", "base_url": "{env.URL}"}],
            targets=[{"name": "bot", "kind": kind, "options": options}],
        )
        run = run_suite(workspace)
        assert "Ab3" in server.requests[0].path
    assert files_holding(workspace, tmp_path, run, "Ab3/", "Ab3%", "dEf6+", "dEf6%", "=kLm2", "3DkLm2") == []


def test_trying_one_case_scores_what_the_target_said_and_shows_it_masked(tmp_path, monkeypatch):
    monkeypatch.setenv("BOT_TOKEN", KEY)
    code = "import os\ndef answer(q):\n    return os.environ['BOT_TOKEN']\n"
    workspace = write_suite(tmp_path, code, cases=[{"q": "Hi"}], evaluators=[NO_KEY])
    workspace.suites.apply("suite.json")
    tried = workspace.trials.try_one("s")
    assert tried.trial.outcome == "failed"
    assert KEY[3:15] not in repr(tried)
