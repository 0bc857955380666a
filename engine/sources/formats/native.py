"""Converts rows from Parquet or a database, whose values may be bytes, decimals and the like, to storable records."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from decimal import Decimal

from pydantic_core import to_jsonable_python

from evaltrail.domain.errors import Refused
from evaltrail.domain.values.typed import Value, encode
from evaltrail.engine.sources.formats.reading import MAX_LINE, Reading, Record


def records(reading: Reading, rows: Iterable[Mapping[str, object]]) -> Iterator[Record]:
    binary: dict[str, int] = {}  # by field, the first row with bytes that are not text

    def storable(cell: object) -> Value:
        if isinstance(cell, bytes | memoryview):
            if (text := _decode_text(cell)) is None:
                binary.setdefault(name, number)
            cell = b64encode(cell).decode() if text is None else text
        if isinstance(cell, str) and len(cell) > MAX_LINE:
            raise Refused(f"It is longer than {MAX_LINE:,} characters.", "Shorten it.")
        if cell is None or isinstance(cell, str | int | float | date):
            return cell
        if isinstance(cell, dict):
            return {key: storable(item) for key, item in cell.items()}
        if isinstance(cell, list | tuple):
            return [storable(item) for item in cell]
        return _convert_decimal(cell) if isinstance(cell, Decimal) else to_jsonable_python(cell, fallback=str)

    for number, row in enumerate(rows, 1):
        fields = {}
        try:
            for name, cell in row.items():
                fields[name] = encode(storable(cell))
        except Refused as error:
            reading.problem(number, f"Field {name!r}: {error.message}", error.hint)
        else:
            yield Record(number, fields)
    reading.warnings += [
        f"{reading.shown}: bytes that are not text were read as Base64 in {field!r}, first in row {first}."
        for field, first in binary.items()
    ]


def _decode_text(cell: bytes | memoryview) -> str | None:
    try:
        text = str(cell, "utf-8")
    except UnicodeError:
        return None
    return None if "\0" in text else text


def _convert_decimal(cell: Decimal) -> Value:
    if not cell.is_finite():
        return float(cell)
    if int(cell.as_tuple().exponent) >= 0:
        return int(cell)
    return float(cell) if Decimal(repr(float(cell))) == cell else str(cell)  # no digit is lost
