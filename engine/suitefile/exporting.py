"""Implements `suite export`, which writes a suite as a YAML or JSON suite file."""

from functools import partial
from pathlib import Path

from evaltrail.domain.commands.validation import SUITE_FILE_ENDINGS
from evaltrail.domain.errors import Refused
from evaltrail.domain.history.redacted_cases import ERASED
from evaltrail.domain.scoring.kinds import option_values
from evaltrail.domain.suite.imported_ids import is_copy
from evaltrail.domain.suite.model import SECTIONS, Column, Part, Suite
from evaltrail.domain.suite.turns import map_turn_checks
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import encode, map_files, plain
from evaltrail.engine.editing.binding import Binder, map_options
from evaltrail.engine.editing.conversations import turn_fields
from evaltrail.engine.editing.locations import rebase_checks, rebase_path, rebase_spec
from evaltrail.engine.editing.to_spec import gate_to_spec, judge_to_spec, output_to_spec, to_spec
from evaltrail.engine.project.file_access import atomic_write, output_path
from evaltrail.engine.project.own_files import refuse_own_files
from evaltrail.engine.project.project import Project
from evaltrail.engine.results.case_view import CaseView
from evaltrail.engine.suitefile.check_text import json_as_yaml
from evaltrail.engine.suitefile.yaml_writing import as_yaml
from evaltrail.eventstore.projections.base import NOW
from evaltrail.eventstore.queries import cases, suites


def export_suite(project: Project, suite: Suite, position: int, named: str) -> None:
    file = output_path(project.here, named)
    if not file.name.lower().endswith(SUITE_FILE_ENDINGS):
        raise Refused(f"{file.name} is not the name of a suite file.", "End it in .yaml, .yml or .json.")
    refuse_own_files(project, suite, suites.existing(project.log, suite.id), file)
    if position != NOW:
        suite = _inline_changed_files(project.root, suite)
    written = _to_document(project, suite, position, file.parent.resolve())
    is_json = file.suffix.lower() == ".json"
    with atomic_write(file) as draft:
        draft.write_text(f"{json_as_yaml(written, 2)}\n" if is_json else as_yaml(written), "utf-8")


def _inline_changed_files(root: Path, suite: Suite) -> Suite:
    """Replace `$file` options with their stored text, in each target or evaluator whose files changed or are gone."""
    binder = Binder.of(root, suite)

    def files_unchanged(part: Part) -> bool:
        try:
            # The paths in an imported run's suite are another project's, so they are never opened.
            return not is_copy(suite.id) and binder.with_files(part) == part
        except Refused:
            return False

    for part in list(suite.all_parts()):
        if not files_unchanged(part):
            suite = suite.with_part(map_options(part, lambda _, options: option_values(options)))
    return suite


def part_entry(suite: Suite, part: Part, root: Path, folder: Path) -> Json:
    """Return a target, column, etc. as a suite file in `folder` lists it. A column's entry lacks its name."""
    written = rebase_spec(to_spec(suite, part), root, folder).written()
    if not isinstance(part, Column):
        return written
    del written["name"]
    return written if written.keys() - {"type"} else written.get("type", "string")


def settings_entries(suite: Suite, root: Path, folder: Path) -> dict[str, Json]:
    """Return every key of a suite file in `folder` but `cases`, including those that would be empty."""
    parts = {section: [part_entry(suite, part, root, folder) for part in suite.parts(section)] for section in SECTIONS}
    columns = dict(zip((column.name for column in suite.columns), parts["columns"], strict=True))
    output = rebase_spec(output_to_spec(suite), root, folder).written()
    whole: dict[str, Json] = {"name": suite.name, "judge": judge_to_spec(suite).written()}
    return whole | {**parts} | {"columns": columns, "gate": gate_to_spec(suite).written(), "output": output}


def _to_document(project: Project, suite: Suite, position: int, folder: Path) -> dict[str, Json]:
    own = (case for case in cases.every(project.log, suite.id, position) if case.source is None)
    own = (case for case in own if case.name != ERASED or case.values)
    turns = turn_fields(to_spec(suite, target) for target in suite.targets)
    listed = [case_entry(suite, CaseView.of(suite, case), turns, project.root, folder) for case in own]
    # The cases come last, since there may be thousands.
    whole = settings_entries(suite, project.root, folder) | {"cases": listed}
    return {key: value for key, value in whole.items() if value}


def case_entry(suite: Suite, case: CaseView, turns: set[str], root: Path, folder: Path) -> Json:
    read = map_files(case.values, lambda file: rebase_path(file.path, root, folder))
    # Only a json column needs tags, to tell a date from its text.
    tagged = {column.name for column in suite.columns if "json" in column.type}
    values = {name: encode(value) if name in tagged else plain(value) for name, value in read.items()}
    rebased = partial(rebase_checks, start=root, end=folder)
    values = map_turn_checks(values, turns, rebased)
    optional = {"must_pass": case.must_pass, "checks": rebased(case.checks)}
    return {"name": case.name, "values": values} | {key: value for key, value in optional.items() if value}
