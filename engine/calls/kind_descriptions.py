"""Describes a kind of target or evaluator as JSON, from its pydantic model."""

from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.kinds import Kind, Parameter
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import plain
from evaltrail.engine.calls.targets.base import TargetKind


def describe_kind(kind: type[Kind]) -> Json:
    paths = kind.default_inputs if issubclass(kind, EvaluatorKind) else {}
    parameters = [_parameter(each, paths.get(name)) for name, each in kind.parameters().items()]
    found: Json = {"kind": kind.kind, "summary": kind.summary(), "parameters": parameters}
    found["plugin"] = kind.plugin and {"package": kind.plugin.package, "version": kind.plugin.version}
    if issubclass(kind, TargetKind):
        inputs = [
            {"name": name, "help": help, "required": name in kind.required_inputs}
            for name, help in (kind.inputs or {}).items()
        ]
        found["inputs"] = None if kind.inputs is None else inputs
    if issubclass(kind, EvaluatorKind):
        for each in parameters:
            if each["name"] in kind.default_columns or each["name"] in paths:
                each["required"] = False
            if each["name"] in kind.unmappable:
                each["help"] += " It can't be mapped."
        found["main_parameter"] = kind.main_parameter()
        found["metrics"] = kind.metrics and [
            {
                "name": metric.name,
                "type": "boolean" if metric.boolean else "number",
                "aim": "true" if metric.boolean else metric.direction,
            }
            for metric in kind.metrics
        ]
    return found


def _parameter(parameter: Parameter, path: str | None) -> Json:
    return {
        "name": parameter.name,
        "help": parameter.help,
        "type": parameter.shape,
        "choices": list(parameter.choices),
        "required": parameter.required,
        "default": plain(parameter.default),
        "default_path": path,
        "template": parameter.template is not None,
    }
