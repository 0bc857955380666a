"""`Workspace.suites`, which creates, reads, applies and exports whole suites."""

from __future__ import annotations

import builtins
from dataclasses import dataclass, field, replace
from os import PathLike, fspath
from os.path import expanduser
from typing import TYPE_CHECKING, Any

from evaltrail.domain.commands.suite_commands import (
    ArchiveSuite,
    RenameSuite,
    ReplaceSuite,
    SetGate,
    SetJudge,
    SetOutput,
    SuiteCommand,
)
from evaltrail.domain.errors import Refused, within
from evaltrail.domain.events.cases import CaseBaseRecorded
from evaltrail.domain.suite.model import SECTIONS, Suite, named
from evaltrail.domain.text.jsontext import Json, valid_text
from evaltrail.engine.editing.binding import Binder
from evaltrail.engine.editing.drafts import change_draft
from evaltrail.engine.editing.editor import Edit, editing
from evaltrail.engine.editing.output_setting import stored_output
from evaltrail.engine.editing.to_spec import gate_to_spec, judge_to_spec, output_to_spec, to_spec
from evaltrail.engine.project import specs
from evaltrail.engine.project.chunking import chunks
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.revisions import At, position_at
from evaltrail.engine.project.run_refs import RunRef, find_run
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.queries import cases, suite_files, suites

if TYPE_CHECKING:
    from evaltrail.engine.converting.report import Conversion
    from evaltrail.engine.suitefile.applying import ApplyPreview
    from evaltrail.engine.suitefile.saving import Saved
    from evaltrail.engine.suitefile.status import FileStatus


@dataclass(frozen=True)
class SuiteView:
    """A suite's settings as specs, with the number of its cases."""

    id: str
    name: str
    archived: bool
    case_count: int
    columns: list[specs.ColumnSpec]
    sources: list[specs.SourceSpec]
    connections: list[specs.ConnectionSpec]
    targets: list[specs.TargetSpec]
    evaluators: list[specs.EvaluatorSpec]
    gate: specs.GateSpec
    output: specs.OutputSpec
    judge: specs.JudgeSpec = field(default_factory=lambda: specs.JudgeSpec.parse({}))


class Suites:
    """Creates, reads and edits whole suites, and applies and exports suite files."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def list(self, *, archived: bool = False, at: At = None) -> builtins.list[SuiteView]:
        """Return the suites in order of name. With `archived`, include the archived ones."""
        with (log := self._project.log).reading():
            position = position_at(log, at)
            return [self._view(each, position) for each in suites.every(log, position) if archived or not each.archived]

    def get(self, name: str, *, at: At = None, texts: bool = False) -> SuiteView:
        """Return a suite by name. With `texts`, an option that names a file includes the text last read from it."""
        with (log := self._project.log).reading():
            position = position_at(log, at)
            return self._view(suites.named(log, name, position), position, texts=texts)

    def of_run(self, run: RunRef) -> SuiteView:
        """Return the suite as it was when a run started, including the text of the files that its options name."""
        with (log := self._project.log).reading():
            started = find_run(log, run).started
            return self._view(suites.of_run(log, started), started.position, texts=True)

    def target_of_run(self, run: RunRef, target: str) -> specs.TargetSpec:
        """Return one of a run's targets as its suite has it now. For a variant, return the target that was varied."""
        with (log := self._project.log).reading():
            record = find_run(log, run)
            started = record.started
            if record.copied:
                raise Refused(f"Run {started.number} was imported, so its targets are those of another project.")
            id = named(suites.of_run(log, started).targets, target, "target").id
            suite = suites.existing(log, started.suite)
            if not (part := suite.part((started.variants or {}).get(id, {"of": id})["of"])):
                raise Refused(f"The target {target!r} has been removed since run {started.number}.")
            spec: specs.TargetSpec = to_spec(suite, part)
            return spec

    def by_id(self, id: str, *, at: At = None) -> SuiteView:
        """Return a suite by its id, which stays the same when the suite is renamed."""
        with (log := self._project.log).reading():
            position = position_at(log, at)
            return self._view(suites.existing(log, id, position), position)

    def _view(self, suite: Suite, position: int, *, texts: bool = False) -> SuiteView:
        parts: dict[str, Any] = {
            section: [to_spec(suite, part, texts=texts) for part in suite.parts(section)] for section in SECTIONS
        }
        count = cases.count(self._project.log, suite.id, position)
        parts |= {"gate": gate_to_spec(suite), "output": output_to_spec(suite), "judge": judge_to_spec(suite)}
        return SuiteView(suite.id, suite.name, suite.archived, count, **parts)

    def create(self, name: str, *, message: str | None = None) -> Edit:
        """Create an empty suite."""
        with editing(self._project, "suite create", message) as editor:
            editor.change(None, ReplaceSuite(Suite(new_id(), valid_text(name))))
        return editor.result

    def rename(self, name: str, new_name: str, *, message: str | None = None) -> Edit:
        """Rename a suite."""
        return self._change("suite rename", name, RenameSuite(valid_text(new_name)), message)

    def archive(self, name: str, *, message: str | None = None) -> Edit:
        """Archive a suite, which hides it from lists and refuses edits until it is restored."""
        return self._change("suite archive", name, ArchiveSuite(), message)

    def restore(self, name: str, *, message: str | None = None) -> Edit:
        """Restore an archived suite."""
        return self._change("suite restore", name, ArchiveSuite(archived=False), message)

    def _change(self, kind: str, name: str, command: SuiteCommand, message: str | None) -> Edit:
        with editing(self._project, kind, message) as editor:
            editor.change(editor.suite(name), command)
        return editor.result

    def set_gate(
        self,
        name: str,
        gate: specs.GateSpec,
        *,
        opened: int | None = None,
        overrule: int | None = None,
        message: str | None = None,
    ) -> Edit:
        """Replace the conditions that a run must meet. `opened` and `overrule` work as in `Parts.edit`."""

        def command(suite: Suite) -> SuiteCommand:
            with within("The gate", "gate"):
                return SetGate(Binder.of(self._project.root, suite).gate(gate))

        with editing(self._project, "suite gate", message) as editor:
            change_draft(editor, name, command, opened, overrule)
        return editor.result

    def set_output(
        self,
        name: str,
        output: specs.OutputSpec,
        *,
        opened: int | None = None,
        overrule: int | None = None,
        message: str | None = None,
    ) -> Edit:
        """Set the file or table that runs append to, with paths relative to the project. An empty spec turns it off."""
        with editing(self._project, "suite output", message) as editor:
            change_draft(editor, name, lambda _: SetOutput(stored_output(output)), opened, overrule)
        return editor.result

    def set_judge(
        self,
        name: str,
        judge: specs.JudgeSpec,
        *,
        opened: int | None = None,
        overrule: int | None = None,
        message: str | None = None,
    ) -> Edit:
        """Set the defaults of the evaluators and checks that ask a chat model. An empty spec removes them."""
        stored = specs.JudgeSpec.parse(judge.model_dump()).written() or None
        with editing(self._project, "suite judge", message) as editor:
            change_draft(editor, name, lambda _: SetJudge(stored), opened, overrule)
        return editor.result

    def apply(
        self, file: str | PathLike[str], *, force: bool = False, dry_run: bool = False, message: str | None = None
    ) -> Edit:
        """Apply a suite file's changes to its suite, and sync the sources, as one operation."""
        from evaltrail.engine.suitefile.applying import apply_file

        path = self._project.here / expanduser(file)
        return apply_file(self._project, path, force=force, dry_run=dry_run, message=message)

    def preview_apply(self, file: str | PathLike[str], *, force: bool = False, full: bool = False) -> ApplyPreview:
        """Return what `apply` would change. If very many cases change, only a few are listed, unless `full` is set."""
        from evaltrail.engine.suitefile.applying import preview_file

        return preview_file(self._project, self._project.here / expanduser(file), force=force, full=full)

    def convert(
        self,
        config: str | PathLike[str] | None = None,
        output: str | PathLike[str] = "suite.yaml",
        *,
        name: str | None = None,
        force: bool = False,
    ) -> Conversion:
        """Write a suite file from a promptfoo configuration, by default the folder's own. The file is not applied.

        Check the result's `unconverted`, since the file is written even if it lacks something.
        """
        from evaltrail.engine.converting.converting import convert

        named = None if config is None else fspath(config)
        return convert(self._project, named, fspath(output), name and valid_text(name), force=force)

    def file_status(self, name: str) -> FileStatus | None:
        """Compare a suite with the file that it was last applied from. Return None if it has no such file."""
        from evaltrail.engine.suitefile.status import file_status

        with (log := self._project.log).reading():
            return file_status(self._project, suites.named(log, name))

    def save(self, name: str, *, dry_run: bool = False, message: str | None = None) -> Saved:
        """Write the suite's edits into its file, and leave every other line as it is.

        Raises Conflict if the file has a change that isn't applied, and Refused if it can't hold an edit.
        """
        from evaltrail.engine.suitefile.saving import save_suite

        return save_suite(self._project, name, dry_run=dry_run, message=message)

    def detach(self, name: str, *, message: str | None = None) -> Edit:
        """Make a suite forget its file, as if none had been applied. Its settings and cases stay, as does the file."""
        with editing(self._project, operation_kinds.SUITE_DETACH, message) as editor:
            if suite_files.path_of(editor.log, suite := editor.suite(name)):
                editor.change(suite, ReplaceSuite(replace(suite, base=None)))
                for ids in chunks(cases.bases(editor.log, suite.id)):
                    editor.append([CaseBaseRecorded(id, suite.id, None) for id in ids])
        return editor.result

    def reread_prompts(self, name: str, *, message: str | None = None) -> Edit:
        """Read the files of the suite's `$file` options again, as a run does, and record any change as an edit."""
        from evaltrail.engine.suitefile.prompt_files import with_file_texts

        with editing(self._project, operation_kinds.SOURCE_SYNC, message) as editor:
            suite = editor.suite(name)
            binder = Binder.of(self._project.root, suite)
            editor.change(suite, ReplaceSuite(with_file_texts(binder, suite)))
            editor.warnings += binder.warnings
        return editor.result

    def schema(self) -> dict[str, Json]:
        """Return the JSON Schema of a suite file."""
        from evaltrail.engine.suitefile.schema import suite_schema

        return suite_schema()

    def export(self, name: str, file: str | PathLike[str], *, at: At = None) -> None:
        """Write a suite file, as JSON or YAML by its extension. Cases that come from a source are left out."""
        from evaltrail.engine.suitefile.exporting import export_suite

        with (log := self._project.log).reading():
            position = position_at(log, at)
            export_suite(self._project, suites.named(log, name, position), position, fspath(file))

    def export_of_run(self, run: RunRef, file: str | PathLike[str]) -> None:
        """Write a suite file of the suite as it was when a run started. Cases that come from a source are left out."""
        from evaltrail.engine.suitefile.exporting import export_suite

        with (log := self._project.log).reading():
            started = find_run(log, run).started
            export_suite(self._project, suites.of_run(log, started), started.position, fspath(file))
