"""Decides which tests stay in their files as sources, and writes the others as the suite's own cases."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.registry import evaluator_kind
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.converting.names import slug, unique
from evaltrail.engine.converting.tests import Group
from evaltrail.engine.project.specs import PromptfooSpec
from evaltrail.engine.sources.formats.reading import Reading
from evaltrail.engine.sources.promptfoo.assertion import Check
from evaltrail.engine.sources.promptfoo.cases import ConvertedCase
from evaltrail.engine.sources.promptfoo.records import read_cases


def as_source(group: Group, defaults: Json, folder: Path, root: Path, base: Path, taken: Collection[str]) -> Json:
    """Return a source that gives exactly a group's cases, or None if a source would give others.

    A source doesn't know the suite's targets and judges, which a few assertions and variables need.
    """
    if not group.file or not group.cases:
        return None
    spec = PromptfooSpec.parse({"folder": os.path.relpath(folder, group.file.parent), "defaults": defaults})
    try:
        theirs = [case for _, case in read_cases(Reading(group.file, group.file.name), spec, root, base)]
    except Refused:
        return None
    if [*map(_content, theirs)] != [*map(_content, group.cases)]:
        return None
    source = {"name": unique(slug(group.file.stem) or "tests", taken), "path": os.path.relpath(group.file, base)}
    runs_code = any(_runs_code(check) for case in theirs for check in case.all_checks)
    return source | {"promptfoo": spec.written()} | ({"run_code": True} if runs_code else {})


def adds_description(group: Group) -> bool:
    """True if a source would give a case the column `description`, which its test has no variable for."""
    return any(case.description and "description" not in case.values for case in group.cases)


def _content(case: ConvertedCase) -> Json:
    # The step `text` does nothing to an output that is text.
    checks = [check | {"transform": check.get("transform", "text")} for check in case.all_checks]
    return [case.values, checks]


def _runs_code(check: Check) -> bool:
    return bool(evaluator_kind(check["kind"]).path_options) or check.get("transform", "text") != "text"


def file_columns(listed: Sequence[ConvertedCase], sourced: Sequence[ConvertedCase], root: Path, read: str) -> list[str]:
    """Return the columns whose values are all files in the project. `read` is the text of all checks and evaluators."""
    names = dict.fromkeys(name for case in listed for name in case.files)

    def is_file(case: ConvertedCase, name: str) -> bool:
        return name in case.files and case.files[name].resolve().is_relative_to(root)

    return [
        name
        for name in names
        if all(is_file(case, name) for case in listed if name in case.values)
        and not any(name in case.values for case in sourced)
        and f"case.{name}" not in read  # A judge's parameter takes a text, and not a file.
    ]


def written_cases(cases: Sequence[ConvertedCase], files: Collection[str], base: Path) -> Iterator[Json]:
    taken: set[str] = set()
    for number, case in enumerate(cases, 1):
        name = " ".join((case.description or "").split()) or (None if case.values else f"test {number}")
        if name:
            taken.add(name := unique(name, taken, " "))
        values = {
            key: os.path.relpath(case.files[key], base) if key in files else value for key, value in case.values.items()
        }
        written = {"name": name, "values": values, "checks": [*map(short_form, case.all_checks)]}
        yield {key: value for key, value in written.items() if value}


def short_form(check: Check) -> Json:
    """Write a check as `KIND: VALUE` if it has its kind's main parameter."""
    kind, options = evaluator_kind(check["kind"]), dict(check.get("options", {}))
    others = {key: value for key, value in check.items() if key not in ("kind", "options")}
    if options and kind.are_options(options) and kind.main_parameter() not in options:
        return {kind.kind: options} | others
    if (
        (main := kind.main_parameter()) not in options
        or kind.are_options(options[main])
        or (kind.kind == "python" and "code" in options)
    ):
        return check
    return {kind.kind: options.pop(main)} | ({"options": options} if options else {}) | others
