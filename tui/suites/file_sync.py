"""Watches the file of the suite on screen, and provides the keys that apply it and save to it."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from textual.widget import Widget

from evaltrail.engine import Conflict, Edit, Refused, SuiteView
from evaltrail.tui.base.app import BaseApp, with_undo_hint
from evaltrail.tui.suites.forms import ApplyForm, MissingFileForm
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.file_notice import FileNotice

if TYPE_CHECKING:  # These are slow to import.
    from evaltrail.engine import FileStatus, Saved


class FileSync:
    def __init__(self, app: BaseApp, owner: Widget) -> None:
        """`owner` is a widget that lasts as long as the app."""
        self._app, self._suites = app, app.workspace.suites
        self._suite: SuiteView | None = None
        self._reader: BackgroundReader[FileStatus | None] = BackgroundReader(owner, lambda: self.watch(self._suite))

    def watch(self, suite: SuiteView | None) -> None:
        """Keep `app.file_status` current. This only looks at the files' times, until they or the log have changed."""
        app, self._suite = self._app, suite
        if suite is None:
            app.file_status = None
            return
        paths = (app.file_status.file, *app.file_status.prompts) if app.file_status else ()
        version = app.data_version(), *(_stamp(app.workspace.folder / os.path.expanduser(path)) for path in paths)
        app.file_status = self._reader.get(suite.id, version, lambda: self._status(suite))

    def _status(self, suite: SuiteView) -> FileStatus | None:
        return self._suites.file_status(self._suites.by_id(suite.id).name)

    def apply(self, suite: SuiteView) -> None:
        """Apply the file's changes. If that needs a decision, open the form that shows why."""
        app = self._app

        def work() -> Edit | FileStatus:
            if (status := self._status(suite)) is None:
                raise Refused(f"{suite.name} is not kept in a suite file.", "Among the suites, i applies one.")
            if status.problem or status.conflicts or status.replaces_erased or not status.has_changed:
                return status
            edit = self._suites.apply(status.file) if status.unapplied else self._suites.reread_prompts(status.suite)
            return with_undo_hint(edit)

        def done(result: Edit | FileStatus | None) -> None:
            if isinstance(result, Edit):
                for notice in app.screen.query(FileNotice):
                    notice.post_message(FileNotice.Applied())
            elif result and result.missing:
                app.push_screen(MissingFileForm(suite, result.file), done)
            elif result and (result.problem or result.replaces_erased):
                app.push_screen(ApplyForm(result.file, warning=result.change_sentence), done)
            elif result and result.conflicts:
                app.push_screen(ApplyForm(result.file), done)
            elif result:
                app.notify(f"{result.file} has no change to apply.")

        app.write(work, done, in_order=True)

    def save(self, suite: SuiteView) -> None:
        def work() -> Saved:
            try:
                return self._suites.save(self._suites.by_id(suite.id).name)
            except Conflict as error:
                error.tui_hint = "Press ^l to apply it, which keeps your edits. Then press W."
                raise

        self._app.write(work, lambda saved: self._app.announce(saved.sentence(), saved.warnings), in_order=True)


def _stamp(file: Path) -> tuple[int, ...] | None:
    with suppress(OSError, ValueError):
        found = file.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return None
