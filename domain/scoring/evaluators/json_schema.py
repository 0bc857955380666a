"""The `json_schema` evaluator kind, which checks an output against a JSON Schema. It never fetches a remote `$ref`."""

import json
import math
import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from functools import lru_cache
from typing import Annotated, Any

from pydantic import Field, PlainValidator

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, Score, actual
from evaltrail.domain.scoring.evaluators.parameters import Boolean, parse_if_json, read_present
from evaltrail.domain.scoring.evaluators.patterns import find
from evaltrail.domain.scoring.kinds import InputHint, WrongValue
from evaltrail.domain.text.jsontext import Json, canonical, dumps, loads
from evaltrail.domain.text.thoughts import split_thought
from evaltrail.domain.values.typed import FileRef, Value, plain, quoted

MAX_BROKEN_OBJECTS = 200
"""With `within`, the most places in an output that may begin like a JSON object and turn out to be none."""

_OBJECT_START = re.compile(r"""\{\s*+["}]""")
_ANNOTATIONS = {"$schema", "$id", "$comment", "title", "description", "default", "examples"}
# These keywords only change what another one checks, so the library has no validator for them.
_MODIFIERS = {"then", "else", "minContains", "maxContains", "exclusiveMinimum", "exclusiveMaximum"}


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


def _check_keywords(resource: Any, known: Collection[str]) -> None:
    """Reject a misspelt keyword. A validator ignores keywords that it doesn't know, so any output would pass."""
    for keyword in resource.contents if isinstance(resource.contents, dict) else ():
        if keyword in known or not keyword[:1].isalpha():
            continue
        by_lower_case = {name.lower(): name for name in known}
        if close := get_close_matches(keyword.lower(), by_lower_case, n=1, cutoff=0.85):
            meant = by_lower_case[close[0]]
            raise ValueError(f"{quoted(keyword)} is no keyword, and checks nothing; did you mean {quoted(meant)}?")
    for inner in resource.subresources():
        _check_keywords(inner, known)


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
    if not schema.keys() & draft.VALIDATORS.keys() and (unknown := sorted(schema.keys() - _ANNOTATIONS)):
        hint = "give the part under `schema` alone" if "schema" in schema else "it needs `type` or `properties`"
        raise ValueError(f"it would pass any JSON, since {quoted(unknown)} are no keywords that check; {hint}")
    _check_keywords(resource, draft.VALIDATORS.keys() | _MODIFIERS)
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


def _read_document(value: Value) -> Value:
    """Reject an output that `plain` would turn into valid JSON although it is none."""
    pending = [read_present(value)]
    while pending:
        item = pending.pop()
        if isinstance(item, list | dict):
            pending += item.values() if isinstance(item, dict) else item
        elif isinstance(item, float) and not math.isfinite(item):
            raise ValueError(f"it holds {item}, which JSON can't express")
    if isinstance(value, FileRef):
        raise ValueError(f"{quoted(value)} is a file, whose content is not read")
    return value


def _objects_in(text: str) -> Iterator[Json]:
    """Yield each JSON object in a text, apart from those inside another."""
    at, decoder, tries = 0, json.JSONDecoder(), 0
    while opening := _OBJECT_START.search(text, at):
        try:
            _, end = decoder.raw_decode(text, opening.start())
            found, at = loads(text[opening.start() : end]), end
        except (ValueError, RecursionError):
            # Each try may read to the end of the text, so their number bounds the time.
            if (tries := tries + 1) > MAX_BROKEN_OBJECTS:
                raise Refused(f"The output begins more than {MAX_BROKEN_OBJECTS} objects that are not JSON.") from None
            at = opening.start() + 1
        else:
            yield found


class JsonSchema(EvaluatorKind):
    """The output is valid JSON, and fits `schema` if that is given. Text must be JSON from end to end, with no code
    fence, unless `within` is set. A `$ref` that points outside the schema is refused, and the `format` keyword is not
    checked."""

    kind = "json_schema"
    shorthand = "schema"
    may_be_slow = True
    actual: Annotated[Any, PlainValidator(_read_document)] = actual("JSON text, or a value that is already parsed.")
    validator: Annotated[Any, PlainValidator(read_schema), InputHint("structure")] = Field(
        default=None, alias="schema", description="A JSON Schema: draft 2020-12, unless its $schema names another."
    )
    within: Boolean = Field(default=False, description="Pass if any JSON object within the text fits.")

    def score(self) -> Score:
        if self.within:
            return self._score_objects()
        try:
            document = loads(self.actual) if isinstance(self.actual, str) else plain(self.actual)
        except ValueError as error:
            hint = "; to check what is inside its fence, narrow it with `extract`" if "```" in self.actual else ""
            if split_thought(self.actual).thought is not None:
                hint = "; it starts with a thought, and `extract` with `(?s).+` keeps only the answer"
            return {"match": False}, f"not JSON: {error}{hint}"
        fault = None if self.validator is None else schema_violation(document, self.validator)
        return {"match": fault is None}, fault

    def _score_objects(self) -> Score:
        fault: str | None = "it holds no JSON object"
        for found in _objects_in(self.actual if isinstance(self.actual, str) else dumps(plain(self.actual))):
            if self.validator is None or not (fault := schema_violation(found, self.validator)):
                return {"match": True}, None
        return {"match": False}, fault
