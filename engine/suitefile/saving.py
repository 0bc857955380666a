"""Implements `suite save`, which writes a suite's edits into its file and changes no other line."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from difflib import unified_diff
from pathlib import Path
from typing import NamedTuple

from evaltrail.domain.commands.suite_commands import ReplaceSuite, check_not_archived
from evaltrail.domain.errors import Conflict, Refused
from evaltrail.domain.events.cases import CaseBaseRecorded
from evaltrail.domain.history.redacted_cases import ERASED
from evaltrail.domain.suite.file_parts import file_path, with_referenced_text
from evaltrail.domain.suite.merge import same_case
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted, listed
from evaltrail.engine.editing.case_values import keep_equivalent_values
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.editing.locations import rebase_path
from evaltrail.engine.editing.normalizing import without_file_hashes
from evaltrail.engine.project.chunking import chunks
from evaltrail.engine.project.file_access import atomic_write, read_error, read_text
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.sources.loading import Loader
from evaltrail.engine.suitefile import status_cache
from evaltrail.engine.suitefile.comparing import (
    FileContent,
    compare_file,
    count_cases,
    read_cases,
    read_settings,
    summarize,
)
from evaltrail.engine.suitefile.document import Document
from evaltrail.engine.suitefile.planning import StalePlan, retry_if_stale
from evaltrail.engine.suitefile.saved_form import SavedForm, refuse_secrets
from evaltrail.engine.suitefile.settings import without_texts
from evaltrail.engine.suitefile.status import STILL_HOLDS_ERASED, file_of, missing_hint, open_document
from evaltrail.engine.suitefile.wanted_data import WantedData
from evaltrail.engine.suitefile.yaml_editing.patching import patch_yaml
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.queries import cases, suite_files, suites

_MAX_PASSES = 4
_BOM = "\ufeff"


@dataclass(frozen=True)
class Saved:
    """The result of `Suites.save`. Paths start at the workspace's folder."""

    suite: str
    file: str
    changed: bool = False
    summary: str = "nothing to save"
    files: tuple[str, ...] = ()
    """The files that were written: the suite file, and those of `$file` options."""
    diff: str = ""
    """For a dry run, the change of those files as a unified diff."""
    operation: int | None = None
    warnings: tuple[str, ...] = ()

    def sentence(self, *, dry_run: bool = False) -> str:
        if not self.changed:
            return f"{self.file} lacks no edit."
        return f"{'would write' if dry_run else 'wrote'} {listed(self.files or [self.file])}: {self.summary}."


class _Rewrite(NamedTuple):
    """A file's exact text before and after, with any byte order mark and carriage returns."""

    old: str
    new: str


def save_suite(project: Project, name: str, *, dry_run: bool, message: str | None) -> Saved:
    def attempt() -> Saved:
        with Loader(project) as load:
            with project.log.reading():
                save = _Save(project, suites.named(project.log, name), load)
            return save.preview() if dry_run or not save.rewrites else save.write(message)

    return retry_if_stale(attempt)


class _Save:
    """Prepares and verifies the new texts of a suite's files. Only `write` changes anything."""

    def __init__(self, project: Project, suite: Suite, load: Loader) -> None:
        check_not_archived(suite)
        log = project.log
        if (path := file_of(project, suite)) is None:
            raise Refused(
                f"The suite {suite.name!r} comes from no file.",
                "Write one with `evaltrail suite export`, then apply it.",
                tui_hint="Among the suites, write one with x, then apply it with i.",
            )
        self._project, self._suite, self._load, self._path = project, suite, load, path
        self._version = suite_files.version_of(log, suite.id)
        if not os.path.lexists(self._file(path)):
            missing = f"The suite's file {self._shown(path)} is missing."
            raise Refused(missing, missing_hint(suite.name), tui_hint="Press ^l to find it or to detach the suite.")
        exact = self._read(path)
        compared = compare_file(project, suite, open_document(project, suite, path, _as_read(exact)), load)
        # A file that is as it was can seem to differ, if the type that its source's rows imply has changed.
        is_unchanged = status_cache.is_base(project, suite, status_cache.base_key(log, suite, path, _as_read(exact)))
        if compared.unapplied and not is_unchanged:
            shown = self._shown(path)
            change = f"{shown} has a change that isn't applied, which saving would undo: {compared.unapplied}."
            raise Conflict(
                f"{change} {STILL_HOLDS_ERASED}" if compared.replaces_erased else change,
                "Apply it first, which keeps the suite's edits. Then save.",
            )
        own = (case for case in cases.every(log, suite.id) if not case.source and (case.name != ERASED or case.values))
        self._form = SavedForm(project, suite, {case.id: case for case in own}, compared.content)
        self._summary = ", ".join(filter(None, [compared.unsaved, *self._form.steps]))
        self._warnings = list(self._form.warnings)
        if redacted := sum(not case.id for case in compared.content.cases):
            self._warnings.append(f"{self._shown(path)} still lists {counted(redacted, 'redacted case')}.")

        self.rewrites: dict[str, _Rewrite] = {}
        for prompt, text in self._form.prompts.items():
            old = self._read(file := file_path(prompt))
            latest = self.rewrites[file].new if file in self.rewrites else old  # Several parts may have changed.
            self.rewrites[file] = _Rewrite(old, _like(old, with_referenced_text(prompt, _as_read(latest), text)))
        self._content, text = compared.content, exact
        if compared.unsaved:
            self._content, text = self._rewrite(compared.content, exact)
        self.rewrites[path] = _Rewrite(exact, text)
        refuse_secrets(project, compared.content.settings, self._form.suite, self.rewrites.values())
        if not self._summary:
            self.rewrites = {}

    def _shown(self, path: str) -> str:
        return rebase_path(path, self._project.root, self._project.here)

    def _file(self, path: str) -> Path:
        return self._project.root / os.path.expanduser(path)

    def _read(self, path: str) -> str:
        try:
            return self._file(path).read_bytes().decode()
        except UnicodeError:
            return read_text(self._file(path), self._shown(path))  # This raises the usual error.
        except OSError as error:
            raise read_error(self._shown(path), error) from None

    def _rewrite(self, content: FileContent, text: str) -> tuple[FileContent, str]:
        """Edit the text until it reads as the suite.

        One edit can call for another: a new value can change a column's inferred type, or an unnamed case's name.
        """
        suite = without_texts(self._form.suite)
        own = {id: without_file_hashes(suite, case) for id, case in self._form.cases.items()}
        bom, text = _BOM * text.startswith(_BOM), text.removeprefix(_BOM)
        for _ in range(_MAX_PASSES):
            wanted = WantedData(self._project.root, content, suite, own)
            try:
                text = patch_yaml(text, wanted.data(), is_json=_is_json(self._path, text))
                content = self._read_alone(text, suite, wanted.case_ids)
            except Refused as error:
                raise self._unwritable(f"With the edits, it would be invalid. {error.message}", error.hint) from None
            pairs = ((case.settings(), own[case.id].settings()) for case in content.cases if case.id)
            if not (left := summarize(content.settings, suite, count_cases(suite, pairs))):
                return content, bom + text
        raise self._unwritable(f"It has no way to hold these edits: {left}.", None)

    def _read_alone(self, text: str, suite: Suite, case_ids: list[str]) -> FileContent:
        """Read a new text as a fresh checkout would, with no help from the stored cases or the last `apply`."""
        project, alone = self._project, replace(suite, base=None)
        document = Document(self._file(self._path), self._shown(self._path), project.root, _as_read(text))
        settings = read_settings(project, document, self._load, alone).from_file
        found = read_cases(project, document, settings, replace(alone, id=new_id()))
        if len(found) != len(case_ids):
            raise Refused("It would list other cases than the suite has.")
        identified = (replace(case, id=id) for case, id in zip(found, case_ids, strict=True))
        return FileContent(document, settings, list(identified))

    def _unwritable(self, why: str, hint: str | None) -> Refused:
        hint = hint or "Undo those edits, or write the whole suite with `evaltrail suite export`."
        return Refused(f"Nothing was saved to {self._shown(self._path)}. {why}", hint)

    def _changed(self) -> dict[str, _Rewrite]:
        return {path: each for path, each in self.rewrites.items() if each.old != each.new}

    def _result(self) -> Saved:
        saved = Saved(self._suite.name, self._shown(self._path), warnings=tuple(self._warnings))
        files = tuple(map(self._shown, self._changed()))
        return replace(saved, changed=True, summary=self._summary, files=files) if self.rewrites else saved

    def preview(self) -> Saved:
        lines: list[str] = []
        for path, rewrite in self._changed().items():
            old, new = (_as_read(text).removesuffix("\n").split("\n") for text in rewrite)
            lines += unified_diff(old, new, self._shown(path), self._shown(path), lineterm="")
        return replace(self._result(), diff="\n".join(lines))

    def write(self, message: str | None) -> Saved:
        project, actor = self._project, self._project.actor
        # The files are replaced before the commit, so that a file that can't be written leaves the log as it was.
        with project.writing() as log, ExitStack() as drafts:
            is_stale = any(self._read(path) != each.old for path, each in self.rewrites.items())
            if is_stale or suite_files.version_of(log, self._suite.id) != self._version:
                raise StalePlan(f"The suite {self._suite.name!r} or its file keeps changing meanwhile.", "Try again.")
            suite = self._form.store(Editor(log, operation_kinds.SOURCE_SYNC, actor, message))
            editor = Editor(log, operation_kinds.SUITE_SAVE, actor, message)
            suite = editor.change(suite, ReplaceSuite(replace(suite, base=self._content.settings.settings())))
            for events in chunks(self._new_bases(cases.bases(log, suite.id))):
                editor.append(events)
            key = status_cache.base_key(log, suite, self._path, _as_read(self.rewrites[self._path].new))
            for path, rewrite in self._changed().items():
                if not os.access(self._file(path), os.W_OK):
                    raise Refused(f"{self._shown(path)} is read-only, so nothing was saved.")
                drafts.enter_context(atomic_write(self._file(path))).write_bytes(rewrite.new.encode())
        status_cache.remember_base(project, suite, key)
        return replace(self._result(), operation=editor.operation)

    def _new_bases(self, old: Mapping[str, Json]) -> Iterator[CaseBaseRecorded]:
        """Record the file's cases as `apply` would, which spells each value as the suite does."""
        suite, new = self._form.suite, {}
        for case in (case for case in self._content.cases if case.id):
            stored = without_file_hashes(suite, self._form.cases[case.id])
            new[case.id] = case.settings() | {"values": keep_equivalent_values(suite, case.values, stored.values)}
        for id in {**old, **new}:
            if not same_case(old.get(id), new.get(id)):
                yield CaseBaseRecorded(id, suite.id, new.get(id))


def _as_read(exact: str) -> str:
    """Return a file's text as `read_text` gives it."""
    return exact.removeprefix(_BOM).replace("\r\n", "\n").replace("\r", "\n")


def _like(old: str, text: str) -> str:
    """Give a text the byte order mark and the line endings of the text that it replaces."""
    return _BOM * old.startswith(_BOM) + (text.replace("\n", "\r\n") if "\r\n" in old else text)


def _is_json(path: str, text: str) -> bool:
    return path.lower().endswith(".json") and text.lstrip().startswith("{")
