"""Pydantic types for evaluators' parameters. Each also accepts its values as text, such as "3" for a number."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Annotated, Any, TypeVar

from pydantic import PlainValidator

from evaltrail.domain.scoring.kinds import InputHint, WrongValue
from evaltrail.domain.text.jsontext import loads
from evaltrail.domain.values.lists import parse_list
from evaltrail.domain.values.typed import ObjectRef, ObjectSet, Value, decode, quoted

T = TypeVar("T")

_WHOLE = re.compile(r"([+-]?\d{1,4000})(?:\.0*)?", re.ASCII)
_DECIMAL = re.compile(r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?", re.ASCII)


def parse_if_json(value: Value) -> Value:
    """Return the parsed value if `value` is a string of valid JSON, and otherwise `value` itself."""
    if isinstance(value, str):
        with suppress(ValueError):
            return decode(loads(value))
    return value


def parse_if_structure(value: Value) -> Value:
    """Like `parse_if_json`, but also parse a list as Python prints it. Raises ValueError for a malformed list."""
    items = parse_list(value) if isinstance(value, str) else None
    return parse_if_json(value) if items is None else items


def read_present(value: Value) -> Value:
    if value is None:
        raise WrongValue(value, "a value")
    return value


def read_text(value: Value) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, dict) and value:
        advice = f"set the target's `answer`, or map one of its fields: {quoted(list(value), 120)}"
        raise ValueError(f"{quoted(value)} is not text; {advice}")
    raise WrongValue(value, "text", needs_text=True)


def read_boolean(value: Value) -> bool:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and (word := value.strip().lower()) in ("true", "false"):
        return word == "true"
    raise WrongValue(value, "true or false")


def read_number(value: Value) -> int | float:
    number = value
    if isinstance(value, str):
        # Whole numbers never pass through a float, which would round the large ones.
        if whole := _WHOLE.fullmatch(value.strip()):
            return int(whole[1])
        if _DECIMAL.fullmatch(value.strip()):
            number = float(value.strip())
    if type(number) is int or (type(number) is float and math.isfinite(number)):
        return number
    raise WrongValue(value, "a number")


def read_integer(value: Value) -> int:
    number = read_number(value)
    if number != int(number):
        raise WrongValue(value, "an integer")
    return int(number)


def at_least(low: int, read: Callable[[Value], float]) -> PlainValidator:
    def bounded(value: Value) -> float:
        if (number := read(value)) < low:
            raise WrongValue(value, f"{low} or more")
        return number

    return PlainValidator(bounded)


def read_instant(value: Value) -> datetime:
    moment = value
    if isinstance(value, str):
        with suppress(ValueError):
            moment = datetime.fromisoformat(value.strip())
    if isinstance(moment, datetime):
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if isinstance(moment, date):
        return datetime.combine(moment, time(), UTC)
    raise WrongValue(value, "a date or a timestamp, such as 2026-01-05 or 2026-01-05T09:30:00Z")


def read_list(value: Value, read: Callable[[Value], T]) -> list[T]:
    if not isinstance(items := parse_list(value) if isinstance(value, str) else value, list):
        raise WrongValue(value, "a list")
    if None in items:
        raise WrongValue(value, "a list without nulls")
    return [read(item) for item in items]


def read_texts(value: Value) -> list[str]:
    if isinstance(value, str):
        items = parse_list(value)
        # Text such as `[1]` or `(3, 4)` holds no texts, so it is one text itself.
        if items is None or (items and not any(isinstance(item, str) for item in items)):
            return [value]
        value = items
    elif not isinstance(value, list):
        raise WrongValue(value, "text or a list of texts", needs_text=True)
    if not (texts := read_list(value, read_text)):
        raise ValueError("the list is empty")
    return texts


def read_filled_texts(value: Value) -> list[str]:
    texts = read_texts(value)
    if not all(text.strip() for text in texts):
        raise ValueError("it is empty" if len(texts) == 1 else f"{quoted(texts)} holds an empty text")
    return texts


def _read_object(value: Value) -> ObjectRef:
    if isinstance(reference := parse_if_json(value), ObjectRef):
        return reference
    raise WrongValue(value, "an object")


def _read_object_set(value: Value) -> ObjectSet:
    found = parse_if_structure(value)
    if isinstance(found, ObjectSet):
        return found
    if isinstance(found, list) and all(isinstance(item, ObjectRef) for item in found):
        return ObjectSet(found[0].type if found else "", tuple(found))
    raise WrongValue(value, "an object set")


Present = Annotated[Any, PlainValidator(read_present)]
Text = Annotated[str, PlainValidator(read_text)]
FilledTexts = Annotated[list[str], PlainValidator(read_filled_texts), InputHint("text")]
Boolean = Annotated[bool, PlainValidator(read_boolean)]
Number = Annotated[float, PlainValidator(read_number)]
Integer = Annotated[int, PlainValidator(read_integer)]
Count = Annotated[int, at_least(0, read_integer)]
Instant = Annotated[datetime, PlainValidator(read_instant), InputHint("text")]
Booleans = Annotated[list[bool], PlainValidator(lambda value: read_list(value, read_boolean))]
Numbers = Annotated[list[float], PlainValidator(lambda value: read_list(value, read_number))]
Strings = Annotated[list[str], PlainValidator(lambda value: read_list(value, read_text))]
Object = Annotated[ObjectRef, PlainValidator(_read_object)]
Objects = Annotated[ObjectSet, PlainValidator(_read_object_set)]
