"""Implements `run import`, which copies a bundle's run into this project."""

import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.base import Event, OperationStarted
from evaltrail.domain.events.cases import CaseRedacted
from evaltrail.domain.events.runs import RunCopied, RunEnded, RunStarted, TrialEvent
from evaltrail.domain.suite.imported_ids import copy_id, origin_id
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted
from evaltrail.engine.editing.editor import Editor, editing
from evaltrail.engine.editing.warnings import key_warnings
from evaltrail.engine.export.bundle_ids import map_ids
from evaltrail.engine.export.bundles.checking import ValidatedBundle
from evaltrail.engine.export.bundles.decoding import read_events
from evaltrail.engine.export.reports.report import open_report
from evaltrail.engine.project.chunking import CHUNK
from evaltrail.engine.project.file_access import read_error
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.run_view import view_run
from evaltrail.engine.results.trials import TrialReader
from evaltrail.eventstore.bundle_file import BundleFile, damaged, open_bundle
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import bundling, runs
from evaltrail.eventstore.redaction_filter import without_text

_BATCH_BYTES = 4_000_000


@dataclass(frozen=True)
class Import:
    run: int
    """The run's number in this project."""
    suite: str
    changed: bool
    """False if the project already had the run."""
    operation: int | None
    summary: str
    warnings: list[str]

    def as_json(self) -> Json:
        return asdict(self)


@contextmanager
def _open_validated(project: Project, path: str) -> Iterator[tuple[BundleFile, ValidatedBundle]]:
    file = project.here / os.path.expanduser(path)
    try:
        if not stat.S_ISREG(file.stat().st_mode):
            raise Refused(f"{path} is not a file.", "Give the path of a bundle.")
    except (OSError, ValueError) as error:
        raise read_error(path, error) from None
    with open_bundle(file, path) as bundle:
        yield bundle, ValidatedBundle(bundle)


def import_run(project: Project, path: str, message: str | None) -> Import:
    # Validate before taking the write lock, so that a bad file keeps nobody waiting.
    with _open_validated(project, path) as (bundle, contents):
        id = contents.run.stream
        with editing(project, "run import", message) as editor:
            _add(project, editor, bundle, contents)
    record = runs.by_id(project.log, id)
    assert record
    run, edit = view_run(project, record), editor.result
    if edit.changed:
        summary = f"Imported as run {run.run} of {run.suite}."
    elif record.deleted:
        summary = f"This was run {run.run} here, and has been deleted. Nothing changed."
    else:
        summary = f"This is run {run.run} of {run.suite}, which is here already. Nothing changed."
    unfinished = f"The run did not finish: {run.scored:,} of its {run.trials:,} trials are scored."
    warnings = [*edit.warnings, *([unfinished] if edit.changed and not run.has_verdict else [])]
    return Import(run.run, run.suite, edit.changed, edit.operation, summary, warnings)


def import_in_transaction(project: Project, editor: Editor, path: str) -> str:
    """Import a bundle in the caller's transaction, and return its run's id."""
    with _open_validated(project, path) as (bundle, contents):
        _add(project, editor, bundle, contents)
        return contents.run.stream


def _add(project: Project, editor: Editor, bundle: BundleFile, contents: ValidatedBundle) -> None:
    id = contents.run.stream
    if runs.by_id(editor.log, id):
        return
    if bundling.has_stream(editor.log, id):
        raise damaged(bundle.shown, "its run has the id of something else in this project")
    try:
        _copy(bundle, contents, editor)
        _read_back(project, id)
        for parts in (contents.suite.connections, contents.suite.targets, contents.suite.evaluators):
            editor.warnings += [warning for part in parts for warning in key_warnings(part)]
    except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError, sqlite3.IntegrityError) as error:
        # Options, usage and traces are free JSON, so only using them shows that they are malformed.
        raise damaged(bundle.shown, "its results don't fit its suite and its run") from error


class _RedactionScreen:
    """Strips text from a bundle's events if their case was redacted, either in this project or in the bundle."""

    def __init__(self, log: Log, redacted_in_bundle: set[str]) -> None:
        self._log, self._redacted_in_bundle = log, redacted_in_bundle
        self._ids = redacted_in_bundle | {origin_id(redaction.stream) for redaction in bundling.redactions(log)}
        self.new_redactions: list[CaseRedacted] = []
        """A redaction event for each imported case whose text was dropped, so that `verify` accepts its absence."""

    def find_erased_cases(self, run: RunStarted) -> None:
        """Add to `new_redactions` the run's cases whose text the log dropped. Call this once they are in the log."""
        for case in bundling.pinned_cases(self._log, run):
            if case.name is None and origin_id(case.stream) not in self._redacted_in_bundle:
                self.new_redactions.append(CaseRedacted(case.stream, case.suite, [], case.source))

    def apply(self, event: Event) -> Event:
        case = event.case if isinstance(event, TrialEvent) else event.stream
        may_quote = bool(self.new_redactions) and isinstance(event, RunEnded | RunCopied)
        return without_text(event) if may_quote or origin_id(case) in self._ids else event


def _copy(bundle: BundleFile, contents: ValidatedBundle, editor: Editor) -> None:
    log, rename = editor.log, partial(copy_id, contents.run.stream)
    screen = _RedactionScreen(log, contents.redacted)
    batch: list[Event] = []
    size, head = 0, b""
    for row, found in read_events(bundle):
        event, head = map_ids(found, rename), row.hash
        if isinstance(event, RunStarted) or len(batch) >= CHUNK or size >= _BATCH_BYTES:
            editor.append(batch)
            batch, size = [], 0
        if isinstance(event, RunStarted):
            event = event.replace(number=runs.next_number(log), position=log.head()[0])
            screen.find_erased_cases(event)
        elif isinstance(event, RunCopied):
            batch += screen.new_redactions
        if not isinstance(event, OperationStarted):
            batch.append(screen.apply(event))
            size += len(row.permanent) + len(row.content or b"") + len(row.trace or b"")
    if head != contents.head:
        raise Refused(f"{bundle.shown} changed while it was read.", "Nothing was imported. Try again.")
    editor.append(batch)
    if count := len(screen.new_redactions):
        editor.warnings.append(f"The text of {counted(count, 'case')} is left out, having been redacted here.")


def _read_back(project: Project, id: str) -> None:
    """Check that the imported run can be read, before committing it: an unreadable run would break every run list."""
    trials, targets, scored = TrialReader(project), set(), 0
    with open_report(project, id) as report:
        for trial, _ in report.entries():
            scored += trial.outcome is not None
            if trial.target not in targets and not trial.error:
                targets.add(trial.target)
                trials.get(id, trial.key)
        report.histograms()
    run = report.run
    if run.scored != scored or (run.status == "completed" and scored != run.trials):
        raise ValueError("its totals are not those of its trials")
    if not all(isinstance(file, str) for file in run.data_files):
        raise TypeError("a source's path is not text")
