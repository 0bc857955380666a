"""Finds the code that an evaluator runs: its own, and the steps of its transform."""

from typing import NamedTuple

from evaltrail.domain.scoring.code import CONTEXT_PATHS, interpreters
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.scoring.kinds import option_values
from evaltrail.domain.scoring.requests import CallCode
from evaltrail.domain.scoring.settings import settings_for_target
from evaltrail.domain.scoring.transforms import Transform, read_steps
from evaltrail.domain.suite.model import Evaluator, runs_user_code
from evaltrail.domain.suite.paths import Path


class EvaluatorCode(NamedTuple):
    own: CallCode | None = None
    """The code of a `javascript` evaluator, or of a `python` one that has `code`."""
    transform: Transform | None = None

    @property
    def calls(self) -> list[CallCode]:
        return [*filter(None, [self.own]), *(self.transform.calls if self.transform else ())]

    @property
    def paths(self) -> dict[str, Path]:
        """The paths that the code reads through `context`."""
        return CONTEXT_PATHS if any(call.code.reads_context for call in self.calls) else {}


def code_of(evaluator: Evaluator, target: str | None) -> EvaluatorCode:
    """Return the code that an evaluator runs on one target. Raises Refused if it is written wrongly."""
    if not runs_user_code(evaluator):
        return EvaluatorCode()
    stored = settings_for_target(evaluator, target)[1]
    kind, options = stored_evaluator_kind(evaluator.kind).with_options(stored), option_values(stored)
    steps = read_steps(evaluator.transform)
    return EvaluatorCode(kind.code_call(options), Transform(steps, interpreters(kind, options)) if steps else None)
