"""The hooks of a process that runs marked tests or the cases of a suite file."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from evaltrail.engine import EvaltrailError
from evaltrail.engine.frontend import MarkedTest, Marker, PytestRunner, RunningTest
from evaltrail.pytest_plugin.shared import MARKER, RESULT, SUITE_FILE, Collected, CollectionFile, only_looks
from evaltrail.pytest_plugin.suite_files import CaseItem, SuiteFileNode, chosen_cases

_MARKED = pytest.StashKey[MarkedTest]()
_RUNNING = pytest.StashKey[RunningTest]()
_UNMET = pytest.StashKey[BaseException]()
"""The exception that fails a test whose own assertions held, but one of whose checks didn't pass."""


class Running:
    def __init__(self, config: pytest.Config, collected: Collected, file: CollectionFile) -> None:
        self._config, self._collected, self._file = config, collected, file
        self._worker: str | None = getattr(config, "workerinput", {}).get("workerid")
        self._runner = PytestRunner(config.rootpath, config.invocation_params.dir)

    def pytest_unconfigure(self) -> None:
        self._runner.close()

    def suite_file(self, path: Path, parent: pytest.Collector) -> pytest.Collector:
        return SuiteFileNode.from_parent(parent, path=path, runner=self._runner, collection=self._file)

    def trial_of(self, item: pytest.Item) -> object:
        return item.stash[_RUNNING].trial if _RUNNING in item.stash else None

    def collection_finished(self, session: pytest.Session) -> None:
        # xdist hands out no test until every worker has reported its collection, which each does after this.
        if self._worker:
            self._prepare(session)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        gives_up = session.testsfailed and not self._config.getoption("continue_on_collection_errors")
        if not (self._worker or gives_up):
            self._prepare(session)
        return (yield)

    def _prepare(self, session: pytest.Session) -> None:
        config, selected, tests = self._config, set(session.items), []
        for item in dict.fromkeys([*self._collected.items, *session.items]):
            if isinstance(item, pytest.Function) and item.get_closest_marker(MARKER):
                tests.append(item.stash.setdefault(_MARKED, _marked_test(item, selected=item in selected)))
        narrowed = (
            config.getoption("keyword") or config.getoption("lf", False) or "::" in " ".join(map(str, config.args))
        )
        whole_files = None if narrowed or self._collected.failed else self._collected.files.values()
        with _as_usage_error():
            self._runner.collect(tests, whole_files, self._collected.skipped)
            if self._worker in (None, "gw0") and not only_looks(config):
                self._runner.prepare_runs(
                    chosen_cases(session.items),
                    config.getoption("evaltrail_baseline"),
                    accept_changes=config.getoption("evaltrail_accept_changes"),
                    publish=self._file.write,
                )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        if _MARKED in item.stash:
            item.stash[_RUNNING] = self._runner.begin(item.stash[_MARKED])
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        if not (test := item.stash.get(_RUNNING, None)):
            return (yield)
        test.begin_call()
        try:
            yield
        except BaseException as error:
            if unmet := test.unmet_checks():
                error.add_note(unmet)
            raise
        finally:
            unstorable = test.end_call()
        if unstorable:
            raise unstorable
        if unmet := test.unmet_checks():
            item.stash[_UNMET] = failure = pytest.fail.Exception(unmet + test.output_line(), pytrace=False)
            raise failure
        return None

    # This is the outermost wrapper, so that it sees what the others made of the report, as with `xfail`.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CaseItem):
            setattr(report, SUITE_FILE, str(item.path))
        elif test := item.stash.get(_RUNNING, None):
            error = call.excinfo.value if call.excinfo else None
            _note(
                test, report, error, held=report.passed or (error is not None and error is item.stash.get(_UNMET, None))
            )
            if report.when == "teardown":
                setattr(report, RESULT, test.finish().encode())
                del item.stash[_RUNNING]
            else:
                test.note_environment()
        return report


def _note(test: RunningTest, report: pytest.TestReport, error: BaseException | None, *, held: bool) -> None:
    """Tell a test how one of its phases ended. `held` is True if its own code raised nothing."""
    is_call, is_xfail = report.when == "call", report.skipped and hasattr(report, "wasxfail")
    if held:
        test.reached_end |= is_call
    elif is_xfail and not is_call and isinstance(error, pytest.xfail.Exception):
        test.note_skip(f"xfail: {error.msg}")
        return
    elif report.skipped and not is_xfail:
        test.note_skip(report.longrepr[2] if isinstance(report.longrepr, tuple) else "Skipped")
    elif error is None:  # This is a strict xfail that passed, or the doing of another plug-in.
        test.note_failure(report.longreprtext or "pytest reported a failure.")
    elif is_call and _is_failure(error):
        test.note_failure(str(error) or type(error).__name__)
    else:
        test.note_error(error)
    test.expected_to_fail |= is_xfail


def _is_failure(error: BaseException) -> bool:
    """True for a failed assertion, even one from a task group."""
    if isinstance(error, BaseExceptionGroup):
        return all(map(_is_failure, error.exceptions))
    return isinstance(error, AssertionError | pytest.fail.Exception)


def _marked_test(item: pytest.Function, *, selected: bool) -> MarkedTest:
    chain = item.listchain()
    inside_file = chain[max(at for at, node in enumerate(chain) if isinstance(node, pytest.File)) + 1 :]
    return MarkedTest(
        file=item.path,
        name="::".join(node.name for node in inside_file),
        markers=[Marker(mark.args, mark.kwargs) for mark in item.iter_markers(MARKER)],
        parameters=item.callspec.params if hasattr(item, "callspec") else {},
        function=item.function,
        owner=item.cls,
        fixtures=[each.func for definitions in item._fixtureinfo.name2fixturedefs.values() for each in definitions],
        selected=selected,
    )


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except EvaltrailError as error:
        raise pytest.UsageError(f"evaltrail: {error}") from None
