"""Tells whether a suite's file has changes that aren't applied, and whether the suite has edits that aren't saved."""

import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from evaltrail.domain.errors import EvaltrailError, Refused
from evaltrail.domain.suite.file_parts import file_path
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted, listed
from evaltrail.engine.editing.locations import rebase_path
from evaltrail.engine.editing.normalizing import without_file_hashes
from evaltrail.engine.project.file_access import read_text
from evaltrail.engine.project.project import Project
from evaltrail.engine.sources.loading import Loader
from evaltrail.engine.suitefile import status_cache
from evaltrail.engine.suitefile.changes import find_suite
from evaltrail.engine.suitefile.comparing import compare_file, count_cases, summarize
from evaltrail.engine.suitefile.document import Document
from evaltrail.engine.suitefile.prompt_files import file_options, prompt_changes
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, reversals, suite_files

STILL_HOLDS_ERASED = "The file may still hold a text that was erased. Remove that first, or `apply` stores it again."
_DESCRIPTOR_PATHS = ("/dev/stdin", "/dev/fd/", "/proc/")


@dataclass(frozen=True)
class FileStatus:
    """How a suite stands to its file. Paths start at the workspace's folder."""

    suite: str
    file: str
    unapplied: str | None = None
    """What applying the suite file would change, such as `edited target bot`. None if it would change nothing."""
    unsaved: str | None = None
    """The edits that the suite file lacks, such as `added 2 cases`. None if it lacks none."""
    conflicts: int = 0
    """The number of settings and values that the file and the suite have both changed, in different ways."""
    prompts: tuple[str, ...] = ()
    """The files that the suite's `$file` options read."""
    changed_prompts: tuple[str, ...] = ()
    """Those that have changed since the suite last read them."""
    unsaved_prompts: tuple[str, ...] = ()
    """Those whose latest change was undone in the suite."""
    missing: bool = False
    problem: str | None = None
    """Why the file can't be applied, if it is missing or invalid. Its differences are then unknown."""
    replaces_erased: bool = False
    """True if applying the file would replace a marker of `redact-text`, perhaps with the text that was erased."""

    @property
    def has_changed(self) -> bool:
        """True if the suite file, or the file of a `$file` option, has a change that the suite lacks."""
        return bool(self.unapplied or self.changed_prompts)

    @property
    def has_edits(self) -> bool:
        """True if `Suites.save` has something to write."""
        return bool(self.unsaved or self.unsaved_prompts)

    @property
    def change_sentence(self) -> str:
        """Describe the file's problem or its unapplied changes. The text is empty if it has neither."""
        sentences = []
        if self.unapplied:
            sentences.append(f"{self.file} has changed since it was applied: {self.unapplied}.")
        if self.conflicts:
            sentences.append(f"The suite has also changed {counted(self.conflicts, 'thing')} that the file did.")
        if self.replaces_erased:
            sentences.append(STILL_HOLDS_ERASED)
        if prompts := self.changed_prompts:
            sentences.append(f"{listed(prompts)} {'have' if len(prompts) > 1 else 'has'} changed.")
        return self.problem or " ".join(sentences)

    @property
    def edits_sentence(self) -> str:
        """Describe the suite's unsaved edits. The text is empty if it has none."""
        edits = [self.unsaved, *(f"undid a change of {path}" for path in self.unsaved_prompts)]
        return f"The suite has edits that {self.file} lacks: {', '.join(filter(None, edits))}." * self.has_edits

    def warnings(self) -> list[str]:
        """Return a message for each way in which the suite and its file differ, with the command that resolves it."""
        found = []
        if self.missing:
            found.append(f"{self.problem} {missing_hint(self.suite)}")
        elif self.problem:
            found.append(self.problem)
        elif self.has_changed:
            found.append(f"{self.change_sentence} `evaltrail apply {shlex.quote(self.file)}` applies that.")
        if self.has_edits:
            found.append(f"{self.edits_sentence} `evaltrail suite save {shlex.quote(self.suite)}` writes them.")
        return found

    def run_warnings(self) -> list[str]:
        """Return the warnings of a run that uses the stored suite, but reads the files of `$file` options again."""
        prompts = dict.fromkeys(self.changed_prompts + self.unsaved_prompts)
        found = replace(self, changed_prompts=(), unsaved_prompts=()).warnings()
        if self.problem or self.unapplied:
            found[0] += " This run uses the suite as it is stored."
        return found + [f"{path} has changed, and this run uses its current text." for path in prompts]

    def as_json(self) -> dict[str, Json]:
        return {"changed": self.has_changed, "has_edits": self.has_edits, **vars(self)}


def missing_hint(suite: str) -> str:
    detach = f"evaltrail suite detach {shlex.quote(suite)}"
    return f"If it has moved, run `evaltrail apply` on it in its new place. If it is gone for good, run `{detach}`."


class OtherSuite(Refused):
    """Raised if the `name` in a suite's file is now another suite's."""

    holder: Suite | None


def open_document(project: Project, suite: Suite, path: str, text: str) -> Document:
    """Parse the text of a suite's file, whose path from the project's root is `path`."""
    shown = rebase_path(path, project.root, project.here)
    document = Document(project.root / path, shown, project.root, text)
    holder = find_suite(project.log, document.head.name)
    if not holder or holder.id != suite.id:
        error = OtherSuite(
            f"{shown} now describes the suite {document.head.name!r}, not {suite.name!r}.",
            "To keep this suite's history, give it that name with `evaltrail suite rename`.",
        )
        error.holder = holder
        raise error
    return document


def file_of(project: Project, suite: Suite) -> str | None:
    """Return the path of a suite's file from the project's root. A pipe is no such file, as it can't be read again."""
    if (path := suite_files.path_of(project.log, suite)) is None:
        return None
    file = os.path.normpath(project.root / path)
    is_special = os.path.exists(file) and not (os.path.isfile(file) or os.path.isdir(file))
    return None if is_special or file.startswith(_DESCRIPTOR_PATHS) else path


def file_status(project: Project, suite: Suite) -> FileStatus | None:
    """Return None if the suite is archived, comes from no file, or has left its file to another suite."""
    log, root = project.log, project.root
    if suite.archived or (path := file_of(project, suite)) is None:
        return None

    def shown(*paths: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(rebase_path(file_path(each), root, project.here) for each in paths))

    prompts = shown(*(option["$file"] for option in file_options(suite).values()))
    status = FileStatus(suite.name, shown(path)[0], prompts=prompts)
    try:
        status = _with_differences(status, project, suite, path)
        changed, reverted = prompt_changes(log, root, suite)
        return replace(status, changed_prompts=shown(*changed), unsaved_prompts=shown(*reverted.values()))
    except OtherSuite as error:
        is_taken = error.holder and suite_files.path_of(log, error.holder) == path
        return None if is_taken else replace(status, problem=f"{error.message} {error.hint}")
    except EvaltrailError as error:
        if status.unapplied:  # The change may be to a `$file` option, whose old file is gone.
            return status
        if _is_missing(root / path):
            return replace(status, missing=True, problem=f"The suite's file {status.file} is missing.")
        return replace(status, problem=f"{status.file} can't be applied. {error.message}")


def _is_missing(file: Path) -> bool:
    try:
        return not file.exists()
    except OSError:
        return False


def _with_differences(status: FileStatus, project: Project, suite: Suite, path: str) -> FileStatus:
    text = read_text(project.root / path, status.file)
    key = status_cache.base_key(project.log, suite, path, text)
    if status_cache.is_base(project, suite, key):
        return replace(status, unsaved=_edits_since_base(project.log, suite))
    if found := status_cache.differences(project, suite, key):
        return replace(status, **found)
    with Loader(project) as load:
        compared = compare_file(project, suite, open_document(project, suite, path, text), load)
    found = {"unapplied": compared.unapplied, "unsaved": compared.unsaved, "conflicts": compared.conflicts}
    if compared.is_base:
        status_cache.remember_base(project, suite, key)
    elif not compared.replaces_erased:  # The summary could quote the erased text, as the name of a target.
        status_cache.remember_differences(project, suite, key, found)
    return replace(status, **found, replaces_erased=compared.replaces_erased)


def _edits_since_base(log: Log, suite: Suite) -> str | None:
    """Describe the edits made since the file was last applied or saved. Only the edited cases are read."""
    assert suite.base
    base = Suite.from_settings(suite.id, suite.base)
    # A column that a sync took from a source's new field needs no line in the file.
    for column in (each for each in suite.columns if suite.sources and not base.part(each.id)):
        added, kind = suite_files.first_version_with(log, suite.id, column.id)
        if kind == operation_kinds.SOURCE_SYNC and (first := added.part(column.id)):
            base = base.with_part(first)
    listed, unlisted = suite_files.cases_off_base(log, suite.id)
    ours = {id: without_file_hashes(suite, case).settings() for id, case in cases.by_ids(log, suite.id, listed).items()}
    bases = reversals.case_bases(log, listed, log.head()[0])
    counts = count_cases(suite, ((bases.get(id), ours.get(id)) for id in listed))
    counts["added"] += unlisted
    return summarize(base, suite, counts)
