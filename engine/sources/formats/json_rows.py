"""Reads JSON Lines files, and JSON documents that contain a table."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.spans.otlp import is_export
from evaltrail.domain.text.jsontext import MAX_DEPTH, Json
from evaltrail.domain.values.typed import MAX_DIGITS
from evaltrail.engine.sources.formats.document_rows import LIST_HINT, check_size, fields_of, find_rows, records
from evaltrail.engine.sources.formats.reading import MAX_LINE, Format, Reading, Record

MAX_DOCUMENT = 200_000_000
"""The size in bytes of the largest JSON document that is read. A document is parsed whole, in memory."""
_LINE_HINT = 'Write one whole object on each line, such as {"question": "Why?"}.'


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
    """Return the first two lines that aren't blank. If the file is too large for a document, a long line is cut."""
    if reading.file.stat().st_size <= MAX_DOCUMENT:
        with closing(reading.lines(limit=MAX_DOCUMENT)) as lines:
            return list(islice(filter(None, map(str.strip, lines)), 2))
    with reading.file.open(encoding=reading.encoding, errors="replace") as text:
        opening: list[str] = []
        while len(opening) < 2 and (line := text.readline(MAX_LINE + 1)):
            opening += filter(None, [line.lstrip("\ufeff").strip()])
            if len(line) > MAX_LINE:
                break
        return opening


def _is_valid_json(line: str) -> bool:
    try:
        _parse(line)
    except (Refused, json.JSONDecodeError):
        return False
    return True


def _or_traces(read: Callable[[Reading], Iterator[Record]], reading: Reading) -> Iterator[Record]:
    """Yield a record for each trace if the rows are OpenTelemetry's exports, and otherwise the rows themselves."""
    opening = list(islice(rows := read(reading), 1))
    if not (opening and _holds_spans(reading, opening[0].fields)):
        return chain(opening, rows)
    from evaltrail.engine.sources.formats.otlp_traces import trace_records  # Reading spans takes many modules.

    return trace_records(reading, chain(opening, rows))


def _holds_spans(reading: Reading, first: Json) -> bool:
    """True if a file is OTLP with spans, given its first row. That may be an export of metrics or logs."""
    if not (first and is_export(first)):
        return False
    return "resourceSpans" in first or any('"resourceSpans"' in line for line in reading.lines(limit=MAX_DOCUMENT))


def _line_records(reading: Reading) -> Iterator[Record]:
    for number, line in enumerate(reading.lines(), 1):
        # A byte order mark starts each part of a file that was joined from several.
        if line := line.lstrip("\ufeff").rstrip():
            try:
                yield Record(number, fields_of(_parse(line), _LINE_HINT))
            except json.JSONDecodeError as error:
                reading.problem(number, _syntax_message(error), _LINE_HINT)
            except Refused as error:
                reading.problem(number, error.message, error.hint)


def _document_records(reading: Reading, *, one_line: bool) -> Iterator[Record]:
    check_size(reading, MAX_DOCUMENT)
    text = "".join(reading.lines(limit=MAX_DOCUMENT))
    try:
        with within(reading.shown):
            document = _parse(text)
            is_otlp = is_export(document) and "resourceSpans" in document and not reading.table.rows
            rows = [document] if is_otlp else find_rows(reading, document, one_line=one_line)
    except json.JSONDecodeError as error:
        raise Refused(f"{reading.shown}, line {error.lineno}: {_syntax_message(error)}", LIST_HINT) from None
    del text, document
    yield from records(reading, rows)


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


JSON = Format("JSON", (".json",), partial(_or_traces, _read_json), typed=True, options=("rows", "encoding"))
JSONL = Format("JSON Lines", (".jsonl", ".ndjson"), partial(_or_traces, _read_jsonl), typed=True, options=("encoding",))
