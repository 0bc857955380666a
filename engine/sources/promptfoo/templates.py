"""Finds where Jinja would not give the text that Nunjucks, promptfoo's template language, gives."""

import re
from collections.abc import Collection
from functools import lru_cache

from jinja2 import Environment, nodes

from evaltrail.domain.errors import Refused
from evaltrail.domain.jinja.templates import jinja_variables
from evaltrail.domain.text.jsontext import Json

SAME_FILTERS = {
    *("abs", "capitalize", "d", "default", "dump", "first", "float", "int", "join", "last", "length", "load"),
    *("lower", "replace", "safe", "string", "sum", "trim", "upper"),
}
_UNCLOSED = re.compile(r"\{%[^%]*$|\{\{[^}]*$|\{#[^#]*$", re.MULTILINE)
REWRITE = "Rewrite that part for Jinja."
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
def parse(text: str) -> nodes.Template:
    return Environment().parse(text)


def variables(text: str, filters: Collection[str] = ()) -> set[str]:
    """Return a template's variables. Raises Refused if Jinja reads the template otherwise, whatever their values."""
    if not is_template(text):
        return set()
    try:
        names = jinja_variables(text, filters)
    except Refused as error:
        raise Refused(f"Jinja can't read the template. {error.message}", REWRITE) from None
    for name in names & _NAMES.keys():
        raise Refused(f"The template uses {_NAMES[name][0]}.", _NAMES[name][1])
    for node in parse(text).find_all(nodes.Node):
        match node:
            case nodes.Call(node=nodes.Getattr(attr=method)):
                raise Refused(f"The template calls the JavaScript method `{method}`.", "Use one of Jinja's filters.")
            case nodes.Filter(name=name) if name not in SAME_FILTERS and name not in filters:
                raise Refused(f"The filter `{name}` may give another text in Jinja.", "Check what Jinja's gives.")
            case nodes.Getitem(arg=nodes.Neg() | nodes.Slice()):
                raise Refused("The template has a negative index or a slice, which only Jinja has.", "Use `| last`.")
            case nodes.For() if _sets_outer_variable(text, node):
                raise Refused("A `set` in a loop ends with the loop in Jinja.", "Use Jinja's `namespace`.")
    return names


def _sets_outer_variable(text: str, loop: nodes.For) -> bool:
    inner = [*loop.find_all(nodes.Assign)]
    outer = [each.target for each in parse(text).find_all(nodes.Assign) if not any(each is own for own in inner)]
    return any(each.target in outer for each in inner)


def check_prompt(text: str) -> None:
    if _UNCLOSED.search(text) and "raw" not in text:
        hint = "Close each tag on its own line, or put the text between {% raw %} and {% endraw %}."
        raise Refused("A tag is open at the end of a line, so promptfoo fills in nothing of this prompt.", hint)
