"""The commands that change a suite's settings, and `decide`, which validates a command and returns its events."""

from dataclasses import dataclass, replace

from evaltrail.domain.commands.validation import check_suite
from evaltrail.domain.errors import Refused
from evaltrail.domain.events.evolve import changes
from evaltrail.domain.events.suites import SuiteEvent
from evaltrail.domain.suite import model
from evaltrail.domain.suite.model import Column, Connection, Evaluator, Gate, Part, Suite, Target, section_of
from evaltrail.domain.suite.prompt_options import reads_columns_by_name
from evaltrail.domain.text.jsontext import Json, canonical


class SuiteCommand:
    def apply_to(self, suite: Suite) -> Suite:
        raise NotImplementedError


@dataclass(frozen=True)
class ReplaceSuite(SuiteCommand):
    """Creates a suite or replaces all its settings at once, as `apply` and `undo` do."""

    suite: Suite

    def apply_to(self, suite: Suite) -> Suite:
        return self.suite


@dataclass(frozen=True)
class RenameSuite(SuiteCommand):
    name: str

    def apply_to(self, suite: Suite) -> Suite:
        return replace(suite, name=self.name)


@dataclass(frozen=True)
class ArchiveSuite(SuiteCommand):
    archived: bool = True

    def apply_to(self, suite: Suite) -> Suite:
        return replace(suite, archived=self.archived)


@dataclass(frozen=True)
class ConfigurePart(SuiteCommand):
    """Adds a column, source, connection, target or evaluator to a suite, or replaces the one with the same id."""

    part: Part
    has_function_checks: bool = False
    """True if a case has a check whose function may take a column by its name."""

    def apply_to(self, suite: Suite) -> Suite:
        part, old = self.part, suite.part(self.part.id)
        if isinstance(part, Column) and isinstance(old, Column) and old.name != part.name:
            field = part.field or (old.name if self.has_function_checks or _needs_old_column_names(suite) else None)
            part = replace(part, field=None if field == part.name else field)
        if isinstance(old, Connection) and old.name != part.name:
            suite = _with_connection_renamed(suite, old.name, part.name)
        return suite.with_part(part)


def _needs_old_column_names(suite: Suite) -> bool:
    """True if a suite file, source, prompt file or function may keep using a column's old name after a rename."""
    by_name = any(each.columns is None or each.options.keys() & {"checks", "where"} for each in suite.sources)
    by_name = by_name or suite.base is not None
    has_function = any(map(model.runs_user_code, suite.targets + suite.evaluators))
    by_name = by_name or any(target.conversation for target in suite.targets)  # A turn's checks are stored as written.
    by_name = by_name or any(reads_columns_by_name(target.options) for target in suite.targets)
    return by_name or has_function or '"$file":' in canonical(suite.settings())


def _with_connection_renamed(suite: Suite, old: str, new: str) -> Suite:
    def renamed(options: dict[str, Json]) -> dict[str, Json]:
        return options | {"connection": new} if options.get("connection") == old else options

    for user in suite.all_parts():
        if isinstance(user, Evaluator):
            overlays = {
                id: {key: renamed(values) if key == "options" else values for key, values in overlay.items()}
                for id, overlay in user.per_target.items()
            }
            user = replace(user, per_target=overlays)
        if isinstance(user, Target) and user.conversation and user.user:
            user = replace(user, conversation=user.conversation | {"user": renamed(user.user)})
            suite = suite.with_part(user)
        if isinstance(user, Target | Evaluator) and not model.calls_user_function(user):
            suite = suite.with_part(replace(user, options=renamed(user.options)))
    return replace(suite, judge=suite.judge and renamed(suite.judge))


@dataclass(frozen=True)
class RemovePart(SuiteCommand):
    id: str

    def apply_to(self, suite: Suite) -> Suite:
        for evaluator in suite.evaluators:
            # An evaluator left with no target would be refused, with a message that names it.
            if evaluator.targets != [self.id]:
                targets = evaluator.targets and [id for id in evaluator.targets if id != self.id]
                overlays = {id: overlay for id, overlay in evaluator.per_target.items() if id != self.id}
                suite = suite.with_part(replace(evaluator, targets=targets, per_target=overlays))
        return suite.without_part(self.id)


@dataclass(frozen=True)
class MovePart(SuiteCommand):
    part: Part
    place: int
    """The index, counted from 1, to move the part to: for example, 1 makes a target the suite's first target."""

    def apply_to(self, suite: Suite) -> Suite:
        section = section_of(self.part)
        others = [part for part in suite.parts(section) if part.id != self.part.id]
        if not 1 <= self.place <= len(others) + 1:
            raise Refused(f"There is no place {self.place} among the {section}.", f"Choose 1 to {len(others) + 1}.")
        return suite.with_parts(section, [*others[: self.place - 1], self.part, *others[self.place - 1 :]])


@dataclass(frozen=True)
class SetGate(SuiteCommand):
    gate: Gate

    def apply_to(self, suite: Suite) -> Suite:
        return replace(suite, gate=self.gate)


@dataclass(frozen=True)
class SetOutput(SuiteCommand):
    output: dict[str, Json] | None

    def apply_to(self, suite: Suite) -> Suite:
        return replace(suite, output=self.output)


@dataclass(frozen=True)
class SetJudge(SuiteCommand):
    judge: dict[str, Json] | None

    def apply_to(self, suite: Suite) -> Suite:
        return replace(suite, judge=self.judge)


def decide(suite: Suite | None, command: SuiteCommand) -> list[SuiteEvent]:
    after = command.apply_to(suite or Suite("", ""))
    if suite and after.archived and not isinstance(command, ArchiveSuite | RenameSuite):
        check_not_archived(suite)
    check_suite(suite, after)
    return list(changes(suite, after))


def check_not_archived(suite: Suite) -> None:
    if suite.archived:
        raise Refused(f"The suite {suite.name!r} is archived.", "Restore it first.")
