"""The options that configure a target's or an evaluator's kind, and the output of the `kinds` commands."""

from collections.abc import Iterable
from typing import Annotated

from evaltrail.cli.declarations import argument, option
from evaltrail.cli.printing import note, print_json, say
from evaltrail.cli.tables import print_table
from evaltrail.domain.scoring.kinds import Kind
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import as_text
from evaltrail.engine.frontend import describe_kind

KindName = Annotated[str | None, argument("KIND", "Show this kind's parameters.", completes="kind")]
Options = Annotated[list[str] | None, option("--option KEY=VALUE", "A fixed setting of the kind. Repeatable.")]
OptionFiles = Annotated[list[str] | None, option("--option-file KEY=FILE", "An option that runs read from a file.")]
Inputs = Annotated[list[str] | None, option("--input PARAM=PATH", "Map a parameter to a path like case.question.")]

_TYPE_NAMES = {"structure": "JSON", "any": "JSON or text"}
_ANY_INPUT = "Any input that your code reads. A function's parameter defaults to the column of its name."


def print_kinds(kinds: Iterable[type[Kind]], group: str, as_json: bool) -> None:
    if as_json:
        print_json([describe_kind(kind) for kind in kinds])
        return
    rows = ([kind.kind, _first_sentence(kind.summary()) + _origin(kind)] for kind in kinds)
    print_table(["Kind", "What it does"], rows, whole=[0], wrap=True)
    note(f"\n`evaltrail {group} kinds KIND` shows a kind's parameters.", "dim")


def print_kind(kind: type[Kind], as_json: bool) -> None:
    if as_json:
        print_json(describe_kind(kind))
        return
    say(kind.kind, "bold")
    say((kind.summary() + _origin(kind)).strip(), indent=2)
    if sentence := check_shorthand(kind):
        say(sentence, indent=2)
    for title, rows in kind_sections(kind).items():
        say(f"\n{title}", "bold")
        print_table(["", "", ""], rows, whole=[0, 1], wrap=True, indent=2)


def _first_sentence(text: str) -> str:
    return text and text.partition(". ")[0].rstrip(".") + "."


def _origin(kind: type[Kind]) -> str:
    return f" From the plug-in {kind.plugin.package} {kind.plugin.version}." if kind.plugin else ""


def check_shorthand(kind: type[Kind]) -> str | None:
    """Return a sentence that names an evaluator kind's main parameter, or None if the kind has none."""
    main = describe_kind(kind).get("main_parameter")
    return f"As a check on a case, `{kind.kind}: VALUE` sets `{main}`." if main else None


def kind_sections(kind: type[Kind]) -> dict[str, list[list[str]]]:
    """Return the help tables for a kind of target or evaluator, by title. Each row is a name, type and meaning."""
    found = describe_kind(kind)
    inputs = found.get("inputs", {})
    sections = {
        "Options (--option)" if "inputs" in found else "Parameters (--option or --input)": [
            [each["name"], _type_name(each), _help(each)] for each in found["parameters"]
        ],
        "Inputs (--input)": [["(any)", "path", _ANY_INPUT]]
        if inputs is None
        else [[each["name"], "path", _help(each)] for each in inputs],
        "Metrics": [[each["name"], each["type"], each["aim"]] for each in found.get("metrics") or ()],
    }
    return {title: rows for title, rows in sections.items() if rows}


def _type_name(parameter: Json) -> str:
    return "template" if parameter["template"] else _TYPE_NAMES.get(parameter["type"], str(parameter["type"]))


def _help(parameter: Json) -> str:
    default = parameter.get("default_path") or as_text(parameter.get("default"))
    sentences = [
        "Required." if parameter["required"] else "",
        parameter["help"],
        f"One of: {', '.join(map(str, parameter['choices']))}." if parameter.get("choices") else "",
        f"Default: {default}." if default and "Default" not in parameter["help"] else "",
    ]
    return " ".join(filter(None, sentences))
