import asyncio
import json
import os
import select

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.missing import Missing
from support.cli import cli, ok, start_cli
from support.projects import write_suite
from support.targets import opened, write

HOLDER = "exec 3>held; sleep 30 & echo started >&3; "


def command(root, *argv, inputs=None, **settings):
    return opened(root, "command", {"argv": list(argv)}, inputs, **settings)


@pytest.fixture
def held(tmp_path):
    """Reads a named pipe that the command and its child write to. It gives nothing once both are gone."""
    os.mkfifo(tmp_path / "held")
    pipe = os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK)
    yield lambda: os.read(pipe, 100) if select.select([pipe], [], [], 20)[0] else None
    os.close(pipe)


@pytest.mark.parametrize("value", ["a; echo b", "$(echo b) `c` *", 'say "hi"\nbye', "{case.data} {{ x", "京都", ""])
async def test_a_value_is_one_argument(tmp_path, value):
    async with command(tmp_path, "printf", "[%s]\n", "{question}", 5) as call:
        assert (await call(value)).output == f"[{value}]\n[5]"


async def test_the_inputs_alone_arrive_as_json_on_stdin(tmp_path):
    large = {"n": [1, True], "text": "é" * 200_000}
    async with command(tmp_path, "cat", inputs={"given": "case.data"}) as call:
        assert json.loads((await call("unread", large)).output) == {"given": large}
    async with command(tmp_path, "true", inputs={"given": "case.data"}) as call:
        assert (await call("unread", large)).output == ""


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo half; echo no $OPENAI_API_KEY >&2; exit 3", r"exit code 3: no \[\$OPENAI_API_KEY\]"),
        ("kill -TERM $$", "signal 15"),
        ("yes", "more than 10 MB"),
    ],
)
async def test_a_command_that_fails_is_an_error(tmp_path, script, said):
    async with command(tmp_path, "sh", "-c", script, environ={"OPENAI_API_KEY": "sk-secret"}) as call:
        with pytest.raises(CallFailed, match=said) as failure:
            await call()
    assert "sk-secret" not in str(failure.value.trace)


async def test_a_value_that_no_argument_can_hold_is_that_trials_error(tmp_path):
    async with command(tmp_path, "echo", "{question}") as call:
        assert list(map(type, await call.together("a\0", "a" * 3_000_000, "a"))) == [Missing, CallFailed, str]


async def test_a_timeout_ends_the_whole_group(tmp_path, held):
    async with command(tmp_path, "sh", "-c", HOLDER + "wait", timeout=0.4) as call:
        with pytest.raises(CallFailed, match="timed out"):
            await call()
        assert [held(), held()] == [b"started\n", b""]


async def test_a_child_that_stays_behind_delays_nothing_and_is_ended(tmp_path, held):
    async with command(tmp_path, "sh", "-c", HOLDER + "echo done") as call:
        assert (await call()).output == "done"
        assert [held(), held()] == [b"started\n", b""]


async def test_no_command_outlives_its_services(tmp_path, held):
    async with command(tmp_path, "sh", "-c", HOLDER + "wait") as call:
        calling = asyncio.create_task(call.together("q"))
        assert await asyncio.to_thread(held) == b"started\n"
    assert held() == b""
    await calling


def test_no_command_outlives_a_run_that_is_killed(tmp_path, held):
    target = {"name": "bot", "kind": "command", "options": {"argv": ["sh", "-c", HOLDER + "wait"]}}
    write_suite(tmp_path, cases=[{"q": "a"}], targets=[target], evaluators=[])
    with start_cli(tmp_path, "run", "start", "suite.json") as run:
        started = held()
        run.kill()
    assert [started, held()] == [b"started\n", b""]


@pytest.mark.parametrize(
    ("argv", "said"),
    [
        ([], "no program"),
        (["{question}"], "can't come from a case"),
        (["sh bot.sh"], "No shell"),
        (["bot.sh"], r"\./bot.sh"),
        (["echo", "{env.HOME}"], "can't be used here"),
    ],
)
async def test_what_cannot_work_is_refused_before_any_call(tmp_path, argv, said):
    write(tmp_path, {"bot.sh": "echo"})
    with pytest.raises(Refused, match=said):
        async with command(tmp_path, *argv):
            pass


async def test_the_fingerprint_follows_the_files_that_argv_names(tmp_path):
    write(tmp_path, {"bot.sh": "echo 1", "conf": "a"})
    async with command(tmp_path, "sh", "bot.sh", "--config=conf") as call:
        seen = [call.caller.fingerprint]
        for edit in ({"other": "x"}, {"bot.sh": "echo 22"}, {"conf": "bb"}):
            write(tmp_path, edit)
            seen.append((await call()).fingerprint)
    assert seen[0] == seen[1] and len(set(seen)) == 3


def test_files_are_named_from_the_suite_file_and_reuse_notices_an_edit(tmp_path):
    target = {"name": "bot", "kind": "command", "options": {"argv": ["sh", "bot.sh", "{q}"]}}
    suite = {"name": "s", "cases": [{"name": "a", "values": {"q": "a"}}], "targets": [target]}
    write(tmp_path, {"evals/suite.json": json.dumps(suite)})
    for word in ("old", "old", "new"):
        write(tmp_path, {"evals/bot.sh": f'echo {word} >> calls; echo {word} "$1"'})
        ok(tmp_path, "run", "start", "evals/suite.json", "--reuse")
        assert cli(tmp_path, "run", "results", "latest", "--json").json[0]["output"] == f"{word} a"
    assert (tmp_path / "calls").read_text() == "old\nnew\n"
