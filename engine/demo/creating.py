"""Copies the sample project, and gives it a history by the operations that a user would use."""

import os
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from evaltrail.domain.errors import Refused, Unfinished
from evaltrail.engine.running.request import RunOptions
from evaltrail.engine.running.run_view import RunView
from evaltrail.engine.workspace import Workspace

SUITE = "helpdesk"
FILES = ("suite.yaml", "questions.jsonl", "articles.jsonl", "bot.py", "checks.py")

_LAST_RUN = {"demo": "after"}
_ELSEWHERE = "Start the demo in an empty folder."


class _Change(NamedTuple):
    file: str
    old: str
    new: str
    message: str


# The shipped files are the story's end, so that they agree with the suite that the user is left with.
_CHANGES = (
    _Change(
        "questions.jsonl",
        '"fact": "45 days"',
        '"fact": "30 days"',
        "Correct the trash case: deleted notes are kept for 30 days",
    ),
    _Change("suite.yaml", "{at_most: 20}", "{at_most: 28}", "Allow 28 words: instructions don't fit in 20"),
    _Change(
        "suite.yaml",
        "{question: case.question}  # v2",
        "{question: case.question, tier: case.plan}",
        "Tell v2 which plan the customer is on",
    ),
)


def create_demo(workspace: Workspace) -> RunView:
    """The demo's latest run. Where the demo is there already, nothing is written."""
    root = workspace.root
    if any(suite.name == SUITE for suite in workspace.suites.list(archived=True)):
        runs = workspace.runs.list(SUITE)
        if any(run.tags == _LAST_RUN for run in runs):
            return runs[0]
        raise Refused(f"There is already a suite named {SUITE!r} here, and it is not a finished demo.", _ELSEWHERE)
    if taken := [name for name in FILES if os.path.lexists(root / name)]:
        raise Refused(f"The demo would overwrite {root / taken[0]}.", _ELSEWHERE)

    texts = {name: (files(__package__) / "project" / name).read_text("utf-8") for name in FILES}
    for change in _CHANGES:
        texts[change.file] = texts[change.file].replace(change.new, change.old)
    for name, text in texts.items():
        _write(root / name, text)
    workspace.suites.apply(root / "suite.yaml", message="Compare the two bots on 30 customer questions")
    with Workspace(root, actor="ci", search=False) as nightly:
        nightly.runs.start(SUITE, RunOptions.parse({"tags": {"demo": "before"}}), message="Nightly run")
    for change in _CHANGES:
        texts[change.file] = texts[change.file].replace(change.old, change.new)
        _write(root / change.file, texts[change.file])
        workspace.suites.apply(root / "suite.yaml", message=change.message)
    return workspace.runs.start(SUITE, RunOptions.parse({"tags": _LAST_RUN}), message="Is v2 ready to ship?")


def _write(file: Path, text: str) -> None:
    try:
        file.write_text(text, "utf-8")
    except OSError as error:
        raise Unfinished(f"{file} could not be written: {error.strerror}.") from None
