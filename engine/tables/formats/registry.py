"""Every format, by the ending of a file's name."""

from pathlib import PurePath

from evaltrail.domain.errors import Refused
from evaltrail.engine.tables.formats.base import Format
from evaltrail.engine.tables.formats.delimited import CSV, TSV
from evaltrail.engine.tables.formats.objects import JSON, JSONL
from evaltrail.engine.tables.formats.parquet import PARQUET
from evaltrail.engine.tables.formats.workbook import WORKBOOK

FORMATS = {ending: format for format in (CSV, TSV, JSON, JSONL, WORKBOOK, PARQUET) for ending in format.endings}


def format_of(path: str) -> Format:
    if format := FORMATS.get(PurePath(path).suffix.lower()):
        return format
    raise Refused(f"Rows can't be read from {path}.", f"Save it as one of: {', '.join(FORMATS)}.")
