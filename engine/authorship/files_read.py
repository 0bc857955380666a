"""The files that an operation has read, as its editor collects them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evaltrail.engine.suitefile.document import Document
    from evaltrail.engine.tables.sources import LoadedSource


@dataclass
class FilesRead:
    """The files of `$file` options aren't here, since the suite's settings name them."""

    document: Document | None = None
    case_names: dict[str, str] = field(default_factory=dict)
    """By id, the name of each case that the suite file lists or has just dropped."""
    tables: dict[str | None, LoadedSource] = field(default_factory=dict)
    """By the id of the source, or under None for an imported file."""
