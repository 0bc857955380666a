"""Turns a drafted suite into a file with comments, and writes it without replacing anything."""

import os
import shlex
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from evaltrail.domain.errors import Refused, Unfinished
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.secrets import Secrets
from evaltrail.domain.text.wording import counted
from evaltrail.engine.api.starter.interview import Draft, Interview
from evaltrail.engine.api.starter.questions import Ask, Question
from evaltrail.engine.api.starter.survey import Survey, survey_folder
from evaltrail.engine.api.workspace import Workspace
from evaltrail.engine.project.file_access import output_path, resolve_output_file
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.variables import secret_values
from evaltrail.engine.suitefile.yaml_writing import as_yaml

_TRIAL_RUN = 20
"""With more cases than this, the first run of a target that may cost money takes a sample."""
_GATE = "# A run fails if any case does. To allow some failures:\n# gate: {min_pass_rate: 0.9}\n"


@dataclass(frozen=True)
class FirstSuite:
    suite: str
    file: str
    files: dict[str, str]
    """The text of each file to write, the suite file's first."""
    summary: str
    notes: list[str]
    run_options: list[str]

    def command(self, program: str = "evaltrail") -> str:
        """Return the command that runs the suite."""
        return f"{program} {shlex.join(['run', 'start', self.file, *self.run_options])}"


class Starter:
    """Looks at a workspace's folder once, and then drafts and writes a first suite there."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._environ = Project(workspace.root, search=False).environ()
        self.survey: Survey = survey_folder(workspace.folder, self._environ)

    def convert_command(self, program: str = "evaltrail") -> str | None:
        """Return the command that converts the folder's promptfoo configuration, if it has one."""
        if not (config := self.survey.promptfoo):
            return None
        file = "converted.yaml" if os.path.lexists(self._workspace.folder / "suite.yaml") else "suite.yaml"
        return f"{program} {shlex.join(['convert', config, '-o', file])}"

    def plan(self, ask: Ask) -> FirstSuite:
        """Ask the questions, and return what would be written. A refusal's `field` is the key of a question."""
        workspace, secrets = self._workspace, Secrets(secret_values(self._environ, ()))

        def ask_safely(question: Question) -> str | None:
            if (answer := ask(question)) and secrets.mask(answer) != answer:
                hint = "Write {env.NAME} in a URL, and elsewhere give the variable's name."
                raise Refused("That holds the value of a secret, which must not be written.", hint, field=question.key)
            return answer

        names = [suite.name for suite in workspace.suites.list(archived=True)]
        draft = Interview(workspace.folder, self.survey, self._environ, ask_safely).draft(names)
        options = draft.target.get("options", {})
        subject = options.get("function") or options.get("model") or options.get("url") or "the saved answers"
        where = f" from {draft.source['path']}" if draft.source else ""
        may_cost = draft.target["kind"] != "recorded" and not draft.other_files
        return FirstSuite(
            suite=draft.name,
            file=draft.file,
            files={draft.file: _suite_text(draft, workspace.folder)} | draft.other_files,
            summary=f"It tests {subject} on {counted(draft.case_count, 'case')}{where}.",
            notes=draft.notes,
            run_options=["--sample", str(_TRIAL_RUN)] if may_cost and draft.case_count > _TRIAL_RUN else [],
        )

    def write(self, planned: FirstSuite) -> FirstSuite:
        """Write the files, and add the suite's warnings to the notes. If it can't be applied, no file is left."""
        with ExitStack() as undo:
            for name, text in planned.files.items():
                _create(output_path(self._workspace.folder, name), name, text, undo)
            edit = self._workspace.suites.apply(planned.file, dry_run=True)
            undo.pop_all()
        return replace(planned, notes=[*planned.notes, *edit.warnings])


def _create(file: Path, shown: str, text: str, undo: ExitStack) -> None:
    resolve_output_file(file)
    try:
        with file.open("x", encoding="utf-8") as opened:
            undo.callback(file.unlink)
            opened.write(text)
    except FileExistsError:
        raise Refused(f"{shown} exists, and is left as it is.", "Move it, or give other answers.") from None
    except OSError as error:
        raise Unfinished(f"{shown} could not be written: {error.strerror}.") from None


def _suite_text(draft: Draft, folder: Path) -> str:
    home = output_path(folder, draft.file).parent.resolve()

    def rebased(value: Json, key: str = "") -> Json:
        """Make paths relative to the suite file."""
        if isinstance(value, dict):
            return {name: each if name in ("body", "inputs") else rebased(each, name) for name, each in value.items()}
        return os.path.relpath(folder / value, home) if key in ("path", "$file", "function") else value

    sections: list[tuple[str, str, list[Json]]] = [
        ("sources", "Each row of this file is a case.", [rebased(draft.source)]),
        ("cases", "The examples to test. For many, keep them in a CSV file and name it under `sources`.", draft.cases),
        ("connections", "The endpoint that serves the model. Its key stays in the environment.", [draft.connection]),
        ("targets", "What is tested. Add a second target to compare the two.", [rebased(draft.target)]),
        ("evaluators", "How each output is scored. `evaltrail evaluator kinds` lists more.", [draft.evaluator]),
    ]
    parts = [f"# {comment}\n{as_yaml({key: items})}" for key, comment, items in sections if any(items)]
    return "\n".join([as_yaml({"name": draft.name}), *parts, _GATE])
