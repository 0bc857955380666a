"""The `unconverted` evaluator kind, which stands for a check that `evaltrail convert` could not carry over."""

from typing import ClassVar

from pydantic import Field

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, Score
from evaltrail.domain.scoring.evaluators.parameters import Text


class Unconverted(EvaluatorKind):
    """Stands for a check that `evaltrail convert` could not carry over. It is an error in every trial, so that no case
    passes on its remaining checks. Replace it with a check of your own, or remove it."""

    kind = "unconverted"
    default_inputs: ClassVar = {}
    reads_raw_output = True

    reason: Text = Field(description="What is missing, and what to do about it.")

    def score(self) -> Score:
        raise Refused(f"Not converted: {self.reason}")
