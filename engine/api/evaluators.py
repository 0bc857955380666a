"""`Workspace.evaluators`."""

from evaltrail.domain.scoring.evaluators.judges.custom import TEMPLATE
from evaltrail.domain.scoring.evaluators.registry import KINDS
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.api.parts import Parts
from evaltrail.engine.calls.kind_descriptions import describe_kind
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.specs import EvaluatorSpec


class Evaluators(Parts[EvaluatorSpec]):
    def __init__(self, project: Project) -> None:
        super().__init__(project, "evaluators")

    def kinds(self) -> list[Json]:
        """Each with its parameters and metrics, as `evaluator kinds --json` prints them."""
        return [describe_kind(kind) for kind in KINDS.values()]

    def samples(self) -> dict[str, str]:
        """The sample templates for `custom_judge`, by name."""
        return {sample.name: sample.text for sample in TEMPLATE.samples}
