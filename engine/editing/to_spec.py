"""Converts a stored target, evaluator, column, etc. to the form that users write, with names in place of ids."""

from typing import Any

from evaltrail.domain.scoring.kinds import Kind, is_file
from evaltrail.domain.suite.model import Evaluator, Part, Section, Source, Suite, Target, section_of, settings_of
from evaltrail.domain.suite.paths import unbind
from evaltrail.domain.suite.templates import map_texts
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.editing.binding import map_options
from evaltrail.engine.editing.conversations import written_conversation
from evaltrail.engine.project import specs

SPECS: dict[Section, type[specs.NamedSpec]] = {
    "columns": specs.ColumnSpec,
    "sources": specs.SourceSpec,
    "connections": specs.ConnectionSpec,
    "targets": specs.TargetSpec,
    "evaluators": specs.EvaluatorSpec,
}


def to_spec(suite: Suite, part: Part, *, texts: bool = False) -> Any:
    """Return a target, column, etc. as users write it. With `texts`, `$file` options include their stored text."""
    names = suite.names()

    def options(kind: type[Kind], stored: dict[str, Json]) -> dict[str, Json]:
        shown = {}
        for name, value in stored.items():
            # Any option of an unknown kind may be a template. Text that holds no column's id stays as it is.
            templated = not kind.installed or (name in kind.parameters() and kind.parameters()[name].template)
            value = {"$file": value["$file"]} if is_file(value) and not texts else value
            shown[name] = map_texts(value, lambda text: unbind(text, names)) if templated else value
        return shown

    def paths(stored: Json) -> Json:
        return map_texts(stored, lambda path: unbind(path, names))

    settings = settings_of(map_options(part, options))
    if isinstance(part, Source):
        by_id = part.columns
        mappings = by_id and {each.name: by_id[each.id] for each in suite.columns if each.id in by_id}
        settings = {"name": part.name, **part.options, "columns": mappings}
    if isinstance(part, Target | Evaluator):
        settings["inputs"] = paths(part.inputs)
    if isinstance(part, Target):
        settings["conversation"] = written_conversation(part.conversation, names)
    if isinstance(part, Evaluator):
        settings["when"] = paths(part.when)
        settings["targets"] = part.targets and [names[id] for id in part.targets]
        settings["per_target"] = {
            names[id]: overlay | {"inputs": paths(overlay.get("inputs", {}))}
            for id, overlay in settings["per_target"].items()
        }
    return SPECS[section_of(part)].model_validate(settings)


def output_to_spec(suite: Suite) -> specs.OutputSpec:
    return specs.OutputSpec.model_validate(suite.output or {})


def gate_to_spec(suite: Suite) -> specs.GateSpec:
    names, metrics = suite.names(), {}
    for key, objective in suite.gate.metrics.items():
        id, _, metric = key.partition(".")
        metrics[f"{names.get(id, id)}.{metric}"] = objective
    return specs.GateSpec(min_pass_rate=suite.gate.min_pass_rate, metrics=metrics)


def judge_to_spec(suite: Suite) -> specs.JudgeSpec:
    return specs.JudgeSpec.model_validate(suite.judge or {})
