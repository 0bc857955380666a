"""Reads JSON Lines files, and JSON documents that contain a list of objects."""

import json
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.text.jsontext import MAX_DEPTH, Json
from evaltrail.domain.text.wording import listed
from evaltrail.domain.values.typed import MAX_DIGITS, encode, quoted
from evaltrail.engine.sources.formats.reading import MAX_LINE, Format, Reading, Record

MAX_DOCUMENT = 200_000_000
"""The size in bytes of the largest JSON document that is read. A document is parsed whole, in memory."""
_LINE_HINT = 'Write one whole object on each line, such as {"question": "Why?"}.'
_LIST_HINT = 'Write the rows as a list of objects, such as [{"question": "Why?"}].'


def _read_jsonl(reading: Reading) -> Iterator[Record]:
    opening = _first_two_lines(reading)
    if opening and opening[0].startswith("["):
        return _document_records(reading, one_line=False)
    return _line_records(reading)


def _read_json(reading: Reading) -> Iterator[Record]:
    opening = _first_two_lines(reading)
    # In a document, a line that closes the object that it opened is the last.
    if opening and not (len(opening) == 2 and opening[0].startswith("{") and _is_valid_json(opening[0])):
        return _document_records(reading, one_line=len(opening) == 1)
    if opening and reading.table.rows:
        raise Refused(f"`rows` does not apply to {reading.shown}, which is JSON Lines.", "Leave it out.", field="rows")
    return _line_records(reading)


def _first_two_lines(reading: Reading) -> list[str]:
    limit = MAX_LINE if reading.file.stat().st_size > MAX_DOCUMENT else MAX_DOCUMENT
    with closing(reading.lines(limit=limit)) as lines:
        return list(islice(filter(None, map(str.strip, lines)), 2))


def _is_valid_json(line: str) -> bool:
    try:
        _parse(line)
    except (Refused, json.JSONDecodeError):
        return False
    return True


def _line_records(reading: Reading) -> Iterator[Record]:
    for number, line in enumerate(reading.lines(), 1):
        # A byte order mark starts each part of a file that was joined from several.
        if line := line.lstrip("\ufeff").rstrip():
            try:
                yield Record(number, _fields(_parse(line), _LINE_HINT))
            except json.JSONDecodeError as error:
                reading.problem(number, _syntax_message(error), _LINE_HINT)
            except Refused as error:
                reading.problem(number, error.message, error.hint)


def _document_records(reading: Reading, *, one_line: bool) -> Iterator[Record]:
    if reading.file.stat().st_size > MAX_DOCUMENT:
        message = f"{reading.shown} is larger than {MAX_DOCUMENT // 10**6} MB."
        raise Refused(message, "Save it as JSON Lines, which can be of any size.")
    text = "".join(reading.lines(limit=MAX_DOCUMENT))
    try:
        with within(reading.shown):
            document = _parse(text)
            path = reading.table.rows
            rows = _rows_at(document, path) if path else _find_rows(reading, document, one_line)
    except json.JSONDecodeError as error:
        raise Refused(f"{reading.shown}, line {error.lineno}: {_syntax_message(error)}", _LIST_HINT) from None
    del text
    reading.unit = "item"
    for number, row in enumerate(rows, 1):
        try:
            yield Record(number, _fields(row, _LIST_HINT))
        except Refused as error:
            reading.problem(number, error.message, error.hint)


def _find_rows(reading: Reading, document: Json, one_line: bool) -> list[Json]:
    if isinstance(document, list):
        return document
    lists = dict(_object_lists(document))
    if len(lists) > 1:
        message = f"It holds several lists of objects: {listed([*lists], 10)}."
        raise Refused(message, "Choose one with `rows`.", field="rows")
    for path, rows in lists.items():
        reading.warnings.append(f"{reading.shown}: only the list at {path!r} was read. Set `rows` to say so.")
        return rows
    values = list(document.values()) if isinstance(document, dict) else []
    if one_line and [] not in values and any(not isinstance(value, dict | list) for value in values):
        return [document]  # JSON Lines with a single row
    raise Refused("It holds no list of objects.", _LIST_HINT)


def _object_lists(value: Json, path: tuple[str, ...] = ()) -> Iterator[tuple[str, list[Json]]]:
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        yield ".".join(path), value
    elif isinstance(value, dict) and len(path) < MAX_DEPTH:
        for name, item in value.items():
            yield from _object_lists(item, (*path, name))


def _rows_at(document: Json, path: str) -> list[Json]:
    value, rest = document, path
    while rest:
        if isinstance(value, list):
            value = {str(place): item for place, item in enumerate(value)}
        names = value if isinstance(value, dict) else {}
        # A name may itself hold dots.
        name = max((name for name in names if f"{rest}.".startswith(f"{name}.")), key=len, default=None)
        if name is None and isinstance(document, list):
            raise Refused(f"It is itself a list, with nothing at {path!r}.", "Leave `rows` out.", field="rows")
        if name is None:
            raise unknown("list", path, dict(_object_lists(document)), field="rows")
        value, rest = value[name], rest[len(name) + 1 :]
    if not isinstance(value, list):
        others = [*dict(_object_lists(document))]
        hint = f"Choose from: {listed(others, 10)}." if others else _LIST_HINT
        raise Refused(f"What is at {path!r} is not a list.", hint, field="rows")
    return value


def _parse(text: str) -> Json:
    # The standard parser takes what Python programs write: NaN, and halves of surrogate pairs.
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        raise
    except RecursionError:
        raise Refused(f"A value is nested more than {MAX_DEPTH} levels deep.", "Flatten it.") from None
    except ValueError:
        raise Refused(f"An integer has more than {MAX_DIGITS:,} digits.", "Write it as text.") from None


def _syntax_message(error: json.JSONDecodeError) -> str:
    cause = error.msg.removesuffix(" at")
    return f"It is not valid JSON: {cause[0].lower()}{cause[1:]} at character {error.colno}."


def _fields(parsed: Json, hint: str) -> dict[str, Json]:
    fields: dict[str, Json] = encode(parsed)
    if not isinstance(parsed, dict):
        raise Refused(f"{quoted(parsed)} is not an object.", hint)
    return fields


JSON = Format("JSON", (".json",), _read_json, typed=True, options=("rows", "encoding"))
JSONL = Format("JSON Lines", (".jsonl", ".ndjson"), _read_jsonl, typed=True, options=("encoding",))
