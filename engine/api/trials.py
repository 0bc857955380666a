"""`Workspace.trials`, which reads a run's trials and tries a target on a single case."""

from evaltrail.engine.project.specs import ConnectionSpec, EvaluatorSpec, TargetSpec
from evaltrail.engine.results.trial_view import TrialDetail
from evaltrail.engine.results.trials import TrialReader


class Trials(TrialReader):
    """Reads a run's trials, and tries out settings on one case without recording a run."""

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
