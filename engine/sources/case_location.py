"""Where in its source a case's row is."""

from dataclasses import dataclass
from pathlib import Path

from evaltrail.domain.text.jsontext import Json


@dataclass(frozen=True)
class CaseLocation:
    source: str
    """The source's name."""
    path: str | None
    """The source's file or SQLite database, from the project's root, or its URL. It is None for other databases."""
    file: Path | None = None
    """The absolute path of the file, if it is a text file on this machine, which an editor can open."""
    line: int | None = None
    """The line of that text file on which the row starts now."""
    row: int | None = None
    """The row's number in a workbook or a Parquet file."""
    note: str | None = None
    """A sentence that says why there is no `line`."""

    def __str__(self) -> str:
        place = self.path or "a database"
        return f"{place}:{self.line}" if self.line else f"{place}, row {self.row}" if self.row else place

    def as_json(self) -> Json:
        return {"path": self.path, "line": self.line, "row": self.row, "note": self.note}
