"""The commands that add, edit or remove one case, and `decide`, which turns them into events."""

from typing import NamedTuple

from evaltrail.domain.commands.suite_commands import check_not_archived
from evaltrail.domain.commands.validation import check_case, check_checks
from evaltrail.domain.errors import Refused
from evaltrail.domain.events.cases import CaseAdded, CaseEdited, CaseEvent, CaseRemoved
from evaltrail.domain.suite.merge import same_case
from evaltrail.domain.suite.model import Case, Suite
from evaltrail.domain.text.jsontext import same
from evaltrail.domain.values.typed import quoted


class CaseState(NamedTuple):
    suite: Suite
    case: Case | None = None
    name_taken: bool = False
    """True if another case already has the name that the command asks for."""


class SaveCase(NamedTuple):
    """A command that adds `case` to a suite, or edits the existing case with the same id."""

    case: Case
    syncing: bool = False
    """True if the case is saved by a sync of its source. Nothing else may change a case that comes from a source."""
    is_base: bool = False
    """True if the case is just as its suite file has it."""


class RemoveCase(NamedTuple):
    syncing: bool = False


def decide(state: CaseState, command: SaveCase | RemoveCase) -> list[CaseEvent]:
    suite, old = state.suite, state.case
    check_not_archived(suite)
    if old and old.source and not command.syncing:
        source = suite.names().get(old.source)
        hint = "Change it there, then sync the source."
        raise Refused(f"The case {quoted(old.name)} comes from the source {source!r}, so it is read-only.", hint)
    if isinstance(command, RemoveCase):
        return [CaseRemoved(old.id, suite.id)] if old else []
    case = command.case
    if old and (old.source, old.key) == (case.source, case.key) and same_case(old.settings(), case.settings()):
        return []
    if state.name_taken:
        raise Refused(f"The case {quoted(case.name)} already exists.", "Choose another name.", field="name")
    check_case(suite, case)
    if case.checks and not (old and same(old.checks, case.checks)):
        check_checks(suite, case)
    return [(CaseEdited if old else CaseAdded).of(case, is_base=command.is_base)]
