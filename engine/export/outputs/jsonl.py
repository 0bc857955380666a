"""Adds trials to a JSON Lines file."""

import codecs
import json
import shutil
from pathlib import Path

from evaltrail.domain.errors import Refused
from evaltrail.engine.export.reports.jsonl import lines
from evaltrail.engine.export.reports.rows import Rows
from evaltrail.engine.results.cells import RUN_ID


class JsonLinesFile:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._lacks_final_newline = False
        self.runs: set[str] = set()
        if not file.exists():
            return
        with file.open("rb") as stream:
            for number, line in enumerate(stream, 1):
                self._lacks_final_newline = not line.endswith(b"\n")
                if text := line.removeprefix(codecs.BOM_UTF8).strip():
                    self.runs.add(_run_of(text, number))

    def write(self, rows: Rows, draft: Path) -> None:
        if self._file.exists():
            shutil.copyfile(self._file, draft)
        with draft.open("ab" if self._file.exists() else "wb") as stream:
            if self._lacks_final_newline:
                stream.write(b"\n")
            stream.writelines(lines(rows))


def _run_of(line: bytes, number: int) -> str:
    try:
        return str(json.loads(line.decode()).get(RUN_ID))
    except (ValueError, AttributeError, RecursionError):
        raise Refused(f"Line {number} is not a JSON object in UTF-8.", "Fix it, or choose another file.") from None
