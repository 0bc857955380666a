"""Prepares an `apply` or a sync by reading its files before the log is locked. `Plan.apply` then writes it."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeVar

from evaltrail.domain.commands.suite_commands import ReplaceSuite, check_not_archived
from evaltrail.domain.errors import Conflict
from evaltrail.domain.events.suites import SuiteBaseRecorded
from evaltrail.domain.suite.model import Column, Suite
from evaltrail.engine.editing.binding import Binder
from evaltrail.engine.editing.editor import Editor, decide_change
from evaltrail.engine.editing.locations import rebase_path
from evaltrail.engine.editing.normalizing import reread_cases
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.sources.loading import Loader
from evaltrail.engine.sources.writing import Sync
from evaltrail.engine.suitefile import status_cache
from evaltrail.engine.suitefile.changes import FileChanges
from evaltrail.engine.suitefile.credits import ReadSuiteFile
from evaltrail.engine.suitefile.document import Document
from evaltrail.engine.suitefile.prompt_files import with_file_texts
from evaltrail.engine.suitefile.python_data import DataDocument
from evaltrail.engine.suitefile.status import file_status
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import suite_files, suites

T = TypeVar("T")
_MAX_RETRIES = 10


class StalePlan(Conflict):
    """Raised if the suite's settings changed between planning and writing."""


def retry_if_stale(attempt: Callable[[], T]) -> T:
    for _ in range(_MAX_RETRIES):
        with suppress(StalePlan):
            return attempt()
    return attempt()


class Plan:
    """A suite's new settings, with its sources loaded and its prompt files read, ready to be written by `apply`."""

    def __init__(
        self, project: Project, stored: Suite | None, suite: Suite, load: Loader, file: FileChanges | None = None
    ) -> None:
        self._project, self._stored = project, stored
        self._file = file
        with self._locate_errors():
            self._sources = [load(source, suite.columns) for source in suite.sources]
            for loaded in self._sources:
                for name, type in loaded.missing_columns(suite.columns).items():
                    suite = suite.with_part(Column(new_id(), name, type))
            binder = Binder.of(project.root, suite)
            self.suite = decide_change(stored, ReplaceSuite(with_file_texts(binder, suite)))[0]
        self.warnings = binder.warnings
        self._base_key: str | None = None

    def count_cases(self) -> int:
        """Count the cases that the suite file lists and the rows that the sources have."""
        return len(self._file.document.cases if self._file else ()) + sum(len(each.lines) for each in self._sources)

    def _locate_errors(self) -> AbstractContextManager[None]:
        return self._file.document.locate_errors() if self._file else nullcontext()

    def apply(self, editor: Editor) -> Suite:
        log, stored = editor.log, self._stored
        if stored != (suites.by_id(log, stored.id) if stored else suites.by_name(log, self.suite.name)):
            raise StalePlan(f"The suite {self.suite.name!r} keeps changing meanwhile.", "Try again.")
        listed = self._file and self._file.merge_cases(log, self.suite)
        if self._file and listed and self._file.document.path:
            editor.set_suite_file(self._file.document.path)
            self._record_move(editor, self._file.document.path)
            editor.files.document, editor.files.case_names = ReadSuiteFile(self._file.document), listed.names
        with self._locate_errors():
            suite = editor.change(stored, ReplaceSuite(self.suite))
        syncs = [Sync(editor, suite, loaded) for loaded in self._sources]
        # Removals come first, since they free names.
        if listed:
            listed.remove_dropped(editor)
        for sync in syncs:
            sync.remove_missing()
        if listed:
            with self._locate_errors():
                listed.save(editor)
        for sync in syncs:
            sync.save_rows(self._project.root, stored)
        synced = [loaded.source.id for loaded in self._sources]
        reread_cases(self._project, editor, stored, suite, rehash=True, skip=synced)
        editor.warnings += [*self.warnings, *(self._file.warnings if self._file else ())]
        self._base_key = self._current_base_key(log, suite)
        return suite

    def _record_move(self, editor: Editor, path: str) -> None:
        """If the suite's file has moved to `path`, make an operation that says so, even if nothing else changed."""
        if not (stored := self._stored) or stored.base != self.suite.base:
            return
        last = suite_files.path_of(editor.log, stored)
        if last and last != path and not os.path.exists(self._project.root / last):
            editor.append([SuiteBaseRecorded(stored.id, stored.base)])

    def _current_base_key(self, log: Log, suite: Suite | None) -> str | None:
        document = self._file.document if self._file else None
        return (
            status_cache.base_key(log, suite, document.path, document.text)
            if suite and document and document.path
            else None
        )

    def remember_file(self) -> None:
        """Cache that the file is applied, unless `apply` was rolled back. Call this after its transaction."""
        log = self._project.log
        if self._base_key and self._base_key == self._current_base_key(log, suites.by_id(log, self.suite.id)):
            status_cache.remember_base(self._project, self.suite, self._base_key)


@contextmanager
def plan_refresh(project: Project, suite: Suite) -> Iterator[Plan]:
    """Plan to update a stored suite from the current contents of its sources and prompt files.

    Its suite file isn't applied, so the plan warns if the two differ.
    """
    check_not_archived(suite)
    with Loader(project) as load:
        plan = Plan(project, suite, suite, load)
        with project.log.reading():
            status = file_status(project, suites.existing(project.log, suite.id))
        if status:
            plan.warnings += status.run_warnings()
        yield plan


def plan_file(project: Project, file: Path, *, force: bool = False) -> AbstractContextManager[Plan]:
    document = Document(file, rebase_path(str(file), project.here, project.here), project.root)
    return _plan_document(project, document, force=force)


def plan_data(
    project: Project,
    data: Mapping[str, Any],
    *,
    shown: str,
    keep: Callable[[str], bool] | None = None,
    force: bool = False,
    force_hint: str = "Make them agree.",
) -> AbstractContextManager[Plan]:
    """Plan to apply a suite that is given as Python data, in the shape of a suite file. `shown` names it in messages.

    A case that the last such data listed, and this doesn't, is removed unless `keep` is true of its name. With `keep`,
    the columns of earlier data stay too. `force_hint` is the hint of a conflict with an edit that was made elsewhere.
    """
    document = DataDocument(data, shown, project.here, project.root, keep=keep, force_hint=force_hint)
    return _plan_document(project, document, force=force)


@contextmanager
def _plan_document(project: Project, document: Document, *, force: bool) -> Iterator[Plan]:
    with Loader(project) as load:
        changes = FileChanges(project, document, load, force=force)
        yield (plan := Plan(project, changes.stored, changes.suite, load, changes))
    plan.remember_file()
