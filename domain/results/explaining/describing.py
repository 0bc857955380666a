"""Describes why a pass rate changed, in phrases such as "a looser threshold on close.distance"."""

from collections.abc import Collection, Sequence
from itertools import product

from evaltrail.domain.results.explaining.relevant_settings import CHECKS, RelevantSettings, admits
from evaltrail.domain.results.fingerprints import CodeDifference, greatest_difference
from evaltrail.domain.suite.diff import Place
from evaltrail.domain.suite.objectives import Objective
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import listed

_MAX_LISTED = 3
_SETTING_WORDS: dict[Place, str] = {
    ("options", "system"): "system prompt",
    ("options", "spans"): "`spans` setting",
    ("answer",): "`answer` path",
    ("messages",): "`messages` path",
}
"""The words for the settings whose names alone would mislead in a sentence."""
STATE_NOTES: dict[CodeDifference, str] = {
    "values": "The code is the same, but a constant, an attribute or another value that it reads is not.",
    "unseen": "The code is the same, but it uses something whose state can't be seen, and that may have changed.",
}


def objectives_in_words(places: Sequence[Place], before: RelevantSettings, after: RelevantSettings) -> str:
    return listed([f"{_objective(before.get(at), after.get(at))} on {at[1]}.{at[2]}" for at in places], _MAX_LISTED)


def objective_notes(places: Sequence[Place], before: RelevantSettings, after: RelevantSettings) -> list[str]:
    def shown(stored: Json) -> str:
        return "unset" if stored is None else str(Objective.from_json(stored))

    return [
        f"The objective on {at[1]}.{at[2]} was {shown(before.get(at))}, and is {shown(after.get(at))}." for at in places
    ]


def evaluators_in_words(places: Sequence[Place], before: RelevantSettings, after: RelevantSettings) -> str:
    def one(name: str) -> str:
        difference = evaluator_difference(name, before, after)
        if difference in ("values", "unseen") and sum(at[1] == name for at in places) == 1:
            whose = "the cases' checks" if name == CHECKS else f"evaluator {name!r}"
            return (
                f"new values in the variables of {whose}" if difference == "values" else f"the unseen state of {whose}"
            )
        if name == CHECKS and [at[2:] for at in places if at[1] == name] == [("answer",)]:
            return "the changed `answer` path that the cases' checks read"
        if name == CHECKS:
            return f"the changed {_settings([at[2:] for at in places if at[1] == name])} of the cases' checks"
        if ("evaluators", name, "kind") not in before:
            return f"the new evaluator {name!r}"
        if ("evaluators", name, "kind") not in after:
            return f"the removed evaluator {name!r}"
        own = [at[2:] if at[0] == "evaluators" else ("objectives",) for at in places if at[1] == name]
        return f"the changed {_settings(own)} of evaluator {name!r}"

    return listed([one(name) for name in dict.fromkeys(at[1] for at in places)], _MAX_LISTED)


def evaluator_difference(name: str, before: RelevantSettings, after: RelevantSettings) -> CodeDifference | None:
    """Say how a Python evaluator's fingerprints differ between two sides, if they do."""
    old, new = (settings.get(("evaluators", name, "code")) for settings in (before, after))
    if not (isinstance(old, str) and isinstance(new, str)):  # For a judge, this is the version of its prompt.
        return None
    return greatest_difference(product(old.split(), new.split()))


def edits_in_words(columns: Collection[str], retyped: Collection[str]) -> str:
    """Return a phrase such as `edits to 'answer'` for the changed `columns`. Those in `retyped` changed their type."""
    kinds = ("the new type of", set(retyped)), ("edits to", set(columns).difference(retyped, [CHECKS]))
    phrases = [f"{words} {listed(list(map(repr, sorted(own))), _MAX_LISTED)}" for words, own in kinds if own]
    return " and ".join([*phrases, *(["edits to the cases' checks"] if CHECKS in columns else [])])


def target_in_words(places: Sequence[Place], other: tuple[str, str] | None) -> str:
    """Describe how a target changed: by its changed settings (`places`), or as a swap of the two names in `other`."""
    settings = _settings([at[1:] for at in places])
    if other:
        return f"target {other[1]!r} in place of {other[0]!r}"
    return f"the target's new {settings}" if settings else "a changed target"


def target_state_in_words(places: Sequence[Place], difference: CodeDifference) -> str:
    """Describe a target whose code is the same, while its variables differ or its state can't be seen."""
    if difference == "values":
        state = "new values in the target's variables"
    else:
        state = "the target's unseen state" if places else "the target's unseen state, or variation between runs"
    return f"{target_in_words(places, None)} and {state}" if places else state


def _settings(places: Sequence[Place]) -> str:
    if ("kind",) in places:
        return "kind"
    names = (_SETTING_WORDS.get(at) or (".".join(at[1:]) if at[0] == "options" else at[0]) for at in places)
    return listed(list(dict.fromkeys(names)), _MAX_LISTED)


def _objective(before: Json, after: Json) -> str:
    old, new = (Objective() if stored is None else Objective.from_json(stored) for stored in (before, after))
    if old.equals is not None or new.equals is not None or not (old.decides or new.decides):
        return "a changed objective"
    if old.decides != new.decides:
        return "a new threshold" if new.decides else "a dropped threshold"
    if admits(old, new) == admits(new, old):
        return "a changed threshold"
    return "a looser threshold" if admits(new, old) else "a stricter threshold"
