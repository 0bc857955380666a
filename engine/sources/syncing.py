"""Syncs a source's cases with its rows, appending events only for what differs."""

from pathlib import Path

from evaltrail.domain.commands.suite_commands import check_not_archived
from evaltrail.domain.suite.model import Suite
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.editing.normalizing import ValueNormalizer, table_folder
from evaltrail.engine.sources.loading import LoadedSource
from evaltrail.engine.sources.writing import RowWriter
from evaltrail.eventstore.queries import cases


class Sync:
    """Syncs one source. Call `remove_missing` on all syncs before any `save_rows`, as a row may change source."""

    def __init__(self, editor: Editor, suite: Suite, loaded: LoadedSource) -> None:
        check_not_archived(suite)
        self._editor, self._suite, self._loaded = editor, suite, loaded
        self._removed: list[str] = []
        self.writer = RowWriter(editor, suite, loaded, overwritten=suite.columns_by_id(), source=loaded.source.id)

    def remove_missing(self) -> None:
        ids = cases.ids_by_key(self._editor.log, self._suite.id, self._loaded.source.id)
        self._removed = [id for key, id in ids.items() if key not in self._loaded.lines]
        self._editor.drop_cases(self._suite, self._removed)

    def save_rows(self, root: Path, before: Suite | None) -> None:
        source = self._loaded.source
        folder = table_folder(root, source.options)
        self.writer.save(ValueNormalizer(self._editor.log, self._suite, root, folder, source.id, before))
        # An unchanged source gave its warnings before, and users stop reading warnings that come with every run.
        if self.writer.changed or self._removed or not self._loaded.lines or not before or source not in before.sources:
            self.writer.warn()
