"""Converts a target's `conversation` between the form that users write and the form that the log stores."""

import re
from collections.abc import Iterable, Mapping, Sequence

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.suite.model import Column
from evaltrail.domain.suite.paths import bind_path, split, unbind
from evaltrail.domain.suite.templates import bind_template
from evaltrail.domain.suite.turns import MAX_TURNS
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.targets.registry import target_kind
from evaltrail.engine.calls.workers.signature import function_location
from evaltrail.engine.project.specs import TargetSpec, UserSpec

_ONE_PATH = re.compile(r"\{(case[.\[][^{}]+)\}")


def bind_conversation(target: TargetSpec, columns: Sequence[Column]) -> dict[str, Json] | None:
    """Validate a target's conversation, and return it with column ids. A stored `goal` is always a template."""
    if (spec := target.conversation) is None:
        return None
    with within(field="conversation"):
        if not target_kind(target.kind).calls_out:
            raise Refused(f"A {target.kind} target calls nothing, so it can't hold a conversation.")
        if not (spec.turns or spec.user):
            raise Refused("A conversation needs `turns`, a simulated `user`, or both.", "Write {turns: case.turns}.")
        if spec.max_turns and not spec.user:
            hint = "Every listed turn is always taken. Add a `user`, or leave it out."
            raise Refused("`max_turns` limits only a simulated user.", hint, field="max_turns")
        if (spec.max_turns or 0) > MAX_TURNS:
            raise Refused(f"A conversation can have {MAX_TURNS} turns, not {spec.max_turns:,}.", field="max_turns")
        with within(field="turns"):
            turns = spec.turns and _bind_turns(spec.turns, columns)
        with within(field="user"):
            user = spec.user and _bind_user(spec.user, columns)
    return {key: value for key, value in {"turns": turns, "user": user, "max_turns": spec.max_turns}.items() if value}


def _bind_turns(path: str, columns: Sequence[Column]) -> str:
    if (bound := bind_path(path, columns, ("case",))) == "case":
        raise Refused("`turns` names no column.", "Write it like case.turns.")
    return bound


def _bind_user(spec: UserSpec, columns: Sequence[Column]) -> dict[str, Json]:
    user = {key: value for key, value in spec.written().items() if value}
    if bool(spec.function) == bool(spec.model):
        raise Refused("A simulated user needs either a `model` or a `function`.", field="model")
    for key in user.keys() & ({"connection", "params"} if spec.function else {"python"}):
        raise Refused(f"A user that is a {'function' if spec.function else 'model'} takes no `{key}`.", field=key)
    if spec.function:
        try:
            function_location(spec.function)
        except Refused as error:
            raise Refused(error.message, error.hint, field="function") from None
    elif not (spec.goal or "").strip():
        raise Refused("A model needs a `goal` to play the user.", "Name a column, as in case.goal.", field="goal")
    with within(field="goal"):
        return user | ({"goal": _bind_goal(spec.goal, columns)} if spec.goal else {})


def _bind_goal(goal: str, columns: Sequence[Column]) -> str:
    if any(column.name == goal.strip() for column in columns):
        raise Refused(f"The goal would be the word {goal!r}.", f"Did you mean 'case.{goal.strip()}'?")
    return bind_template(f"{{{goal.strip()}}}" if re.match(r"\s*case[.\[]", goal) else goal, columns)


def turn_fields(targets: Iterable[TargetSpec]) -> set[str]:
    """Return the names of the columns whose whole value some target takes for a list of turns."""
    paths = (each.conversation.turns for each in targets if each.conversation and each.conversation.turns)
    return {steps[1] for steps in map(split, paths) if len(steps) == 2}


def written_conversation(stored: Mapping[str, Json] | None, names: Mapping[str, str]) -> dict[str, Json] | None:
    if not stored:
        return None
    written = dict(stored)
    if "turns" in stored:
        written["turns"] = unbind(stored["turns"], names)
    if goal := stored.get("user", {}).get("goal"):
        path = _ONE_PATH.fullmatch(goal := unbind(goal, names))
        written["user"] = stored["user"] | {"goal": path[1] if path else goal}
    return written
