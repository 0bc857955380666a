"""Reads Parquet files, one batch of rows at a time."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value
from evaltrail.engine.project.extras import requiring_extra
from evaltrail.engine.project.specs import CheckSpec
from evaltrail.engine.sources.formats import native
from evaltrail.engine.sources.formats.reading import MAX_LINE, Format, Reading, Record

_BATCH_ROWS = 256
_BATCH_BYTES = 4_000_000


def _read(reading: Reading) -> Iterator[Record]:
    with requiring_extra("parquet", "Reading Parquet"):
        import pyarrow.parquet
    reading.unit = "row"
    with reading.file.open("rb") as stream:
        try:
            for record in native.records(reading, _rows(reading, stream)):
                if name := reading.checks_field(record.fields):
                    record.fields[name] = _unpadded_checks(reading, record.line, record.fields[name])
                yield record
        except (pyarrow.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
            cause = str(error).partition("\n")[0].rstrip(". ")
            raise Refused(f"{reading.shown} can't be read as Parquet: {cause}.", "Write the file again.") from None


def _rows(reading: Reading, stream: BinaryIO) -> Iterator[dict[str, Value]]:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
    reading.set_header(1, file.schema_arrow.names)
    first = 1
    for index in range(file.num_row_groups):
        group = file.metadata.row_group(index)
        row_bytes = group.total_byte_size // max(group.num_rows, 1) + 1
        if row_bytes > 4 * MAX_LINE:
            reading.stop(first, f"Rows are larger than {4 * MAX_LINE // 10**6} MB from here on.", "Shorten them.")
        size = max(1, min(_BATCH_ROWS, _BATCH_BYTES // row_bytes))
        for batch in file.iter_batches(size, row_groups=[index], use_threads=False):
            columns = [_in_microseconds(column).to_pylist(maps_as_pydicts="strict") for column in batch.columns]
            yield from (dict(zip(batch.schema.names, row, strict=True)) for row in zip(*columns, strict=True))
        first += group.num_rows


def _unpadded_checks(reading: Reading, row: int, cell: Json) -> Json:
    """Return a cell's checks without the null that a struct has for each key that only other checks have."""

    def settings(given: Json) -> Json:
        if not isinstance(given, dict):
            return given
        own = {key: value for key, value in given.items() if value is not None}
        return {key: settings(value) if key in CheckSpec.model_fields else value for key, value in own.items()}

    checks = [settings(each) for each in cell] if isinstance(cell, list) else settings(cell)
    if _has_null_in_map(checks):
        # In an expected value or a schema, a null may be meant.
        message = "A map in a check has a null, which may only stand for a key that other rows have."
        reading.problem(row, message, "Store the checks as JSON text.")
        return None
    return checks


def _has_null_in_map(value: Json) -> bool:
    if isinstance(value, dict):
        return any(item is None or _has_null_in_map(item) for item in value.values())
    return isinstance(value, list) and any(map(_has_null_in_map, value))


def _in_microseconds(column: Any) -> Any:
    """Cast a timestamp column to microseconds. Pandas writes nanoseconds, which a `datetime` can't hold."""
    import pyarrow

    if pyarrow.types.is_timestamp(column.type):
        return column.cast(pyarrow.timestamp("us", column.type.tz), safe=column.type.unit != "ns")
    return column


PARQUET = Format("Parquet", (".parquet",), _read, typed=True)
