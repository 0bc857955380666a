"""Implements `apply`, which merges a suite file into its suite, and the preview of that merge."""

from dataclasses import dataclass
from pathlib import Path

from evaltrail.domain.suite.diff import Diff
from evaltrail.engine.editing.editor import Edit, editing
from evaltrail.engine.history.diff import diff_between
from evaltrail.engine.project.project import Project
from evaltrail.engine.suitefile.planning import plan_file, retry_if_stale
from evaltrail.eventstore import operation_kinds


@dataclass(frozen=True)
class ApplyPreview:
    edit: Edit
    diff: Diff


def apply_file(project: Project, file: Path, *, force: bool, dry_run: bool, message: str | None) -> Edit:
    def attempt() -> Edit:
        with (
            plan_file(project, file, force=force) as plan,
            editing(project, operation_kinds.APPLY, message, dry_run=dry_run) as editor,
        ):
            plan.apply(editor)
        return editor.result

    return retry_if_stale(attempt)


def preview_file(project: Project, file: Path, *, force: bool, full: bool) -> ApplyPreview:
    """Return what `apply` would change, by applying the file in a transaction that is then rolled back."""

    def attempt() -> ApplyPreview:
        with (
            plan_file(project, file, force=force) as plan,
            editing(project, operation_kinds.APPLY, None, dry_run=True) as editor,
        ):
            before = editor.log.head()[0]
            suite = plan.apply(editor)
            diff = diff_between(editor.log, suite.id, before, editor.log.head()[0], full=full)
        return ApplyPreview(editor.result, diff)

    return retry_if_stale(attempt)
