"""What a format is, and what its reader reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.domain.jsontext import Json
from evaltrail.engine.specs import TableSpec

MAX_LINE = 50_000_000
"""In characters. It bounds a cell as well."""
_MAX_PROBLEMS = 5


class Record(NamedTuple):
    line: int
    """Where it starts, counted from 1."""
    fields: dict[str, Json]
    """Ready to store: values have been through `encode`."""


@dataclass
class Reading:
    """One pass over a file. Problems are gathered, so that one refusal names several."""

    file: Path
    shown: str
    table: TableSpec = field(default_factory=TableSpec)
    """The user's word on how to read it."""
    header: list[str] = field(default_factory=list)
    """The fields that the file declares, whether or not a row has them."""
    warnings: list[str] = field(default_factory=list)
    _problems: list[Refused] = field(default_factory=list)

    def problem(self, line: int, message: str, hint: str | None) -> None:
        if len(self._problems) == _MAX_PROBLEMS:
            self._problems.append(Refused(f"More follow, from line {line}."))
            self.refuse_problems()
        self._problems.append(Refused(f"{self.shown}, line {line}: {message}", hint))

    def refuse_problems(self) -> None:
        if self._problems:
            hints = dict.fromkeys(problem.hint for problem in self._problems if problem.hint)
            raise Refused("\n".join(problem.message for problem in self._problems), " ".join(hints) or None)

    def lines(self, newline: Literal[""] | None = None) -> Iterator[str]:
        with self.file.open(encoding="utf-8-sig", newline=newline) as text:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE:
                    self.problem(number, f"It is longer than {MAX_LINE:,} characters.", "Put one row on each line.")
                    return
                yield line


@dataclass(frozen=True)
class Format:
    endings: tuple[str, ...]
    read: Callable[[Reading], Iterator[Record]]
    typed: bool
    """Whether values have types of their own. Otherwise all are text, for their columns to interpret."""
