"""The forms of the Suites screen."""

import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from textual.suggester import SuggestFromList
from textual.widgets import Input

from evaltrail.domain.errors import Conflict, EvaltrailError, Refused
from evaltrail.domain.rules import SUITE_FILE_ENDINGS
from evaltrail.engine import Edit, SuiteView
from evaltrail.tui.suites.following import as_now
from evaltrail.tui.widgets.fields import ChecksField, Field, TextField
from evaltrail.tui.widgets.form import Form

_FORCE = "let the file win"
_MOST_SUGGESTED = 200


class NameForm(Form[Edit]):
    """Creates a suite, or renames the one that is given."""

    def __init__(self, suite: SuiteView | None = None) -> None:
        super().__init__(f"Rename {suite.name}" if suite else "New suite", "Rename" if suite else "Create")
        self._suite = suite

    def fields(self) -> Iterable[Field]:
        hint = "Its runs and history stay with it." if self._suite else "What it evaluates, such as support-bot."
        yield TextField("name", "name", self._suite.name if self._suite else "", hint=hint)

    def save(self, values: dict[str, Any]) -> Edit:
        suites, name = self.workspace.suites, values["name"].strip()
        return suites.rename(as_now(self.workspace, self._suite).name, name) if self._suite else suites.create(name)


class ApplyForm(Form[Edit]):
    def __init__(self) -> None:
        super().__init__("Apply a suite file", "Apply")

    def fields(self) -> Iterable[Field]:
        found = (file.name for file in self.workspace.folder.glob("*") if file.suffix.lower() in SUITE_FILE_ENDINGS)
        names = sorted(islice(found, _MOST_SUGGESTED))
        likely = next((name for name in names if Path(name).stem == "suite"), "")
        file = TextField("file", "file", likely, hint="YAML or JSON. Its suite is created, or brought up to date.")
        if isinstance(file.control, Input):
            file.control.suggester = SuggestFromList(names)
        yield file
        yield TextField("message", "message", placeholder="optional", hint="Why, for the history.")
        yield ChecksField("force", "conflicts", [_FORCE], hint="Where the file and the suite both changed one thing.")

    def save(self, values: dict[str, Any]) -> Edit:
        if not (typed := values["file"].strip()):
            raise Refused("Name the suite file.", field="file")
        try:
            return self.workspace.suites.apply(
                self._path(typed), force=bool(values["force"]), message=values["message"].strip() or None
            )
        except EvaltrailError as error:
            # Its `field` is a place in the file, not in this form.
            error.field = "file"
            if isinstance(error, Conflict) and "--force" in (error.hint or ""):
                error.hint = f"Make them agree, or tick “{_FORCE}”."
            raise

    def _path(self, typed: str) -> str:
        """A file that is dropped on a terminal comes quoted, and no shell is here to read a `~`."""
        return typed if os.path.exists(self.workspace.folder / typed) else os.path.expanduser(typed.strip("'\""))
