"""Makes the suite's evaluators out of `defaultTest`'s assertions, wherever they are the same for every case."""

from collections.abc import Sequence

from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.converting.names import slug, unique
from evaltrail.engine.sources.promptfoo.assertion import Check
from evaltrail.engine.sources.promptfoo.cases import ConvertedCase
from evaltrail.engine.sources.promptfoo.nodes import Node
from evaltrail.engine.sources.promptfoo.templates import is_template, only_variable

_MAPPABLE = ("expected", "keywords", "condition", "reference")


def take_evaluators(assertions: Sequence[Node], cases: Sequence[ConvertedCase]) -> tuple[list[Check], list[Node]]:
    """Take the checks that all cases share out of them. Return those as evaluators, and the other assertions."""
    evaluators: dict[str, Check] = {}
    others = []
    cases = [case for case in cases if case.default_checks]
    for index, node in enumerate(assertions):
        if not cases or (shared := _shared(node, cases, index)) is None:
            others.append(node)
            continue
        for check in shared:
            name = unique(slug(check.get("name") or str(node["type"].raw or "")) or check["kind"], evaluators)
            evaluators[name] = {"name": name} | {key: value for key, value in check.items() if key != "name"}
        for case in cases:
            case.default_checks[index] = []
    return [*evaluators.values()], others


def _shared(node: Node, cases: Sequence[ConvertedCase], index: int) -> list[Check] | None:
    if variable := only_variable(node["value"].raw):
        each_case = [[_mapped(check, variable, case) for check in case.default_checks[index]] for case in cases]
    else:
        each_case = [case.default_checks[index] for case in cases]
    if any(checks != each_case[0] for checks in each_case):
        return None
    # The cases may agree by chance, and one that is added later would then be held to another's value.
    depends_on_case = is_template(str(node["value"].raw)) and not any(_reads_case(check) for check in each_case[0])
    return None if depends_on_case else each_case[0]


def _reads_case(check: Check) -> bool:
    code = str(check.get("options", {}).get("code", ""))
    is_mapped = not check.get("inputs", {}).keys().isdisjoint(_MAPPABLE)
    return is_mapped or check["kind"] == "unconverted" or "context.vars." in code or "context['vars']" in code


def _mapped(check: Check, variable: str, case: ConvertedCase) -> Check:
    """Return a check that reads its main value from the variable's column, if that gives the same value."""
    value: Json = case.values.get(variable)
    options = dict(check.get("options", {}))
    name = next((name for name in _MAPPABLE if options.get(name) == value), None)
    if not (name and value and isinstance(value, str) and variable.isidentifier()) or variable in case.files:
        return check
    del options[name]
    mapped = check | {"options": options, "inputs": check.get("inputs", {}) | {name: f"case.{variable}"}}
    return {key: setting for key, setting in mapped.items() if setting}
