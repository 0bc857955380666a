"""The `json_schema` evaluator kind, which checks an output against a JSON Schema. It never fetches a remote `$ref`."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, Score, actual
from evaltrail.domain.scoring.evaluators.parameters import parse_if_json
from evaltrail.domain.scoring.evaluators.patterns import find
from evaltrail.domain.scoring.kinds import InputHint, WrongValue
from evaltrail.domain.text.jsontext import Json, canonical, loads
from evaltrail.domain.values.typed import Value, plain, quoted


def _timed_pattern(_validator: Any, pattern: str, instance: Json, _schema: Json) -> Iterator[Exception]:
    from jsonschema import ValidationError

    if isinstance(instance, str) and find(pattern, instance) is None:
        yield ValidationError(f"{quoted(instance)} does not match {quoted(pattern)}")


def _check_references(resource: Any, resolver: Any) -> None:
    from referencing.exceptions import Unresolvable

    for keyword in ("$ref", "$dynamicRef"):
        if isinstance(resource.contents, dict) and isinstance(reference := resource.contents.get(keyword), str):
            try:
                resolver.lookup(reference)
            except (Unresolvable, TypeError, ValueError):  # the last two: a pointer into a number or a text
                raise WrongValue(reference, "inside the schema, and remote references are never fetched") from None
    for inner in resource.subresources():
        _check_references(inner, resolver.in_subresource(inner))


@lru_cache(maxsize=1024)
def _validator(text: str) -> Any:
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry, Resource
    from referencing.jsonschema import DRAFT202012

    schema = loads(text)
    if not isinstance(schema.get("$schema", ""), str):
        raise WrongValue(schema["$schema"], "the address of a JSON Schema draft")
    draft = validators.validator_for(schema, default=Draft202012Validator)
    try:
        draft.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"it is not a JSON Schema: at {error.json_path}, {error.message[:200]}") from None
    registry: Registry[Any] = Registry()
    resource = Resource.from_contents(schema, default_specification=DRAFT202012)
    _check_references(resource, registry.resolver_with_root(resource))
    # Where it meets `$schema`, the library goes back to its own validator, whose patterns have no time limit.
    schema.pop("$schema", None)
    extend: Any = validators.extend
    return extend(draft, {"pattern": _timed_pattern})(schema, registry=registry)


def read_schema(value: Value) -> Any:
    if not isinstance(schema := parse_if_json(value), dict):
        raise WrongValue(value, "a JSON Schema")
    try:
        return _validator(canonical(plain(schema)))
    except RecursionError:
        raise ValueError("the schema is nested too deeply") from None


def schema_violation(document: Json, validator: Any) -> str | None:
    """Describe where and how a document violates a schema from `read_schema`, or return None if it is valid."""
    from jsonschema.exceptions import best_match

    try:
        fault = best_match(validator.iter_errors(document))
    except RecursionError:
        raise Refused("The schema refers to itself without end, or the output is nested too deeply.") from None
    except Refused:
        raise
    except Exception as error:  # a reference may lead anywhere, past what the schema's own check has seen
        raise Refused(f"The schema can't be applied: {error}") from None
    return None if fault is None else f"at {fault.json_path}: {fault.message}"


class JsonSchema(EvaluatorKind):
    """The output is valid JSON, and fits `schema` if that is given. Text must be JSON from end to end, with no code
    fence. A `$ref` that points outside the schema is refused, and the `format` keyword is not checked."""

    kind = "json_schema"
    actual: Any = actual("JSON text, or a value that is already parsed.")
    validator: Annotated[Any, PlainValidator(read_schema), InputHint("structure")] = Field(
        default=None, alias="schema", description="A JSON Schema: draft 2020-12, unless its $schema names another."
    )

    def score(self) -> Score:
        if self.actual is None:
            return {"match": False}, "there is no output"
        try:
            document = loads(self.actual) if isinstance(self.actual, str) else plain(self.actual)
        except ValueError as error:
            hint = "; to check what is inside its fence, narrow it with `extract`" if "```" in self.actual else ""
            return {"match": False}, f"not JSON: {error}{hint}"
        fault = None if self.validator is None else schema_violation(document, self.validator)
        return {"match": fault is None}, fault
