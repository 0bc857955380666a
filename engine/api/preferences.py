"""`Workspace.preferences`, which asks a judge or a person which of two sides' outputs is better."""

import builtins
import threading
from collections.abc import Callable, Sequence

from evaltrail.engine.analysis.comparing.sides import SideRef
from evaltrail.engine.analysis.preferences.details import PreferredCaseDetail, case_detail
from evaltrail.engine.analysis.preferences.judgings import read_criterion
from evaltrail.engine.analysis.preferences.matching import match_cases, two_sides
from evaltrail.engine.analysis.preferences.progress import JudgingProgress
from evaltrail.engine.analysis.preferences.results import (
    Preference,
    PreferredCase,
    read_preferences,
    stored_preferences,
)
from evaltrail.engine.analysis.preferences.voting import (
    BlindPair,
    Vote,
    blind_pair,
    peoples_judging,
    record_vote,
    voting_order,
)
from evaltrail.engine.editing.editor import Edit, editing
from evaltrail.engine.project.project import Project
from evaltrail.eventstore import operation_kinds


class Preferences:
    """Pairwise judging of two sides, each given as `RUN`, `RUN:TARGET` or (run, target). Wins are the second's."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def ask(
        self,
        first: SideRef,
        second: SideRef,
        criterion: str,
        *,
        connection: str | None = None,
        model: str | None = None,
        inputs: Sequence[str] = (),
        concurrency: int = 10,
        timeout: float = 120,
        max_cost: float | None = None,
        message: str | None = None,
        on_progress: Callable[[JudgingProgress], None] | None = None,
        cancel: threading.Event | None = None,
    ) -> Preference:
        """Ask a model which output is better for each case, in both orders. Only what has no stored answer is asked.

        `connection` and `model` default to the suite's judge, and `inputs` names the columns to show it. Reaching
        `max_cost` or setting `cancel` gives a result with `stopped`. Ctrl+C raises `JudgingInterrupted`.
        """
        from evaltrail.engine.runner.launch.prefer import PreferOptions, prefer

        columns = [inputs] if isinstance(inputs, str) else list(inputs)
        judge = {"criterion": criterion, "connection": connection, "model": model, "inputs": columns}
        options = PreferOptions.parse(judge | {"concurrency": concurrency, "timeout": timeout, "max_cost": max_cost})
        return prefer(self._project, first, second, options, message=message, on_progress=on_progress, cancel=cancel)

    def list(self, first: SideRef, second: SideRef) -> builtins.list[Preference]:
        """Return the stored result of each judge and criterion, and of people's votes, newest first."""
        return stored_preferences(self._project, two_sides(self._project.log, first, second))

    def detail(self, preference: Preference, case: PreferredCase) -> PreferredCaseDetail:
        """Return the inputs, the outputs and the judge's reasons for one of `preference.cases`."""
        with (log := self._project.log).reading():
            return case_detail(log, preference, case)

    def votes(self, first: SideRef, second: SideRef, criterion: str) -> Preference:
        """Return the result of people's votes by a criterion, even if there are none yet."""
        with (log := self._project.log).reading():
            matched = match_cases(self._project, two_sides(log, first, second))
            judging, _ = peoples_judging(log, matched.sides, read_criterion(criterion))
            return read_preferences(log, matched, [judging])[0]

    def queue(self, votes: Preference) -> builtins.list[PreferredCase]:
        """Return the cases that a person can vote on, with or without a vote, in a random order that never changes."""
        return voting_order(votes)

    def blind(self, votes: Preference, case: PreferredCase) -> BlindPair:
        """Return a case's two outputs as `left` and `right`, without saying which side gave which."""
        with (log := self._project.log).reading():
            return blind_pair(log, votes, case)

    def vote(self, pair: BlindPair, vote: Vote | None) -> Edit:
        """Record that `left` or `right` is better, or a `tie`. None takes the pair's vote back."""
        with editing(self._project, operation_kinds.VOTE, None) as editor:
            record_vote(editor, pair, vote, self._project.actor)
        return editor.result
