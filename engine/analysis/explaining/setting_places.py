"""Maps a difference between two runs to the paths of the suite's settings that can have caused it."""

from collections.abc import Mapping

from evaltrail.domain.results.explaining.relevant_settings import CHECKS
from evaltrail.domain.scoring.settings import settings_for_target
from evaltrail.domain.suite.diff import Place
from evaltrail.domain.suite.model import Evaluator
from evaltrail.engine.analysis.comparing.sides import Side


def stored_target(side: Side) -> str:
    """Return the id of the side's target in the suite. For a variant, which no suite holds, return its original's."""
    variant = (side.run.variants or {}).get(side.target.id)
    return str(variant["of"]) if variant else side.target.id


def evaluator_named(side: Side, name: str, names: Mapping[str, str]) -> Evaluator | None:
    return next((each for each in side.evaluators if names[each.id] == name), None)


def setting_places(place: Place, side: Side, names: Mapping[str, str]) -> list[Place]:
    """Return path prefixes of the suite settings that could explain why two runs differ at the path `place`."""
    target = names.get(stored_target(side), side.target.name)
    if place[0] == "objectives":
        return [("evaluators", place[1], "objectives", place[2])]
    if place[0] == "columns":
        return [(*place, "type"), (*place, "format")]
    if place[:2] == ("evaluators", CHECKS):
        by_setting = {
            "answer": ("targets", target, "answer"),
            "options": ("judge", ""),
            "connection": ("connections", *place[3:4]),
        }
        return [by_setting[place[2]]] if place[2] in by_setting else []
    if place[:3] == ("target", "conversation", "user"):
        connection = side.target.user.get("connection")
        inherited = place[3:4] in [("connection",), ("api",), ("headers",), ("params",)]
        return [("targets", target, *place[1:4]), *([("connections", connection)] if connection and inherited else [])]
    if place[0] == "target":
        found, options = [("targets", target, *place[1:3])], side.target.options
    else:
        owner, setting = place[:2], place[2:4]
        if not (evaluator := evaluator_named(side, place[1], names)):
            # An evaluator also stops scoring a target when its list of targets changes.
            return [(*owner, "name"), (*owner, "targets")]
        if setting == ("messages",):
            return [("targets", target, "messages")]
        found = [(*owner, *setting), (*owner, "per_target", target, *setting)]
        if setting == ("inputs", "actual"):
            found.append(("targets", target, "answer"))
        elif setting[:1] == ("options",) and setting[1] in (side.suite.judge or ()):
            found.append(("judge", "", setting[1]))
        options = settings_for_target(evaluator, side.target.id)[1]
    within = place[1:] if place[0] == "target" else place[2:]
    if within[0] == "options" and isinstance(connection := options.get("connection"), str):
        if within[1] == "connection":
            found.append(("connections", connection, "base_url"))
        elif within[1] in ("api", "headers", "params"):
            found.append(("connections", connection, *within[1:3]))
            found += [(*each[:-1], "connection") for each in found if each[-2] == "options"]
    return found
