"""The formats that rows can be read from, by file extension."""

from pathlib import PurePath

from evaltrail.domain.errors import Refused
from evaltrail.engine.sources.formats.delimited import CSV, TSV
from evaltrail.engine.sources.formats.json_rows import JSON, JSONL
from evaltrail.engine.sources.formats.parquet import PARQUET
from evaltrail.engine.sources.formats.reading import Format
from evaltrail.engine.sources.formats.workbook import WORKBOOK
from evaltrail.engine.sources.formats.yaml_rows import YAML

_FORMATS = CSV, TSV, JSON, JSONL, YAML, WORKBOOK, PARQUET
TABLE_FORMATS = {ending: format for format in _FORMATS for ending in format.endings}


def format_of(path: str) -> Format:
    if format := TABLE_FORMATS.get(PurePath(path).suffix.lower()):
        return format
    raise Refused(f"Rows can't be read from {path}.", f"Save it as one of: {', '.join(TABLE_FORMATS)}.")
