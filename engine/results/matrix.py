"""Reads a run as a matrix, with a row for each case and a column for each target."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.results.summary import TargetSummary
from evaltrail.domain.scoring.evaluation import Outcome
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.suite.paths import parse_path
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, as_text, plain
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.case_view import CaseView
from evaltrail.engine.results.run_view import RunView
from evaltrail.engine.results.trial_view import TrialView, trial_viewer
from evaltrail.eventstore.queries import cases, matrix, trials
from evaltrail.eventstore.queries.trials import TrialSelection

_CELLS_AT_A_TIME = 500


@dataclass(frozen=True)
class MatrixCell:
    """One case on one target, over all of its iterations."""

    target: str
    outcome: Outcome | None
    """The worst outcome of the iterations. It is None if none has failed or erred, and some are not scored yet."""
    trial: TrialView | None
    """The first iteration with the worst outcome, or None if the target hasn't answered the case."""
    passed: int
    failed: int
    errors: int
    unscored: int
    pending: int
    """The number of iterations that have no outcome yet. The four counts before it are of iterations too."""

    @property
    def tries(self) -> int:
        """The number of iterations that passed, failed or erred."""
        return self.passed + self.failed + self.errors

    def as_json(self) -> Json:
        shown = ("iteration", "output", "error", "reason", "erased")
        own = {name: value for name, value in vars(self).items() if name != "trial"}
        return own | {name: plain(getattr(self.trial, name)) if self.trial else None for name in shown}


@dataclass(frozen=True)
class MatrixRow:
    """One case, as the run saw it, with a cell for each of the matrix's targets."""

    place: int
    """The index of the case among the run's cases."""
    case: str
    values: dict[str, Value]
    cells: tuple[MatrixCell, ...]

    @property
    def disagree(self) -> bool:
        """True if the targets' outcomes differ. A cell that has no outcome yet is left aside."""
        return len({cell.outcome for cell in self.cells if cell.outcome}) > 1

    def as_json(self) -> Json:
        cells = [cell.as_json() for cell in self.cells]
        return {"case": self.case, "values": plain(self.values), "disagree": self.disagree, "cells": cells}


class Matrix:
    """A run's cases by its targets. The rows are chosen when it is made, and read as you iterate or ask for a page."""

    run: RunView
    targets: list[TargetSummary]
    """The targets of the columns, with their results over the whole run."""
    count: int
    """The number of rows."""
    matching: int
    """The number of cases that meet the search and the conditions, whether or not the targets disagree."""
    disagreeing: int
    """The number of those cases on which the targets disagree."""
    not_started: int
    """The number of the run's cases that have no row, because none of the targets has answered them."""

    def __init__(
        self, project: Project, run: RunView, suite: Suite, selection: TrialSelection, targets: Sequence[str] = ()
    ) -> None:
        self._project, self._suite, self._started = project, suite, selection.run
        self.run = run
        self.targets = _chosen_targets(run, targets)
        ids = {target.name: target.id for target in suite.targets}
        self._indexes = [self._started.targets.index(ids[target.name]) for target in self.targets]
        self._inputs = _input_columns(suite, self._started)
        with (log := project.log).reading():
            started, disagreeing = matrix.places(log, self._started, self._indexes)
            self.not_started = self._started.case_count - len(started)
            if not selection.is_tallied:
                found = matrix.matching(log, selection, self._indexes)
                started, disagreeing = ([place for place in each if place in found] for each in (started, disagreeing))
        self._places, self._disagreeing = started, disagreeing
        self.count, self.matching, self.disagreeing = len(started), len(started), len(disagreeing)

    @property
    def filtered(self) -> bool:
        """True if a filter leaves out some cases, which the targets' pass rates still count."""
        return self.count + self.not_started < self._started.case_count

    def disagreements(self) -> Self:
        """Return this matrix with only the cases where the targets' outcomes differ. It needs two targets or more."""
        if len(self.targets) < 2:
            raise _needs_two_targets(self.run)
        narrowed = copy(self)
        narrowed._places, narrowed.count = self._disagreeing, self.disagreeing
        return narrowed

    def __iter__(self) -> Iterator[MatrixRow]:
        size = max(1, _CELLS_AT_A_TIME // len(self.targets))
        for offset in range(0, self.count, size):
            yield from self.page(offset, size)

    def page(self, offset: int, limit: int) -> tuple[MatrixRow, ...]:
        """Return one page of the rows, in the order of the cases."""
        if offset < 0 or limit < 0:
            raise Refused("A page's offset and limit can't be negative.")
        places, run, view = self._places[offset : offset + limit], self._started, trial_viewer(self._suite)
        with (log := self._project.log).reading():
            counted = matrix.cells(log, run, self._indexes, places)
            records = trials.by_keys(log, run, [cell.key for cell in counted])
            case_ids = {record.key.place: record.executed.case for record in records}
            found = cases.by_ids(log, self._suite.id, case_ids.values(), run.position)
        filled = {cell.key[:2]: self._cell(cell, view(record)) for cell, record in zip(counted, records, strict=True)}
        empty = [MatrixCell(target.name, None, None, 0, 0, 0, 0, run.iterations) for target in self.targets]
        rows = []
        for place in places:
            case = CaseView.of(self._suite, found[case_ids[place]])
            cells = (filled.get((place, index), blank) for index, blank in zip(self._indexes, empty, strict=True))
            rows.append(MatrixRow(place, case.name, case.values, tuple(cells)))
        return tuple(rows)

    def _cell(self, record: matrix.CellRecord, trial: TrialView) -> MatrixCell:
        counts = record.passed, record.failed, record.errors
        unscored, pending = record.scored - sum(counts), self._started.iterations - record.scored
        return MatrixCell(trial.target, record.outcome, trial, *counts, unscored, pending)

    def index_of(self, place: int) -> int | None:
        """Return the index of the row that has this `place`, or None if the matrix leaves that case out."""
        index = bisect_left(self._places, place)
        return index if self._places[index : index + 1] == [place] else None

    def inputs(self, row: MatrixRow) -> dict[str, Value]:
        """Return a row's values, those that targets read first. Recorded outputs and the case's name are left out."""
        values = ((name, row.values[name]) for name in self._inputs if name in row.values)
        return {name: value for name, value in values if as_text(value) != row.case}


def _chosen_targets(run: RunView, names: Sequence[str]) -> list[TargetSummary]:
    by_name = {target.name: target for target in run.targets}
    for name in names:
        if name not in by_name:
            raise unknown(f"target in run {run.run}", name, by_name)
    return [by_name[name] for name in dict.fromkeys(names or by_name)]


def _needs_two_targets(run: RunView) -> Refused:
    if len(run.targets) > 1:
        return Refused("One target can't disagree with itself.", "Choose two targets or more.")
    hint = "`evaltrail run compare` shows where it differs from another run."
    return Refused(f"Run {run.run} has one target, so no targets can disagree.", hint)


def _input_columns(suite: Suite, run: RunStarted) -> list[str]:
    """Name the columns that a run's targets read, and then the others, without recorded targets' outputs and spans."""
    recorded = [target for target in suite.targets if target.id in run.targets and target.kind == "recorded"]
    paths = [parse_path(path) for target in recorded for path in target.inputs.values()]
    outputs = {path.column for path in paths if not path.steps}
    read = {parse_path(path).column for reads in (run.reads or {}).values() for path in reads.values()}
    columns = sorted(suite.columns, key=lambda column: column.id not in read)
    return [column.name for column in columns if column.id not in outputs]
