"""`Workspace.trials`, which reads a run's trials and tries a target on a single case."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from evaltrail.engine.project.run_refs import RunRef, find_run
from evaltrail.engine.results.run_view import view_run
from evaltrail.engine.results.trial_view import TrialDetail
from evaltrail.engine.results.trials import TrialFilter, TrialReader

if TYPE_CHECKING:
    from evaltrail.engine.project.specs import ConnectionSpec, EvaluatorSpec, TargetSpec
    from evaltrail.engine.results.matrix import Matrix


class Trials(TrialReader):
    """Reads a run's trials, and tries out settings on one case without recording a run."""

    def matrix(
        self,
        run: RunRef,
        *,
        targets: str | Sequence[str] = (),
        disagree: bool = False,
        text: str = "",
        where: str | Sequence[str] = (),
    ) -> Matrix:
        """Return a run's cases by its targets, or by `targets`. Iterate over the result, or read it a page at a time.

        `disagree` keeps the cases where those targets' outcomes differ. `text` and `where` work as in `TrialFilter`,
        and keep a case if any of its trials matches.
        """
        from evaltrail.engine.results.matrix import Matrix

        view = view_run(self._project, find_run(self._project.log, run))
        names, conditions = ((each,) if isinstance(each, str) else tuple(each) for each in (targets, where))
        suite, selection = self._select(view.id, TrialFilter(text=text, where=conditions), failures_first=False)
        whole = Matrix(self._project, view, suite, selection, names)
        return whole.disagreements() if disagree else whole

    def try_one(
        self,
        suite: str,
        target: str | None = None,
        case: str | None = None,
        *,
        draft: TargetSpec | EvaluatorSpec | ConnectionSpec | None = None,
        replacing: str | None = None,
        timeout: float = 120,
    ) -> TrialDetail:
        """Call a target on one case and score it, recording nothing. The default is the first suitable target and case.

        `draft` is an unsaved target, evaluator or connection to use, and `replacing` names the saved one it replaces.
        """
        from evaltrail.engine.runner.launch.try_one import try_one

        return try_one(
            self._project, suite, target_name=target, case_name=case, draft=draft, replacing=replacing, timeout=timeout
        )

    def parameters_of(self, suite: str, function: str, python: str | None = None) -> dict[str, bool]:
        """Map each parameter of a Python function, such as `bot.py:answer`, to whether it is required."""
        from evaltrail.engine.runner.launch.try_one import parameters_of

        return parameters_of(self._project, suite, function, python)
