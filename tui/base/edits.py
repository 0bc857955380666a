"""Keeps hold of a suite that anybody may rename or archive while it is on the screen."""

from dataclasses import replace

from evaltrail.engine import Edit, SuiteView, Workspace


def as_now(workspace: Workspace, suite: SuiteView) -> SuiteView:
    """By id, since its old name may by now be another's. A suite never leaves the log: undo only archives it."""
    return workspace.suites.by_id(suite.id)


def offering_undo(edit: Edit) -> Edit:
    """For what is taken away without a question."""
    return replace(edit, summary=f"{edit.summary} · u to undo") if edit.changed else edit
