"""Every format, by the ending of a file's name."""

from pathlib import PurePath

from evaltrail.domain.errors import Refused
from evaltrail.engine.tables.formats.base import Format
from evaltrail.engine.tables.formats.delimited import CSV
from evaltrail.engine.tables.formats.jsonl import JSONL

FORMATS = {ending: format for format in (CSV, JSONL) for ending in format.endings}


def format_of(path: str) -> Format:
    if format := FORMATS.get(PurePath(path).suffix.lower()):
        return format
    raise Refused(f"Rows can't be read from {path}.", f"Give a file that ends in one of: {', '.join(FORMATS)}.")
