"""What the second run's evaluators say of the first run's outputs, found with no model and no user's code."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from evaltrail.domain.evaluation import Outcome
from evaltrail.domain.evaluators.registry import evaluator_kind
from evaltrail.domain.evaluators.verdicts import Objectives
from evaltrail.domain.explaining.bearing import shared_names
from evaltrail.domain.explaining.passages import Question, says
from evaltrail.domain.jsontext import Json, loads, same
from evaltrail.domain.paths import Scope
from evaltrail.domain.scoring import Scorer
from evaltrail.domain.values import decode
from evaltrail.engine.comparing.pairing import results_of
from evaltrail.engine.comparing.sides import Side, sides_of
from evaltrail.engine.explaining.changes import Changes, bearing_of, made_by, scores_alike
from evaltrail.engine.running.trial_view import fill_scope
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import explaining, reusable, runs
from evaltrail.eventstore.queries.explaining import Execution


class Asked(NamedTuple):
    """One of the first run's trials."""

    case: str
    iteration: int
    execution: Execution
    values: tuple[str | None, str | None]
    """JSON, in each run."""
    edited: frozenset[str]


class Answerer:
    def __init__(self, log: Log, changes: Changes) -> None:
        self._log, self._changes = log, changes
        second = changes.second
        self._scorers = [
            None if evaluator_kind(each.kind).needs_world else Scorer(each, second.target.id)
            for each in second.evaluators
        ]
        self._columns = {"second": second.suite.columns_by_id(), "first": second.suite.columns_by_id()}
        earlier = changes.first.suite.columns_by_id()
        for name in changes.retyped:
            old, new = changes.columns[name]
            self._columns["first"][new] = replace(earlier[old], id=new, name=name)

    def answer(self, trial: Asked, question: Question) -> Outcome | None:
        index, whose = question
        if (scope := self._scope(trial, whose)) is None:
            return None
        if (scorer := self._scorers[index]) and self._filled(
            scope, trial.execution, scorer, self._changes.readers[index].trace
        ):
            return scorer.evaluate(scope).outcome
        return next(filter(None, (each.answer(trial, index, scope) for each in self._rescorings)), None)

    def _scope(self, trial: Asked, whose: str) -> Scope | None:
        old, new = trial.values
        if old is None or new is None:
            return None
        values = loads(new)
        if whose == "first" and trial.edited:
            were = loads(old)
            values |= {now: were.get(was) for was, now in map(self._changes.columns.__getitem__, trial.edited)}
        return Scope(self._columns[whose], values)

    def _filled(self, scope: Scope, execution: Execution, scorer: Scorer, traced: bool) -> bool:
        """False where what the evaluator reads has been erased."""
        if execution.output is None:
            return False
        if not traced:
            scope.output = decode(loads(execution.output)[0])
            return True
        executed, traceless = reusable.execution_at(self._log, execution.position)
        fill_scope(scope, self._changes.second.target, executed)
        fields = ("".join(path.steps[:1]) for path in scorer.reads.values() if path.root == "trace")
        return not traceless or all(field in scope.trace for field in fields)

    @cached_property
    def _rescorings(self) -> list["_Rescoring"]:
        return [_Rescoring(self._log, self._changes, side) for side in self._kin()]

    def _kin(self) -> Iterator[Side]:
        """The other runs that scored the first run's outputs, newest first."""
        log, first, maker = self._log, self._changes.first, self._changes.makers[0]
        for id in [*explaining.rescorings(log, first.run.suite), maker.run.stream]:
            if id != first.run.stream and (record := runs.by_id(log, id)) and not record.deleted:
                sides = (side for side in sides_of(log, record) if side.target.id == first.target.id)
                yield from (side for side in sides if made_by(log, side).run.stream == maker.run.stream)


class _Rescoring:
    """Its score counts where its evaluator is the second run's, and read the very output and values in question."""

    def __init__(self, log: Log, changes: Changes, side: Side) -> None:
        self._log, self._changes, self._side = log, changes, side
        names = self._names = shared_names(changes.second.suite, changes.first.suite, side.suite)
        bearing, own = bearing_of(log, side, names), {names[each.id]: each.id for each in side.evaluators}
        self._evaluators = {
            index: (own[each.name], Objectives(each))
            for index, each in enumerate(changes.second.evaluators)
            if each.name in own and scores_alike(bearing, changes.after, each.name)
        }

    @cached_property
    def _places(self) -> dict[str, int]:
        results = results_of(self._log, self._side)
        return dict(zip(results.ids, results.places, strict=True))

    def answer(self, trial: Asked, index: int, scope: Scope) -> Outcome | None:
        if index not in self._evaluators or (place := self._places.get(trial.case)) is None:
            return None
        at, key = (self._log, self._side.run, self._side.target.id, [place]), (place, trial.iteration)
        execution, scores = explaining.executions(*at).get(key), explaining.scores(*at).get(key)
        values = explaining.case_values(self._log, self._side.run, [trial.case]).get(trial.case)
        if not (execution and scores and values) or execution.origin != trial.execution.origin:
            return None
        theirs = Scope(self._side.suite.columns_by_id(), loads(values))
        if not same(self._read(theirs, index), self._read(scope, index)):
            return None
        # A judge that could not be reached has said nothing.
        [outcome] = says([self._evaluators[index]], scores)
        return None if outcome == "error" else outcome

    def _read(self, scope: Scope, index: int) -> dict[str, Json]:
        wanted = self._changes.readers[index].columns
        return {
            self._names[id]: [column.type, column.format, scope.values.get(id)]
            for id, column in scope.columns.items()
            if self._names[id] in wanted
        }
