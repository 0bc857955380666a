"""Finds the tool calls that a model wrote into its text, which happens when the server has no parser for them."""

import re

from evaltrail.domain.messages.model import ToolCall, Unknown

_NAME = r"([\w.:/-]{1,128})"
_JSON_NAME = rf"""["'](?:name|tool|tool_name)["']\s*:\s*["']{_NAME}["']"""
_JSON_CALL = re.compile(rf"""{_JSON_NAME}\s*,\s*["'](?:arguments|parameters|args|input|tool_input)["']\s*:""")
_JSON_CALL_WITH_NAME_LAST = re.compile(rf"\}}\s*+,\s*+{_JSON_NAME}\s*+\}}")
_JSON_LINE = re.compile(r"^[ \t]*+[\[{]", re.MULTILINE)
# Llama writes its calls as a Python list, such as `[rm(path="a")]`.
_PYTHON_LIST = re.compile(r"\s*+\[\w++\((?:\w++=|\)).*\]\s*+", re.DOTALL)
_PYTHON_CALL = re.compile(r"(?:\[|\), ?)(\w++)\((?=\w++=|\))")

# The marks with which models open a call. One that follows a backtick is only being mentioned.
_OPENING = re.compile(
    r"(?<!`)(?:<(?:tool_call|tool_use|tool_code|function_call|TOOLCALL)>|\[TOOL_(?:CALLS|REQUEST)\]|```tool_(?:code|call)"
    r"|<\|(?:python_tag|tool_call|tool_call_begin|START_ACTION)\|?>|<\uff5ctool\u2581call\u2581begin\uff5c>"
    r"|<start_function_call>|<function=|<invoke name=\"|\bto=functions\.|^Action: (?=.*\nAction Input:)"
    r"|\bfunctools(?=\[\s*+\{))",
    re.MULTILINE,
)
_LEADING_NAME = re.compile(rf"\s*+(?:\{{\s*+{_JSON_NAME}|([\w-]{{1,128}})(?:\[ARGS\]|\s*+<arg_key>|\s*+</tool_call>))")
_BARE_NAME = re.compile(r"[\w.-]{1,128}")
_OPENINGS_BEFORE_A_NAME = ("<function=", '<invoke name="', "to=functions.", "Action: ")


def calls_in_text(text: str) -> list[ToolCall | Unknown]:
    """Return the calls in a model's text. A call whose tool can't be told is an Unknown."""
    if not (openings := list(_OPENING.finditer(text))):
        return [ToolCall(name, as_text=True) for name in _unmarked_names(text)]
    calls: list[ToolCall | Unknown] = []
    for opening, end in zip(openings, [*(later.start() for later in openings[1:]), len(text)], strict=True):
        body = text[opening.end() : end]
        if names := _names(opening[0], body):
            calls += [ToolCall(name, as_text=True) for name in names]
        elif body.strip() or end == len(text):  # Qwen puts `<function=` right inside `<tool_call>`.
            calls.append(Unknown(text[opening.start() : end], "a call is written as text, which no server parsed"))
    return calls


def _unmarked_names(text: str) -> list[str]:
    if _PYTHON_LIST.fullmatch(text):
        return _PYTHON_CALL.findall(text)
    return _json_names(text[line.start() :]) if (line := _JSON_LINE.search(text)) else []


def _json_names(text: str) -> list[str]:
    return _JSON_CALL.findall(text) + (_JSON_CALL_WITH_NAME_LAST.findall(text) if '"arguments"' in text else [])


def _names(opening: str, body: str) -> list[str]:
    if opening in _OPENINGS_BEFORE_A_NAME:
        return [found[0]] if (found := _BARE_NAME.match(body)) else []
    leading = _LEADING_NAME.match(body)
    return _json_names(body) or ([leading[1] or leading[2]] if leading else [])
