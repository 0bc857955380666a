"""Warnings about settings that are valid but probably mistaken."""

import re
from collections.abc import Iterator, Sequence

from evaltrail.domain.scoring.evaluators.parameters import parse_if_json
from evaltrail.domain.scoring.kinds import Kind, is_file
from evaltrail.domain.suite.model import Column, Connection, Evaluator, Part, Suite, Target
from evaltrail.domain.suite.templates import texts_in
from evaltrail.domain.text.credentials import literal_keys
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.project import specs

_BRACED = re.compile(r"\{\{?([^{}]{1,500})\}\}?")
_DOUBLE_BRACED = re.compile(r"\{\{ *(\w+) *\}\}")


def option_warnings(kind: type[Kind], name: str, value: Json, columns: Sequence[Column]) -> Iterator[str]:
    """Yield warnings about an option's value. The caller prefixes each with the option's name and owner."""
    if not (parameter := kind.parameters().get(name)):
        return  # an argument of the user's function, which may mean anything
    if isinstance(value, str) and re.fullmatch(r"file://\S+", value):
        path = value.removeprefix("file://")
        yield f"{value} is used as that text. For the file's content, write {{$file: {path}}}."
    is_code = name == "code" or kind.path_options.get(name) in ("code", "named code")  # Its braces are the language's.
    if is_code:
        for found in (found for text in texts_in(value) for found in _DOUBLE_BRACED.finditer(text)):
            if any(found[1] == column.name for column in columns):
                yield f"{found[0]} stays as it is, since code is no template. Read the value from the context's `vars`."
    elif not parameter.template:
        names = {name_or_path for column in columns for name_or_path in (column.name, f"case.{column.name}")}
        if isinstance(value, str) and value in (f"case.{column.name}" for column in columns):
            yield f"{value} is used as that text. To read from there, give it as an input, not an option."
        for found in (found for text in texts_in(value) for found in _BRACED.finditer(text)):
            if found[1].strip() in names:
                yield f"{found[0]} stays as it is: that option is no template, and reads no column."


def key_warnings(part: Part) -> Iterator[str]:
    """Warn of each key that is written out in a target, a connection or an evaluator's code. No warning repeats it."""
    if isinstance(part, Target):
        noun, settings = "target", part.options | {"transform": part.transform}
    elif isinstance(part, Evaluator):
        noun, settings = "evaluator", {"code": part.options.get("code"), "transform": part.transform}
    elif isinstance(part, Connection):
        noun, settings = "connection", {"base_url": part.base_url, "headers": part.headers, "params": part.params}
    else:
        return
    for setting, value in settings.items():
        value = value.get("text") if is_file(value) else value
        takes_variables = noun == "connection" or setting in ("url", "headers")
        advice = ", and write {env.NAME} in its place" if takes_variables else ""
        for name in dict.fromkeys(literal_keys(setting, parse_if_json(value))):
            place = repr(setting) if name == setting else f"{name!r} in {setting!r}"
            yield (
                f"{place} of the {noun} {part.name!r} seems to hold a key, which the log and its bundles would keep. "
                f"Put it in .env{advice}. `evaltrail redact-text` erases it from the log."
            )


def connection_warnings(suite: Suite, part: Part) -> Iterator[str]:
    """Warn if a suite has connections but a model target or evaluator names none, and so would call OpenAI."""
    if suite.connections and isinstance(part, Target | Evaluator):
        from evaltrail.domain.scoring.defaults import with_judge
        from evaltrail.engine.calls.model_uses import model_use

        options = part.options if isinstance(part, Target) else with_judge(suite, part).options
        if (use := model_use(part.kind, options, by_target=isinstance(part, Target))) and not use.connection:
            yield (
                f"{part.name!r} names no connection, so it calls OpenAI, or OPENAI_BASE_URL. "
                f"To use {suite.connections[0].name!r}, give it as the option `connection`."
            )


def evaluator_warnings(spec: specs.EvaluatorSpec, columns: Sequence[Column], *, has_answers: bool) -> Iterator[str]:
    from evaltrail.domain.scoring.evaluators.registry import evaluator_kind

    given = {*spec.inputs, *spec.options}.union(*({*own.inputs, *own.options} for own in spec.per_target.values()))
    kind = evaluator_kind(spec.kind)
    reads_whole = "actual" in kind.default_inputs.keys() - given and not has_answers
    if reads_whole and spec.inputs.get("contexts", "").startswith("output."):
        yield (
            f"Evaluator {spec.name!r} takes the whole output for the answer, documents and all. "
            "Map the input `actual` to the answer alone, such as output.answer."
        )
    for name, fits in kind.likely_columns.items():
        if name not in given and (column := next((each for each in columns if fits(each.name)), None)):
            yield (
                f"Evaluator {spec.name!r} judges without a {name}. "
                f"To use the column {column.name!r}, map `{name}: case.{column.name}` in its inputs."
            )
