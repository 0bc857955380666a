"""Every screen as text, at both sizes. `UPDATE_SNAPSHOTS=1 pytest tests/tui/test_snapshots.py` rewrites the files."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
import time_machine

from evaltrail.engine import Workspace
from support.awkward_project import write_awkward, write_held
from support.projects import run_suite, until
from support.snapshots import assert_snapshot, walk
from support.tui import NARROW, WIDE, open_tui

FOLDER = Path(__file__).with_name("snapshots")
# With a ZoneInfo, time_machine sets the time zone too.
START = datetime(2026, 1, 5, 9, 30, tzinfo=ZoneInfo("UTC"))

CASES = "<1 of 1> enter <1 Cases> <greeting>"
RUNS = "3 <data file>"
RUN = "enter <reason or output>"

# A tour is the fixture of its project, then each screen's name and the route to it from the screen before.
# No route may write: the projects are shared.
TOURS = {
    "empty": ("empty", {"suites-empty": "<No suites>"}),
    "live": ("live", {"run-live": f"{CASES} {RUNS} {RUN}"}),
    "cases": (
        "finished",
        {
            "suites": "<1 of 1>",
            "cases": CASES,
            "help": "? <Keys>",
            "case-form": "escape e <Must pass>",
            "import": "escape i <Import cases>",
            "columns": "escape c <list[integer]>",
            "case": "escape <greeting> enter",
        },
    ),
    "setup": (
        "finished",
        {
            "start-refused": f"{CASES} r <Iterations> tab tab '[/]' enter <whole number>",
            "setup": "escape 2 <gate>",
            "blame": "b <last changes>",
            "target-form": "escape e <case.question>",
            "evaluator-form": "escape j j j e <Only when>",
        },
    ),
    "runs": (
        "finished",
        {
            "runs": f"{CASES} {RUNS}",
            "run": RUN,
            "metrics": "m",
            "trial-error": "escape j enter",
            "trial-failed": "escape k enter G",
        },
    ),
    "review": (
        "reviewed",
        {
            "review-queue": f"{CASES} {RUNS} {RUN} L <scores hidden>",
            "review-reason": "F <Reason>",
            "agreement": "escape A <Agrees with>",
            "labels-import": "i <Label column>",
        },
    ),
    "compare": (
        "finished",
        {
            "compare": f"{CASES} 4 <paired> <■>",
            "compare-case": "enter",
            "compare-causes": "escape w <points>",
            "compare-metrics": "m <Pass rate>",
            "compare-picker": "escape f <second>",
            "compare-export": "escape x <Export the comparison>",
        },
    ),
    "history": (
        "finished",
        {
            "history": f"{CASES} 5 <started run 1> j",
            "changed-cases": "o <values>",
            "past": "escape v <as it stood> <greeting>",
            "operation": "escape <started run 1> enter",
        },
    ),
}


def project_folder(tmp_path_factory):
    """Its name is in the header. The `.git` keeps git from finding a repository above it."""
    folder = tmp_path_factory.mktemp("snapshots") / "project"
    folder.mkdir()
    (folder / ".git").write_text("gitdir: none\n")
    return folder


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    return project_folder(tmp_path_factory)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = write_awkward(project_folder(tmp_path_factory)).root
    with time_machine.travel(START, tick=False), Workspace(folder, actor="tester", search=False) as workspace:
        run_suite(workspace)
    return folder


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    folder = write_awkward(project_folder(tmp_path_factory)).root
    with time_machine.travel(START, tick=False), Workspace(folder, actor="tester", search=False) as workspace:
        run_suite(workspace)
        keys = workspace.reviews.draw(1, 3, seed=1).keys
        workspace.reviews.label(1, keys[0], "fail", "Too curt [/]")
        workspace.reviews.label(1, keys[1], "pass")
    return folder


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = write_held(project_folder(tmp_path_factory)).root

    def run():
        with Workspace(folder, actor="tester", search=False) as own:
            run_suite(own)

    with ThreadPoolExecutor() as pool, Workspace(folder, search=False) as workspace:
        try:
            with time_machine.travel(START, tick=False):
                running = pool.submit(run)
                until(lambda: running.done() or any(run.scored == 3 for run in workspace.runs.list()))
            yield folder
        finally:
            (folder / "go").touch()
        running.result()


def file_of(screen, size):
    return FOLDER / f"{screen}.{size[0]}x{size[1]}.txt"


@pytest.mark.parametrize("size", [NARROW, WIDE], ids=["80x24", "120x36"])
@pytest.mark.parametrize("tour", TOURS)
async def test_each_screen_looks_as_its_snapshot(request, monkeypatch, tour, size):
    project, routes = TOURS[tour]
    folder = request.getfixturevalue(project)
    monkeypatch.chdir(folder)
    with time_machine.travel(START + timedelta(seconds=30), tick=False), Workspace(folder, search=False) as workspace:
        async with open_tui(workspace, size) as tui:
            for screen, route in routes.items():
                await walk(tui, route)
                await assert_snapshot(tui, file_of(screen, size))
                assert "\x1b" not in tui.text


def test_no_snapshot_outlives_its_screen():
    screens = [screen for _, routes in TOURS.values() for screen in routes]
    assert set(FOLDER.iterdir()) <= {file_of(screen, size) for screen in screens for size in (NARROW, WIDE)}
