"""The files that an operation has read, so that its changes can be traced to the git commits that made them.

Reading suite files and tables belongs to higher packages, which implement the two protocols here.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from evaltrail.domain.history.commits import Credit
from evaltrail.domain.suite.diff import Place
from evaltrail.domain.suite.model import Column, Source
from evaltrail.domain.suite.table_files import table_file
from evaltrail.domain.text.jsontext import Json

if TYPE_CHECKING:
    from evaltrail.engine.editing.authorship.file_blame import Blamer, Lookup

MAX_CASES = 5_000
"""The most changed cases per file to trace to commits one by one. Above it, all the file's new commits are listed."""


class SuiteFileRead(Protocol):
    @property
    def path(self) -> str: ...

    def lookup(self) -> Lookup:
        """Return a function that looks up a setting or case value, by its path, in the suite file that was read."""

    def credits(
        self, blamer: Blamer, keys: Collection[Place], since: str | None, current: Lookup
    ) -> dict[Place, Credit]:
        """Map each key in the suite file to the git commits, after the commit `since`, that changed its value."""


class TableRead(Protocol):
    @property
    def source(self) -> Source: ...

    def filled(self, columns: Sequence[Column]) -> set[str]:
        """Return the ids of the columns that the table gives values to."""

    def credits(
        self,
        blamer: Blamer,
        source: Source,
        columns: Sequence[Column] | None,
        keys: Collection[Place],
        since: str | None,
    ) -> dict[Place, Credit]:
        """Map each key, which names a row, cell or column, to the git commits after `since` that changed it."""


@dataclass
class FilesRead:
    """The suite file and tables that an operation read, kept so that their git commits can be looked up."""

    document: SuiteFileRead | None = None
    case_names: dict[str, str] = field(default_factory=dict)
    """Case names by case id, for the cases that are in the suite file or were just removed from it."""
    tables: dict[str | None, TableRead] = field(default_factory=dict)
    """The tables that were read, by source id. An imported file is under the key None."""


def files_of(source: Source) -> dict[str | None, str]:
    """Return a source's file under the key None, and its links' files by link name. Return {} if any isn't local."""
    # The types are checked because an imported bundle's source options are untrusted.
    links = source.options.get("links")
    tables = {None: source.options, **(links if isinstance(links, dict) else {})}
    files: dict[str | None, Json] = {
        name: isinstance(table, dict) and table_file(table) for name, table in tables.items()
    }
    return files if all(isinstance(file, str) and "://" not in file for file in files.values()) else {}
