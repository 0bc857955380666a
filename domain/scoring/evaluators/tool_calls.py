"""The `tool_calls` evaluator kind, which checks which tools an agent called, and with what arguments."""

import re
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PlainValidator

from evaltrail.domain.errors import Refused
from evaltrail.domain.messages.calls import read_call
from evaltrail.domain.messages.model import Message, ToolCall, check_understood, known_calls, unknown_arguments
from evaltrail.domain.messages.reading import read_messages
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, Score, actual
from evaltrail.domain.scoring.evaluators.json_schema import read_schema, schema_violation
from evaltrail.domain.scoring.evaluators.matches import equal
from evaltrail.domain.scoring.evaluators.parameters import Boolean, parse_if_json, read_list
from evaltrail.domain.scoring.kinds import InputHint, WrongValue
from evaltrail.domain.values.lists import parse_list
from evaltrail.domain.values.typed import Value, plain, quoted

_TOOL_KEYS = frozenset({"type", "name", "description", "parameters", "strict"})
# A name may have spaces, apostrophes and a remark in parentheses, as CrewAI's "Read a file's content" does.
_NOT_IN_A_NAME = re.compile(r"""[,;|，；、\n\r\t"“”`*\[\]{}]|\A['‘(•]|\A(?:-|\d+[.)]) |\w\(""")


def _items(value: Value) -> list[Value]:
    found = parse_if_json(value)
    return [found] if isinstance(found, dict) else read_list(value, lambda item: item)


def _read_actual(value: Value) -> list[Message]:
    if (messages := read_messages(value)) is None:
        raise WrongValue(value, "a list of messages or of calls")
    return messages


def _read_expected(value: Value) -> list[ToolCall]:
    """Parse the calls that a case expects. One whose arguments are None accepts any arguments."""
    one_name = isinstance(value, str) and not value.lstrip().startswith(("[", "{")) and parse_list(value) is None
    calls = []
    for item in [value.strip()] if one_name else _items(value):
        if isinstance(item, str) and _NOT_IN_A_NAME.search(item.strip()):
            hint = 'write several like ["a", "b"], or one that is really spelt so like [{"name": "a, b"}]'
            raise ValueError(f"{quoted(item)} is not one tool's name; {hint}")
        call = read_call(plain(item) if isinstance(item, dict) else {"name": item})
        # A misspelt `arguments` would otherwise let any arguments pass.
        misspelt = isinstance(item, dict) and item.keys() - {"name", "arguments", "function", "type", "id"}
        if misspelt or not isinstance(call, ToolCall):
            raise WrongValue(item, "a tool's name or {name, arguments}")
        if not isinstance(call.arguments, dict | None):
            raise WrongValue(call.arguments, "a map of arguments")
        calls.append(call)
    return calls


def _read_names(value: Value) -> list[str]:
    calls = _read_expected(value)
    if any(call.arguments is not None for call in calls):
        raise WrongValue(value, "a list of tools' names")
    return [call.name for call in calls]


def _read_tools(value: Value) -> dict[str, Any]:
    """Parse tool definitions into a JSON Schema validator for each tool's arguments, by tool name."""
    validators = {}
    for item in _items(value):
        tool = item.get("function", item) if isinstance(item, dict) else None
        # A misspelt `parameters` would otherwise let any arguments pass.
        if not isinstance(tool, dict) or not isinstance(tool.get("name"), str) or tool.keys() - _TOOL_KEYS:
            raise WrongValue(item, "a tool's {name, description, parameters}")
        validators[tool["name"]] = read_schema(tool.get("parameters") or {})
    return validators


def is_subset(want: Value, have: Value) -> bool:
    if isinstance(want, dict) and isinstance(have, dict):
        return all(key in have and is_subset(item, have[key]) for key, item in want.items())
    return equal(want, have)


def _check_something_asked(expected: list[ToolCall] | None, forbidden: list[str] | None, tools: object) -> None:
    if expected is None and not forbidden and tools is None:
        hint = "Give `expected`, `forbidden` or `tools`."
        raise Refused("There is nothing to check.", hint, field="inputs.expected")


class ToolCalls(EvaluatorKind):
    """The expected tools were called, and no forbidden one was. Other calls may come between them, unless `only`
    is set or `expected` is an empty list. With `tools`, each call must also fit its tool's definition."""

    kind = "tool_calls"
    shorthand = "expected"
    shorthand_options = True
    default_inputs: ClassVar = {"actual": "trace.messages"}
    trace_inputs: ClassVar = {"actual": "trace.tool_calls"}
    actual: Annotated[list[Message], PlainValidator(_read_actual)] = actual(
        "A provider's or framework's messages, or a list of calls."
    )
    expected: Annotated[list[ToolCall], PlainValidator(_read_expected), InputHint("structure")] | None = Field(
        default=None, description="A list of names or of {name, arguments}. Each needs a call of its own."
    )
    ordered: Boolean = Field(default=False, description="Whether the expected calls must come in that order.")
    only: Boolean = Field(default=False, description="Whether any call besides the expected ones is a miss.")
    arguments: Literal["subset", "exact"] = Field(
        default="subset", description="Whether a call may have arguments besides the expected ones, or exactly those."
    )
    forbidden: Annotated[list[str], PlainValidator(_read_names), InputHint("text")] | None = Field(
        default=None, description="Names of tools that must not be called."
    )
    tools: Annotated[dict[str, Any], PlainValidator(_read_tools), InputHint("structure")] | None = Field(
        default=None, description="The tools on offer, as a chat target takes them. Each call must fit one."
    )

    @classmethod
    def check_together(cls, fixed: Mapping[str, Value], mapped: Collection[str]) -> None:
        if not any(name in mapped for name in ("expected", "forbidden", "tools")):
            _check_something_asked(fixed["expected"], fixed["forbidden"], fixed["tools"])
        if fixed.get("only") and "expected" not in mapped and fixed["expected"] is None:
            raise Refused("`only` needs `expected`.", "List the calls that are allowed.", field="inputs.expected")
        for call in fixed.get("expected") or ():
            if call.name in (fixed.get("forbidden") or ()):
                raise Refused(f"The tool {call.name!r} is both expected and forbidden.", field="options.forbidden")

    def score(self) -> Score:
        _check_something_asked(self.expected, self.forbidden, self.tools)
        expected, made = self.expected or [], self._made
        banned = [call.name for call in made if call.name in (self.forbidden or ())]
        if not banned:  # No unknown part could undo a forbidden call.
            check_understood(self.actual)
        if banned:
            fault = f"forbidden: {', '.join(dict.fromkeys(banned))}"
        elif invalid := self._find_invalid_call():
            fault = invalid
        elif self.expected == [] and made:
            fault = "expected no calls"
        elif missing := self._unmatched(expected, lenient=True):
            fault = f"missing: {', '.join(map(str, missing))}"
        elif self.only and self.expected and len(made) > len(expected):
            fault = "there were calls besides the expected ones"
        elif self.ordered and not self._in_order(expected, lenient=True):
            fault = "the expected calls came in another order"
        else:
            self._check_arguments_known(expected)
            return {"match": True}, None
        return {"match": False}, f"{fault}; called: {', '.join(map(str, made)) or 'nothing'}"

    @cached_property
    def _made(self) -> list[ToolCall]:
        return known_calls(self.actual)

    def _check_arguments_known(self, expected: list[ToolCall]) -> None:
        """Refuse a pass that rests on arguments which the spans don't record."""
        if not (unknown := [call.name for call in self._made if call.arguments_unknown]):
            return
        if self.tools is not None or self._unmatched(expected) or (self.ordered and not self._in_order(expected)):
            name = next((call.name for call in expected if call.arguments and call.name in unknown), unknown[0])
            raise Refused(unknown_arguments(name))

    def _find_invalid_call(self) -> str | None:
        if self.tools is None:
            return None
        for call in self._made:
            if call.as_text:
                return f"the call of {call.name} was not parsed"
            if call.name not in self.tools:
                return f"there is no tool named {quoted(call.name)}"
            if call.arguments_unknown:
                continue
            if not isinstance(call.arguments, dict | None):
                return f"the arguments of {call.name} are not a JSON object"
            if fault := schema_violation(call.arguments or {}, self.tools[call.name]):
                return f"the arguments of {call.name} don't fit, {fault}"
        return None

    def _fits(self, want: ToolCall, made: ToolCall, *, lenient: bool) -> bool:
        """True if a call is the expected one. If `lenient`, arguments that weren't recorded might be any."""
        if made.as_text:
            return False
        if want.name != made.name or want.arguments is None:
            return want.name == made.name
        if made.arguments_unknown:
            return lenient
        compare = equal if self.arguments == "exact" else is_subset
        return compare(want.arguments, {} if made.arguments is None else made.arguments)

    def _in_order(self, expected: list[ToolCall], *, lenient: bool = False) -> bool:
        remaining = iter(self._made)
        return all(any(self._fits(want, made, lenient=lenient) for made in remaining) for want in expected)

    def _unmatched(self, expected: list[ToolCall], *, lenient: bool = False) -> list[ToolCall]:
        # A bipartite matching: first come, first served would let a loose expectation take a strict one's only call.
        holders: dict[int, ToolCall] = {}

        def place(want: ToolCall, tried: set[int]) -> bool:
            fitting = [index for index, made in enumerate(self._made) if self._fits(want, made, lenient=lenient)]
            for index in sorted(fitting, key=holders.__contains__):
                if index not in tried:
                    tried.add(index)
                    if index not in holders or place(holders[index], tried):
                        holders[index] = want
                        return True
            return False

        return [want for want in expected if not place(want, set())]
