"""Defines `RunResult`, the run that `evaluate` returns."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Self

from evaltrail.domain.errors import EvaltrailError, Refused
from evaltrail.domain.results.case_history import FAILING
from evaltrail.engine.analysis.baseline_slices import search_against_baseline
from evaltrail.engine.analysis.comparing.slices import SliceSearch
from evaltrail.engine.api.evaluating import result_text
from evaltrail.engine.export.reports.exporting import Export, export_run
from evaltrail.engine.export.reports.report import open_report
from evaltrail.engine.export.reports.rows import Rows
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.run_view import RunView
from evaltrail.engine.results.trial_view import TrialView
from evaltrail.engine.results.trials import TrialFilter, TrialReader

_FAILURES_SHOWN = 5
_FAILURES_RAISED = 20


class RunResult(RunView):
    """A run as `evaluate` returns it: a `RunView` that can also read its trials from the project's log."""

    _folder: Path

    @classmethod
    def of(cls, run: RunView, folder: Path) -> Self:
        """Return the result for a run of the project that is found from `folder`."""
        result = cls(**vars(run))
        result._folder = folder
        return result

    @contextmanager
    def _project(self) -> Iterator[Project]:
        with closing(Project(self._folder)) as project:
            yield project

    def results(self) -> list[TrialView]:
        """Return every trial, in the order of the cases."""
        with self._project() as project:
            return list(TrialReader(project).list(self.id))

    def failures(self, limit: int | None = None) -> list[TrialView]:
        """Return the trials that failed or erred, in the order of the cases."""
        with self._project() as project:
            return list(islice(TrialReader(project).list(self.id, TrialFilter(outcomes=FAILING)), limit))

    def to_pandas(self) -> Any:
        """Return a pandas DataFrame with a row for each trial, and the columns of `evaltrail run export`."""
        try:
            import pandas  # type: ignore[import-untyped]
        except ModuleNotFoundError:
            raise Refused("to_pandas() needs pandas.", "Install it with: pip install pandas") from None
        with self._project() as project, open_report(project, self.id) as report:
            rows = Rows(report)
            frame = pandas.DataFrame(list(rows), columns=[column.name for column in rows.columns])
        # Without this type, a metric that some trial lacks would be a column of objects, in which `~True` is -2.
        return frame.astype({column.name: "boolean" for column in rows.columns if column.type == "boolean"})

    def export(self, file: str | PathLike[str]) -> Export:
        """Write the run to a file, in the format that its extension names."""
        with self._project() as project:
            return export_run(project, self.id, os.fspath(file), replace=True)

    def assert_passed(self) -> None:
        """Raise AssertionError, with the failed cases and their reasons, unless the run is complete and its gate holds.

        It also raises if nothing passed or failed, or if the trials could not be added to the suite's output.
        """
        __tracebackhide__ = True  # pytest then points at the caller's line.
        if self.passed is not True or (self.output and self.output.error):
            raise AssertionError(result_text.as_text(self, *self._findings(_FAILURES_RAISED)))

    def _findings(self, limit: int) -> tuple[list[TrialView], int, dict[str, SliceSearch]]:
        """Return some trials that didn't pass, how many there are, and each target's slices against the baseline.

        There are none of these if the log can't be read.
        """
        with suppress(EvaltrailError), self._project() as project:
            reader, only = TrialReader(project), TrialFilter(outcomes=FAILING)
            failures = list(reader.page(self.id, 0, limit, only))
            return failures, reader.count(self.id, only), search_against_baseline(project, self)
        return [], 0, {}

    def __repr__(self) -> str:
        return result_text.as_text(self, *self._findings(_FAILURES_SHOWN))

    def _repr_html_(self) -> str:
        return result_text.as_html(self, *self._findings(_FAILURES_RAISED))
