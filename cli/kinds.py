"""`target kinds` and `evaluator kinds`: help that is read from the kinds' own models."""

from collections.abc import Iterable
from typing import Annotated

import typer

from evaltrail.cli.printing import note, print_json, say
from evaltrail.cli.tables import print_table
from evaltrail.domain.evaluators.base import EvaluatorKind
from evaltrail.domain.jsontext import Json
from evaltrail.domain.kinds import Kind, Parameter
from evaltrail.domain.values import as_text, plain
from evaltrail.engine.targets.base import TargetKind

KindName = Annotated[str | None, typer.Argument(metavar="KIND", help="Show this kind's parameters.")]

_SHAPES = {"structure": "JSON", "any": "JSON or text"}


def print_kinds(kinds: Iterable[type[Kind]], noun: str, as_json: bool) -> None:
    if as_json:
        print_json([_described(kind) for kind in kinds])
        return
    rows = ([kind.kind, kind.summary().partition(". ")[0].rstrip(".") + "."] for kind in kinds)
    print_table(["Kind", "What it does"], rows, whole=[0], wrap=True)
    note(f"\n`evaltrail {noun} kinds KIND` shows a kind's parameters.", "dim")


def print_kind(kind: type[Kind], as_json: bool) -> None:
    described = _described(kind)
    if as_json:
        print_json(described)
        return
    say(kind.kind, "bold")
    say(kind.summary(), indent=2)
    inputs = described.get("inputs", {})
    sections = {
        "Options (--option)" if "inputs" in described else "Parameters (--option or --input)": [
            [each["name"], _shape(each), _help(each)] for each in described["parameters"]
        ],
        "Inputs (--input)": [["(any)", "path", "Each parameter of your function. Default: the column of its name."]]
        if inputs is None
        else [[each["name"], "path", _help(each)] for each in inputs],
        "Metrics": [[each["name"], each["type"], each["aim"]] for each in described.get("metrics") or ()],
    }
    for title, rows in sections.items():
        if rows:
            say(f"\n{title}", "bold")
            print_table(["", "", ""], rows, whole=[0, 1], wrap=True, indent=2)


def _described(kind: type[Kind]) -> Json:
    paths = kind.default_inputs if issubclass(kind, EvaluatorKind) else {}
    parameters = [_parameter(each, paths.get(name)) for name, each in kind.parameters().items()]
    described: Json = {"kind": kind.kind, "summary": kind.summary(), "parameters": parameters}
    if issubclass(kind, TargetKind):
        inputs = [
            {"name": name, "help": help, "required": name in kind.required_inputs}
            for name, help in (kind.inputs or {}).items()
        ]
        described["inputs"] = None if kind.inputs is None else inputs
    if issubclass(kind, EvaluatorKind):
        for each in parameters:
            each["required"] &= each["name"] not in kind.default_columns
            each["help"] += " It can't be mapped." * (each["name"] in kind.unmappable)
        described["metrics"] = kind.metrics and [
            {
                "name": metric.name,
                "type": "boolean" if metric.boolean else "number",
                "aim": "true" if metric.boolean else metric.direction,
            }
            for metric in kind.metrics
        ]
    return described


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


def _shape(parameter: Json) -> str:
    return "template" if parameter["template"] else _SHAPES.get(parameter["type"], str(parameter["type"]))


def _help(parameter: Json) -> str:
    default = parameter.get("default_path") or as_text(parameter.get("default"))
    sentences = [
        "Required." if parameter["required"] else "",
        parameter["help"],
        f"One of: {', '.join(map(str, parameter['choices']))}." if parameter.get("choices") else "",
        f"Default: {default}." if default and "Default" not in parameter["help"] else "",
    ]
    return " ".join(filter(None, sentences))
