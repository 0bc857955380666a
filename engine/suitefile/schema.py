"""Builds the suite file's JSON Schema from the models of its settings and of each target and evaluator kind."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.code import Code
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.evaluators.registry import KINDS as EVALUATORS
from evaltrail.domain.scoring.kinds import Kind, Parameter, Shape
from evaltrail.domain.scoring.transforms import TEXT
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.column_types import TYPES
from evaltrail.engine.calls.targets.base import TargetKind
from evaltrail.engine.calls.targets.registry import TARGET_KINDS as TARGETS
from evaltrail.engine.project.file_access import atomic_write, read_text
from evaltrail.engine.project.specs import CheckSpec, SuiteSpec

# In a setting that takes text, `2026` and `true` are read as text.
_TEXT = ["string", "number", "boolean"]
_SHAPES: dict[Shape, list[str]] = {
    "text": _TEXT,
    "boolean": ["boolean"],
    "number": ["number"],
    "structure": ["object", "array", "string"],
}
_BOUNDS = {
    "type": "object",
    "properties": {
        "at_least": {"type": "number", "description": "The lowest value that passes."},
        "at_most": {"type": "number", "description": "The highest value that passes."},
    },
    "additionalProperties": False,
    "minProperties": 1,
}
_FILE = {
    "type": "object",
    "properties": {"$file": {"type": "string", "description": "A file whose text this is. Each run reads it again."}},
    "required": ["$file"],
    "additionalProperties": False,
}


def suite_schema() -> dict[str, Json]:
    """Return the JSON Schema of a suite file, in draft 7, which editors support best."""
    schema: dict[str, Json] = SuiteSpec.model_json_schema(ref_template="#/definitions/{model}")
    models = schema.pop("$defs") | {"CheckSpec": CheckSpec.model_json_schema()}
    for model in (schema, *models.values()):
        for name, setting in model["properties"].items():
            _loosen(setting, optional=name not in model.get("required", ()))

    def settings(model: str) -> dict[str, Json]:
        found: dict[str, Json] = models[model]["properties"]
        return found

    del settings("ColumnSpec")["name"], models["ColumnSpec"]["required"]
    settings("ColumnSpec")["type"] = _ref("Type")
    schema["properties"]["columns"] = {
        "description": "Each column's type, by its name. Those left out take the type of their values.",
        "type": ["object", "null"],
        "additionalProperties": {"anyOf": [_ref("Type"), _ref("ColumnSpec")]},
    }
    settings("GateSpec")["min_pass_rate"] |= {"minimum": 0, "maximum": 1}
    settings("GateSpec")["metrics"]["additionalProperties"] = _ref("Objective")
    for model in ("EvaluatorSpec", "CheckSpec"):
        settings(model)["objectives"]["additionalProperties"] = _ref("Objective")
    for model in ("TargetSpec", "EvaluatorSpec", "CheckSpec"):
        settings(model)["transform"]["anyOf"] = [_ref("Step"), {"type": ["array", "null"], "items": _ref("Step")}]
    code = Code.model_json_schema()
    _loosen(code)
    models["Step"] = {"anyOf": [{"const": TEXT}, {"type": "string"}, code | {"minProperties": 1}]}
    settings("CaseSpec")["checks"]["items"] = {
        "anyOf": [_ref("CheckSpec"), _short_check(settings("CheckSpec")), {"enum": list(EVALUATORS)}]
    }
    for model, kinds in (("TargetSpec", TARGETS), ("EvaluatorSpec", EVALUATORS), ("CheckSpec", EVALUATORS)):
        summaries = [kind.summary() for kind in kinds.values()]
        settings(model)["kind"] |= {"enum": list(kinds), "enumDescriptions": summaries}
        models[model]["allOf"] = [
            {"if": {"properties": {"kind": {"const": name}}, "required": ["kind"]}, "then": _kind_schema(kind)}
            for name, kind in kinds.items()
        ]
    simple = "|".join(type for type in TYPES if "[" not in type)
    models["Type"] = {"anyOf": [{"enum": [*TYPES, None]}, {"type": "string", "pattern": rf"^(list\[)+({simple})\]+$"}]}
    models["Objective"] = {"anyOf": [{"enum": [True, False, "maximize", "minimize"]}, _BOUNDS]}
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "evaltrail suite file"}
    return head | schema | head | {"definitions": models | {"File": _FILE}}


def write_schema(file: Path) -> None:
    """Write the suite file's JSON Schema to `file`. Raise Refused if the file holds anything but a schema."""
    with atomic_write(file) as draft:
        old = read_text(file, file.name) if file.is_file() else ""
        if old.strip() and not re.match(r'\s*{\s*"\$schema": "https?://json-schema.org/', old):
            hint = "Choose a name such as suite.schema.json."
            raise Refused(f"{file.name} holds something other than a schema.", hint)
        draft.write_text(json.dumps(suite_schema(), indent=2) + "\n", "utf-8")


def _ref(name: str) -> Json:
    return {"$ref": f"#/definitions/{name}"}


def _loosen(setting: dict[str, Json], *, optional: bool = False) -> None:
    """Widen a setting's schema in place: a string may also be a number or boolean, and an optional setting null."""
    setting.pop("title", None)
    if "$ref" in setting and optional:
        setting["anyOf"] = [{"$ref": setting.pop("$ref")}, {"type": "null"}]
    for inner in (*setting.get("anyOf", ()), setting.get("items"), setting.get("additionalProperties")):
        if isinstance(inner, dict):
            _loosen(inner)
    if type := setting.get("type"):
        types = _TEXT if type == "string" else [type]
        setting["type"] = [*types, "null"] if optional else [*types]


def _object(properties: Mapping[str, Json], *, closed: bool) -> dict[str, Json]:
    return {"properties": dict(properties), "additionalProperties": not closed}


def _option_schema(parameter: Parameter) -> Json:
    described: dict[str, Json] = {"description": parameter.help}
    if isinstance(parameter.default, str | int | float):
        described |= {"default": parameter.default}
    if parameter.shape == "any":
        return described
    own = {"enum": list(parameter.choices)} if parameter.shape == "choice" else {"type": _SHAPES[parameter.shape]}
    also_allowed = {"array": parameter.takes_list, "null": not parameter.required}
    others = [{"type": type} for type, allowed in also_allowed.items() if allowed]
    return described | {"anyOf": [own, _ref("File"), *others]}


def _short_check(settings: Mapping[str, Json]) -> Json:
    """Return the schema of a check that is written as `KIND: VALUE`, given the schemas of a check's other settings."""
    kinds = {}
    for name, kind in EVALUATORS.items():
        main = kind.main_parameter()
        own = _option_schema(kind.parameters()[main]) if main else {"type": ["object", "null"]}
        other = ["object", "null"] if kind.shorthand_options else "null"
        kinds[name] = {"anyOf": [own, {"type": other}], "description": kind.summary()}
    others = {key: schema for key, schema in settings.items() if key != "kind"}
    one_kind = [{"required": [name]} for name in kinds]
    return {"type": "object", **_object(kinds | others, closed=True), "oneOf": one_kind}


def _kind_schema(kind: type[Kind]) -> Json:
    parameters = kind.parameters()
    options = {name: _option_schema(parameter) for name, parameter in parameters.items()}
    if issubclass(kind, TargetKind):
        needed = {
            "options": [name for name, parameter in parameters.items() if parameter.required],
            "inputs": list(kind.required_inputs),
        }
        inputs = {name: {"description": help} for name, help in (kind.inputs or {}).items()}
        own = {"options": _object(options, closed=True), "inputs": _object(inputs, closed=kind.inputs is not None)}
        for key, names in needed.items():
            own[key] |= {"type": "object", "required": names} if names else {}
        return {"properties": own, "required": [key for key, names in needed.items() if names]}
    assert issubclass(kind, EvaluatorKind)
    inputs = {name: {"description": f"A path. {parameter.help}"} for name, parameter in parameters.items()}
    closed = not kind.takes_extra
    own = {"options": _object(options, closed=closed), "inputs": _object(inputs, closed=closed)}
    objectives = {metric.name: _ref("Objective") for metric in kind.metrics or ()}
    metrics = _object(objectives, closed=kind.metrics is not None)
    return {"properties": own | {"per_target": {"additionalProperties": {"properties": own}}, "objectives": metrics}}
