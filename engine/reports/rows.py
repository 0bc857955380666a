"""A run as a table: a row for each trial. Every tabular export and a suite's output have these columns."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from evaltrail.domain.values import Value, as_text
from evaltrail.engine.nouns.trials import Trials
from evaltrail.engine.reports.base import Entry, Report

RUN_ID = "run_id"
Sort: TypeAlias = Literal["value", "integer", "number", "boolean"]
"""A `value` is text, or anything that a case or an output may hold."""

_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Column:
    name: str
    sort: Sort
    read: Callable[[Entry], Value]
    of_run: bool = False
    """It is the same in all of a run's rows."""


class Rows:
    """Making it reads the trials once, since only they know the names of custom metrics and of notes."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.columns = _columns(report)

    def __iter__(self) -> Iterator[list[Value]]:
        return ([column.read(entry) for column in self.columns] for entry in self.report.entries())


def folded(name: str) -> str:
    """Names that differ only in letter case or in the spaces around them are one column, as they are to SQLite."""
    return name.strip().casefold()


def cell_text(value: Value) -> str:
    """Control characters, which spreadsheets and databases drop or refuse, become their pictures: ␛, ␀."""
    return _CONTROLS.sub(lambda found: chr(min(0x2400 + ord(found[0]), 0xFFFD)), as_text(value))


def _columns(report: Report) -> list[Column]:
    run = report.run
    first = [
        Column("run", "integer", lambda _: run.run, of_run=True),
        Column("case", "value", lambda entry: entry.trial.case),
        Column("target", "value", lambda entry: entry.trial.target),
        Column("iteration", "integer", lambda entry: entry.trial.iteration),
        Column("outcome", "value", lambda entry: entry.trial.outcome or "pending"),
    ]
    output = Column("output", "value", lambda entry: entry.trial.output)
    last = [
        Column("error", "value", lambda entry: entry.trial.error),
        Column("evaluator_errors", "value", _evaluator_errors),
        Column("latency", "number", lambda entry: entry.trial.latency),
        Column("suite", "value", lambda _: run.suite, of_run=True),
        Column("run_started", "value", lambda _: run.started, of_run=True),
        Column(RUN_ID, "value", lambda _: run.id, of_run=True),
    ]
    taken = {column.name for column in (*first, output, *last)}

    def unique(column: Column, prefix: str) -> Column:
        name = cell_text(column.name)
        while folded(name) in taken:
            name = f"{prefix}.{name}"
        taken.add(folded(name))
        return replace(column, name=name)

    metrics, notes, usage = _seen(report)
    scores = [unique(_keyed("metrics", name, sort), "metric") for name, sort in metrics.items()]
    scores += [unique(_keyed("notes", name, "value"), "note") for name in notes]
    spent = [unique(_keyed("usage", name, "number"), "usage") for name in usage]
    values = [unique(_case_value(column.name), "case") for column in report.suite.columns]
    return [*first, *values, output, *scores, *last[:3], *spent, *last[3:]]


def _seen(report: Report) -> tuple[dict[str, Sort], list[str], list[str]]:
    evaluators = {evaluator.name for evaluator in report.suite.evaluators}
    metrics: dict[str, Sort] = {
        name: "boolean" if metric.boolean else "number"
        for target in report.run.targets
        for name, metric in target.metrics.items()
        if name not in evaluators
    }
    notes: dict[str, object] = {}
    usage: dict[str, None] = {}
    for trial in Trials(report.project).list(report.run.id):
        for name, value in trial.metrics.items():
            boolean = isinstance(value, bool) and metrics.get(name) != "number"
            metrics[name] = "boolean" if boolean else "number"
        notes |= trial.notes
        usage |= {name: None for name, value in trial.usage.items() if isinstance(value, int | float)}
    return metrics, sorted(notes), list(usage)


def _keyed(part: str, name: str, sort: Sort) -> Column:
    return Column(name, sort, lambda entry: getattr(entry.trial, part).get(name))


def _case_value(name: str) -> Column:
    return Column(name, "value", lambda entry: entry.case.values.get(name))


def _evaluator_errors(entry: Entry) -> str | None:
    return "\n".join(f"{name}: {text}" for name, text in entry.trial.evaluator_errors.items()) or None
