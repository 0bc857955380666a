"""Imports a file into a new project, so that tests can check how the file was read."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.engine import Workspace


class Imported(NamedTuple):
    rows: list
    types: dict
    warnings: str


def write_file(file, content):
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def import_file(file, scratch=None, **layout):
    with Workspace(Path(tempfile.mkdtemp(dir=scratch or file.parent)), search=False) as workspace:
        edit = workspace.cases.import_file("s", file, **layout)
        types = {column.name: column.type for column in workspace.columns.list("s")}
        return Imported([case.values for case in workspace.cases.list("s")], types, "\n".join(edit.warnings))


def refusal(file, **layout):
    with Workspace(Path(tempfile.mkdtemp(dir=file.parent)), search=False) as workspace:
        with pytest.raises(Refused) as caught:
            workspace.cases.import_file("s", file, **layout)
        assert not workspace.suites.list()
    return str(caught.value)
