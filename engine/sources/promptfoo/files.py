"""Reads the tests in one of promptfoo's files: a spreadsheet, JSON Lines, JSON or YAML."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.values.typed import decode, plain
from evaltrail.engine.project.file_access import read_error
from evaltrail.engine.sources.formats.json_rows import JSONL
from evaltrail.engine.sources.formats.reading import Reading
from evaltrail.engine.sources.formats.registry import format_of
from evaltrail.engine.sources.promptfoo.cells import row_as_test
from evaltrail.engine.sources.promptfoo.nodes import DATA_ENDINGS, Files, Node


def read_tests(files: Files, path: Path, reading: Reading | None = None) -> Iterator[Node]:
    if path.suffix.lower() in DATA_ENDINGS:
        yield from replace(files.parse(path), in_tests_file=path.suffix.lower() != ".json").loaded_items()
        return
    reading, format = reading or Reading(path, files.shown(path)), format_of(os.fspath(path))
    try:
        for line, fields in format.read(reading):
            with within(f"{reading.shown}, {reading.unit} {line}"):
                yield Node(plain(decode(fields)) if format is JSONL else row_as_test(fields), files, path, line)
    except OSError as error:
        raise read_error(reading.shown, error) from None
    except UnicodeError:
        raise Refused(f"{reading.shown} is not UTF-8 text.", "Save it as UTF-8.") from None
    reading.refuse_problems()
