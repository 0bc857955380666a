"""Creates the sample project, which needs no key and no network, and gives it a history through the public API."""

import os
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from evaltrail.domain.errors import Refused, Unfinished
from evaltrail.engine.api.workspace import Workspace
from evaltrail.engine.results.run_view import RunView
from evaltrail.engine.runner.options import RunOptions

SUITE = "helpdesk"
AGENT_SUITE = "orders"
TRIAGE_SUITE = "triage"
FILES = (
    *("suite.yaml", "questions.jsonl", "articles.jsonl", "bot.py", "checks.py"),
    *("agent.yaml", "agent.py"),
    *("triage.yaml", "tickets.jsonl", "triage.py"),
)

_FIRST_MESSAGE = "Compare the two bots on 30 customer questions"
_ELSEWHERE = "Name an empty folder: evaltrail demo FOLDER"


class _Change(NamedTuple):
    file: str
    old: str
    new: str
    message: str


# The shipped files already contain these changes, so that they match the suite that the user is left with.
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
_AGENT_CHANGE = _Change(
    "agent.py",
    "ORDER_BY_SESSION[session] = number[0]",
    "ORDER_BY_SESSION.setdefault(session, number[0])",
    "Don't let a postcode replace the order's number",
)
_TRIAGE_CHANGES = (
    _Change("triage.py", '"parcel"', '"parcel courier tracking"', "Add words for the delivery queue"),
    _Change(
        "tickets.jsonl",
        'charged twice.", "queue": "bug"',
        'charged twice.", "queue": "billing"',
        "Send a double charge to billing, whatever caused it",
    ),
    _Change("triage.py", '"password"', '"password login username"', "Add words for the account queue"),
    _Change("triage.py", "[ENGLISH, GERMAN]", "[ENGLISH, SYNONYMS]", "Add English synonyms"),
)


def demo_workspace(folder: Path) -> Workspace:
    """Open `folder` as a project of its own, even inside another. If missing, it is created and hidden from git."""
    if not folder.is_dir():
        try:
            folder.mkdir(parents=True)
        except OSError as error:
            raise Refused(f"The folder {folder} can't be made: {error.strerror}.", _ELSEWHERE) from None
        _write(folder / ".gitignore", "*\n")
    return Workspace(folder, search=False)


def create_demo(workspace: Workspace, message: str | None = None) -> RunView:
    """Create the demo and return its first suite's latest run. An existing demo is run only if that has no run."""
    root = workspace.root
    if any(suite.name == SUITE for suite in workspace.suites.list(archived=True)):
        if workspace.history.list(SUITE)[-1].message != _FIRST_MESSAGE:
            raise Refused(f"There is already a suite named {SUITE!r} in {root}, and it is not the demo.", _ELSEWHERE)
        runs = workspace.runs.list(SUITE, limit=1)
        return runs[0] if runs else workspace.runs.start(SUITE, message=message)
    for suite in workspace.suites.list(archived=True):
        if suite.name in (AGENT_SUITE, TRIAGE_SUITE):
            raise Refused(
                f"There is already a suite named {suite.name!r} in {root}, and it is not the demo.", _ELSEWHERE
            )
    if taken := [name for name in FILES if os.path.lexists(root / name)]:
        raise Refused(f"The demo would overwrite {root / taken[0]}.", _ELSEWHERE)

    texts = {name: (files(__package__) / "project" / name).read_text("utf-8") for name in FILES}
    for change in (*_CHANGES, _AGENT_CHANGE, *_TRIAGE_CHANGES):
        texts[change.file] = texts[change.file].replace(change.new, change.old)
    for name, text in texts.items():
        _write(root / name, text)

    def make(change: _Change) -> str:
        texts[change.file] = texts[change.file].replace(change.old, change.new)
        _write(root / change.file, texts[change.file])
        return change.message

    workspace.suites.apply(root / "suite.yaml", message=_FIRST_MESSAGE)
    with Workspace(root, actor="ci", search=False) as nightly:
        nightly.runs.start(SUITE, message="Nightly run")
    for change in _CHANGES:
        workspace.suites.apply(root / "suite.yaml", message=make(change))
    run = workspace.runs.start(SUITE, message=message or "Is v2 ready to ship?")

    workspace.suites.apply(root / "agent.yaml", message="Test the support agent in five conversations")
    workspace.runs.start(AGENT_SUITE, message="Record the agent's steps")
    workspace.runs.start(AGENT_SUITE, message=make(_AGENT_CHANGE))

    workspace.suites.apply(root / "triage.yaml", message="Route 48 tickets in two languages")
    workspace.runs.start(TRIAGE_SUITE, RunOptions(iterations=2), message="Ask twice, to find unstable answers")
    for change in _TRIAGE_CHANGES:
        workspace.runs.start(TRIAGE_SUITE, message=make(change))
    return run


def _write(file: Path, text: str) -> None:
    try:
        file.write_text(text, "utf-8")
    except OSError as error:
        raise Unfinished(f"{file} could not be written: {error.strerror}.") from None
