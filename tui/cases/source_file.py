"""Opens the file that a case comes from in the user's editor, at the case's line."""

from evaltrail.domain.values.typed import quoted
from evaltrail.engine import CaseLocation, Refused
from evaltrail.tui.base.app import BaseApp
from evaltrail.tui.widgets.editor import open_file


def edit_in_source(app: BaseApp, suite: str, case: str) -> None:
    """Find a case's row, let the user edit its file, and sync its source once the editor has closed."""
    sources, screen = app.workspace.sources, app.screen

    def edit(location: CaseLocation | None) -> None:
        # Finding a row in a large file takes a while, and the user may have gone elsewhere.
        if not location or app.screen is not screen:
            return
        if not location.file:
            app.warn(f"{quoted(case)} can't be opened in the editor. {location.note}")
            return
        try:
            open_file(app, location.file, location.line, if_failed="The source was not synced.")
        except Refused as error:
            app.report(error)
            return
        if location.note:
            app.warn(f"The editor opened at the top of the file. {location.note}")
        app.write(lambda: sources.sync(suite, location.source))

    app.write(lambda: sources.locate(suite, case), edit)
