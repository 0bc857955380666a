"""Typed values, and the JSON that stands for them.

Types that JSON lacks are written with a tag: `{"$date": "2026-01-05"}`, `{"$timestamp": ...}`, `{"$float": "nan"}`, and
the references `$object`, `$objects` and `$model`. Ambiguous text is stored with the convention that was chosen for it:
`{"$text": "03/04/2025", "format": "day-first"}`. `$file` is a tag only in a `file` column, so `decode` leaves it a map.
"""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, time
from typing import Any, TypeAlias

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import MAX_DEPTH, Json, valid_text
from evaltrail.domain.values.locale_parsing import MARKS, ORDERS

Value: TypeAlias = Any
"""A JSON value that may also contain dates, timestamps and references to objects, models or files."""

MAX_DIGITS = 4000
"""The most digits that a stored integer may have. Python and the JSON parser reject slightly longer ones."""

_TOO_LARGE = 10**MAX_DIGITS
_one_line = json.JSONEncoder(ensure_ascii=False).encode


@dataclass(frozen=True, eq=False)
class ObjectRef:
    type: str
    key: Json
    properties: dict[str, Value] = field(default_factory=dict)

    # Keys compare as text, because one source gives 7 where another gives "7".
    def __eq__(self, other: object) -> bool:
        return isinstance(other, ObjectRef) and (self.type, str(self.key)) == (other.type, str(other.key))

    def __hash__(self) -> int:
        return hash((self.type, str(self.key)))


@dataclass(frozen=True, eq=False)
class ObjectSet:
    type: str
    objects: tuple[ObjectRef, ...]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ObjectSet) and (self.type, set(self.objects)) == (other.type, set(other.objects))


@dataclass(frozen=True)
class ModelRef:
    name: str
    params: dict[str, Json] = field(default_factory=dict)


@dataclass(frozen=True)
class FileRef:
    path: str
    """The file's path, relative to the project's root."""
    sha256: str | None = None


def map_files(value: Value, change: Callable[[FileRef], Value]) -> Value:
    if isinstance(value, list):
        return [map_files(item, change) for item in value]
    if isinstance(value, dict):
        return {key: map_files(item, change) for key, item in value.items()}
    return change(value) if isinstance(value, FileRef) else value


def files_in(value: Value) -> list[FileRef]:
    if isinstance(value, (list, dict)):
        items = value.values() if isinstance(value, dict) else value
        return [file for item in items for file in files_in(item)]
    return [value] if isinstance(value, FileRef) else []


def is_stored_file(stored: Json) -> bool:
    """True if the value has the form in which a `file` or `list[file]` column stores files."""
    if isinstance(stored, list):
        return any(map(is_stored_file, stored))
    return isinstance(stored, dict) and stored.keys() == {"$file", "sha256"}


def stored_paths(stored: Json) -> Json:
    if isinstance(stored, list):
        return [stored_paths(item) for item in stored]
    return stored["$file"] if is_stored_file(stored) else stored


def split_convention(stored: Json) -> tuple[Json, str | None]:
    """Split a stored value into what the user entered and the date order or decimal mark stored with it, if any."""
    if isinstance(stored, dict) and stored.keys() == {"$text", "format"} and stored["format"] in (*ORDERS, *MARKS):
        return stored["$text"], stored["format"]
    return stored, None


def encode(value: Value, _depth: int = 0) -> Json:
    """Convert a value to JSON for storing, with tags such as `$date`. Raises Refused if the log can't hold it."""
    if isinstance(value, str):
        return valid_text(value)
    if value is None:
        return value
    if isinstance(value, int):
        if abs(value) >= _TOO_LARGE:
            raise Refused(f"An integer has more than {MAX_DIGITS:,} digits.", "Pass it as text.")
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": str(value)}
    if _depth >= MAX_DEPTH:
        raise Refused(f"A value is nested more than {MAX_DEPTH} levels deep.", "Flatten it, or pass it as text.")
    if isinstance(value, dict):
        return {valid_text(str(key)): encode(item, _depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item, _depth + 1) for item in value]
    if isinstance(value, date):
        return {"$timestamp" if isinstance(value, datetime) else "$date": value.isoformat()}
    if isinstance(value, ObjectRef | ObjectSet | ModelRef):
        return encode(_reference(value), _depth)
    if isinstance(value, FileRef):
        return {"$file": valid_text(value.path)} | ({"sha256": value.sha256} if value.sha256 else {})
    if isinstance(value, time):
        return value.isoformat()
    raise Refused(f"A value of type {type(value).__name__} can't be stored.", "Use text, numbers, lists or maps.")


def plain(value: Value) -> Json:
    """Convert a value to JSON for showing or sending: dates become ISO text, and files become their paths."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, ObjectRef | ObjectSet | ModelRef):
        return plain(_reference(value))
    return value.path if isinstance(value, FileRef) else value


def as_text(value: Value, indent: int | None = None) -> str:
    """Format a value as text. None is empty, a string, date or file's path has no quotes, and the rest is JSON."""
    shown = plain(value)
    if shown is None:
        return ""
    return shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False, indent=indent)


def quoted(value: Value, limit: int = 60) -> str:
    """Format a value for an error message, as one line of JSON with at most `limit` characters."""
    text = valid_text(_one_line(value[:limit] if isinstance(value, str) else plain(value)))
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _reference(value: ObjectRef | ObjectSet | ModelRef) -> dict[str, Value]:
    if isinstance(value, ModelRef):
        return {"$model": value.name, "params": value.params}
    if isinstance(value, ObjectRef):
        own = {"properties": value.properties} if value.properties else {}
        return {"$object": value.type, "key": value.key} | own
    properties = [member.properties for member in value.objects]
    keys = [member.key for member in value.objects]
    return {"$objects": value.type, "keys": keys} | ({"properties": properties} if any(properties) else {})


def _object_set(tagged: dict[str, Any]) -> ObjectSet:
    keys = tagged["keys"]
    if not isinstance(keys, list):
        raise TypeError
    members = zip(keys, tagged.get("properties") or [{}] * len(keys), strict=True)
    return ObjectSet(tagged["$objects"], tuple(ObjectRef(tagged["$objects"], key, dict(own)) for key, own in members))


_TAGS: dict[str, tuple[set[str], Callable[[dict[str, Any]], Value]]] = {
    "$date": (set(), lambda tagged: date.fromisoformat(tagged["$date"])),
    "$timestamp": (set(), lambda tagged: datetime.fromisoformat(tagged["$timestamp"])),
    "$float": (set(), lambda tagged: float(tagged["$float"])),
    "$text": (set(), lambda tagged: tagged["$text"]),
    "$model": ({"params"}, lambda tagged: ModelRef(tagged["$model"], dict(tagged.get("params") or {}))),
    "$object": (
        {"key", "properties"},
        lambda tagged: ObjectRef(tagged["$object"], tagged["key"], dict(tagged.get("properties") or {})),
    ),
    "$objects": ({"keys", "properties"}, _object_set),
}


def decode(stored: Json) -> Value:
    """Convert stored JSON back to a typed value, such as `{"$date": ...}` to a date. A malformed tag stays a map."""
    if isinstance(stored, list):
        return [decode(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    decoded = {key: decode(item) for key, item in stored.items()}
    for tag in _TAGS.keys() & decoded.keys():
        companions, build = _TAGS[tag]
        if isinstance(decoded[tag], str) and decoded.keys() - {tag} <= companions:
            try:
                return build(decoded)
            except (KeyError, TypeError, ValueError):
                break
    return decoded
