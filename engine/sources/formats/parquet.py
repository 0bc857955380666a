"""Reads Parquet files, one batch of rows at a time."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from evaltrail.domain.errors import Refused
from evaltrail.domain.values.typed import Value
from evaltrail.engine.project.extras import requiring_extra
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
            yield from native.records(reading, _rows(reading, stream))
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


def _in_microseconds(column: Any) -> Any:
    """Cast a timestamp column to microseconds. Pandas writes nanoseconds, which a `datetime` can't hold."""
    import pyarrow

    if pyarrow.types.is_timestamp(column.type):
        return column.cast(pyarrow.timestamp("us", column.type.tz), safe=column.type.unit != "ns")
    return column


PARQUET = Format("Parquet", (".parquet",), _read, typed=True)
