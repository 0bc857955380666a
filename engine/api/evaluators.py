"""`Workspace.evaluators`, which edits a suite's evaluators and describes the available kinds."""

from evaltrail.domain.scoring.evaluators.judges.custom import TEMPLATE
from evaltrail.domain.scoring.evaluators.registry import KINDS
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.api.parts import Parts
from evaltrail.engine.calls.kind_descriptions import describe_kind
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.specs import EvaluatorSpec


class Evaluators(Parts[EvaluatorSpec]):
    """Reads and edits a suite's evaluators."""

    def __init__(self, project: Project) -> None:
        super().__init__(project, "evaluators")

    def kinds(self) -> list[Json]:
        """Describe each kind of evaluator with its parameters and metrics, as `evaluator kinds --json` does."""
        return [describe_kind(kind) for kind in KINDS.values()]

    def samples(self) -> dict[str, str]:
        """Return the sample templates for `custom_judge`, by name."""
        return {sample.name: sample.text for sample in TEMPLATE.samples}
