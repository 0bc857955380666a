"""What holds of every command: JSON, exit codes, literal text, and what is loaded and created."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from evaltrail.cli.main import COMMANDS, load_command
from support.cli import cli, cli_process, finish, ok, start_cli
from support.projects import MATCH, run_suite, until, write_suite

HOSTILE = "[bold]x[/] :smile: \x1b[2J\x9b\u202e"


def every_command():
    for name in COMMANDS:
        command = load_command(name)
        for verb, leaf in getattr(command, "commands", {"": command}).items():
            yield f"{name} {verb}".strip(), {flag for parameter in leaf.params for flag in parameter.opts}


def imported_by(folder, *commands):
    script = (
        "import json, sys; from evaltrail.cli.main import execute\n"
        "codes = [execute(command) for command in json.loads(sys.argv[1])]\n"
        "print(json.dumps([codes, list(sys.modules)]))"
    )
    done = subprocess.run(
        [sys.executable, "-P", "-c", script, json.dumps(commands)], cwd=folder, capture_output=True, text=True
    )
    codes, modules = json.loads(done.stdout.splitlines()[-1])
    assert set(codes) == {0}, done.stderr
    return set(modules)


def test_every_command_takes_json_and_has_help(tmp_path):
    for name, flags in every_command():
        assert "--json" in flags, name
        usage = ok(tmp_path, *name.split(), "--help").out.partition("\n\n")[0]
        assert f"Usage: evaltrail {name}" in usage
        assert not re.search(r"\[\[|\.\.\.[]}]", usage), "Typer adds the brackets and dots itself"


@pytest.mark.parametrize(("group", "heading", "command"), [("", "Get started", "demo"), ("run", "Compare", "explain")])
def test_help_lists_each_command_once_under_a_heading_with_its_whole_summary(tmp_path, group, heading, command):
    page = ok(tmp_path, *group.split(), "--help").out
    sections = dict(re.findall(r"^ (\w[\w ]+)\n((?:  .*\n)+)", page.partition("\nCommands:\n")[2], re.M))
    listed = {title: re.findall(r"^  (\S+)", rows, re.M) for title, rows in sections.items()}
    assert command in listed[heading]
    expected = load_command(group).commands if group else COMMANDS
    assert sorted(name for names in listed.values() for name in names) == sorted(expected)
    assert "..." not in "".join(sections.values())


def test_help_loads_no_engine_and_no_heavy_library(tmp_path):
    assert not imported_by(tmp_path, ["--help"]) & {"pydantic", "textual", "rich", "sqlite3", "evaltrail.engine"}


def test_headless_commands_never_import_textual_or_openai(tmp_path):
    commands = [
        "suite create s",
        "case add s one --value answer=yes",
        "target add s old --kind recorded --input output=case.answer",
        "evaluator configure s same --kind string_match --option expected=yes",
        "target try s",
        "run start s",
        "run results latest",
        "suite show s",
        "history",
        "verify",
        *(f"{name} --help" for name in COMMANDS),
    ]
    assert not imported_by(tmp_path, *map(str.split, commands)) & {"textual", "openai"}


def test_reading_runs_imports_no_code_that_edits_calls_or_compares(tmp_path):
    cases = [{"expected": "a"}, {"expected": "b"}]
    with write_suite(tmp_path, "def answer(): return 'a'", cases=cases, evaluators=[MATCH]) as workspace:
        run_suite(workspace)
    commands = ["run list", "run list --json", "run show", "run show --json"]
    imported = {name.removeprefix("evaltrail.") for name in imported_by(tmp_path, *map(str.split, commands))}
    libraries = {"asyncio", "numpy", "sqlite_utils", "rapidfuzz", "rich.console"}
    ours = {"cli.run.launch", "engine.runner", "engine.export", "engine.editing", "engine.calls.services"}
    ours |= {"engine.project.specs", "engine.calls.targets.chat", "domain.scoring.evaluators.judges"}
    assert {"engine.calls.targets.python", "domain.scoring.evaluators.matches", "cli.run.summary"} <= imported
    assert not imported & (libraries | ours | {"engine.analysis.comparing.comparison"})


def test_looking_up_a_target_kind_imports_no_code_that_makes_calls():
    script = "import sys; from evaltrail.engine.calls.targets.registry import TARGET_KINDS as kinds; kinds.built_in\n"
    script += "print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-P", "-c", script], text=True).split()
    assert "evaltrail.engine.calls.targets.chat" in imported
    assert "evaltrail.engine.calls.services" not in imported


@pytest.mark.parametrize(
    ("command", "code"),
    [
        *((command, 0) for command in ("suite list", "history", "verify", "rebuild", "target kinds", "run list")),
        *((f"{noun} list s", 2) for noun in ("column", "case", "connection", "target", "evaluator")),
        ("suite export s -o s.yaml", 2),
        ("suite create s.yaml", 2),
        ("case add s one", 2),
        ("apply missing.yaml", 2),
    ],
)
def test_reading_and_refusals_create_nothing(tmp_path, command, code):
    assert cli(tmp_path, *command.split()).code == code
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("siute list", "Did you mean 'suite'"),
        ("suite lst", "Did you mean 'list'"),
        ("suite show", "SUITE"),
        ("suite list --archivd", "--archived"),
        ("suite show suport", "Did you mean 'support'"),
        ("suite show support --at yesterday", "neither an operation nor a time"),
        ("case add support one --value question", "is not COLUMN=VALUE"),
        ("case add support one --value a=1 --value a=2", "twice"),
        ("column move support x first", "PLACE"),
        ("target try support --timeout 0", "timeout"),
        ("target try support --timeout nan", "timeout"),
    ],
)
def test_a_refusal_exits_with_2_and_is_still_one_json_document(tmp_path, command, cause):
    ok(tmp_path, "suite", "create", "support")
    plain, as_json = cli(tmp_path, *command.split()), cli(tmp_path, *command.split(), "--json")
    assert (plain.code, plain.out) == (2, "")
    assert cause in plain.err
    assert as_json.code == as_json.json["exit_code"] == 2
    assert cause in f"{as_json.json['error']} {as_json.json['hint']}"


def test_a_noun_without_a_verb_lists_its_verbs(tmp_path):
    result = cli(tmp_path, "column")
    assert result.code == 2
    assert "retype" in result.err


def test_without_a_terminal_the_bare_command_says_why_it_opens_nothing(tmp_path):
    result = cli(tmp_path)
    assert result.code == 2
    assert "needs a terminal" in result.err


def test_the_version_is_the_packages(tmp_path):
    assert re.fullmatch(r"evaltrail \d+\.\d+\S*\n", ok(tmp_path, "--version").out)


def test_the_project_is_the_nearest_one_upward_and_files_are_named_from_here(tmp_path, monkeypatch):
    from evaltrail.cli.main import execute

    ok(tmp_path, "suite", "create", "s")
    (inner := tmp_path / "inner").mkdir()
    monkeypatch.chdir(inner)
    assert execute(["target", "add", "s", "bot", "--kind", "python", "--option", "function=bot.py:answer"]) == 0
    assert ok(tmp_path, "target", "list", "s", "--json").json[0]["options"] == {"function": "inner/bot.py:answer"}
    assert ok(inner, "suite", "list", "--json").json == []


def test_users_text_stays_text(tmp_path):
    ok(tmp_path, "suite", "create", HOSTILE, "-m", HOSTILE)
    ok(tmp_path, "case", "add", HOSTILE, HOSTILE, "--value", f"{HOSTILE}={HOSTILE}")
    for command in (["history"], ["suite", "list"], ["suite", "show", HOSTILE], ["case", "show", HOSTILE, HOSTILE]):
        assert r"[bold]x[/] :smile: \x1b[2J\x9b\u202e" in ok(tmp_path, *command).out
    listed = ok(tmp_path, "case", "list", HOSTILE, "--json")
    assert listed.out.isascii()
    assert listed.json[0]["values"] == {HOSTILE: HOSTILE}


def test_a_closed_pipe_ends_quietly_and_is_not_a_success(tmp_path):
    ok(tmp_path, "suite", "create", "s")
    reading, writing = os.pipe()
    os.close(reading)
    result = cli_process(tmp_path, "history", stdout=writing)
    os.close(writing)
    assert (result.code, result.err) == (141, "")


def test_a_command_works_with_its_stdout_closed(tmp_path):
    result = cli_process(tmp_path, "suite", "create", "s", preexec_fn=lambda: os.close(1))
    assert (result.code, result.err) == (0, "")
    assert ok(tmp_path, "suite", "list", "--json").json[0]["name"] == "s"


def test_ctrl_c_exits_with_130_and_one_json_document(tmp_path):
    (tmp_path / "bot.py").write_text("import time\ndef answer():\n    open('called', 'w')\n    time.sleep(100)\n")
    ok(tmp_path, "suite", "create", "s")
    ok(tmp_path, "case", "add", "s", "one")
    ok(tmp_path, "target", "add", "s", "bot", "--kind", "python", "--option", "function=bot.py:answer")
    process = start_cli(tmp_path, "target", "try", "s", "--json", preexec_fn=_interruptible)
    until((tmp_path / "called").exists)
    process.send_signal(signal.SIGINT)
    result = finish(process)
    assert result.code == result.json["exit_code"] == 130
    assert "Traceback" not in result.err


def _interruptible():
    # A test run in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_the_shell_completes_verbs_of_nouns_that_load_lazily(tmp_path):
    asked = {"_EVALTRAIL_COMPLETE": "complete_bash", "COMP_WORDS": "evaltrail column re", "COMP_CWORD": "2"}
    assert cli_process(tmp_path, env=os.environ | asked).out.split() == ["rename", "retype", "remove"]
