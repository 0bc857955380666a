"""`Workspace.targets`."""

from evaltrail.domain.jsontext import Json
from evaltrail.engine.nouns.parts import Parts
from evaltrail.engine.project import Project
from evaltrail.engine.specs import TargetSpec


class Targets(Parts[TargetSpec]):
    def __init__(self, project: Project) -> None:
        super().__init__(project, "targets")

    def kinds(self) -> list[Json]:
        """Each with its parameters and inputs, as `target kinds --json` prints them."""
        from evaltrail.engine.kind_descriptions import described
        from evaltrail.engine.targets.registry import KINDS

        return [described(kind) for kind in KINDS.values()]
