"""Jinja's immutable sandbox, with our rules for maps and printing, in which every operation counts against a budget."""

from collections.abc import Callable, Collection, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import ChainableUndefined, Undefined, pass_context
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from evaltrail.domain.jinja.budget import Budget, check_growth
from evaltrail.domain.jinja.printing import as_json, dump, printed
from evaltrail.domain.text.jsontext import loads
from evaltrail.domain.text.template_pieces import EnvVariable, Filled, Piece

Filters = Mapping[str, Callable[..., Any]]

_TEXT_FILTERS = {"capitalize", "center", "e", "escape", "forceescape", "indent", "lower", "replace", "safe", "string"}
_TEXT_FILTERS |= {"striptags", "title", "trim", "truncate", "upper", "urlize", "wordcount", "wordwrap"}
_QUICK_FILTERS = {"length", "count", "default", "d", "first", "last"}


@dataclass
class Rendering:
    """The state of the rendering that is in progress."""

    filters: Filters
    budget: Budget = field(default_factory=Budget)
    pieces: list[Piece] | None = None
    """If this is a list, what the template prints is added to it, and is left out of the rendered text."""


RENDERING: ContextVar[Rendering] = ContextVar("rendering")


class _UrlEncoded(str):
    """The result of `urlencode`, which a URL must not encode again."""


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(ImmutableSandboxedEnvironment.default_binop_table)

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute) if isinstance(obj, dict | list | str) else super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        # A map's methods are found only where they are called, so that `order.items` is never mistaken for one.
        if isinstance(obj, dict):
            return obj[argument] if argument in obj else self.undefined(obj=obj, name=argument)
        if isinstance(obj, list | str) and argument == "length":
            return len(obj)
        return super().getitem(obj, argument)

    def method(self, obj: Any, name: str) -> Any:
        return super().getattr(obj, name)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        budget, method = RENDERING.get().budget, getattr(function, "__wrapped__", function)
        if isinstance(function, LoopContext):
            args = tuple(map(_loop, args))
        owner = getattr(method, "__self__", None)
        given = [*args, *(value for name, value in kwargs.items() if name not in ("_loop_vars", "_block_vars"))]
        budget.read(owner, *given)
        check_growth(getattr(method, "__name__", ""), owner, given)
        return budget.made(super().call(context, function, *args, **kwargs))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        budget = RENDERING.get().budget
        budget.take_steps()
        check_growth(operator, left, [right])
        return budget.made(super().call_binop(context, operator, left, right))


@lru_cache(maxsize=32)
def sandbox(user_filters: frozenset[str]) -> ImmutableSandboxedEnvironment:
    """Return the environment for templates that may use these filters of the user's besides the built-in ones."""
    environment = _Sandbox(keep_trailing_newline=True, optimized=False, undefined=ChainableUndefined)
    del environment.globals["lipsum"]
    environment.globals["null"] = None
    own = {"dump": _dump, "load": _load, "urlencode": _urlencode}
    environment.filters = {name: _counted(name, each) for name, each in (environment.filters | own).items()}
    environment.filters |= {name: _user_filter(name) for name in user_filters}
    environment.tests["in"] = _at_render_time(lambda value, holder: value in _read(holder))
    # These are for `rewriting`. No template can spell their names.
    steps: dict[str, Callable[..., Any]] = {"print": _print, "text": _text, "env": _env, "concat": _concat}
    steps |= {"loop": _loop, "pairs": _pairs, "method": environment.method, "made": _made, "read": _read}
    environment.filters |= {f"${name}": _at_render_time(step) for name, step in steps.items()}
    return environment


def _at_render_time(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a filter so that it takes the context. Jinja would otherwise apply it to constants while it compiles."""
    return pass_context(lambda _, *args: function(*args))


def _counted(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    passed = getattr(getattr(function, "jinja_pass_arg", None), "name", None)

    @pass_context
    def counted(context: Context, value: Any, /, *args: Any, **kwargs: Any) -> Any:
        budget = RENDERING.get().budget
        if name in _TEXT_FILTERS:
            value = printed(value)
        if name == "replace":
            args = (*map(printed, args[:2]), *args[2:])
        if name == "join":
            attribute = args[1] if args[1:] else kwargs.pop("attribute", None)
            items = (
                value
                if attribute is None
                else context.environment.call_filter("map", value, kwargs={"attribute": attribute}, context=context)
            )
            value, args = [printed(item) for item in _loop(items)], args[:1]
        wanted = {"context": context, "eval_context": context.eval_ctx, "environment": context.environment}
        first = [wanted[passed]] if passed else []
        if name in _QUICK_FILTERS:
            budget.take_steps()
            return function(*first, value, *args, **kwargs)
        budget.read(value, *args)
        check_growth(name, value, [*args, *kwargs.values()])
        result = function(*first, value, *args, **kwargs)
        # Markup would escape whatever is added to it.
        return budget.made(str(result) if isinstance(result, Markup) else result)

    return counted


def _user_filter(name: str) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        rendering = RENDERING.get()
        rendering.budget.take_steps(100)
        return rendering.budget.made(rendering.filters[name](*map(as_json, args)))

    return _at_render_time(call)


def _dump(value: Any, indent: int | str | None = None) -> Any:
    return value if isinstance(value, Undefined) else dump(value, indent)


def _load(value: Any) -> Any:
    return loads(value) if isinstance(value, str) else value


def _urlencode(value: Any) -> str:
    if isinstance(value, dict):
        return _UrlEncoded(urlencode({key: printed(item) for key, item in value.items()}, quote_via=quote))
    return _UrlEncoded(quote(printed(value), safe=""))


def _write(piece: Piece, text: str) -> str:
    rendering = RENDERING.get()
    rendering.budget.take_steps()
    rendering.budget.made(text)
    if rendering.pieces is None:
        return text
    rendering.pieces.append(piece)
    return ""


def _print(value: Any, label: str) -> str:
    text = printed(value)
    data = "" if isinstance(value, Undefined) else value
    return _write(Filled(label, data, text, isinstance(value, _UrlEncoded)), text)


def _text(text: str) -> str:
    return _write(text, text)


def _env(name: str) -> str:
    return _write(EnvVariable(name), "")


def _loop(items: Any) -> Collection[Any]:
    found = [] if items is None else items if isinstance(items, Collection) else list(items)
    RENDERING.get().budget.take_steps(len(found))
    return found


def _pairs(items: Any) -> Collection[Any]:
    return _loop(items.items() if isinstance(items, dict) else items)


def _concat(*values: Any) -> Any:
    return _made("".join(_made(printed(value)) for value in values))


def _made(value: Any) -> Any:
    return RENDERING.get().budget.made(value)


def _read(value: Any) -> Any:
    RENDERING.get().budget.read(value)
    return value
