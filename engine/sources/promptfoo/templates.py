"""Finds where Jinja would not give the text that Nunjucks, promptfoo's template language, gives."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache

from jinja2 import Environment, nodes

from evaltrail.domain.errors import Refused
from evaltrail.domain.jinja.templates import jinja_variables, render_jinja
from evaltrail.domain.text.jsontext import Json

_SAME_FILTERS = {
    *("abs", "capitalize", "d", "default", "dump", "first", "float", "int", "join", "last", "length", "load"),
    *("lower", "replace", "safe", "string", "sum", "trim", "upper"),
}
_UNCLOSED = re.compile(r"\{%[^%]*$|\{\{[^}]*$|\{#[^#]*$", re.MULTILINE)
_REWRITE = "Rewrite that part for Jinja."
_NAMES = {
    "_conversation": ("promptfoo's `_conversation`", "Make the tests the `turns` of one conversation."),
    "undefined": ("`undefined`", "Jinja has the test `is defined`."),
}


def is_template(text: str) -> bool:
    return bool(re.search(r"\{[{%#]", text))


def only_variable(text: Json) -> str | None:
    """Return the name in a template that is just one placeholder, such as `{{expected}}`."""
    found = re.fullmatch(r"\{\{\s*(\w+)\s*\}\}", text) if isinstance(text, str) else None
    return found[1] if found else None


@lru_cache(maxsize=256)
def _parse(text: str) -> nodes.Template:
    return Environment().parse(text)


def variables(text: str, filters: Collection[str] = ()) -> set[str]:
    """Return a template's variables. Raises Refused if Jinja reads the template otherwise, whatever their values."""
    if not is_template(text):
        return set()
    try:
        names = jinja_variables(text, filters)
    except Refused as error:
        raise Refused(f"Jinja can't read the template. {error.message}", _REWRITE) from None
    for name in names & _NAMES.keys():
        raise Refused(f"The template uses {_NAMES[name][0]}.", _NAMES[name][1])
    for node in _parse(text).find_all(nodes.Node):
        match node:
            case nodes.Call(node=nodes.Getattr(attr=method)):
                raise Refused(f"The template calls the JavaScript method `{method}`.", "Use one of Jinja's filters.")
            case nodes.Filter(name=name) if name not in _SAME_FILTERS and name not in filters:
                raise Refused(f"The filter `{name}` may give another text in Jinja.", "Check what Jinja's gives.")
            case nodes.For() if _sets_outer_variable(text, node):
                raise Refused("A `set` in a loop ends with the loop in Jinja.", "Use Jinja's `namespace`.")
    return names


def _sets_outer_variable(text: str, loop: nodes.For) -> bool:
    inner = [*loop.find_all(nodes.Assign)]
    outer = [each.target for each in _parse(text).find_all(nodes.Assign) if not any(each is own for own in inner)]
    return any(each.target in outer for each in inner)


def check_prompt(text: str) -> None:
    if _UNCLOSED.search(text) and "raw" not in text:
        hint = "Close each tag on its own line, or put the text between {% raw %} and {% endraw %}."
        raise Refused("A tag is open at the end of a line, so promptfoo fills in nothing of this prompt.", hint)


def _steps(node: nodes.Node) -> list[Json] | None:
    """Return the path of an expression such as `order.items[0]`, or None for any other expression."""
    match node:
        case nodes.Name(name=name):
            return [name]
        case nodes.Filter(name="safe" | "string" | "default" | "d", node=nodes.Node() as inner):
            return _steps(inner)
        case nodes.Getattr(node=owner, attr=step) | nodes.Getitem(node=owner, arg=nodes.Const(value=step)):
            return (before := _steps(owner)) and [*before, step]
    return None


def _values_at(steps: list[Json] | None, scope: Mapping[str, list[Json]]) -> list[Json]:
    found = scope.get(steps[0], []) if steps else []
    for step in (steps or [])[1:]:
        found = [
            each[step]
            for each in found
            if (isinstance(each, dict) and step in each)
            or (isinstance(each, list) and isinstance(step, int) and 0 <= step < len(each))
        ]
    return found


def _tested(node: nodes.Node) -> Iterator[nodes.Node]:
    match node:
        case nodes.Not(node=inner):
            yield from _tested(inner)
        case nodes.And(left=left) | nodes.Or(left=left):
            yield from (*_tested(left), *_tested(node.right))
        case _:
            yield node


def check_values(text: str, values: Mapping[str, Json]) -> None:
    """Refuse a valid template if Jinja treats one of these values otherwise than Nunjucks does."""
    if not is_template(text) or not any(isinstance(value, list | dict) for value in values.values()):
        return
    scope, tree = {name: [value] for name, value in values.items()}, _parse(text)
    for loop in tree.find_all(nodes.For):
        if isinstance(loop.target, nodes.Name):
            lists = (each for each in _values_at(_steps(loop.iter), scope) if isinstance(each, list))
            scope[loop.target.name] = [item for each in lists for item in each]
    for steps in (_steps(each) for output in tree.find_all(nodes.Output) for each in output.nodes):
        if steps and any(isinstance(value, list | dict) for value in _values_at(steps, scope)):
            problem = f"`{steps[-1]}` is a list or a map, which promptfoo prints as `a,b` or `[object Object]`."
            raise Refused(problem, "evaltrail prints JSON. Say which you want with `| dump` or `| join(',')`.")
    conditions = [each.test for each in tree.find_all(nodes.If)] + [each.test for each in tree.find_all(nodes.CondExpr)]
    for steps in (_steps(each) for condition in conditions for each in _tested(condition)):
        if steps and any(value in ([], {}) for value in _values_at(steps, scope)):
            raise Refused(f"`{steps[-1]}` is empty, which is true in promptfoo and false in Jinja.", _REWRITE)


def render(text: str, values: Mapping[str, Json], unknown: Collection[str] = ()) -> str:
    """Fill in a template as promptfoo would. `unknown` names the values that code gives only when it runs."""
    if not is_template(text):
        return text
    for name in variables(text).intersection({"env", *unknown}):
        raise Refused(f"The value of `{name}` is not known until it runs.", "Write the value out, or use code.")
    check_values(text, values)
    return render_jinja(text, values)
