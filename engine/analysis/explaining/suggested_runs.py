"""Suggests the runs that would let `run explain` split an unattributed change into its causes."""

import shlex
from collections.abc import Collection, Mapping
from typing import NamedTuple

from evaltrail.domain.results.explaining.explanation import CauseName
from evaltrail.domain.results.explaining.relevant_settings import differing, scoring_settings
from evaltrail.domain.scoring.kinds import is_file
from evaltrail.engine.analysis.comparing.comparison_wording import retry_command
from evaltrail.engine.analysis.comparing.sides import Side
from evaltrail.engine.analysis.explaining.setting_changes import SettingChanges
from evaltrail.engine.analysis.explaining.step_outcomes import Gap
from evaltrail.engine.calls.targets.pytest_tests import Pytest
from evaltrail.engine.calls.workers.signature import has_callables
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import operations, runs, suites


class Suggestion(NamedTuple):
    notes: tuple[str, ...]
    commands: tuple[str, ...] = ()


class RunSuggester:
    def __init__(self, log: Log, changes: SettingChanges, made_by: Mapping[CauseName, Collection[int]]) -> None:
        self._log, self._changes, self._made_by = log, changes, made_by
        self._first, self._second = changes.first, changes.second
        self._next = runs.next_number(log)

    def for_gaps(self, gaps: Collection[Gap]) -> Suggestion:
        """Suggest runs that would attribute the unattributed cases. Only the hardest of the `gaps` is addressed."""
        first, second = self._first.run.number, self._second.run.number
        if "user" in gaps:
            why = "The simulated user failed in one of the runs, which says nothing about the target."
            return Suggestion((why,), tuple(self._retry(side) for side in self._with_user_errors()))
        if self._second.target.kind == Pytest.kind:
            why = "Their tests were edited, and only a test itself can score an output."
            return Suggestion((why, f"To settle it, run the tests of run {first} on the application of run {second}."))
        if "case and target" in gaps:
            why = "Their inputs were edited and the target changed, and no run has one change without the other."
            return self._halfway(why, "the cases' edits", ("case_edits",), self._start(), self._second)
        if "erased" in gaps or self._first.record.copied:
            lost = "were erased" if "erased" in gaps else "were imported"
            why = f"Their scoring changed, and the outputs of run {first} {lost}, so they can't be scored again here."
            rescore = self._start() if self._second.record.copied else self._rescore(self._second)
            causes: tuple[CauseName, ...] = "objectives", "evaluators", "case_edits"
            return self._halfway(why, f"the changes to scoring since run {first}", causes, rescore, self._second)
        if "evaluator and case" in gaps:
            why = (
                "They were edited and an evaluator changed, and it takes a model or your code to score them in between."
            )
            return self._halfway(why, "the cases' edits", ("case_edits",), self._rescore(self._first), self._first)
        why = (
            f"Their scoring changed along with their outputs or traces, and it takes a model or your code to score "
            f"those of run {first} as run {second} would."
        )
        rescore_first = self._rescore(self._first), self._explain(self._first, first, self._second, second)
        if self._scores_like_today(self._second):
            return Suggestion((why,), rescore_first)
        if self._scores_like_today(self._first) and not self._second.record.copied:
            how = f"The suite now scores as run {first} did, so this settles it the other way round."
            backwards = self._explain(self._second, second, self._first, first)
            return Suggestion((why, how), (self._rescore(self._second), backwards))
        if self._second.record.copied or self._first.suite.id != self._second.suite.id:
            how = f"First give the suite the evaluators and expectations of run {second}."
            return Suggestion((why, how), rescore_first)
        how = "The suite has changed again since. Scoring both runs as it is today leaves what the outputs did."
        both = self._explain(self._first, self._next, self._second, self._next + 1)
        return Suggestion((why, how), (self._rescore(self._first), self._rescore(self._second), both))

    def for_undefined_rate(self, merged: Collection[CauseName]) -> Suggestion:
        why = "Part of the way from one run to the other no case is judged, so those steps have no pass rate."
        lost = "cases" if "cases_removed" in merged else "evaluators and objectives"
        how = f"First give the suite the {lost} of both runs, so that a run in between has one."
        return Suggestion((why, how), (self._start(), *self._explain_halves(self._second)))

    def _halfway(self, why: str, what: str, causes: tuple[CauseName, ...], command: str, like: Side) -> Suggestion:
        """Suggest a run with all the changes between the two runs except `causes`, so their effect can be isolated."""
        numbers = {number for cause in causes for number in self._made_by.get(cause, ())}
        others = {number for cause, own in self._made_by.items() if cause not in causes for number in own}
        found = operations.by_numbers(self._log, numbers)
        # A run reads sources, files and code anew, whatever was undone in the log.
        suite = self._second.suite
        files = any(is_file(value) for each in suite.evaluators for value in each.options.values())
        kinds = {each.kind for each in found}
        reread = operation_kinds.SOURCE_SYNC in kinds or (operation_kinds.APPLY in kinds and (suite.sources or files))
        recoded = any(place[2:] == ("code",) for cause in causes for place in self._changes.places(cause))
        undoable = found and numbers.isdisjoint(others) and not recoded and not reread
        if undoable and self._first.run.position < self._second.run.position and self._scores_like_today(self._second):
            undo, redo = [f"evaltrail undo {each.number}" for each in found], ["evaltrail redo"] * len(found)
            return Suggestion((why,), (*undo, command, *redo, *self._explain_halves(like)))
        how = f"First take back {what} where they were made, and keep all else as in run {self._second.run.number}."
        return Suggestion((why, how), (command, *self._explain_halves(like)))

    def _explain_halves(self, like: Side) -> tuple[str, str]:
        first, second = self._first, self._second
        return (
            self._explain(first, first.run.number, like, self._next),
            self._explain(like, self._next, second, second.run.number),
        )

    def _scores_like_today(self, side: Side) -> bool:
        """True if the first run's suite now has the scoring settings that this side had."""
        today, names = suites.existing(self._log, self._first.suite.id), self._changes.names
        now = scoring_settings(today, self._first.target.id, names)
        return not differing(now, scoring_settings(side.suite, side.target.id, names))

    def _start(self) -> str:
        side = self._first if self._second.record.copied else self._second
        today = suites.existing(self._log, side.suite.id)
        name = today.names().get(side.target.id, side.target.name)
        if has_callables([*today.targets, *today.evaluators, *side.suite.group_evaluators()]):
            chosen = [f"only_targets=[{name!r}]"] if len(today.targets) > 1 else []
            repeated = [f"iterations={side.run.iterations}"] if side.run.iterations > 1 else []
            return f"evaluate({', '.join(['...', *chosen, *repeated])})"
        only = ["--target", name] if len(today.targets) > 1 else []
        again = ["--iterations", str(side.run.iterations)] if side.run.iterations > 1 else []
        return shlex.join(["evaltrail", "run", "start", today.name, *only, *again])

    def _explain(self, first: Side, old: int, second: Side, new: int) -> str:
        plain = first.target.id == second.target.id and len(first.run.targets) == len(second.run.targets) == 1
        refs = (
            str(number) if plain else f"{number}:{side.target.name}" for side, number in ((first, old), (second, new))
        )
        return shlex.join(["evaltrail", "run", "explain", *refs])

    def _with_user_errors(self) -> list[Side]:
        """Return the sides whose simulated user failed, apart from imported ones, which can't be resumed."""
        sides = (side for side in (self._first, self._second) if not side.record.copied)
        return [side for side in sides if runs.tallies(self._log, side.run)[side.target.id].user_errors]

    def _retry(self, side: Side) -> str:
        return retry_command(side.run.number, from_evaluate=side.from_evaluate)

    def _rescore(self, side: Side) -> str:
        if has_callables([*suites.existing(self._log, side.suite.id).evaluators, *side.suite.group_evaluators()]):
            return f"evaluate(..., rescore={side.run.number})"
        return f"evaltrail run rescore {side.run.number}"
