"""The hooks of every test run, which only look out for marked tests and suite files, and then bring in the rest."""

from __future__ import annotations

import re
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from evaltrail.pytest_plugin.shared import MARKER, RESULT, SUITE_FILE, Collected, CollectionFile, only_looks

if TYPE_CHECKING:
    from evaltrail.pytest_plugin.recording import Recording
    from evaltrail.pytest_plugin.running import Running

_SUITE_ENDINGS = (".yaml", ".yml", ".json")
_SUITE_KEY = re.compile(rb"""^(targets|evaluators)\s*:|[{,]\s*"(targets|evaluators)"\s*:""", re.MULTILINE)
_IS_RECENT = getattr(pytest, "version_tuple", (0,))[:2] >= (8, 1)


class Watcher:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._is_worker = config, hasattr(config, "workerinput")
        self._collected, self._file = Collected(), CollectionFile(config)
        self._running: Running | None = None
        self._recording: Recording | None = None
        self._paths: dict[str, Path] = {}
        """The file or folder of each collector, by node id."""
        self._failures: Counter[str] = Counter()
        """The number of failed reports that a gate may excuse, by node id."""

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        # A fixture of the user's own overrides a plug-in's, but one from another plug-in might not.
        node: Any = session if _IS_RECENT else ""
        if not session._fixturemanager.getfixturedefs("trial", node):
            self._config.pluginmanager.register(_ShortName(), "evaltrail-trial")
        if any(each.partition("::")[0].lower().endswith(_SUITE_ENDINGS) for each in map(str, self._config.args)):
            self._config.pluginmanager.register(_SuiteFiles(self), "evaltrail-suite-files")

    @pytest.fixture
    def evaltrail_trial(self, request: pytest.FixtureRequest) -> object:
        """The trial of a test that is marked with `evaltrail`. Set its `output`, and score that with `check`."""
        if not (trial := self._running and self._running.trial_of(request.node)):
            hint = f'Mark the test with @pytest.mark.{MARKER}("SUITE").'
            pytest.fail(f"Only a marked test has an evaltrail trial. {hint}", pytrace=False)
        return trial

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[CollectionFile.KEY] = str(self._file.path)

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if _IS_RECENT:
            self._paths[collector.nodeid] = collector.path
            if isinstance(collector, pytest.File):
                self._collected.files[collector.nodeid] = collector.path

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._collected.files.pop(report.nodeid.partition("::")[0], None)
            self._collected.failed |= report.failed
        if report.skipped and report.nodeid in self._paths:
            self._collected.skipped.append(self._paths[report.nodeid])

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.items.append(item)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # pytest calls this hook even if collecting was interrupted, or an argument names no test.
        if sys.exc_info()[1]:
            return
        try:
            if any(isinstance(item, pytest.Function) and item.get_closest_marker(MARKER) for item in session.items):
                self.running()
            if self._running:
                self._running.collection_finished(session)
        except pytest.UsageError as error:
            if not self._is_worker:
                raise
            # Most releases of xdist wait for ever for a worker that raises here, so the controller raises instead.
            self._file.write_refusal(str(error))
            session.items.clear()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self) -> None:
        if refusal := self._file.read_refusal():
            raise pytest.UsageError(refusal)

    def running(self) -> Running:
        if not self._running:
            if sys.platform == "win32" or not _IS_RECENT:
                needs = "pytest 8.1 or later" if not _IS_RECENT else "Linux or macOS (on Windows, use WSL)"
                raise pytest.UsageError(f'evaltrail needs {needs}. -m "not {MARKER}" runs the other tests.')
            from evaltrail.pytest_plugin.running import Running

            self._running = Running(self._config, self._collected, self._file)
            self._config.pluginmanager.register(self._running, "evaltrail-running")
        return self._running

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._is_worker:
            return
        # A teardown may be that of a fixture which other tests share.
        if report.failed and report.when in ("setup", "call") and not hasattr(report, "wasxfail"):
            self._failures[report.nodeid] += 1
        if hasattr(report, RESULT) or hasattr(report, SUITE_FILE):
            self._start_recording().add(report)

    def _start_recording(self) -> Recording:
        if not self._recording:
            from evaltrail.pytest_plugin.recording import Recording

            self._recording = Recording(self._config)
        return self._recording

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._is_worker or only_looks(self._config) or session.exitstatus == pytest.ExitCode.USAGE_ERROR:
            return
        if (collection := self._file.read()) or self._recording:
            self._start_recording().finish(session, collection, self._failures, incomplete=self._collected.failed)
        elif self._config.getoption("evaltrail_baseline") and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
            print("\nERROR: --evaltrail-baseline was given, but no marked test or suite file was run.", file=sys.stderr)

    def pytest_unconfigure(self) -> None:
        if not self._is_worker:
            self._file.remove()


class _ShortName:
    @pytest.fixture
    def trial(self, evaltrail_trial: object) -> object:
        """The trial of a test that is marked with `evaltrail`. Set its `output`, and score that with `check`."""
        return evaltrail_trial


class _SuiteFiles:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        # Running a suite costs money, so it must be asked for. Other plug-ins have tests in YAML files too.
        if file_path.suffix.lower() in _SUITE_ENDINGS and parent.session.isinitpath(file_path):
            with suppress(OSError):
                if _SUITE_KEY.search(file_path.read_bytes()):
                    return self._watcher.running().suite_file(file_path, parent)
        return None
