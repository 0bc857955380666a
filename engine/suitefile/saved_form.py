"""Decides what `suite save` does with the settings that a suite file can't hold as they are."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from evaltrail.domain.commands.suite_commands import ReplaceSuite
from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.file_parts import can_hold, file_path
from evaltrail.domain.suite.model import Case, Connection, Evaluator, Suite, Target, settings_of
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.secrets import SHORTEST_SECRET, is_secret_name
from evaltrail.engine.editing.binding import Binder
from evaltrail.engine.editing.checks import bind_checks, written_checks
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.editing.to_spec import to_spec
from evaltrail.engine.editing.warnings import key_warnings
from evaltrail.engine.project.project import Project
from evaltrail.engine.suitefile.comparing import FileContent
from evaltrail.engine.suitefile.prompt_files import (
    OptionPlace,
    file_options,
    last_read,
    options_of,
    prompt_changes,
    with_option,
    written_text,
)
from evaltrail.engine.suitefile.settings import without_texts
from evaltrail.eventstore.queries import suites

_HAS_KEY = "Nothing was saved, so that no key gets into git."
_MAY_HOLD_KEYS = ("options", "base_url", "headers", "params", "transform")


class SavedForm:
    """A suite and its own cases as its files will describe them, which `store` makes the stored state too.

    A text that was typed in place of a `$file` option goes back into that file. An evaluator reads any new column that
    its kind reads by default, since no file can say otherwise.
    """

    def __init__(self, project: Project, suite: Suite, cases: Mapping[str, Case], in_file: FileContent) -> None:
        self._project, self._stored, self._stored_cases = project, suite, cases
        self.suite, self.cases = suite, dict(cases)
        self.prompts: dict[str, str] = {}
        """The new text of each `$file` option's file that is to be written, by its path from the project's root."""
        self.steps: list[str] = []
        """What is saved besides the differences from the suite file."""
        self.warnings: list[str] = []
        self._restore_undone_prompts()
        options = dict(options_of(suite))
        for place, option in file_options(in_file.settings).items():
            if isinstance(options.get(place), str):
                self._move_to_file(place, option["$file"], options[place])
        if suite.columns != in_file.settings.columns:
            self._use_default_columns()
        self._drop_nulls({case.id: case for case in in_file.cases})

    def _restore_undone_prompts(self) -> None:
        suite = self.suite
        for place, path in prompt_changes(self._project.log, self._project.root, suite).reverted.items():
            readers = [other for other, option in file_options(suite).items() if option["$file"] == path]
            if len({written_text(suite, other) for other in readers}) > 1:
                raise Refused(f"The options that read {path} have different texts of it.", "Redo the change of it.")
            if path not in self.prompts:
                self.steps.append(f"undid a change of {path}")
            self.prompts[path] = written_text(suite, place)

    def _move_to_file(self, place: OptionPlace, path: str, text: str) -> None:
        log, moved = self._project.log, with_option(self.suite, place, {"$file": path, "text": text})
        readers = {option["$file"] for each in suites.every(log) for option in file_options(each).values()}
        if path in self.prompts or not readers.isdisjoint({path, file_path(path)}) or path in map(file_path, readers):
            why = "other options read it"
        elif self._on_disk(moved, place) != last_read(log, self._stored, place):
            why = "it has changed since the suite read it"
        elif not can_hold(path, text):
            why = "a file wouldn't keep all of the text's characters"
        else:
            self.suite, self.prompts[path] = moved, written_text(moved, place)
            return
        self.warnings.append(f"The new text of {place.name!r} is in the suite file and not in {path}, because {why}.")

    def _on_disk(self, suite: Suite, place: OptionPlace) -> Json:
        part = suite.part(place.part)
        assert part
        with suppress(Refused):
            return file_options(suite.with_part(Binder.of(self._project.root, suite).with_files(part)))[place]
        return {}

    def _use_default_columns(self) -> None:
        suite, binder = self.suite, Binder.of(self._project.root, self.suite)
        for evaluator in suite.evaluators:
            bound = binder.part(evaluator.id, to_spec(suite, evaluator))
            if isinstance(bound, Evaluator) and bound.inputs.keys() != evaluator.inputs.keys():
                self.suite = self.suite.with_part(replace(evaluator, inputs=bound.inputs))
                self._warn_of_default(f"The evaluator {evaluator.name!r} now reads")
        for case in (case for case in self._stored_cases.values() if case.checks):
            checks = bind_checks(binder, written_checks(suite, case.checks))
            if [len(each.get("inputs", ())) for each in checks] != [
                len(each.get("inputs", ())) for each in case.checks
            ]:
                self.cases[case.id] = replace(case, checks=checks)
                self._warn_of_default("Some checks now read")

    def _drop_nulls(self, in_file: Mapping[str, Case]) -> None:
        """Remove each edited value that reads as none, such as the text `null` in a json column. A file omits it."""
        columns = self.suite.columns_by_id()
        for id, case in self.cases.items():
            listed = in_file[id].values if id in in_file else {}
            edited = (key for key, value in case.values.items() if key in columns and value != listed.get(key))
            if nulls := {key for key in edited if columns[key].read(case.values[key]) is None}:
                self.cases[id] = replace(
                    case, values={key: case.values[key] for key in case.values if key not in nulls}
                )

    def _warn_of_default(self, who: str) -> None:
        warning = f"{who} a new column by default, as the file implies."
        self.warnings += [warning] * (warning not in self.warnings)

    def store(self, editor: Editor) -> Suite:
        """Record the differences from the stored suite as an edit, if there are any."""
        suite = editor.change(self._stored, ReplaceSuite(self.suite))
        for id, case in self.cases.items():
            if case is not self._stored_cases[id]:
                editor.save_case(suite, case)
        return suite


def refuse_secrets(project: Project, in_file: Suite, suite: Suite, texts: Iterable[tuple[str, str]]) -> None:
    """Refuse to put a key into files that are likely to be committed. `texts` has each file's old and new text."""
    for part in without_texts(suite).all_parts():
        if isinstance(part, Target | Evaluator | Connection):
            old = in_file.part(part.id)
            added = _added(settings_of(old) if old else {}, settings_of(part))
            new: dict[str, Json] = {key: added.get(key) or {} for key in _MAY_HOLD_KEYS if hasattr(part, key)}
            for warning in key_warnings(replace(part, **new)):
                raise Refused(_HAS_KEY, warning)
    secrets = {name: value for name, value in project.environ().items() if is_secret_name(name)}
    for old_text, new_text in texts:
        for name, value in secrets.items():
            if len(value) >= SHORTEST_SECRET and value in new_text and value not in old_text:
                raise Refused(_HAS_KEY, f"An edit holds the value of {name}.")


def _added(old: Json, new: Json) -> Json:
    """Return the entries of `new` that `old` lacks or has another value for, at any depth."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return {key: _added(old.get(key), value) for key, value in new.items() if value != old.get(key)}
