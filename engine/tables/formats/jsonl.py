"""JSON Lines: one object a line."""

import json
from collections.abc import Iterator

from evaltrail.domain.errors import Refused
from evaltrail.domain.jsontext import MAX_DEPTH, Json
from evaltrail.domain.values import MAX_DIGITS, encode, quoted
from evaltrail.engine.tables.formats.base import Format, Reading, Record

_HINT = 'Write one whole object on each line, such as {"question": "Why?"}.'


def _read(reading: Reading) -> Iterator[Record]:
    for number, line in enumerate(reading.lines(), 1):
        if not line.isspace():
            try:
                yield Record(number, _fields(line))
            except Refused as error:
                reading.problem(number, error.message, error.hint)


def _fields(line: str) -> dict[str, Json]:
    # The standard parser takes what Python programs write: NaN, and halves of surrogate pairs.
    try:
        parsed = json.loads(line.rstrip())
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise Refused(
            f"It is not valid JSON: {cause[0].lower()}{cause[1:]} at character {error.colno}.", _HINT
        ) from None
    except RecursionError:
        raise Refused(f"A value is nested more than {MAX_DEPTH} levels deep.", "Flatten it.") from None
    except ValueError:
        raise Refused(f"An integer has more than {MAX_DIGITS:,} digits.", "Write it as text.") from None
    fields = encode(parsed)
    if not isinstance(parsed, dict):
        raise Refused(f"{quoted(parsed)} is not an object.", _HINT)
    return dict(fields)


JSONL = Format((".jsonl", ".ndjson"), _read, typed=True)
