"""Turns the arguments of `evaluate` into the data of a suite file, in which a name stands for each callable."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import Any

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.suite.turns import map_turn_checks
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.api.evaluating.arguments import Arguments, Part
from evaltrail.engine.api.evaluating.rows import listed_cases
from evaltrail.engine.calls.callables.host import Host
from evaltrail.engine.project.specs import Spec

_TARGET = "target"
"""The name of a target that is given without one. It is not the function's, which may differ from run to run."""


def suite_data(name: str, target: Part | Mapping[str, Part], given: Arguments, host: Host) -> dict[str, Any]:
    """Return the suite in the shape of a suite file, and add its callables to `host`."""
    if not isinstance(name, str):
        raise Refused("The first argument is the suite's name.", "Give the rows as `cases=`.", field="name")
    shared = {key: value for key in ("answer", "conversation") if (value := given.get(key))}
    parts = _parts({_TARGET: target} if _is_one(target) else target, "target", host)
    targets = [_with_user_reference(shared | each, host) for each in parts]
    data = {
        "name": name,
        "columns": given.get("columns"),
        "connections": [
            _settings(spec) | {"name": own} for own, spec in _named(given.get("connections"), "connection")
        ],
        "judge": given.get("judge"),
        "targets": targets,
        "evaluators": _parts(given.get("evaluators"), "evaluator", host),
        "gate": _gate(given),
        "output": given.get("output"),
        **_cases(given, host, has_turns=any(each.get("conversation") for each in targets)),
    }
    return {key: _plain(value) if key != "cases" else value for key, value in data.items() if value is not None}


def _is_one(given: object) -> bool:
    """True unless this is a map of names to targets, in which `kind` could not be text."""
    if isinstance(given, Mapping):
        return isinstance(given.get("kind"), str) or callable(given.get("function"))
    return not isinstance(given, list | tuple)


def _named(given: Any, noun: str) -> Iterator[tuple[str, Any]]:
    if given is None:
        return
    if isinstance(given, Mapping) and not _is_one(given):
        yield from given.items()
        return
    if isinstance(given, str) or not isinstance(given, Sequence):
        raise Refused(f"The {noun}s should be a dict by name, or a list.", 'Write {"name": ...}.', field=f"{noun}s")
    for number, each in enumerate(given, 1):
        settings = {} if callable(each) else _settings(each)
        function = each if callable(each) else settings.get("function")
        name = settings.get("name") or getattr(function, "__name__", None) or settings.get("kind")
        if name in (None, "<lambda>"):
            hint = f'Give the {noun}s as a dict, like {{"name": ...}}.'
            raise Refused(f"{noun.capitalize()} {number} has no name.", hint, field=f"{noun}s")
        yield name, each


def _parts(given: Any, noun: str, host: Host) -> list[dict[str, Json]]:
    parts = []
    for name, part in _named(given, noun):
        with within(f"{noun.capitalize()} {name!r}", f"{noun}s.{name}"):
            settings = _with_reference(part, str(name), host)
            # A single target may bring its own name.
            parts.append(settings | {"name": settings.get("name", name) if name == _TARGET else name})
    return parts


def _settings(given: object) -> dict[str, Any]:
    if isinstance(given, Spec):
        return given.written()
    if not isinstance(given, Mapping):
        hint = 'Give a callable, or settings such as {"kind": ...}.'
        raise Refused(f"A value of type {type(given).__name__} is neither a callable nor a dict of settings.", hint)
    return dict(given)


def _with_reference(part: object, name: str | None, host: Host) -> dict[str, Any]:
    """Return the settings of a target, an evaluator or a check, with any callable replaced by its reference."""
    settings: dict[str, Any] = {"function": part} if callable(part) else _settings(part)
    options = settings.get("options") or {}
    if not isinstance(options, Mapping):
        return settings
    if "function" in settings:
        options = {**options, "function": settings.pop("function")}
        settings = {"kind": "python"} | settings | {"options": options}
    if callable(function := options.get("function")):
        settings["options"] = {**options, "function": host.add(function, name)}
    return settings


def _with_user_reference(target: dict[str, Any], host: Host) -> dict[str, Any]:
    """Return a target's settings, in which a reference stands for a simulated user that is a callable."""
    match _plain(target.get("conversation")):
        case {"user": {"function": function} as user} as conversation if callable(function):
            pass
        case {"user": function} as conversation if callable(function):
            user = {}
        case _:
            return target
    reference = host.add(function, f"{target['name']} user")
    return target | {"conversation": conversation | {"user": user | {"function": reference}}}


def _check(check: object, host: Host) -> Json:
    if not (callable(check) or isinstance(check, Mapping | Spec)):
        return check
    name = getattr(check, "__name__", "") if callable(check) else ""
    return _plain(({"name": name} if name.isidentifier() else {}) | _with_reference(check, None, host))


def _gate(given: Arguments) -> Mapping[str, Any] | None:
    gate, rate = given.get("gate"), given.get("min_pass_rate")
    if rate is None:
        return gate
    if "min_pass_rate" in (settings := _settings(gate or {})):
        raise Refused("`min_pass_rate` is given twice.", "Take it out of `gate`.", field="min_pass_rate")
    return settings | {"min_pass_rate": rate}


def _cases(given: Arguments, host: Host, *, has_turns: bool) -> dict[str, Any]:
    cases, key, checks = given.get("cases", ()), given.get("key"), given.get("checks")
    if isinstance(cases, str | PathLike):
        return {"sources": [{"name": "cases", "path": os.fspath(cases), "key": key, "checks": checks}]}
    listed = listed_cases(cases, key, checks, to_check := partial(_check, host=host))
    for case in listed if has_turns else ():
        case["values"] = map_turn_checks(case["values"], case["values"], lambda own: list(map(to_check, own)))
    return {"cases": listed}


def _plain(settings: Any) -> Any:
    """Return settings as dicts and lists, whatever other maps, specs or paths they were given as."""
    if isinstance(settings, Mapping | Spec):
        return {key: _plain(value) for key, value in _settings(settings).items()}
    if isinstance(settings, list | tuple):
        return [_plain(each) for each in settings]
    return os.fspath(settings) if isinstance(settings, PathLike) else settings
