"""`evaltrail init` writes a suite that runs, and whose verdicts mean something."""

import json
import os
import pty
import subprocess

import pytest

from evaltrail.cli.main import load_command
from evaltrail.engine.api.starter.providers import PROVIDERS
from evaltrail.engine.api.starter.questions import INIT_QUESTIONS
from support.cli import COMMAND, cli, ok
from support.model_server import ModelServer

BOT = 'def answer(question):\n    return "You have 30 days." if "refund" in question else "I don\'t know."\n'
ROWS = "id,question,expected\nrefund,Can I get a refund?,30 days\nship,Do you ship?,3 days\n"
KEY = "sk-live-0123456789abcdef"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("OPENAI_BASE_URL", *(each.key for each in PROVIDERS.values() if each.key)):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "shop").mkdir()
    return tmp_path / "shop"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def outcomes(folder, file="suite.yaml"):
    result = cli(folder, "run", "start", file)
    assert result.code in (0, 1), result.err
    return {trial["case"].partition(" #")[0]: trial["outcome"] for trial in ok(folder, "run", "results", "--json").json}


def test_every_question_has_a_flag():
    flags = {flag for parameter in load_command("init").params for flag in parameter.opts}
    assert {f"--{key.replace('_', '-')}" for key in INIT_QUESTIONS} <= flags


@pytest.mark.parametrize("flags", [(), ("--testing", "answers")])
def test_in_an_empty_folder_the_samples_run_with_no_key_and_do_not_pass(folder, flags):
    assert ok(folder, "init", *flags).out.endswith("run start suite.yaml\n")
    assert not (folder / ".evaltrail").exists()
    assert outcomes(folder) == {"capital": "passed", "planet": "failed", "your-first-case": "failed"}


def test_the_folders_function_and_data_are_found_without_running_any_code(folder):
    decoys = {"a.py": "def wipe(path): ...", "tests/test_a.py": BOT, "env/pyvenv.cfg": "", "env/lib.py": BOT}
    decoys |= {"broken.py": "def (", "package.json": '{"scripts": [{"a": 1}]}', "config.yaml": "a: [", "empty.csv": ""}
    write(folder, decoys | {"app/bot.py": f"open('ran', 'w')\n{BOT}", "data/rows.csv": ROWS})
    os.mkfifo(folder / "pipe.csv")
    result = ok(folder, "init", "--json").json
    assert result["found"]["functions"] == ["app/bot.py:answer", "a.py:wipe"]
    assert result["found"]["data"] == [{"path": "data/rows.csv", "columns": ["id", "question", "expected"]}]
    assert (result["suite"], result["written"]) == ("shop", ["suite.yaml"]) and not (folder / "ran").exists()
    assert outcomes(folder) == {"refund": "passed", "ship": "failed"}


def test_a_function_that_takes_no_question_is_never_guessed(folder):
    write(folder, {"a.py": "def wipe(path): ..."})
    result = cli(folder, "init")
    assert result.code == 2 and "Pass --function (choices: a.py:wipe and none)" in result.err


def test_a_function_that_repeats_all_its_inputs_fails_the_sample_case(folder):
    write(folder, {"bot.py": "def echo(text, count: int, expected=None):\n    return f'{text * count} {expected}'"})
    ok(folder, "init")
    assert outcomes(folder) == {"your-first-case": "failed"}


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        ("no", "No", "I don't know"),
        ("4", "It is 4.", "14"),
        ("correct", "correct", "incorrect"),
        (True, True, "untrue"),
    ],
)
def test_a_short_expected_value_is_not_sought_inside_a_wrong_answer(folder, expected, right, wrong):
    rows = [
        {"id": "right", "response": right, "label": expected},
        {"id": "wrong", "response": wrong, "label": expected},
    ]
    write(folder, {"saved.jsonl": "\n".join(map(json.dumps, rows))})
    ok(folder, "init")
    assert outcomes(folder) == {"right": "passed", "wrong": "failed"}


def test_data_without_expected_answers_is_unscored(folder):
    write(folder, {"bot.py": BOT, "rows.csv": "id,question\na,Why?\n"})
    assert "Nothing scores the outputs yet" in ok(folder, "init").out
    assert outcomes(folder) == {"a": "unscored"}


def test_columns_of_other_names_are_mapped_from_a_suite_file_in_another_folder(folder):
    rows = "id,Q. text,who,Ground Truth\n1,refund,Ann,Ann refund\n1,ship,Bo,nothing\n"
    write(folder, {"bot.py": "def say(text, user):\n    return f'{user} {text}'", "r.csv": rows, "evals/.keep": ""})
    ok(folder, "init", "--data", "r.csv", "--input", "text=Q. text", "--input", "user=who", "-o", "evals/s.yaml")
    assert cli(folder, "run", "start", "evals/s.yaml", "--json").json["targets"][0]["pass_rate"] == 0.5


@pytest.mark.parametrize(
    ("prompt", "first"),
    [("Help: {question}", "Help: Do you ship?"), ("Help: {{ question }}", "Help: Do you ship?"), ("Help.", "Help.")],
)
def test_a_prompt_file_is_a_template_or_else_the_system_prompt(folder, prompt, first):
    with ModelServer("30 days") as server:
        write(folder, {"prompt.txt": prompt, "rows.csv": ROWS, ".env": f"OPENAI_BASE_URL={server.url}"})
        assert ok(folder, "init", "--json").json["notes"] == []
        assert outcomes(folder) == {"refund": "passed", "ship": "failed"}
    sent = [[message["content"] for message in request.body["messages"]] for request in server.requests]
    assert any(texts[0] == first and texts[-1].endswith("Do you ship?") for texts in sent)


def test_the_provider_whose_key_is_set_is_chosen_and_the_key_is_never_shown_or_written(folder):
    write(folder, {".env": f"OPENAI_API_KEY=\nANTHROPIC_API_KEY={KEY}"})
    results = [
        cli(folder, "init", "--url", f"http://127.0.0.1/?key={KEY}"),
        cli(folder, "init", "--base-url", "http://127.0.0.1/v1", "--model", "m", "--api-key-env", "sk-another-key"),
        cli(folder, "init", "--json"),
    ]
    assert [each.code for each in results] == [2, 2, 0]
    assert results[-1].json["found"]["variables"] == ["ANTHROPIC_API_KEY"]
    text = (folder / "suite.yaml").read_text()
    assert "ANTHROPIC_API_KEY" in text and "sk-" not in text + "".join(each.out + each.err for each in results)


def test_a_missing_key_is_named_and_many_paid_calls_start_with_a_sample(folder):
    write(folder, {"rows.csv": "question,expected\n" + "".join(f"q{n},answer {n}\n" for n in range(300))})
    shown = ok(folder, "init", "--provider", "groq").out
    assert "300 cases" in shown and "Set GROQ_API_KEY" in shown and shown.endswith("suite.yaml --sample 20\n")


def test_a_service_gets_the_question_in_its_field(folder):
    write(folder, {"rows.csv": ROWS})
    with ModelServer({"text": "30 days", "debug": "3 days"}) as server:
        ok(folder, "init", "--url", f"{server.url}/ask", "--field", "q", "--answer", "text")
        assert not server.requests
        assert outcomes(folder) == {"refund": "passed", "ship": "failed"}
    assert {"q": "Do you ship?"} in [request.body for request in server.requests]


def test_a_promptfoo_configuration_is_pointed_to_convert(folder):
    write(folder, {"promptfooconfig.yaml": "prompts: [a]\nproviders: [echo]\ntests: [{input: a}]"})
    refused = cli(folder, "init")
    assert refused.code == 2 and "convert promptfooconfig.yaml -o suite.yaml" in refused.err
    assert "convert promptfooconfig.yaml -o converted.yaml" in ok(folder, "init", "--testing", "function").out


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("-o bot.yaml", "bot.yaml exists"),
        ("-o nowhere/s.yaml", "There is no folder"),
        ("--function none", "sample_bot.py exists"),
        ("--function bot.py:anwser", "Did you mean 'bot.py:answer'"),
        ("--function ../missing.py:f", "There is no file"),
        ("--testing agent", "Choose from: prompt, function"),
        ("--testing service", "Pass --url"),
        ("--testing function --url http://127.0.0.1", "--url doesn't apply"),
        ("--expected question", "checked against its own input"),
        ("--data rows.csv --outputs expected --expected expected", "checked against its own input"),
        ("--input nothing", "There is no column named 'nothing'"),
        ("--data bot.py", "Rows can't be read"),
        ("--prompt p.txt --data rows.csv", "p.txt has {topic}, which rows.csv lacks"),
        ("--name s.yaml", "can't be named"),
    ],
)
def test_a_refusal_leaves_the_folder_as_it_was(folder, flags, problem):
    files = {"bot.py": BOT, "rows.csv": ROWS, "bot.yaml": "mine", "sample_bot.py": "mine", "p.txt": "{topic}"}
    write(folder, files)
    result = cli(folder, "init", *flags.split())
    assert result.code == 2 and problem in result.err
    assert {file.name: file.read_text() for file in folder.iterdir()} == files


def test_a_second_init_replaces_neither_the_file_nor_the_suite(folder):
    ok(folder, "init", "--testing", "answers")
    assert "suite.yaml exists, and is left as it is" in cli(folder, "init").err
    assert ok(folder, "init", "--testing", "answers", "-o", "b.yaml", "--json").json["suite"] == "b"
    ok(folder, "apply", "suite.yaml")
    assert "already a suite named 'shop'" in cli(folder, "init", "-o", "shop.yaml").err
    ok(folder, "init", "-o", "shop.yaml", "--name", "c")


@pytest.mark.slow
def test_on_a_terminal_it_asks_takes_numbers_and_guesses_and_asks_again_after_a_mistake(folder):
    write(folder, {"bot.py": BOT, "rows.csv": ROWS})
    ours, theirs = pty.openpty()
    os.write(ours, b"2\nbot.py:nope\n\n\n\nequals\n")
    done = subprocess.run([*COMMAND, "init"], cwd=folder, stdin=theirs, stderr=theirs, stdout=theirs, timeout=60)
    shown = os.read(ours, 100_000).decode()
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 0 and shown.count("Which function") == 2 and shown.count("What are you testing?") == 1
    assert outcomes(folder) == {"refund": "failed", "ship": "failed"}
