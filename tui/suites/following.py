"""Keeps hold of a suite that anybody may rename, archive or take back while it is on the screen."""

from dataclasses import replace

from evaltrail.domain.errors import Refused
from evaltrail.engine import Edit, SuiteView, Workspace
from evaltrail.tui.page import Page


def _found(workspace: Workspace, suite: SuiteView) -> SuiteView | None:
    return next((each for each in workspace.suites.list(archived=True) if each.id == suite.id), None)


def _gone(suite: SuiteView) -> str:
    return f"The suite {suite.name!r} is no longer in this project."


def name_now(workspace: Workspace, suite: SuiteView) -> str:
    """The name that it had when a form opened may by now be another suite's."""
    if (found := _found(workspace, suite)) is None:
        raise Refused(_gone(suite))
    return found.name


def follow(page: Page, suite: SuiteView) -> SuiteView | None:
    """The suite as it now is. If it is gone the page closes, though not from under a dialog that holds a draft."""
    found = _found(page.app.workspace, suite)
    if found is None and page.is_active:
        page.app.report(Refused(_gone(suite)))
        page.dismiss()
    return found


def offering_undo(edit: Edit) -> Edit:
    """For what is taken away without a question."""
    return replace(edit, summary=f"{edit.summary} · u to undo") if edit.changed else edit
