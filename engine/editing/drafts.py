"""Merges an edit of a suite with the changes that others saved while it was being drafted, or refuses a conflict."""

from collections.abc import Callable, Mapping, Sequence

from evaltrail.domain.commands.suite_commands import ReplaceSuite, SuiteCommand
from evaltrail.domain.errors import Conflict
from evaltrail.domain.suite.diff import Place
from evaltrail.domain.suite.merge import Clash, Merge
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.suite.paths import unbind
from evaltrail.domain.suite.templates import map_texts
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import listed
from evaltrail.domain.values.typed import quoted
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.project.revisions import position_at
from evaltrail.eventstore.queries import suites


def place_in_words(place: Place, names: Mapping[str, str]) -> str:
    """Describe the path of a setting for a message, such as `evaluator 'close' objectives.distance`."""
    section, *steps = place
    is_named = steps and section not in ("gate", "judge")
    owner = f"{section[:-1]} {names.get(steps.pop(0), '')!r}" if is_named else f"the {section}"
    dotted = ".".join(names.get(piece, piece) for step in steps for piece in step.split("."))
    return f"{owner} {dotted}".strip()


def value_in_words(value: Json, names: Mapping[str, str]) -> str:
    if value is None:
        return "nothing"
    return quoted(map_texts(value, lambda text: names.get(text) or unbind(text, names)), 200)


def refuse_stale(clashes: Sequence[Clash], names: Mapping[str, str]) -> None:
    if clashes:
        changed = [f"{place_in_words(each.place, names)} (now {value_in_words(each.ours, names)})" for each in clashes]
        raise Conflict(f"Somebody else changed {listed(changed)} meanwhile.", "Save again to overrule that.")


def change_draft(
    editor: Editor,
    name: str,
    command: Callable[[Suite], SuiteCommand],
    opened: int | None,
    overrule: int | None = None,
) -> None:
    """Apply a suite edit that was drafted at the operation `opened`, merging it with the operations after that.

    The edit overrides conflicting changes made up to the operation `overrule`. Any later one raises Conflict.
    """
    ours = editor.suite(name)

    def after(operation: int | None) -> Suite | None:
        return suites.by_id(editor.log, ours.id, position_at(editor.log, operation)) if operation else None

    base = after(opened) or ours
    if base == ours:
        editor.change(ours, command(ours))
        return
    draft = command(base).apply_to(base).settings()
    if overruled := after(overrule):
        base, draft = overruled, Merge().suite(base.settings(), overruled.settings(), draft)
    merge = Merge()
    merged = merge.suite(base.settings(), ours.settings(), draft)
    refuse_stale(merge.clashes, base.names() | ours.names())
    editor.change(ours, ReplaceSuite(Suite.from_settings(ours.id, merged, ours.base)))
