"""Finds a case's row in its source's file. The file is read anew, since lines move and the log doesn't keep them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.model import Column, Source
from evaltrail.engine.project.object_storage import is_url
from evaltrail.engine.project.project import Project
from evaltrail.engine.sources.case_location import CaseLocation
from evaltrail.engine.sources.formats.item_lines import line_of_item
from evaltrail.engine.sources.formats.parquet import PARQUET
from evaltrail.engine.sources.formats.reading import Reading
from evaltrail.engine.sources.formats.registry import format_of
from evaltrail.engine.sources.formats.workbook import WORKBOOK
from evaltrail.engine.sources.formats.yaml_rows import YAML
from evaltrail.engine.sources.loading import LoadedSource, tested_columns
from evaltrail.engine.sources.spool import Row

_THEN_SYNC = "then sync the source."


class _Found(Exception):
    def __init__(self, reading: Reading, row: Row) -> None:
        self.reading, self.row = reading, row


class _Search(LoadedSource):
    """Reads a source's matching rows only as far as the one with a key, and raises `_Found` there."""

    def __init__(self, project: Project, source: Source, columns: Sequence[Column], key: str) -> None:
        self._wanted = key
        whole = replace(source, options={name: value for name, value in source.options.items() if name != "sample"})
        super().__init__(whole, project.root, project.environ(), tested_columns(source, columns), lenient=True)

    def _keep(self, reading: Reading, row: Row) -> None:
        if row.key == self._wanted:
            raise _Found(reading, row)
        if self._wanted.startswith(f"{row.key}-"):  # The wanted row may be a later copy of this one.
            self.lines[row.key] = row.line


def locate(project: Project, source: Source, columns: Sequence[Column], key: str) -> CaseLocation:
    if not (path := source.options.get("path")):
        note = f"Its row comes from a database. Change it there, {_THEN_SYNC}"
        return CaseLocation(source.name, source.options.get("database"), note=note)
    if is_url(path):
        return CaseLocation(source.name, path, note=f"{path} is not on this machine. Change it there, {_THEN_SYNC}")
    file, format = project.root / Path(path).expanduser(), format_of(path)
    is_text = format not in (WORKBOOK, PARQUET)
    location = CaseLocation(source.name, path, file if is_text and file.is_file() else None)
    try:
        _Search(project, source, columns, key).close()
    except _Found as found:
        if not is_text:
            kind = "a workbook" if format is WORKBOOK else "a Parquet file"
            note = f"{path} is {kind}, not text. Change row {found.row.line} in another program, {_THEN_SYNC}"
            return replace(location, row=found.row.line, note=note)
        line = _line_of(found.reading, found.row, is_yaml=format is YAML)
        return replace(location, line=line, note=None if line else f"The row's line in {path} is not known.")
    except Refused as error:
        return replace(location, note=error.message)
    return replace(location, note=f"Its row has changed or gone since {path} was last synced.")


def _line_of(reading: Reading, row: Row, *, is_yaml: bool) -> int | None:
    if reading.unit == "line":
        return row.line
    if reading.key:  # An item of OpenTelemetry traces holds many rows, so the row's id is looked for instead.
        lines = enumerate(reading.lines(limit=reading.file.stat().st_size), 1)
        return next((number for number, line in lines if row.fields[reading.key] in line.lower()), None)
    return line_of_item(reading, row.line, is_yaml=is_yaml)
