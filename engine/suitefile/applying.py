"""`apply`."""

from pathlib import Path

from evaltrail.engine.editor import Edit, editing
from evaltrail.engine.project import Project
from evaltrail.engine.suitefile.planning import plan_file, replanning


def apply_file(project: Project, file: Path, force: bool, dry_run: bool, message: str | None) -> Edit:
    def attempt() -> Edit:
        with (
            plan_file(project, file, force=force) as plan,
            editing(project, "apply", message, dry_run=dry_run) as editor,
        ):
            plan.carry_out(editor)
        return editor.result

    return replanning(attempt)
