import asyncio
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from distributed import Client

from evaltrail.engine import Refused
from evaltrail.tui.runs.start import start_run
from support.cli import cli, ok
from support.cluster import Cluster
from support.gates import BROKEN, Repo
from support.model_server import ModelServer, completion, error, tool_call
from support.projects import MATCH, run_suite, until, write_suite
from support.prompts import details, prompted
from support.tui import open_tui

pytestmark = pytest.mark.integration

KEY = "sk-only-the-workers-have-it"
YES = '{"reason": "It does.", "verdict": true}'
# It notes each call, and holds those from the `gate`th on until the file `open` exists.
GATED = """
import os, time
def answer(n):
    with open({calls!r}, "a") as calls:
        print(n, os.getpid(), os.getppid(), file=calls)
    while n >= {gate} and not os.path.exists({open!r}):
        time.sleep(0.01)
    return str(n)
"""


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("elsewhere"), WORKERS_KEY=KEY) as cluster:
        yield cluster


@pytest.fixture
def cluster(running):
    running.fill()
    return running


def gated(folder, count, gate, **options):
    code = GATED.format(calls=str(folder / ".calls"), open=str(folder / ".open"), gate=gate)
    (folder / ".calls").touch()
    return write_suite(
        folder,
        code,
        cases=[{"n": n, "expected": str(n)} for n in range(count)],
        targets=[{"name": "bot", "kind": "python", "options": {"function": "bot.py:answer", **options}}],
        evaluators=[MATCH],
    )


def calls(folder):
    """Of each: the case, the process, and the Dask worker."""
    return [tuple(map(int, line.split())) for line in (folder / ".calls").read_text().splitlines()]


def once_held(folder, count, action):
    def act():
        until(lambda: len(calls(folder)) >= count)
        action()

    threading.Thread(target=act, daemon=True).start()


def results(workspace, run):
    return [trial.as_json() | {"latency": None, "execution": None} for trial in workspace.trials.page(run.run, 0, 1000)]


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().split()[2] != "Z"


def assert_nothing_is_left(cluster, folder):
    until(lambda: not cluster.copies() and not any(is_running(pid) for _, pid, _ in calls(folder)), 10)


def test_every_kind_of_call_gives_what_a_local_run_gives_and_is_reused_by_one(cluster, tmp_path, monkeypatch):
    code = """
        from pathlib import Path
        from shop.words import GREETING
        def answer(text, note):
            if text == "t2":
                raise ValueError("no")
            return f"{GREETING} {text} {Path(note).read_text()} {Path('prompt.txt').read_text()}"
        def length(output, note):
            return {"length": len(str(output)), "note": len(Path(note).read_text())}
    """
    files = {"shop/words.py": "GREETING = 'Hi'", "prompt.txt": "P", ".notes/a.txt": "A", ".notes/b.txt": ""}
    files["echo.sh"] = '#!/bin/sh\necho "$1"'
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "echo.sh").chmod(0o755)
    model = {"connection": "c", "model": "m"}
    with ModelServer(lambda request: YES if "response_format" in request.body else str(request.prompt)) as server:
        body = {"messages": [{"content": "{text}"}]}
        workspace = write_suite(
            tmp_path,
            code,
            columns={"text": "string", "note": "file"},
            cases=[{"text": f"t{n}", "note": f".notes/{'ab'[n % 2]}.txt"} for n in range(3)],
            connections=[{"name": "c", "base_url": server.url, "api_key_env": "WORKERS_KEY"}],
            targets=[
                {"name": "python", "kind": "python", "options": {"function": "bot.py:answer"}},
                {"name": "chat", "kind": "chat", "options": model | {"prompt": "{text} {note}"}},
                {"name": "http", "kind": "http", "options": {"url": server.url, "method": "POST", "body": body}},
                {"name": "command", "kind": "command", "options": {"argv": ["./echo.sh", "{text}"]}},
                {"name": "recorded", "kind": "recorded", "inputs": {"output": "case.text"}},
            ],
            evaluators=[
                {"name": "size", "kind": "python", "options": {"function": "bot.py:length"}},
                {"name": "polite", "kind": "judge", "options": model | {"condition": "It is polite."}},
                MATCH | {"inputs": {"expected": "case.text"}},
            ],
        )
        remote = run_suite(workspace, cluster=cluster.address)
        asked = list(server.requests)
        assert cluster.copies() == []
        monkeypatch.setenv("WORKERS_KEY", "sk-the-starting-machine's")
        local = run_suite(workspace, concurrency=5)
        assert results(workspace, remote) == results(workspace, local)
        assert results(workspace, remote)[0]["output"] == "Hi t0 A P"
        assert sum(bool(trial["error"]) for trial in results(workspace, remote)) == 1
        assert {request.headers.get("authorization") for request in asked} == {f"Bearer {KEY}", None}
        workspace.runs.delete(local.run)
        before = len(server.requests)
        run_suite(workspace, reuse=True)
        assert len(server.requests) == before


def test_a_chat_target_takes_the_file_of_its_tools_along(cluster, tmp_path):
    (tmp_path / "tools.py").write_text("def find(): return 'found'")
    with ModelServer(completion(None, tool_calls=[tool_call("find")]), lambda request: request.prompt) as server:
        options = {"connection": "c", "model": "m", "prompt": "{q}", "tool_functions": "tools.py"}
        targets = [{"name": "bot", "kind": "chat", "options": options}]
        connections = [{"name": "c", "base_url": server.url}]
        workspace = write_suite(tmp_path, cases=[{"q": "a"}], connections=connections, targets=targets)
        assert results(workspace, run_suite(workspace, cluster=cluster.address))[0]["output"] == "found"


def test_a_prompts_code_and_files_are_taken_along(cluster, tmp_path):
    files = {"more.py": "def get(context): return {'n': len(context['vars']['doc'])}", "a.txt": "text"}
    options = {"syntax": "jinja", "prompt": "{{ doc }} {{ n }}", "values": "more.py:get"}
    workspace = prompted(tmp_path, "echo", options, {"doc": "a.txt"}, files=files, columns={"doc": "file"})
    assert [each.trial.output for each in details(workspace, cluster=cluster.address)] == ["text 4"]


def test_a_key_that_only_the_workers_have_is_scored_as_it_is_and_stored_masked(cluster, tmp_path):
    code = """
        import os
        def answer(n):
            return os.environ["WORKERS_KEY"] if n else int(os.environ["WORKERS_KEY"])
        def check(actual):
            return {"match": actual.startswith("sk-"), "reason": actual}
    """
    evaluators = [
        {"name": "says", "kind": "keywords", "options": {"keywords": ["sk-only"], "require": "none"}},
        {"name": "mine", "kind": "python", "options": {"function": "bot.py:check"}},
    ]
    workspace = write_suite(tmp_path, code, cases=[{"n": 1}, {"n": 0}], evaluators=evaluators)
    said, raised = workspace.trials.list(run_suite(workspace, cluster=cluster.address).run)
    assert (said.output, said.metrics["says.match"], said.metrics["mine.match"]) == ("[$WORKERS_KEY]", False, True)
    assert "[$WORKERS_KEY]" in raised.error
    assert not any(KEY.encode() in file.read_bytes() for file in (tmp_path / ".evaltrail").glob("log.db*"))


def test_a_worker_that_is_killed_midway_loses_and_doubles_no_trial(cluster, tmp_path):
    workspace, victim = gated(tmp_path, 40, gate=20), next(iter(cluster.workers))
    once_held(tmp_path, 24, lambda: (cluster.kill(victim), (tmp_path / ".open").touch()))
    run = run_suite(workspace, cluster=cluster.address, concurrency=4)
    made = calls(tmp_path)
    assert (run.status, run.targets[0].passed) == ("completed", 40)
    assert {worker for _, _, worker in made} == {victim, *cluster.workers}
    held = {n for n, _, worker in made if worker == victim and n >= 20}
    assert held and {n for n, times in Counter(n for n, _, _ in made).items() if times > 1} == held
    assert_nothing_is_left(cluster, tmp_path)
    assert results(workspace, run) == results(workspace, run_suite(workspace))
    ok(tmp_path, "verify")


def test_outages_and_digests_of_definitions_come_back_from_the_workers(cluster, tmp_path):
    code = """
        def answer(n):
            if n:
                raise TimeoutError if n == 1 else KeyError
        def check():
            return True
    """
    check = {"name": "fine", "kind": "python", "options": {"function": "bot.py:check"}}
    workspace = write_suite(tmp_path, code, cases=[{"n": n} for n in range(3)], evaluators=[check])
    remote, local = run_suite(workspace, cluster=cluster.address), run_suite(workspace)
    query = """select json_extract(permanent, ?1) as found from events
        where json_extract(permanent, '$.run') = ?2 and found is not null"""
    rows = workspace._project.log.rows
    assert rows(query, "$.outage", remote.id) == [(1,)]
    ((fingerprints,),) = rows(query, "$.fingerprints", remote.id)
    assert "." in fingerprints and rows(query, "$.fingerprints", local.id) == [(fingerprints,)]


async def test_the_start_form_runs_on_a_cluster(cluster, tmp_path):
    workspace = gated(tmp_path, 2, gate=9)
    workspace.suites.apply("suite.json")
    async with open_tui(workspace) as tui:
        tui.app.run_worker(start_run(tui.app, "s"))
        await tui.sees("Iterations")
        field = next(field for field in tui.app.screen.query("TextField") if field.key == "cluster")
        field.query_one("Input").value = cluster.address
        await tui.press("ctrl+s")
        await asyncio.to_thread(until, lambda: len(calls(tmp_path)) == 2)
    assert {worker for _, _, worker in calls(tmp_path)} == set(cluster.workers)
    assert_nothing_is_left(cluster, tmp_path)


def test_keys_and_hidden_or_ignored_files_stay_at_home(cluster, tmp_path):
    for name in (".env", "prod.env", "tls.pem", "ignored.json", "kept.txt"):
        (tmp_path / name).write_text("HOME_KEY=sk-stays-at-home\n" if name != "kept.txt" else "")
    (tmp_path / ".gitignore").write_text("ignored.json\n")
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    (tmp_path / "link.txt").symlink_to(".env")
    code = "import os\ndef answer(n): return [sorted(os.listdir()), os.getenv('HOME_KEY'), os.getenv('WORKERS_KEY')]"
    connection = {"name": "c", "base_url": "http://127.0.0.1:1", "api_key_env": "WORKERS_KEY"}
    workspace = write_suite(tmp_path, code, cases=[{"n": 1}], connections=[connection])
    (trial,) = results(workspace, run_suite(workspace, cluster=cluster.address))
    assert trial["output"] == [["bot.py", "kept.txt", "suite.json"], None, "[$WORKERS_KEY]"]


def chat(folder, server, count, **connection):
    return write_suite(
        folder,
        cases=[{"text": f"t{n}"} for n in range(count)],
        connections=[{"name": "c", "base_url": server.url, **connection}],
        targets=[{"name": "chat", "kind": "chat", "options": {"connection": "c", "model": "m", "prompt": "{text}"}}],
    )


def test_a_limit_per_minute_holds_for_the_whole_cluster(cluster, tmp_path):
    with ModelServer() as server:
        run_suite(chat(tmp_path, server, 12, requests_per_minute=600), cluster=cluster.address, concurrency=12)
    times = [request.time for request in server.requests]
    assert len(times) == 12 and times[-1] - times[0] > 0.8


def test_a_bad_key_ends_the_run_and_it_resumes_on_the_cluster(cluster, tmp_path):
    with ModelServer(error(401, "Wrong key.")) as server:
        workspace = chat(tmp_path, server, 30, api_key_env="WORKERS_KEY")
        ended = cli(tmp_path, "run", "start", "suite.json", "--cluster", cluster.address, "--concurrency", 2)
        assert ended.code == 3 and "WORKERS_KEY" in ended.err + ended.out and len(server.requests) < 30
        server.script = ["fine"]
        cli(tmp_path, "run", "resume", 1, "--cluster", cluster.address, "--concurrency", 30)
    assert [trial["output"] for trial in results(workspace, workspace.runs.get(1))] == ["fine"] * 30


def test_a_limit_on_the_cost_stops_the_whole_cluster(cluster, tmp_path):
    with ModelServer() as server:
        chat(tmp_path, server, 30, prices={"m": {"input": 100_000, "output": 0}})
        options = "--cluster", cluster.address, "--concurrency", 2, "--max-cost", 3
        assert cli(tmp_path, "run", "start", "suite.json", *options).code == 3
    assert 3 <= len(server.requests) <= 4


def test_a_key_that_the_workers_lack_refuses_the_run_though_it_is_set_here(cluster, tmp_path):
    (tmp_path / ".env").write_text("HOME_KEY=sk-stays-at-home\n")
    with ModelServer() as server, pytest.raises(Refused, match=r"On the worker tcp://127.*HOME_KEY") as refusal:
        run_suite(chat(tmp_path, server, 1, api_key_env="HOME_KEY"), cluster=cluster.address)
    assert ".env file" not in refusal.value.hint
    assert cluster.copies() == [] and not (tmp_path / ".evaltrail").exists()


def test_a_worker_with_another_version_or_none_is_named(cluster, tmp_path):
    workspace, odd = gated(tmp_path, 1, gate=9), next(iter(cluster.workers.values()))
    (tmp_path / "evaltrail-0.0.1.dist-info").mkdir()
    (tmp_path / "evaltrail-0.0.1.dist-info/METADATA").write_text("Name: evaltrail\nVersion: 0.0.1\n")
    with Client(cluster.address, set_as_default=False) as client:
        path = client.run(eval, "__import__('sys').path", {}, workers=[odd])[odd]

        def search(folders):
            client.run(exec, f"import sys; sys.path[:] = {folders!r}", {}, workers=[odd])

        try:
            search([str(tmp_path), *path])
            with pytest.raises(Refused, match=rf"On the worker {odd}: evaltrail is version 0\.0\.1"):
                run_suite(workspace, cluster=cluster.address)
            search([folder for folder in path if folder.startswith(sys.base_prefix) and "-packages" not in folder])
            with pytest.raises(Refused, match=f"On the worker {odd}: evaltrail is not installed"):
                run_suite(workspace, cluster=cluster.address)
        finally:
            search(path)
    assert calls(tmp_path) == []


@pytest.mark.parametrize("address", ["pigeon://127.0.0.1:1", "127.0.0.1:port", " "])
def test_an_address_that_is_none_is_refused(tmp_path, address):
    gated(tmp_path, 1, gate=9)
    refused = cli(tmp_path, "run", "start", "suite.json", "--cluster", address)
    assert refused.code == 2 and "tcp://HOST:8786" in refused.err


def test_a_functions_spans_come_back_masked_from_calls_that_return_or_raise(cluster, tmp_path):
    code = """
        import os
        from opentelemetry import trace
        def answer(n):
            attributes = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": n}
            attributes["key"] = os.environ["WORKERS_KEY"]
            with trace.get_tracer("bot").start_as_current_span(f"chat {n}", attributes=attributes):
                return 1 / (n - 1)
    """
    target = {"name": "bot", "kind": "python", "options": {"function": "bot.py:answer", "spans": True}}
    workspace = write_suite(tmp_path, code, cases=[{"n": n} for n in (1, 2, 3)], targets=[target])
    run = run_suite(workspace, cluster=cluster.address)
    for n, trial in enumerate(workspace.trials.page(run.run, 0, 3), 1):
        [span] = workspace.trials.get(run.run, trial.key).trace["spans"]
        assert (span["name"], bool(span["error"]), trial.usage["input_tokens"]) == (f"chat {n}", n == 1, n)
        assert span["attributes"]["key"] == "[$WORKERS_KEY]"
    assert n == 3


def test_code_and_transforms_run_on_the_workers_with_their_files(tmp_path, cluster):
    (tmp_path / "a.js").write_text("exports.mark = (output) => output + '!'; exports.folder = () => process.cwd()")
    (tmp_path / "expected.txt").write_text("a!")
    target = {"name": "bot", "kind": "python", "options": {"function": "bot.py:answer"}}
    code = "({pass: output === context.vars.expected, reason: fn()})"
    workspace = write_suite(
        tmp_path,
        "def answer(text):\n    return text",
        columns={"expected": "file"},
        cases=[{"text": text, "expected": "expected.txt"} for text in "ab"],
        targets=[target | {"transform": {"function": "a.js:mark"}}],
        evaluators=[
            {"name": "js", "kind": "javascript", "options": {"function": "a.js:folder", "code": code}},
            {
                "name": "upper",
                "kind": "string_match",
                "options": {"expected": "A!"},
                "transform": {"python": "output.upper()"},
            },
        ],
    )
    first, second = results(workspace, run_suite(workspace, cluster=cluster.address))
    assert [each["metrics"] for each in sorted([first, second], key=lambda each: each["case"])] == [
        {"js.match": each, "upper.match": each} for each in (True, False)
    ]
    assert first["notes"]["js.reason"] != str(tmp_path)


def test_a_gate_on_a_cluster_applies_inline_code_to_an_edited_case(tmp_path, cluster):
    rule = {"name": "rule", "kind": "javascript", "options": {"code": "output === context.vars.expected"}}
    repo = Repo(tmp_path, evaluators=[rule])
    repo.run()
    repo.say("wrong", BROKEN)
    repo.edit(BROKEN, expected="wrong")
    _, verdict, _ = repo.gate("--cluster", cluster.address)
    assert [verdict["same_rules"][side]["unchecked"] for side in ("first", "second")] == [0, 0]
