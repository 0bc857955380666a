"""Checks a plug-in's class as it is loaded, so that a fault in it can't break a listing, a form or a run later."""

import inspect
import json
import re
from typing import Any, get_args

from pydantic import BaseModel

from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, MetricSpec
from evaltrail.domain.scoring.kinds import Kind
from evaltrail.domain.suite.objectives import Direction
from evaltrail.engine.calls.kind_descriptions import describe_kind
from evaltrail.engine.calls.targets.base import TargetKind

_NAME = re.compile(r"[A-Za-z][\w-]*", re.ASCII)
_NAME_RULE = "a letter and then letters, digits, _ or -"
# In any kind, these options name one of the suite's connections and a function of the user's.
_RESERVED_OPTIONS = {"connection", "function"}


class InvalidKind(Exception):
    """Raised for a plug-in that breaks a rule. The message is a clause that says which."""


def prepare_kind(found: Any, noun: str, name: str) -> type[Kind]:
    """Return what the entry point `name` refers to as a kind. Raises InvalidKind, or pydantic's error for a field."""
    base = EvaluatorKind if noun == "evaluator" else TargetKind
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InvalidKind(f"its entry point is not a subclass of evaltrail.{base.__name__}")
    kind: type[Kind] = found
    if not _NAME.fullmatch(name):
        raise InvalidKind(f"its name must be {_NAME_RULE}")
    if vars(kind).get("kind") != name:
        raise InvalidKind(f'its class must set `kind = "{name}"`, the name of its entry point')
    kind.model_rebuild(force=True)
    _check_parameters(kind, reserved={*dir(base), *_RESERVED_OPTIONS} - {*dir(BaseModel)})
    if issubclass(kind, EvaluatorKind):
        _check_evaluator(kind)
    elif issubclass(kind, TargetKind):
        _read_inputs(kind)
    json.dumps(describe_kind(kind), allow_nan=False)
    return kind


def _check_parameters(kind: type[Kind], reserved: set[str]) -> None:
    if taken := sorted(reserved & {*kind.model_fields} | _RESERVED_OPTIONS & {*kind.parameters()}):
        raise InvalidKind(f"evaltrail reserves the name of its field {taken[0]!r}")
    for name, parameter in kind.parameters().items():
        if not all(isinstance(choice, str) for choice in parameter.choices):
            raise InvalidKind(f"the choices of {name!r} must be texts")
        try:
            json.dumps(parameter.default, allow_nan=False)
        except (TypeError, ValueError):
            raise InvalidKind(f"the default of {name!r} must be a JSON value") from None


def _check_evaluator(kind: type[EvaluatorKind]) -> None:
    if kind.needs_io or kind.paid:
        raise InvalidKind("a plug-in can't ask a model through evaltrail")
    if kind.score is EvaluatorKind.score or inspect.iscoroutinefunction(kind.score):
        raise InvalidKind("its class must define `score`, and not as async")
    for name in filter(None, [*kind.default_inputs, kind.shorthand]):
        if name not in kind.parameters():
            raise InvalidKind(f"it has no field {name!r}")
    metrics = kind.metrics
    if not (isinstance(metrics, tuple | list) and metrics and all(isinstance(each, MetricSpec) for each in metrics)):
        raise InvalidKind("its `metrics` must be a tuple of one or more MetricSpec")
    if len({metric.name for metric in metrics}) < len(metrics):
        raise InvalidKind("two of its metrics have the same name")
    for metric in metrics:
        if not _NAME.fullmatch(metric.name):
            raise InvalidKind(f"the name of its metric {metric.name!r} must be {_NAME_RULE}")
        if metric.direction not in get_args(Direction):
            raise InvalidKind(f"the direction of its metric {metric.name!r} must be maximize or minimize")
        if not all(isinstance(bound, int | float | None) for bound in (metric.low, metric.high)):
            raise InvalidKind(f"`low` and `high` of its metric {metric.name!r} must be numbers")


def _read_inputs(kind: type[TargetKind]) -> None:
    """Set a target kind's inputs from the parameters of its `call` method."""
    if not inspect.isfunction(call := inspect.getattr_static(kind, "call", None)):
        raise InvalidKind("its class must define the method `call`")
    if inspect.isgeneratorfunction(call) or inspect.isasyncgenfunction(call):
        raise InvalidKind("`call` must return its output, and not yield it")
    _, *parameters = inspect.signature(call).parameters.values()
    if any(each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) for each in parameters):
        raise InvalidKind("`call` must take each input as a named parameter")
    helps = kind.inputs or {}
    if stray := sorted(vars(kind).get("inputs", {}).keys() - {each.name for each in parameters}):
        raise InvalidKind(f"`inputs` describes {stray[0]!r}, which is not a parameter of `call`")
    kind.inputs = {each.name: str(helps.get(each.name, "")) for each in parameters}
    kind.required_inputs = tuple(each.name for each in parameters if each.default is each.empty)
