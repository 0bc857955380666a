"""The methods that `Workspace.columns`, `.sources`, `.connections`, `.targets` and `.evaluators` share."""

from __future__ import annotations

import builtins
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from evaltrail.domain.commands.suite_commands import ConfigurePart, MovePart, RemovePart, SuiteCommand
from evaltrail.domain.errors import Refused, within
from evaltrail.domain.suite.model import Part, Section, Suite, named
from evaltrail.engine.editing.binding import Binder
from evaltrail.engine.editing.drafts import change_draft
from evaltrail.engine.editing.editor import Edit, Editor, editing
from evaltrail.engine.editing.normalizing import reread_cases
from evaltrail.engine.editing.to_spec import to_spec
from evaltrail.engine.editing.warnings import connection_warnings
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.revisions import At, position_at
from evaltrail.engine.project.specs import NamedSpec
from evaltrail.eventstore.queries import cases, suites

S = TypeVar("S", bound=NamedSpec)

_CODE_KEYS = ['"function":', '"code":', '"transform":']
"""What stands in the JSON of a check whose code may read columns by name."""


class Parts(Generic[S]):
    """Reads and edits one section of a suite, such as its columns or its targets.

    File paths in a spec are relative to the project. A refusal's `field` names the setting at fault within the spec.
    """

    def __init__(self, project: Project, section: Section) -> None:
        self._project = project
        self._section = section
        self._noun = section[:-1]

    def list(self, suite: str, *, at: At = None, texts: bool = False) -> builtins.list[S]:
        """Return each target, column, etc. as a spec. With `texts`, `$file` options include their stored text."""
        found = self._suite(suite, at)
        return [to_spec(found, part, texts=texts) for part in found.parts(self._section)]

    def get(self, suite: str, name: str, *, at: At = None) -> S:
        """Return the spec of the suite's column, source, connection, target or evaluator with this name."""
        found = self._suite(suite, at)
        spec: S = to_spec(found, self._named(found, name))
        return spec

    def add(self, suite: str, spec: S, *, message: str | None = None) -> Edit:
        """Add a column, source, connection, target or evaluator to the suite."""
        with self._fields_within(spec), editing(self._project, f"{self._noun} add", message) as editor:
            found = editor.suite(suite)
            editor.change(found, self._configure(editor, found, new_id(), spec))
        return editor.result

    def edit(
        self,
        suite: str,
        name: str,
        spec: S,
        *,
        opened: int | None = None,
        overrule: int | None = None,
        message: str | None = None,
    ) -> Edit:
        """Replace all settings of a column, connection, target or evaluator, including its name.

        `opened` is the latest operation when the user began editing. Later changes are kept, and one that clashes with
        this edit raises `Conflict`, unless it was made by the operation `overrule` or an earlier one.
        """
        with self._fields_within(spec), editing(self._project, f"{self._noun} edit", message) as editor:

            def command(found: Suite) -> SuiteCommand:
                return self._configure(editor, found, self._named(found, name).id, spec)

            before = editor.suite(suite)
            change_draft(editor, suite, command, opened, overrule)
            reread_cases(self._project, editor, before, editor.suite(suite), rehash=False)
        return editor.result

    def move(self, suite: str, name: str, place: int, *, message: str | None = None) -> Edit:
        """Move a target, column, etc. to position `place` in the suite's list of them, counting from 1."""
        with editing(self._project, f"{self._noun} move", message) as editor:
            found = editor.suite(suite)
            editor.change(found, MovePart(self._named(found, name), place))
        return editor.result

    def remove(self, suite: str, name: str, *, message: str | None = None) -> Edit:
        """Remove a column, source, connection, target or evaluator from the suite."""
        with editing(self._project, f"{self._noun} remove", message) as editor:
            found = editor.suite(suite)
            editor.change(found, RemovePart(self._named(found, name).id))
        return editor.result

    def _suite(self, name: str, at: At) -> Suite:
        with (log := self._project.log).reading():
            return suites.named(log, name, position_at(log, at))

    def _named(self, suite: Suite, name: str) -> Part:
        return named(suite.parts(self._section), name, self._noun)

    def _configure(self, editor: Editor, suite: Suite, id: str, spec: S) -> SuiteCommand:
        binder = Binder.of(self._project.root, suite)
        with within(f"{self._noun.capitalize()} {spec.name!r}"):
            part = binder.with_files(binder.part(id, spec))
        editor.warnings += [*binder.warnings, *connection_warnings(suite, part)]
        is_column = self._section == "columns"
        return ConfigurePart(part, is_column and cases.has_checks(editor.log, suite.id, texts=_CODE_KEYS))

    @contextmanager
    def _fields_within(self, spec: S) -> Iterator[None]:
        """Make the `field` of a refusal from the block relative to the spec, rather than to the suite."""
        try:
            yield
        except Refused as error:
            error.field = error.field and error.field.removeprefix(f"{self._section}.{spec.name}.")
            raise
