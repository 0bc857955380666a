"""Small functions that screens use when they edit a suite."""

from dataclasses import replace

from evaltrail.engine import Edit, SuiteView, Workspace


def current_name(workspace: Workspace, suite: SuiteView) -> str:
    """Return the name that a suite has now, since another process may have renamed it while it was on screen."""
    return workspace.suites.by_id(suite.id).name


def with_undo_hint(edit: Edit, hint: str = "u to undo") -> Edit:
    """Add the key that takes an edit back to its summary. This is for edits made without asking for confirmation."""
    return replace(edit, summary=f"{edit.summary} · {hint}") if edit.changed else edit
