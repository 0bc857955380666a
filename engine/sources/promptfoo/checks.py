"""Converts one of promptfoo's assertions to checks. Whatever can't be converted becomes a check that is an error."""

from dataclasses import replace

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.registry import evaluator_kind
from evaltrail.domain.scoring.scorer import check_evaluator
from evaltrail.domain.suite.model import Evaluator
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import encode
from evaltrail.engine.sources.promptfoo.assertion import Assertion, Check
from evaltrail.engine.sources.promptfoo.code import transform_steps
from evaltrail.engine.sources.promptfoo.judged_assertions import JUDGED
from evaltrail.engine.sources.promptfoo.nodes import Unconverted
from evaltrail.engine.sources.promptfoo.plain_assertions import ON_TEXT, ON_TRACE, ON_VALUE

_CONVERTERS = ON_TEXT | ON_VALUE | ON_TRACE | JUDGED
ASSERTION_KEYS = {"type", "value", "threshold", "weight", "metric", "transform", "provider", "rubricPrompt", "config"}
ASSERTION_KEYS |= {"contextTransform", "description", "normalizeUnicode", "assert"}
_OTHER_WORDS = "evaltrail splits words otherwise, so its scores differ. Choose a threshold for its `{}` evaluator."
_SUGGESTIONS = {
    "select-best": "Compare two targets' outputs with `evaltrail run prefer`.",
    "max-score": "Compare the targets with `evaltrail run matrix`.",
    "moderation": "Use the `safety` judge, or call the service from a `python` evaluator.",
    "is-refusal": "Use a `judge` with the condition: It refuses.",
    "finish-reason": "A reply that was cut off or filtered is an error already. For tool calls, use `tool_calls`.",
    "tool-call-f1": "Use the `tool_calls` evaluator.",
    "bleu": _OTHER_WORDS.format("bleu"),
    **dict.fromkeys(["rouge-n", "rouge-l"], _OTHER_WORDS.format("rouge")),
}
WEIGHTED = Refused(
    "It passes on the weighted mean of its assertions, and in evaltrail each check passes or fails alone.",
    "Its checks only measure now. Give objectives to those that must hold.",
)


def placeholder(lost: Unconverted) -> Check:
    """Return the check that makes a case an error for as long as something that it needs is missing."""
    return {"kind": "unconverted", "options": {"reason": f"{lost.problem} {lost.suggestion}"}}


def convert_assertion(assertion: Assertion, lost: list[Unconverted], *, decides: bool = True) -> list[Check]:
    """Return the checks for an assertion, and add to `lost` what they lack. Unless `decides`, they only measure."""
    node = assertion.node
    try:
        decides = decides and node["weight"].raw != 0
        if node["type"].raw != "assert-set":
            return [check if decides else _measuring(check) for check in _convert(assertion)]
        is_weighted = decides and node["threshold"].raw is not None
        members = (replace(assertion, node=each) for each in node["assert"].loaded_items())
        checks = [check for each in members for check in _convert_member(each, lost, decides and not is_weighted)]
        if is_weighted:
            lost.append(node.unconverted(WEIGHTED))
        return [*checks, placeholder(lost[-1])] if is_weighted else checks
    except Refused as error:
        lost.append(node.unconverted(error))
        return [placeholder(lost[-1])]


def _convert_member(member: Assertion, lost: list[Unconverted], decides: bool) -> list[Check]:
    if member.node["type"].raw == "assert-set":
        raise Refused("An `assert-set` is inside another.")
    return convert_assertion(member, lost, decides=decides)


def _convert(assertion: Assertion) -> list[Check]:
    node, type = assertion.node, assertion.type
    if not isinstance(node["type"].raw, str):
        reference = node["$ref"].raw
        raise Refused(f"`$ref` leads to nothing: {reference}" if reference else "The assertion has no type.")
    if type not in _CONVERTERS:
        hint = _SUGGESTIONS.get(type, "Write it as a `python` or `javascript` check, or as a `judge`.")
        raise Refused(f"evaltrail has no equivalent of the assertion `{type}`.", hint)
    if node["normalizeUnicode"].raw:
        raise Refused("The assertion has `normalizeUnicode`.", "Normalize the output in a `transform`.")
    checks = made if isinstance(made := _CONVERTERS[type](assertion), list) else [made]
    if steps := _steps(assertion):
        checks = [check | {"transform": steps if len(steps) > 1 else steps[0]} for check in checks]
    if metric := node["metric"].raw:
        checks = [check | {"name": assertion.render(str(metric)).replace("#", "").strip() or type} for check in checks]
    for check in checks:
        _validate(check)
    return [{key: value for key, value in check.items() if value} for check in checks]


def _steps(assertion: Assertion) -> list[Json]:
    surroundings, type = assertion.surroundings, assertion.type
    if type in ON_TRACE:
        return []
    of_test = (assertion.options[name] for name in ("transform", "postprocess") if name in assertion.options)
    transforms = [*(each.raw for each in [*of_test][:1]), assertion.node["transform"].raw]
    steps = [step for each in transforms for step in transform_steps(each, assertion.node.files, surroundings.base)]
    needs_text = type in ON_TEXT or type.startswith("similar")
    return [*steps, "text"] if needs_text and (steps or surroundings.may_be_structured) else steps


def _validate(check: Check) -> None:
    """Refuse a check that a suite would refuse, such as one with an empty keyword or an invalid schema."""
    kind, options = evaluator_kind(check["kind"]), dict(check.get("options", {}))
    if "template" in options:
        options["template"] = "{response}"  # Its paths can't be checked without the suite's columns.
    options = {"model": "any"} | options if kind.paid else options
    inputs = dict.fromkeys(check.get("inputs", ()), "output")
    check_evaluator(Evaluator("", "", kind.kind, encode(options), inputs, objectives=check.get("objectives", {})))


def _measuring(check: Check) -> Check:
    """Return a check that reports its metrics, and passes or fails nothing."""
    wanted = check.get("objectives", {"match": True})
    is_low = {name: goal is False or (isinstance(goal, dict) and "at_most" in goal) for name, goal in wanted.items()}
    return check | {"objectives": {name: "minimize" if low else "maximize" for name, low in is_low.items()}}
