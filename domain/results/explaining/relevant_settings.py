"""Finds the settings that affect a target's outcomes, and classifies their changes as causes of a pass rate change."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import TypeAlias, TypeVar

from evaltrail.domain.results.explaining.explanation import CauseName
from evaltrail.domain.scoring.defaults import completed
from evaltrail.domain.scoring.evaluation import OUTCOMES, Outcome
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.scoring.kinds import is_file
from evaltrail.domain.scoring.settings import settings_for_target
from evaltrail.domain.suite.diff import Place, leaves, named_value
from evaltrail.domain.suite.model import SECTIONS, Evaluator, Suite, Target
from evaltrail.domain.suite.objectives import Objective
from evaltrail.domain.suite.request_params import inherited_settings
from evaltrail.domain.text.jsontext import Json, same

RelevantSettings: TypeAlias = dict[Place, Json]
"""The settings that affect a target's outcomes, keyed by paths such as `("evaluators", NAME, "kind")`."""
T = TypeVar("T")
CHECKS = ""
"""Stands for a case's checks among the names of evaluators or columns, none of which can be empty."""


def shared_names(second: Suite, *others: Suite) -> dict[str, str]:
    """Map the id of each column, evaluator and so on in these suites to one name, preferring its name in `second`."""
    names = second.names()
    for other in others:
        for section in SECTIONS:
            taken = {names[part.id] for part in other.parts(section) if part.id in names}
            for part in other.parts(section):
                names.setdefault(part.id, f"{part.name} (removed)" if part.name in taken else part.name)
    return names


def evaluators_for(suite: Suite, target: str) -> list[Evaluator]:
    return [evaluator for evaluator in suite.evaluators if evaluator.scores(target)]


def scoring_settings(suite: Suite, target: str, names: Mapping[str, str]) -> RelevantSettings:
    found: RelevantSettings = {}
    part = suite.part(target)
    for evaluator in (completed(suite, each) for each in evaluators_for(suite, target)):
        name, (inputs, options) = names.get(evaluator.id, evaluator.name), settings_for_target(evaluator, target)
        own = {"kind": evaluator.kind, "inputs": inputs, "when": evaluator.when, "extract": evaluator.extract}
        own["transform"] = evaluator.transform
        reads_messages = any(path.startswith(("trace.messages", "trace.tool_calls")) for path in inputs.values())
        if isinstance(part, Target) and reads_messages:
            own["messages"] = part.messages
        own["options"] = resolved_options(suite, options, embedding=stored_evaluator_kind(evaluator.kind).embeds)
        found |= _flatten(("evaluators", name), own, names)
        found |= {("objectives", name, metric): stored for metric, stored in evaluator.objectives.items()}
    for column in suite.columns:
        found["columns", names.get(column.id, column.name)] = [column.type, column.format]
    return found


def check_defaults(suite: Suite, target: str) -> RelevantSettings:
    """Return the suite's settings that the cases' checks may depend on."""
    part = suite.part(target)
    own = {
        "answer": (part.answer if isinstance(part, Target) else None) or "output",
        "options": resolved_options(suite, suite.judge or {}),
        "connection": {each.name: resolved_options(suite, {"connection": each.name}) for each in suite.connections},
    }
    return _flatten(("evaluators", CHECKS), own, {})


def target_settings(suite: Suite, target: str, names: Mapping[str, str]) -> RelevantSettings:
    if not isinstance(part := suite.part(target), Target):
        return {}
    own: dict[str, Json] = {"kind": part.kind, "inputs": part.inputs, "options": resolved_options(suite, part.options)}
    own["transform"] = part.transform
    if part.conversation:
        user = resolved_options(suite, part.user) if part.user else None
        # The history that later turns are given depends on where the output has its answer and its messages.
        own |= {"conversation": part.conversation | {"user": user}, "answer": part.answer, "messages": part.messages}
    return _flatten(("target",), own, names)


def differing(before: RelevantSettings, after: RelevantSettings) -> list[Place]:
    return [place for place in after | before if not same(before.get(place), after.get(place))]


def causes_of(
    before: RelevantSettings, after: RelevantSettings, measured: Mapping[str, Collection[str]]
) -> dict[Place, CauseName]:
    """Map each changed setting to a cause, such as `target`. `measured` lists each evaluator's first-run metrics."""
    places = differing(before, after)
    rebuilt = {place[1] for place in places if place[0] == "evaluators" and place[2:] == ("kind",)}
    unmeasured = [place for place in places if place[0] == "objectives" and place[2] not in measured.get(place[1], ())]
    replaced = {place[1] for place in unmeasured}
    causes: dict[Place, CauseName] = {}
    for place in places:
        if place[0] == "objectives":
            # An objective that one on a new metric replaced changes in the same step, so no step lacks an objective.
            later = place[1] in rebuilt or place in unmeasured or (place[1] in replaced and place not in after)
            causes[place] = "evaluators" if later else "objectives"
        elif place[0] == "evaluators":
            causes[place] = "evaluators"
        elif place[0] == "target":
            causes[place] = "target"
        elif place in before and place in after:
            causes[place] = "case_edits"
    return causes


def with_new_objectives(
    evaluator: Evaluator, name: str, after: RelevantSettings, causes: Mapping[Place, CauseName]
) -> Evaluator:
    """Return `evaluator` with the objectives in `after`, taking only the changes whose cause is `objectives`."""
    changed = {at[2]: after.get(at) for at, cause in causes.items() if cause == "objectives" and at[1] == name}
    objectives = {metric: stored for metric, stored in (evaluator.objectives | changed).items() if stored is not None}
    return replace(evaluator, objectives=objectives)


def admits(wide: Objective, narrow: Objective) -> bool:
    """True if every number within the thresholds of `narrow` is also within those of `wide`."""
    low = wide.at_least is None or (narrow.at_least is not None and wide.at_least <= narrow.at_least)
    return low and (wide.at_most is None or (narrow.at_most is not None and wide.at_most >= narrow.at_most))


def unmoved_outcomes(places: Iterable[Place], before: RelevantSettings, after: RelevantSettings) -> set[Outcome]:
    """Return the outcomes that the edits to objectives can't change, such as `passed` if all thresholds got looser."""
    unmoved = set(OUTCOMES)
    for place in places:
        old, new = (Objective.from_json(side[place]) if place in side else Objective() for side in (before, after))
        if not all(each.decides and each.equals is None for each in (old, new)):
            return set()
        unmoved &= {"passed"} if admits(new, old) else {"failed"} if admits(old, new) else set()
    return unmoved


def lasting_steps(start: Json, steps: Iterable[tuple[T, Json]]) -> list[T]:
    """Given (edit, new value) pairs, return the edits that led to the final value, omitting any that were reverted."""
    values: list[Json] = [start]
    taken: list[T] = []
    for step, value in steps:
        back = next((index for index, earlier in enumerate(values) if same(earlier, value)), None)
        if back is None:
            values.append(value)
            taken.append(step)
        else:
            del values[back + 1 :], taken[back:]
    return taken


def resolved_options(suite: Suite, options: Mapping[str, Json], *, embedding: bool = False) -> dict[str, Json]:
    """Return options with each file replaced by its text, and a connection's name by its URL and request settings."""
    read = {name: value.get("text") if is_file(value) else value for name, value in options.items()}
    if not (connection := next((each for each in suite.connections if each.name == read.get("connection")), None)):
        return read | {"connection": None}
    inherited = inherited_settings(connection, read, embedding=embedding)
    return read | inherited | {"connection": connection.base_url}


def _flatten(owner: Place, settings: Json, names: Mapping[str, str]) -> RelevantSettings:
    return {(*owner, *place): named_value(value, names) for place, value in leaves(settings) if value is not None}
