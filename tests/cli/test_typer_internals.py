"""These tests fail if Typer changes the private parts that cli/typer_internals.py relies on."""

import os
import re
from pathlib import Path

import pytest

import evaltrail.cli
from support.cli import cli, cli_process


@pytest.mark.parametrize(
    ("words", "start", "hint"),
    [
        ("run", "Usage: evaltrail run", "Start and stop"),
        ("run results --failed", "Error: No such option", "run results --outcome failed"),
        ("run export out.csv", "Error: Missing option", "run export -o out.csv"),
        ("run begin", "Error: No such command", "Choose from: start, resume"),
    ],
)
def test_usage_errors_are_told_apart(tmp_path, words, start, hint):
    result = cli(tmp_path, *words.split())
    assert result.code == 2 and result.err.startswith(start) and hint in result.err


def test_the_zsh_script_calls_the_function_that_it_defines(tmp_path):
    environment = os.environ | {"_TYPER_COMPLETE_TEST_DISABLE_SHELL_DETECTION": "1"}
    script = cli_process(tmp_path, "--show-completion", "zsh", env=environment).out
    assert "_evaltrail_completion() {" in script and script.strip().endswith("|| _evaltrail_completion")


def test_no_other_module_imports_a_private_part_of_typer():
    files = Path(evaltrail.cli.__file__).parent.rglob("*.py")
    users = [file.name for file in files if re.search(r"\btyper(\.| import )_", file.read_text())]
    assert users == ["typer_internals.py"]
