"""A target's Jinja template, whose names stand for a case's columns, computed values, the prompt and the turn."""

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.jinja.templates import parse_jinja
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.paths import ONLY_IN_CONVERSATION, TURN, TURN_FIELDS, Path, columns_in, opened
from evaltrail.domain.suite.prompt_options import PROMPT
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.template_pieces import Piece
from evaltrail.domain.values.typed import FileRef, Value, plain
from evaltrail.engine.calls.models.endpoint import VARIABLE
from evaltrail.engine.calls.targets.prompts.templates import Names, TargetTemplate, TemplateValues

_OF_ENV = "Variables work in `url` and `headers` alone, written just as {{ env.NAME }}, with no filter."
_WHOLE_CASE = "case[]"
"""The name under which the whole case is read. No Jinja name is spelled so, and so no column's can clash with it."""


class JinjaTargetTemplate(TargetTemplate):
    def __init__(self, text: str, filters: frozenset[str], *, has_env: bool) -> None:
        self._bound_columns = columns_in(text)
        self._template = template = parse_jinja(text, filters, has_env=has_env)
        self.leading, self.is_fixed = template.leading, template.is_fixed
        self.texts, self.env_names = template.texts, template.env_names
        # Secrets are masked by what this pattern finds in a target's settings.
        if set(self.env_names) - set(VARIABLE.findall(text)):
            raise Refused("A variable can't be read like this.", _OF_ENV)

    def reads(self, names: Names) -> dict[str, Path]:
        if not self._bound_columns.isdisjoint(names.columns.values()):  # Two edits were merged, or `syntax` is a file.
            raise Refused("It was written for the syntax `braces`.", "Write it again, with `syntax: jinja` beside it.")
        reads = {}
        for name, keys in self._template.names.items():
            if name == PROMPT and names.has_prompt:
                continue
            if name == TURN and names.has_turn:
                for key in sorted(keys or TURN_FIELDS):
                    if key not in TURN_FIELDS:
                        raise unknown("field of a turn", key, TURN_FIELDS)
                    reads[f"{TURN}.{key}"] = Path(TURN, None, (key,))
            elif name == "case" and name not in names.columns:
                reads |= {_WHOLE_CASE: Path("case")} if keys is None else {}
                for key in sorted(keys or ()):
                    reads |= _column(key, names)
            elif name in names.columns or name not in self._template.optional:
                reads |= _column(name, names)
        return reads

    def pieces(self, values: TemplateValues) -> list[Piece]:
        return self._template.pieces(self._variables(values), values.filters)

    def text(self, values: TemplateValues) -> str:
        return self._template.render(self._variables(values), values.filters)

    def value(self, values: TemplateValues) -> Json:
        if self._template.lone_name == PROMPT and values.prompt is not None:
            return values.prompt
        return self._template.value(self._variables(values), values.filters)

    def _variables(self, values: TemplateValues) -> dict[str, Json]:
        variables: dict[str, Json] = {}
        for name, keys in self._template.names.items():
            if name == PROMPT and values.prompt is not None:
                variables[name] = values.prompt_text
            elif name == TURN and any(f"{TURN}.{key}" in values.paths for key in TURN_FIELDS):
                variables[name] = {key: _value(f"{TURN}.{key}", values) for key in keys or TURN_FIELDS}
            elif name == "case" and name not in values.paths:
                whole = _value(_WHOLE_CASE, values) if keys is None else {key: _value(key, values) for key in keys}
                variables[name] = _present(whole)
            elif name in values.paths or name in values.computed or name not in self._template.optional:
                variables[name] = _value(name, values)
        return _present(variables)


def _column(name: str, names: Names) -> dict[str, Path]:
    if name in names.columns:
        return {name: Path("case", names.columns[name])}
    if name == "env":
        raise Refused("`env` can't be used like this.", _OF_ENV)
    if names.has_computed:
        return {}
    error = unknown("column", name, names.columns)
    error.hint = ONLY_IN_CONVERSATION if name == TURN else error.hint
    raise error


def _value(name: str, values: TemplateValues) -> Json:
    if name in values.computed:
        return values.computed[name]
    if name not in values.paths:
        raise Missing(f"a template reads {name!r}, which is no column, and which `values` didn't give")
    return _as_data(values.read(values.paths[name]), values)


def _as_data(value: Value, values: TemplateValues) -> Json:
    value = opened(value)
    if isinstance(value, dict):
        return {key: _as_data(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_data(item, values) for item in value]
    return values.files[value] if isinstance(value, FileRef) else plain(value)


def _present(values: dict[str, Json]) -> dict[str, Json]:
    return {name: value for name, value in values.items() if value is not None}
