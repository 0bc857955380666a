"""The files that a suite's `$file` options read, which usually hold prompts."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from evaltrail.domain.errors import within
from evaltrail.domain.scoring.kinds import is_file
from evaltrail.domain.suite.model import Evaluator, Suite, Target, section_of
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.editing.binding import Binder
from evaltrail.engine.editing.to_spec import to_spec
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import suite_files


class OptionPlace(NamedTuple):
    part: str
    """The id of the target or evaluator that has the option."""
    target: str | None
    """For an evaluator's per-target option, the target's id."""
    name: str


def options_of(suite: Suite) -> Iterator[tuple[OptionPlace, Json]]:
    parts: list[Target | Evaluator] = [*suite.targets, *suite.evaluators]
    for part in parts:
        yield from ((OptionPlace(part.id, None, name), value) for name, value in part.options.items())
        for target, own in part.per_target.items() if isinstance(part, Evaluator) else ():
            yield from ((OptionPlace(part.id, target, name), value) for name, value in own.get("options", {}).items())


def file_options(suite: Suite) -> dict[OptionPlace, Json]:
    return {place: value for place, value in options_of(suite) if is_file(value)}


def with_option(suite: Suite, place: OptionPlace, value: Json) -> Suite:
    part = suite.part(place.part)
    assert isinstance(part, Target | Evaluator)
    if place.target is None:
        return suite.with_part(replace(part, options=part.options | {place.name: value}))
    assert isinstance(part, Evaluator)
    own = part.per_target[place.target]
    own = own | {"options": own["options"] | {place.name: value}}
    return suite.with_part(replace(part, per_target=part.per_target | {place.target: own}))


def written_text(suite: Suite, place: OptionPlace) -> str:
    """Return the stored text of a `$file` option as its file would have it, with names in place of ids."""
    part = suite.part(place.part)
    assert part
    spec = to_spec(suite, part, texts=True)
    holder = spec.per_target[suite.names()[place.target]] if place.target else spec
    return str(holder.options[place.name]["text"])


def with_file_texts(binder: Binder, suite: Suite) -> Suite:
    """Return the suite with the text that each `$file` option's file has now."""
    for part in suite.all_parts():
        section = section_of(part)
        with within(f"{section[:-1].capitalize()} {part.name!r}", f"{section}.{part.name}"):
            suite = suite.with_part(binder.with_files(part))
    return suite


class PromptChanges(NamedTuple):
    changed: list[str]
    """The paths of the files that have changed since the suite last read them."""
    reverted: dict[OptionPlace, str]
    """The paths of the files whose text the suite has read and then undone, by option."""


def prompt_changes(log: Log, root: Path, suite: Suite) -> PromptChanges:
    """Compare the texts that the suite has stored with their files. Raises Refused if a file can't be used."""
    stored = file_options(suite)
    on_disk = file_options(with_file_texts(Binder.of(root, suite), suite)) if stored else {}
    changed, reverted = [], {}
    for place, option in on_disk.items():
        if option == stored[place]:
            continue
        if option == last_read(log, suite, place):
            reverted[place] = option["$file"]
        else:
            changed.append(option["$file"])
    return PromptChanges(list(dict.fromkeys(changed)), reverted)


def last_read(log: Log, suite: Suite, place: OptionPlace) -> Json:
    """Return a `$file` option as it was when it last took a new text from its file, or None if it never did."""
    newer = None
    for version, kind in suite_files.versions(log, suite.id):
        option = file_options(version).get(place)
        if newer and newer != option:
            return newer
        newer = None if kind in (operation_kinds.UNDO, operation_kinds.REDO) else option
    return newer
