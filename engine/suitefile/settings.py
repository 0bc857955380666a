"""Merges a suite file's settings into the stored suite, first matching the file's names to the suite's ids."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.scoring.kinds import is_file
from evaltrail.domain.suite.merge import Merge
from evaltrail.domain.suite.model import SECTIONS, Column, Part, Section, Suite, settings_of
from evaltrail.domain.text.jsontext import Json, same
from evaltrail.engine.editing.binding import Binder, map_options, with_old_names
from evaltrail.engine.editing.output_setting import stored_output
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.specs import ColumnSpec
from evaltrail.engine.suitefile.document import Document


@dataclass(frozen=True)
class MergedSettings:
    suite: Suite
    """The merged suite, whose `base` holds the file's settings for the next merge. `$file` options have no text yet."""
    from_file: Suite
    merge: Merge
    warnings: list[str]


def merge_settings(root: Path, document: Document, inferred: Mapping[str, str], stored: Suite | None) -> MergedSettings:
    """Merge the file into the stored suite. `inferred` has the types of columns that the file doesn't declare."""
    ours = without_texts(stored) if stored else Suite(new_id(), document.head.name)
    base = Suite.from_settings(ours.id, ours.base) if ours.base else Suite(ours.id, ours.name)
    columns = [*document.parts["columns"], *(ColumnSpec(name=name, type=type) for name, type in inferred.items())]
    parts: dict[Section, list[Json]] = {**document.parts, "columns": columns}

    bind = partial(_bind_file, root, document, parts, ours=ours, base=base)
    # A fresh export calls parts by today's names, and an older file by those that they had when it was applied.
    try:
        theirs, warnings = bind(name_sources=(ours, base))
        exported = all(_is_unchanged(part, ours) for part in theirs.all_parts())
    except Refused:
        exported = False
    if not exported:
        theirs, warnings = bind(name_sources=(base, ours))

    merge = Merge()
    start = _merge_base(document, base, ours, theirs, inferred)
    merged = merge.suite(start.settings(), ours.settings(), theirs.settings())
    undeclared = {column.id for column in theirs.columns if column.name in inferred}
    merge.kept = [place for place in merge.kept if place[-1] != "field" and undeclared.isdisjoint(place)]
    return MergedSettings(Suite.from_settings(ours.id, merged, theirs.settings()), theirs, merge, warnings)


def _is_unchanged(part: Part, suite: Suite) -> bool:
    stored = suite.part(part.id)
    return stored is not None and same(settings_of(stored), settings_of(part))


def without_texts(suite: Suite) -> Suite:
    """Drop the loaded text from `$file` options, leaving only the paths, so that they compare with the suite file's."""

    def strip_text(_kind: object, options: dict[str, Json]) -> dict[str, Json]:
        return {name: {"$file": value["$file"]} if is_file(value) else value for name, value in options.items()}

    for part in suite.all_parts():
        suite = suite.with_part(map_options(part, strip_text))
    return suite


def _assign_ids(section: Section, names: list[str], name_sources: tuple[Suite, ...]) -> dict[str, str]:
    ids: dict[str, str] = {}
    for suite in name_sources:
        for part in with_old_names(suite.columns) if section == "columns" else suite.parts(section):
            if part.name in names and part.name not in ids and part.id not in ids.values():
                ids[part.name] = part.id
    return {name: ids.get(name) or new_id() for name in names}


def _bind_file(
    root: Path,
    document: Document,
    parts: Mapping[Section, list[Json]],
    *,
    ours: Suite,
    base: Suite,
    name_sources: tuple[Suite, ...],
) -> tuple[Suite, list[str]]:
    ids = {section: _assign_ids(section, [spec.name for spec in parts[section]], name_sources) for section in SECTIONS}

    def unlisted(section: Section) -> dict[str, str]:
        """Map name to id for the suite's targets, columns or evaluators that the last applied file didn't list."""
        return {part.name: part.id for part in ours.parts(section) if base.part(part.id) is None}

    binder = Binder(root, [], unlisted("targets") | ids["targets"], unlisted("evaluators") | ids["evaluators"])
    suite = Suite(ours.id, document.head.name)
    for section in SECTIONS:
        for spec in parts[section]:
            with within(f"{section[:-1].capitalize()} {spec.name!r}", f"{section}.{spec.name}"):
                suite = suite.with_part(binder.part(ids[section][spec.name], spec))
        if section == "columns":
            others = unlisted("columns").keys() - ids["columns"].keys()
            binder.columns = with_old_names([*suite.columns, *(each for each in ours.columns if each.name in others)])
    suite = replace(suite, output=stored_output(document.output), judge=document.head.judge.written() or None)
    with within("The gate", "gate"):
        return replace(suite, gate=binder.gate(document.head.gate)), binder.warnings


def _merge_base(document: Document, base: Suite, ours: Suite, theirs: Suite, inferred: Mapping[str, str]) -> Suite:
    """Return the three-way merge's common ancestor. On a first apply, it is built so that the file's settings win."""
    if ours.base is None:
        for part in ours.all_parts():
            base = base.with_part(part) if theirs.part(part.id) else base
        base = replace(base, gate=ours.gate) if document.mentions("gate") else base
        base = replace(base, output=ours.output) if document.mentions("output") else base
        base = replace(base, judge=ours.judge) if document.mentions("judge") else base
    for column in theirs.columns:
        mine, old = ours.part(column.id), base.part(column.id)
        # A type that somebody chose outranks one that was only inferred.
        if column.name in inferred and isinstance(mine, Column) and (ours.base is None or old != mine):
            base = base.with_part(column)
    return base
