"""Checks that the names in a target's Jinja templates, which are stored as written, stand for the right columns."""

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.model import Suite, Target
from evaltrail.domain.suite.paths import column_ids
from evaltrail.engine.calls.targets.base import TargetKind
from evaltrail.engine.calls.targets.prompts.options import PromptedKind
from evaltrail.engine.calls.targets.registry import check_target, stored_target_kind


def check_names(options: TargetKind, target: Target, suite: Suite) -> None:
    """Refuse a template that reads a name which nothing gives a value."""
    if isinstance(options, PromptedKind):
        options.template_paths(target, suite.columns)


def check_columns_kept(target: Target, before: Suite, after: Suite) -> None:
    """Refuse a change to the columns after which a template's name would stand for another column, or for none."""
    if target.options.get("syntax") != "jinja" or not issubclass(stored_target_kind(target.kind), PromptedKind):
        return
    try:
        options = check_target(target)
        assert isinstance(options, PromptedKind)
        paths = options.template_paths(target, before.columns)
    except Refused:  # It can't run as it is, as when a text in it has been redacted, and this change is not at fault.
        return
    ids = column_ids(after.columns)
    for name, path in paths.items():
        if path.column and ids.get(name) != path.column:
            column = before.columns_by_id()[path.column]
            message = f"The column {column.name!r} is used by target {target.name!r}, whose template calls it {name!r}."
            raise Refused(message, "Change that template first.")
