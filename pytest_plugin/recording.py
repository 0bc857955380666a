"""Records the session's runs as it ends, sets pytest's exit code, and prints the verdicts."""

from collections.abc import Generator, Mapping
from typing import Any

import pytest

from evaltrail.domain.events.runs import Ending
from evaltrail.domain.text.control_characters import visible
from evaltrail.engine.frontend import PytestRecorder, SuiteVerdict
from evaltrail.pytest_plugin.shared import RESULT, SUITE_FILE
from evaltrail.pytest_plugin.summary import Line, summary_lines

_ELSEWHERE = "No run was recorded, because xdist's first worker has crashed or is on another machine."


class Recording:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._recorder = PytestRecorder(config.rootpath, config.invocation_params.dir)
        self._cases: dict[str, tuple[str, str | None]] = {}
        """What each test is to its suite, in the form of `SuiteVerdict.excused`, by node id."""
        self._lines: list[Line] = []
        config.pluginmanager.register(self, "evaltrail-recording")

    def add(self, report: pytest.TestReport) -> None:
        # pytest keeps every report, and other plug-ins write them out.
        if (result := vars(report).pop(RESULT, None)) is not None:
            self._cases[report.nodeid] = self._recorder.add(result)
        else:
            self._cases[report.nodeid] = vars(report).pop(SUITE_FILE), None

    def finish(
        self, session: pytest.Session, collection: bytes | None, failures: Mapping[str, int], *, incomplete: bool
    ) -> None:
        ending: tuple[Ending, str] | None = ("stopped", "pytest could not collect every test.") if incomplete else None
        verdicts = [SuiteVerdict("the marked tests", None, fails=True, problem=_ELSEWHERE)]
        if collection:
            accept_changes = self._config.getoption("evaltrail_accept_changes")
            verdicts = self._recorder.finish(collection, accept_changes=accept_changes, ending=ending)
        excused = {each for verdict in verdicts for each in verdict.excused}
        count = sum(number for test, number in failures.items() if self._cases.get(test) in excused)
        # Other plug-ins add to `testsfailed` too, and after -x there are tests that never ran.
        all_excused = count == session.testsfailed and not (session.shouldfail or session.shouldstop)
        if any(verdict.fails for verdict in verdicts):
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
        elif count and all_excused and session.exitstatus == pytest.ExitCode.TESTS_FAILED:
            session.exitstatus = pytest.ExitCode.OK
        folder = self._config.invocation_params.dir
        self._lines = list(summary_lines(verdicts, self._recorder.root, folder, count, session.exitstatus))

    # As the outermost wrapper, this comes after pytest's own list of failed tests.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, None, None]:
        try:
            return (yield)
        finally:
            if self._lines:
                terminalreporter.write_sep("=", "evaltrail")
            for text, style in self._lines:
                terminalreporter.write_line(visible(text), **dict.fromkeys(style.split(), True))
