"""Fills in promptfoo's templates, and finds the values that Jinja would treat otherwise than Nunjucks."""

import re
from collections.abc import Collection, Iterator, Mapping

from jinja2 import nodes

from evaltrail.domain.errors import Refused
from evaltrail.domain.jinja.templates import parse_jinja, render_jinja
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.template_pieces import Filled
from evaltrail.engine.sources.promptfoo.templates import REWRITE, SAME_FILTERS, is_template, parse, variables

_Scope = Mapping[str, list[Json]]
"""The values that each name may have. A loop's variable has several."""
_NUMBER = re.compile(r"\s*-?\d+(\.\d+)?\s*", re.ASCII)
_MIXED = ({str, int}, {str, float}, {str, bool})


def render(text: str, values: Mapping[str, Json], unknown: Collection[str] = ()) -> str:
    """Fill in a template as promptfoo would. `unknown` names the values that code gives only when it runs."""
    if not is_template(text):
        return text
    for name in variables(text).intersection({"env", *unknown}):
        raise Refused(f"The value of `{name}` is not known until it runs.", "Write the value out, or use code.")
    check_values(text, values)
    return render_jinja(text, values)


def check_values(text: str, values: Mapping[str, Json]) -> None:
    """Refuse a valid template if Jinja treats one of these values otherwise than Nunjucks does."""
    if not (_has_logic(text) or (is_template(text) and any(isinstance(each, list | dict) for each in values.values()))):
        return
    scope = _scope(tree := parse(text), values)
    for name in _printed_structures(tree, scope):
        raise _printed_otherwise(f"`{name}`")
    conditions = [each.test for each in tree.find_all(nodes.If)] + [each.test for each in tree.find_all(nodes.CondExpr)]
    for tested in (each for condition in conditions for each in _tested(condition)):
        if (steps := _steps(tested)) and any(value in ([], {}) for value in _values_of(tested, scope)):
            raise Refused(f"`{steps[-1]}` is empty, which is true in promptfoo and false in Jinja.", REWRITE)
    for loop in (each for each in tree.find_all(nodes.For) if isinstance(each.target, nodes.Name)):
        if any(isinstance(value, dict) for value in _values_of(loop.iter, scope)):
            raise Refused("A loop with one variable skips a map in promptfoo.", "Write `for key, value in`.")
    for cast in (each for each in tree.find_all(nodes.Filter) if each.name in ("int", "float")):
        if cast.node and any(
            isinstance(each, str) and not _NUMBER.fullmatch(each) for each in _values_of(cast.node, scope)
        ):
            raise Refused(f"`| {cast.name}` gets a text that is no number, and Jinja makes 0 of that.", REWRITE)
    for comparison in tree.find_all(nodes.Compare):
        _check_operands(comparison.expr, comparison.ops[0].expr, scope)
    for operation in (each for each in tree.find_all(nodes.BinExpr) if each.operator not in ("and", "or")):
        _check_operands(operation.left, operation.right, scope)


def try_rendering(text: str, values: Mapping[str, Json]) -> None:
    """Refuse a template that fails with these values, or that prints a list or a map which it has worked out."""
    if not _has_logic(text) or any(each.name not in SAME_FILTERS for each in parse(text).find_all(nodes.Filter)):
        return  # The user's own filter is code, which must not run.
    for piece in parse_jinja(text).pieces({"case": values, **values}, {}):
        if isinstance(piece, Filled) and isinstance(piece.value, list | dict):
            raise _printed_otherwise(piece.label)


def _has_logic(text: str) -> bool:
    """True if a template has more than plain placeholders and conditions, such as `{{ city }}` and `{% if city %}`."""
    return is_template(re.sub(r"\{\{\s*\w+\s*\}\}|\{%\s*(if \w+|else|endif)\s*%\}", "", text))


def _printed_otherwise(what: str) -> Refused:
    problem = f"The template prints {what} as a list or a map, which is `a,b` or `[object Object]` in promptfoo."
    return Refused(problem, "evaltrail prints JSON. Say which you want with `| dump` or `| join(',')`.")


def _scope(tree: nodes.Template, values: Mapping[str, Json]) -> _Scope:
    scope = {name: [value] for name, value in values.items()}
    for loop in tree.find_all(nodes.For):
        if isinstance(loop.target, nodes.Name):
            scope[loop.target.name] = _items_of(loop.iter, scope)
    return scope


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


def _values_of(node: nodes.Node, scope: _Scope) -> list[Json]:
    """Return the values that a constant or a path may have. Any other expression has none."""
    if isinstance(node, nodes.Const):
        return [node.value]
    first, *steps = _steps(node) or [""]
    found = scope.get(first, [])
    for step in steps:
        found = [
            each[step]
            for each in found
            if (isinstance(each, dict) and step in each)
            or (isinstance(each, list) and isinstance(step, int) and 0 <= step < len(each))
        ]
    return found


def _items_of(node: nodes.Node, scope: _Scope) -> list[Json]:
    return [item for each in _values_of(node, scope) if isinstance(each, list) for item in each]


def _printed_structures(tree: nodes.Template, scope: _Scope) -> Iterator[Json]:
    """Yield the names of the lists and maps that a template makes text of, other than with `dump`."""
    printed = [each for parent in tree.find_all(nodes.Output) for each in parent.nodes]
    printed += [each for parent in tree.find_all(nodes.Concat) for each in parent.nodes]
    found = [(each, _values_of(each, scope)) for each in printed]
    for join in tree.find_all(nodes.Filter):
        if join.name == "join" and join.node and not join.args[1:]:
            found.append((join.node, _items_of(join.node, scope)))
    for node, values in found:
        if (steps := _steps(node)) and any(isinstance(value, list | dict) for value in values):
            yield steps[-1]


def _tested(node: nodes.Node) -> Iterator[nodes.Node]:
    match node:
        case nodes.Not(node=inner):
            yield from _tested(inner)
        case nodes.And(left=left) | nodes.Or(left=left):
            yield from (*_tested(left), *_tested(node.right))
        case _:
            yield node


def _check_operands(left: nodes.Node, right: nodes.Node, scope: _Scope) -> None:
    if any(isinstance(each, nodes.Filter) for each in (left, right)):
        return
    ones, others = _values_of(left, scope), _values_of(right, scope)
    if any({type(one), type(other)} in _MIXED for one in ones for other in others):
        hint = "promptfoo converts one to the other, and Jinja doesn't. Add `| int` or `| string`."
        raise Refused("The template compares or computes with a text and a number.", hint)
    if (_steps(right) == ["null"] or others == [None]) and not ones:
        raise Refused("A missing value equals `null` in promptfoo, and not in Jinja.", "Test it with `is defined`.")
