"""Lays a run out as a table with a row for each trial. All tabular exports and suite outputs use these columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from evaltrail.domain.suite.model import Suite
from evaltrail.domain.values.typed import Value
from evaltrail.engine.export.reports.report import Entry, Report
from evaltrail.engine.results.cells import RUN_ID, cell_text, fold_name
from evaltrail.engine.results.trials import TrialReader

ColumnType: TypeAlias = Literal["value", "integer", "number", "boolean"]
"""The type of an exported column. "value" covers text and anything else that a case or an output may hold."""

_USAGE: dict[str, ColumnType] = {"input_tokens": "integer", "output_tokens": "integer", "cost": "number"}
_BUILT_IN = (
    *("run", "case", "target", "iteration", "outcome", "output", "error", "evaluator_errors", "latency"),
    *(*_USAGE, "suite", "run_started", RUN_ID),
)


@dataclass(frozen=True)
class ReportColumn:
    name: str
    type: ColumnType
    read: Callable[[Entry], Value]
    of_run: bool = False
    """True if the column has the same value in all of a run's rows."""


class Rows:
    """A run as a table with a row for each trial. Creating it reads all trials once, to find the columns."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.columns = _columns(report)

    def __iter__(self) -> Iterator[list[Value]]:
        return ([column.read(entry) for column in self.columns] for entry in self.report.entries())


def known_names(suite: Suite) -> list[str]:
    """Return the export's column names that are known before a run: the built-in ones, and those of case values."""
    values = [name for column in suite.columns for name in (column.name, f"case.{column.name}")]
    return [*_BUILT_IN, *values]


def _columns(report: Report) -> list[ReportColumn]:
    run = report.run
    first = [
        ReportColumn("run", "integer", lambda _: run.run, of_run=True),
        ReportColumn("case", "value", lambda entry: entry.trial.case),
        ReportColumn("target", "value", lambda entry: entry.trial.target),
        ReportColumn("iteration", "integer", lambda entry: entry.trial.iteration),
        ReportColumn("outcome", "value", lambda entry: entry.trial.outcome or "pending"),
    ]
    output = ReportColumn("output", "value", lambda entry: entry.trial.output)
    after = [
        ReportColumn("error", "value", lambda entry: entry.trial.error),
        ReportColumn("evaluator_errors", "value", _evaluator_errors),
        ReportColumn("latency", "number", lambda entry: entry.trial.latency),
    ]
    last = [
        ReportColumn("suite", "value", lambda _: run.suite, of_run=True),
        ReportColumn("run_started", "value", lambda _: run.started, of_run=True),
        ReportColumn(RUN_ID, "value", lambda _: run.id, of_run=True),
    ]
    taken = set(_BUILT_IN)

    def unique(column: ReportColumn, prefix: str) -> ReportColumn:
        name = cell_text(column.name)
        while fold_name(name) in taken:
            name = f"{prefix}.{name}"
        taken.add(fold_name(name))
        return replace(column, name=name)

    metrics, notes, usage = _scan_trials(report)
    scores = [unique(_dict_column("metrics", name, type), "metric") for name, type in metrics.items()]
    scores += [unique(_dict_column("notes", name, "value"), "note") for name in notes]
    spent = [_dict_column("usage", name, type) for name, type in _USAGE.items() if name in usage]
    if "first_token" in usage:
        after.append(unique(ReportColumn("first_token", "number", lambda entry: entry.trial.first_token), "trace"))
    values = [unique(_case_value(column.name), "case") for column in report.suite.columns]
    if report.suite.check_groups:
        values.append(unique(ReportColumn("checks", "value", lambda entry: entry.case.checks or None), "own"))
    return [*first, *values, output, *scores, *after, *spent, *last]


def _scan_trials(report: Report) -> tuple[dict[str, ColumnType], list[str], set[str]]:
    evaluators = {evaluator.name for evaluator in report.suite.evaluators_and_checks()}
    metrics: dict[str, ColumnType] = {
        name: "boolean" if metric.boolean else "number"
        for target in report.run.targets
        for name, metric in target.metrics.items()
        if name not in evaluators
    }
    notes: set[str] = set()
    usage: set[str] = set()
    for trial in TrialReader(report.project).list(report.run.id):
        for name, value in trial.metrics.items():
            boolean = isinstance(value, bool) and metrics.get(name) != "number"
            metrics[name] = "boolean" if boolean else "number"
        notes.update(trial.notes)
        usage.update(trial.usage, () if trial.first_token is None else ["first_token"])
    return metrics, sorted(notes), usage


def _dict_column(part: str, name: str, type: ColumnType) -> ReportColumn:
    return ReportColumn(name, type, lambda entry: getattr(entry.trial, part).get(name))


def _case_value(name: str) -> ReportColumn:
    return ReportColumn(name, "value", lambda entry: entry.case.values.get(name))


def _evaluator_errors(entry: Entry) -> str | None:
    return "\n".join(f"{name}: {text}" for name, text in entry.trial.evaluator_errors.items()) or None
