"""What holds for `run export` in every format."""

import os
import resource
import threading
from xml.etree import ElementTree

import pytest

from evaltrail.engine.export.reports.report import open_report
from evaltrail.engine.project.project import Project
from support.cli import cli, cli_process, ok
from support.projects import MATCH, run_suite, until, write_suite
from support.tui import open_tui

ROWS = "output,expected\na,a\nb,c\n"


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "cases.csv").write_text(ROWS)
    workspace = write_suite(tmp_path, sources=[{"name": "rows", "path": "cases.csv"}], evaluators=[MATCH])
    run_suite(workspace)
    return workspace


def test_a_failed_run_is_exported_with_exit_code_0(workspace, tmp_path):
    done = ok(tmp_path, "run", "export", "s@latest", "-o", "R.MD", "--json").json
    assert done == {"run": 1, "file": str(tmp_path / "R.MD"), "format": "Markdown", "warnings": []}
    assert "Failed" in (tmp_path / "R.MD").read_text()


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("cases.csv", "reads its cases from cases.csv"),
        ("link.csv", "reads its cases from cases.csv"),
        (".evaltrail/log.db", "the project's log"),
        ("r.pdf", ".html"),
        ("nowhere/r.md", "There is no folder"),
        ("folder.md", "is a folder"),
        ("x" * 300 + ".md", "too long"),
        ("loop.md", "symbolic links"),
        ("s3://bucket/r.md", "is a URL"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_that_can_t_take_the_export_is_refused(workspace, tmp_path, file, cause):
    (tmp_path / "link.csv").symlink_to("cases.csv")
    (tmp_path / "loop.md").symlink_to("loop.md")
    (tmp_path / "folder.md").mkdir()
    before = sorted(os.listdir(tmp_path))
    result = cli(tmp_path, "run", "export", "1", "-o", file)
    assert result.code == 2 and cause in result.err
    assert (tmp_path / "cases.csv").read_text() == ROWS and sorted(os.listdir(tmp_path)) == before


def test_one_run_never_replaces_the_suite_s_output(workspace, tmp_path):
    ok(tmp_path, "suite", "output", "s", "--path", "all.csv")
    result = cli(tmp_path, "run", "export", "1", "-o", "all.csv")
    assert result.code == 2 and "adds every run to all.csv" in result.err


def test_an_export_that_runs_out_of_room_leaves_the_old_file(tmp_path):
    run_suite(write_suite(tmp_path, cases=[{"output": "x" * 90_000}] * 3))
    (tmp_path / "r.html").write_text("old")
    before = sorted(os.listdir(tmp_path))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    result = cli_process(tmp_path, "run", "export", "1", "-o", "r.html", preexec_fn=limit)
    assert result.code == 3 and "r.html could not be written" in result.err
    assert (tmp_path / "r.html").read_text() == "old" and sorted(os.listdir(tmp_path)) == before


def test_a_report_has_the_cases_as_the_run_saw_them(workspace, tmp_path):
    (tmp_path / "cases.csv").write_text("output,expected\nz,z\n")
    run_suite(workspace)
    with open_report(Project(tmp_path), 1) as report:
        assert [entry.case.values["expected"] for entry in report.entries()] == ["a", "c"]


def test_a_live_run_is_reported_as_it_stood_and_never_as_passed(tmp_path):
    bot = """
        import os, time

        def answer(expected):
            while expected == "held" and not os.path.exists("go"):
                time.sleep(0.02)
            return expected
    """
    workspace = write_suite(tmp_path, bot, cases=[{"expected": "a"}, {"expected": "held"}], evaluators=[MATCH])
    (running := threading.Thread(target=run_suite, args=[workspace])).start()
    try:
        until(lambda: any(run.scored for run in workspace.runs.list()))
        for name in ("r.xml", "r.md", "r.html"):
            assert "still going: 1 of its 2 trials" in ok(tmp_path, "run", "export", "1", "-o", name).err
            assert "the gate has no verdict" in (tmp_path / name).read_text()
        assert ElementTree.parse(tmp_path / "r.xml").getroot().get("errors") == "1"
        with open_report(Project(tmp_path), 1) as report:
            (tmp_path / "go").touch()
            running.join()
            assert workspace.runs.get(1).scored == 2
            assert report.run.scored == report.count() == len(list(report.entries())) == 1
    finally:
        (tmp_path / "go").touch()
        running.join()


async def test_x_exports_from_the_list_and_the_run_and_asks_before_replacing(workspace, tmp_path):
    async with open_tui(workspace) as tui:
        await tui.sees("1 of 1")
        await tui.press("enter")
        await tui.sees("3 Runs")
        await tui.press("3")
        await tui.sees("completed")
        await tui.press("x")
        await tui.sees("s-run-1.xlsx")
        await tui.press("enter", "end", "up", "enter")
        await tui.sees("s-run-1.xml")
        await tui.press("ctrl+s")
        await tui.loses("Export run 1")
        assert ElementTree.parse(tmp_path / "s-run-1.xml").getroot().get("failures") == "1"
        (tmp_path / "r.md").write_text("old")
        await tui.press("enter")
        await tui.sees("reason or output")
        await tui.press("x", "tab", *"r.md", "enter")
        await tui.sees("r.md exists already", "Markdown")
        assert (tmp_path / "r.md").read_text() == "old"
        await tui.press("enter")
        await tui.loses("Export run 1")
        assert "Failed" in (tmp_path / "r.md").read_text()
