"""Lists the forms of `response_format` to try in turn, because servers accept different ones."""

from evaltrail.domain.text.jsontext import Json, dumps

_SUBSCHEMAS = ("items", "prefixItems", "anyOf", "allOf", "oneOf")
_NAMED_SUBSCHEMAS = ("properties", "$defs", "definitions")
_BOUNDS = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]
_BOUNDS += ["minLength", "maxLength", "minItems", "maxItems", "uniqueItems"]


def judge_formats(schema: Json) -> list[Json]:
    """Return the formats for a judge's reply, strictest first. With the last, None, only the prompt asks for JSON."""
    return [_format({"name": "reply", "strict": True, "schema": schema}), {"type": "json_object"}, None]


def target_formats(asked: Json) -> list[Json]:
    """Return a target's format, followed by the forms of it for a server that requires `strict`, as Anthropic does."""
    match asked:
        case {"type": "json_schema", "json_schema": {"schema": schema} as wrapper} if "strict" not in wrapper:
            strict = wrapper | {"strict": True}
            reduced = [_format(strict | {"schema": found})] if (found := _for_strict_mode(schema)) != schema else []
            return [asked, _format(strict), *reduced]
    return [asked]


def _format(wrapper: Json) -> Json:
    return {"type": "json_schema", "json_schema": wrapper}


def _for_strict_mode(schema: Json) -> Json:
    """Forbid unlisted properties, and move the bounds that strict mode rejects into descriptions."""
    if isinstance(schema, list):
        return list(map(_for_strict_mode, schema))
    if not isinstance(schema, dict):
        return schema
    reduced = {key: value for key, value in schema.items() if key not in _BOUNDS}
    reduced |= {key: _for_strict_mode(schema[key]) for key in _SUBSCHEMAS if key in schema}
    for key in _NAMED_SUBSCHEMAS:
        if isinstance(schema.get(key), dict):
            reduced[key] = {name: _for_strict_mode(each) for name, each in schema[key].items()}
    if bounds := {key: schema[key] for key in _BOUNDS if key in schema}:
        reduced["description"] = f"{schema.get('description', '')} {dumps(bounds)}".lstrip()
    # An object that lists no properties stays open, for the server to reject. If closed, it could only be empty.
    return {"additionalProperties": False} | reduced if schema.get("properties") else reduced
