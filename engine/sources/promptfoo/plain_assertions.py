"""Converts the assertions that ask no model."""

import math
import re
from collections.abc import Callable, Iterator

from evaltrail.domain.errors import Refused
from evaltrail.domain.jinja.templates import render_jinja
from evaltrail.domain.scoring.evaluators.parameters import read_number
from evaltrail.domain.text.jsontext import Json, dumps, loads
from evaltrail.engine.project.yaml_parsing.yaml_tree import parse_yaml
from evaltrail.engine.sources.promptfoo.assertion import Assertion, Check
from evaltrail.engine.sources.promptfoo.cells import comma_separated
from evaltrail.engine.sources.promptfoo.code import check_context, check_inline, function_of, is_python, names_script
from evaltrail.engine.sources.promptfoo.nodes import FILE
from evaltrail.engine.sources.promptfoo.patterns import python_pattern
from evaltrail.engine.sources.promptfoo.templates import is_template, only_variable

_DRAFT_7 = "http://json-schema.org/draft-07/schema#"
_QUOTED_PLACEHOLDER = re.compile(r"""(?<![\w'"\\])(['"])\{\{\s*([A-Za-z_]\w*)\s*\}\}\1(?![\w'"])""")


def _as_text(value: Json) -> str:
    if value is None or isinstance(value, list | dict):
        raise Refused("The value should be a text or a number.")
    return render_jinja("{{ value }}", {"value": value})


def _one_or_list(texts: list[str]) -> Json:
    """Return texts as an option that takes one or several. One that could be read as a list goes inside a list."""
    return texts[0] if len(texts) == 1 and not re.search(r"""^\s*(\w+\(|[\[({'"])|\n""", texts[0]) else texts


def _contains(assertion: Assertion) -> Check:
    value, how_many = assertion.value, assertion.type.partition("-")[2]
    items = (comma_separated(value) if isinstance(value, str) else value) if how_many else [value]
    if not isinstance(items, list):
        raise Refused(f"`{assertion.type}` needs a list as its value.")
    texts = [*map(_as_text, items)]
    if blank := next((text for text in texts if text and not text.strip()), None):
        if len(texts) > 1:
            raise Refused(f"The list has the blank item {blank!r}.", "Look for it with a `regex_match`.")
        return assertion.matching("regex_match", {"pattern": blank.encode("unicode_escape").decode()})
    options: dict[str, Json] = {"keywords": _one_or_list(texts)}
    if assertion.type.startswith("i"):
        options["case_sensitive"] = False
    if only_variable(assertion.node["value"].raw) or not all(text.isascii() and text.isalnum() for text in texts):
        options["literal"] = True
    if assertion.negated and (how_many == "any" or len(texts) == 1) and "\n" not in texts[0]:
        return {"kind": "keywords", "options": options | {"require": "none"}}
    return assertion.matching("keywords", options | ({"require": "any"} if how_many == "any" else {}))


def _equals(assertion: Assertion) -> Check:
    if isinstance(value := assertion.value, list | dict):
        return assertion.matching("json_schema", {"schema": {"const": value}})
    return assertion.matching("exact_match", {"expected": _as_text(value)})


def _starts_with(assertion: Assertion) -> Check:
    if (text := assertion.text).isascii() and (text.strip() or not text):
        return assertion.matching("starts_with", {"expected": _one_or_list([text])})
    # `starts_with` takes an accented letter for the same letter with a combining accent, and refuses a blank text.
    return assertion.matching("regex_match", {"pattern": f"^{re.escape(text)}"})


def _subschemas(schema: Json) -> Iterator[dict[str, Json]]:
    if isinstance(schema, dict):
        yield schema
        schema = [item for keyword, item in schema.items() if keyword not in ("const", "enum", "default", "examples")]
    for item in schema if isinstance(schema, list) else ():
        yield from _subschemas(item)


def _json(assertion: Assertion) -> Check:
    options: dict[str, Json] = {"within": True} if assertion.type == "contains-json" else {}
    if schema := parse_yaml(value) if isinstance(value := assertion.value, str) else value:
        if not isinstance(schema, dict):
            raise Refused(f"The value of `{assertion.type}` should be a JSON Schema.")
        schema = loads(dumps(schema))  # Other cases share the parsed file, and a pattern is rewritten only once.
        parts = [*_subschemas(schema)]
        for part in parts:
            if isinstance(part.get("pattern"), str) and not re.search(r"\\[pP]\{", part["pattern"]):
                part["pattern"] = python_pattern(part["pattern"])
            if isinstance(part.get("format"), str) or part.get("nullable") is True:
                hint = "Use `pattern` in place of `format`, and a list of types in place of `nullable`."
                raise Refused("The schema has `format` or `nullable`, which evaltrail doesn't check.", hint)
        if any(isinstance(part.get("items"), list) or "dependencies" in part for part in parts):
            schema = {"$schema": _DRAFT_7} | schema
        options = {"schema": schema} | options
    return assertion.matching("json_schema", options)


def _code(assertion: Assertion) -> Check:
    kind, code, node = assertion.type, assertion.node["value"].raw, assertion.node
    if not isinstance(code, str) or (code.startswith((FILE, "package:")) and not names_script(code)):
        raise Refused(f"The value of `{kind}` should be code, or name a Python or JavaScript file.")
    options: dict[str, Json]
    if names_script(code):
        function, code = function_of(code, node.files, assertion.surroundings.base, "get_assert")
        kind = "python" if is_python(function) else "javascript"
        options = {"function": function} | ({"code": "fn(output, context)"} if kind == "python" else {})
    else:
        code = assertion.render(_reading_variables(code, assertion))
        check_inline(code if kind == "python" else code.rstrip(), kind)
        options = {"code": code.rstrip()}
    check_context(code)
    if node["threshold"].raw is not None:
        options["threshold"] = assertion.threshold()
    return assertion.matching(kind, options | ({"config": node["config"].value} if node["config"].raw else {}))


def _reading_variables(code: str, assertion: Assertion) -> str:
    """Replace each text such as '{{city}}' with code that reads the variable, so that its value is never code."""

    def read(found: re.Match[str]) -> str:
        before = code[: found.start()].rpartition("\n")[2]
        in_text = any(before.count(mark) % 2 for mark in "'\"`") or re.search(r"(?<![\w)\]]\s)/[^/]*$", before)
        if in_text or not isinstance(assertion.values.get(found[2]), str):
            return found[0]
        return f"context['vars']['{found[2]}']" if assertion.type == "python" else f"context.vars.{found[2]}"

    return _QUOTED_PLACEHOLDER.sub(read, code) if is_template(code) else code


def _word_count(assertion: Assertion) -> Check:
    value = assertion.value
    try:
        limits = [value.get("min"), value.get("max")] if isinstance(value, dict) else [value, value]
        low, high = (None if each is None else read_number(each) for each in limits)
    except ValueError:
        low = high = None
    if low is None and high is None:
        raise Refused("`word-count` needs a number, or a `min` or `max`.")
    sides = (low, "len(output.split())", high)
    return assertion.matching("python", {"code": " <= ".join(str(each) for each in sides if each is not None)})


def _levenshtein(assertion: Assertion) -> Check:
    objectives = assertion.bounded("distance", "at_most", math.floor(assertion.threshold(5)), whole=True)
    return {"kind": "levenshtein", "options": {"expected": assertion.text}, "objectives": objectives}


def _expense(assertion: Assertion) -> Check:
    metric, unit = ("usd", 1) if assertion.type == "cost" else ("seconds", 1000)
    return {"kind": assertion.type, "objectives": assertion.bounded(metric, "at_most", assertion.threshold() / unit)}


def _valid_calls(assertion: Assertion) -> list[Check]:
    if assertion.negated or assertion.setting("transform").raw or not (tools := assertion.surroundings.tools):
        problem = (
            f"`{assertion.node['type'].raw}` is converted only if it reads the reply of models with the same tools."
        )
        raise Refused(problem, "Add a `tool_calls` evaluator with `tools` for each target.")
    # `tool_calls` alone would pass a reply that calls nothing.
    has_calls = {
        "kind": "json_schema",
        "options": {"schema": {"minItems": 1}},
        "inputs": {"actual": "trace.tool_calls"},
    }
    return [{"kind": "tool_calls", "options": {"tools": tools}}, has_calls | {"name": "calls-a-tool"}]


ON_TEXT: dict[str, Callable[[Assertion], Check | list[Check]]] = {
    **{f"{case}contains{ending}": _contains for case in ("", "i") for ending in ("", "-all", "-any")},
    "equals": _equals,
    "starts-with": _starts_with,
    "regex": lambda each: each.matching("regex_match", {"pattern": python_pattern(each.text)}),
    "levenshtein": _levenshtein,
    "word-count": _word_count,
}
"""The types for which promptfoo first writes an output that isn't text as JSON."""
ON_VALUE: dict[str, Callable[[Assertion], Check | list[Check]]] = {
    "is-json": _json,
    "contains-json": _json,
    "javascript": _code,
    "python": _code,
}
ON_TRACE: dict[str, Callable[[Assertion], Check | list[Check]]] = {
    "latency": _expense,
    "cost": _expense,
    "is-valid-openai-tools-call": _valid_calls,
    "is-valid-openai-function-call": _valid_calls,
    "is-valid-function-call": _valid_calls,
}
