"""Compiles and renders Jinja templates, and finds the names that they read."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache

from jinja2 import Environment, TemplateSyntaxError, meta, nodes

from evaltrail.domain.errors import EvaltrailError, Refused, unknown
from evaltrail.domain.jinja.budget import check_size
from evaltrail.domain.jinja.printing import as_json
from evaltrail.domain.jinja.rewriting import Rewriter, env_name
from evaltrail.domain.jinja.sandbox import RENDERING, Filters, Rendering, sandbox
from evaltrail.domain.text.jsontext import Json, valid_text
from evaltrail.domain.text.template_pieces import EnvVariable, Filled, Piece
from evaltrail.domain.values.typed import Value, plain

_OF_OTHER_FILES = (nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)
_CAPTURING = (nodes.Macro, nodes.CallBlock, nodes.FilterBlock, nodes.AssignBlock, nodes.Block)


class JinjaTemplate:
    def __init__(self, text: str, filters: frozenset[str], *, has_env: bool) -> None:
        """Compile a template, or raise Refused. With `has_env`, it is a URL or header, to be rendered as `pieces`."""
        environment = sandbox(filters)
        with _refusing_bad_syntax():
            tree = environment.parse(text)
            _check(tree, environment, has_env=has_env)
            printed = [child for output in tree.find_all(nodes.Output) for child in output.nodes]
            self.env_names = [name for child in printed if has_env and (name := env_name(child))]
            self.texts = [child.data for child in printed if isinstance(child, nodes.TemplateData)]
            """The template's own texts, which stand outside its tags."""
            self.leading, self.is_fixed = _leading(tree, has_env=has_env)
            """The pieces that every rendering starts with, and whether they are the whole of it."""
            lone = (
                printed[0] if len(tree.body) == len(printed) == 1 and isinstance(tree.body[0], nodes.Output) else None
            )
            self._is_lone = lone is not None and not isinstance(lone, nodes.TemplateData)
            self.lone_name = lone.name if isinstance(lone, nodes.Name) else None
            """NAME, if the whole template is `{{ NAME }}`."""
            tree = Rewriter(has_env=has_env).visit(tree).set_environment(environment)
            self._template = environment.from_string(tree)
            named = {each.name for each in tree.find_all(nodes.Name)}
            # Jinja reports a variable that is set in an `if` as free, even if every branch sets it.
            self.optional = (named & environment.globals.keys()) | _set_conditionally(tree)
            """The names that the template reads if they are given, but has its own meaning for otherwise."""
            free = meta.find_undeclared_variables(tree) | (named & environment.globals.keys())
            self.names = {name: _keys_read(tree, name) if name in ("case", "turn") else None for name in sorted(free)}
            """The free variables. `case` and `turn` map to the keys that are read of them, or to None for all."""

    def render(self, values: Mapping[str, Json], filters: Filters) -> str:
        """Raises Refused if the template fails or passes a limit."""
        return self._render(values, Rendering(filters))

    def pieces(self, values: Mapping[str, Json], filters: Filters) -> list[Piece]:
        pieces: list[Piece] = []
        self._render(values, Rendering(filters, pieces=pieces))
        return pieces

    def value(self, values: Mapping[str, Json], filters: Filters) -> Json:
        """Render the template, but keep the type of its value if it is nothing but one `{{ ... }}`."""
        if not self._is_lone:
            return self.render(values, filters)
        [piece] = self.pieces(values, filters)
        assert isinstance(piece, Filled)
        return valid_text(str(piece.text)) if isinstance(piece.value, str) else as_json(piece.value)

    def _render(self, values: Mapping[str, Json], rendering: Rendering) -> str:
        token = RENDERING.set(rendering)
        try:
            text = self._template.render(values)
            check_size(len(text))
            return valid_text(text)
        except Refused as error:
            raise Refused(f"The template can't be rendered. {error.message}", error.hint) from None
        except RecursionError:
            raise Refused("The template can't be rendered. It calls itself too deeply.") from None
        except EvaltrailError:
            raise
        except Exception as error:  # A template can make any Python operation fail.
            raise Refused(f"The template can't be rendered: {str(error)[:300].rstrip('.')}.") from error
        finally:
            RENDERING.reset(token)


@lru_cache(maxsize=256)
def parse_jinja(text: str, filters: frozenset[str] = frozenset(), *, has_env: bool = False) -> JinjaTemplate:
    return JinjaTemplate(text, filters, has_env=has_env)


def render_jinja(text: str, values: Mapping[str, Value], filters: Filters | None = None) -> str:
    """Render a template once, or raise Refused. A name without a value is undefined, and `case` has all the values."""
    given = {name: plain(value) for name, value in values.items() if value is not None}
    return parse_jinja(text, frozenset(filters or ())).render({"case": given} | given, filters or {})


def jinja_variables(text: str, filters: Collection[str] = ()) -> set[str]:
    """Return the names that a template needs values for, with `case.x` as `x`. Raises Refused if it is invalid."""
    template = parse_jinja(text, frozenset(filters))
    names = template.names.keys() - template.optional
    return names - {"case"} | keys if (keys := template.names.get("case")) else names


@contextmanager
def _refusing_bad_syntax() -> Iterator[None]:
    try:
        yield
    except TemplateSyntaxError as error:
        problem = (error.message or "").rstrip(".")
        hint = "To send braces as they are, put them between {% raw %} and {% endraw %}."
        raise Refused(f"Line {error.lineno} of the template is not valid Jinja: {problem}.", hint) from None
    except (RecursionError, SyntaxError, MemoryError):  # Python's own compiler has limits on nesting too.
        raise Refused("The template is nested too deeply.", "Flatten it.") from None
    except ValueError as error:
        raise Refused(f"The template is not valid Jinja: {str(error)[:100]}.") from None


def _check(tree: nodes.Template, environment: Environment, *, has_env: bool) -> None:
    if node := tree.find(_OF_OTHER_FILES):  # type: ignore[arg-type]
        raise Refused(f"Line {node.lineno} of the template needs another file.", "Copy that file's text into it.")
    if tree.find(nodes.EvalContextModifier):
        raise Refused("A template can't turn on `autoescape`.", "Use the filter `escape`.")
    if has_env and (any(tree.find_all(_CAPTURING)) or any(loop.recursive for loop in tree.find_all(nodes.For))):
        hint = "Use `if`, `for`, `set NAME = ...` and filters."
        raise Refused("A URL or header can't have a macro, or a block that captures what it prints.", hint)
    # Inside an `if`, Jinja would report these only once a case reached them.
    for kind, known, noun in ((nodes.Filter, environment.filters, "filter"), (nodes.Test, environment.tests, "test")):
        for used in tree.find_all(kind):
            if used.name not in known:
                raise unknown(f"Jinja {noun}", used.name, (name for name in known if name.isidentifier()))


def _leading(tree: nodes.Template, *, has_env: bool) -> tuple[list[Piece], bool]:
    pieces: list[Piece] = []
    for statement in tree.body:
        for child in statement.nodes if isinstance(statement, nodes.Output) else [statement]:
            if isinstance(child, nodes.TemplateData):
                pieces.append(child.data)
            elif has_env and (name := env_name(child)):
                pieces.append(EnvVariable(name))
            else:
                return pieces, False
    return pieces, True


def _set_conditionally(tree: nodes.Template) -> set[str]:
    settings = (
        each for branch in tree.find_all(nodes.If) for each in branch.find_all((nodes.Assign, nodes.AssignBlock))
    )
    return {name.name for each in settings for name in each.find_all(nodes.Name) if name.ctx == "store"}


def _keys_read(tree: nodes.Template, name: str) -> set[str] | None:
    keys = []
    for node in tree.find_all((nodes.Getattr, nodes.Getitem)):
        match node:
            case nodes.Getattr(node=nodes.Name(name=owner), attr=key) if owner == name:
                keys.append(key)
            case nodes.Getitem(node=nodes.Name(name=owner), arg=nodes.Const(value=str(key))) if owner == name:
                keys.append(key)
    uses = sum(each.name == name for each in tree.find_all(nodes.Name))
    return set(keys) if len(keys) == uses else None
