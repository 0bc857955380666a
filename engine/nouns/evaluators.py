"""`Workspace.evaluators`."""

from evaltrail.domain.evaluators.judges.custom import TEMPLATE
from evaltrail.domain.evaluators.registry import KINDS
from evaltrail.domain.jsontext import Json
from evaltrail.engine.kind_descriptions import described
from evaltrail.engine.nouns.parts import Parts
from evaltrail.engine.project import Project
from evaltrail.engine.specs import EvaluatorSpec


class Evaluators(Parts[EvaluatorSpec]):
    def __init__(self, project: Project) -> None:
        super().__init__(project, "evaluators")

    def kinds(self) -> list[Json]:
        """Each with its parameters and metrics, as `evaluator kinds --json` prints them."""
        return [described(kind) for kind in KINDS.values()]

    def samples(self) -> dict[str, str]:
        """The sample templates for `custom_judge`, by name."""
        return {sample.name: sample.text for sample in TEMPLATE.samples}
