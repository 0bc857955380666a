"""`Workspace.targets`, which edits a suite's targets and describes the available kinds."""

from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.api.parts import Parts
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.specs import TargetSpec


class Targets(Parts[TargetSpec]):
    """Reads and edits a suite's targets, which are the things under test."""

    def __init__(self, project: Project) -> None:
        super().__init__(project, "targets")

    def kinds(self) -> list[Json]:
        """Describe each kind of target with its parameters and inputs, as `target kinds --json` does."""
        from evaltrail.engine.calls.kind_descriptions import describe_kind
        from evaltrail.engine.calls.targets.registry import TARGET_KINDS

        return [describe_kind(kind) for kind in TARGET_KINDS.values()]
