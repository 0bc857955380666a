"""The types that all file readers share: `Format`, the `Reading` that a reader gets, and the `Record` it yields."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import quoted
from evaltrail.engine.project.specs import FILE_SETTINGS, SourceSpec, TableSpec
from evaltrail.engine.sources.formats.encoding import ENCODING_HINT, detect_encoding, validate_encoding

MAX_LINE = 50_000_000
"""The most characters in a line of a text file, or in a cell of any file."""
_MAX_PROBLEMS = 5
_UNDECODED = re.compile("[\udc80-\udcff]")
_BEYOND_ASCII = re.compile(r"[!-~]{0,15}[^\x00-\x7f].{0,15}")


class Record(NamedTuple):
    line: int
    """The line, row or item at which the record starts, counted from 1."""
    fields: dict[str, Json]
    """The values by field name, already encoded for storage."""


@dataclass
class Reading:
    """The state of one pass over a file. It collects problems, so that one error can report several."""

    file: Path
    shown: str
    """The file's name as messages show it."""
    table: TableSpec = field(default_factory=TableSpec)
    """The user's settings for reading the file, such as its header row or encoding."""
    header: list[str] = field(default_factory=list)
    """The fields that the file declares, whether or not a row has them."""
    warnings: list[str] = field(default_factory=list)
    unit: str = "line"
    """The word that messages use for a position in the file: line, row or item."""
    key: str | None = None
    """The field that identifies a row unless the user names another, if the file's format has one."""
    _problems: list[Refused] = field(default_factory=list)

    def checks_field(self, fields: Collection[str]) -> str | None:
        """Return the one of a row's fields that holds its checks, if the table has such a field."""
        name = self.table.checks_field if isinstance(self.table, SourceSpec) else None
        return match_field(name, fields) if name else None

    def problem(self, line: int, message: str, hint: str | None) -> None:
        if len(self._problems) == _MAX_PROBLEMS:
            self._problems.append(Refused(f"More follow, from {self.unit} {line}."))
            self.refuse_problems()
        self._problems.append(Refused(f"{self.shown}, {self.unit} {line}: {message}", hint))

    def refuse_problems(self) -> None:
        if self._problems:
            hints = dict.fromkeys(problem.hint for problem in self._problems if problem.hint)
            raise Refused("\n".join(problem.message for problem in self._problems), " ".join(hints) or None)

    def set_header(self, line: int, names: Sequence[str]) -> None:
        """Record the header's field names, and raise Refused if a name is repeated."""
        self.header = [name for name in names if name]
        for name, count in Counter(self.header).items():
            if count > 1:
                self.problem(line, f"{count} columns are named {quoted(name)}.", "Give each its own name.")
        self.refuse_problems()

    @cached_property
    def encoding(self) -> str:
        if self.table.encoding:
            return validate_encoding(self.table.encoding)
        encoding, sample = detect_encoding(self.file)
        if not encoding.startswith("utf") and (example := _BEYOND_ASCII.search(sample)):
            read = f"{self.shown} was read as {encoding}, which gives {quoted(example[0].strip())}."
            self.warnings.append(f"{read} If that is wrong, set `encoding`.")
        return encoding

    def lines(self, newline: Literal[""] | None = None, limit: int = MAX_LINE) -> Generator[str, None, None]:
        number, wrong = 0, f"It is not {self.encoding.replace('_', '-').upper()} text."
        # Bytes that don't decode are let through as surrogates, so that their line can be named.
        with self.file.open(encoding=self.encoding, errors="surrogateescape", newline=newline) as text:
            try:
                for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
                    if len(line) > limit:
                        self.stop(number, f"It is longer than {limit:,} characters.", "Put one row on each line.")
                    if (number == 1 and "\0" in line) or (not line.isascii() and _UNDECODED.search(line)):
                        self.stop(number, wrong, ENCODING_HINT)
                    if number == 1 and (line := line.lstrip("\ufeff")).startswith("```"):
                        self.stop(number, "It opens a Markdown code fence.", "Take out the lines that start with ```.")
                    yield line
            except UnicodeError:
                raise Refused(f"{self.shown}: {wrong}", ENCODING_HINT) from None

    def stop(self, line: int, message: str, hint: str | None) -> None:
        """Record a problem that makes further reading pointless, and raise Refused with all problems so far."""
        self.problem(line, message, hint)
        self.refuse_problems()


def match_field(name: str, fields: Collection[str]) -> str | None:
    """Return the field called `name`, or else the only field that differs from `name` just in letter case."""
    if name in fields:
        return name
    alike = [field for field in fields if field.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else None


@dataclass(frozen=True)
class Format:
    name: str
    endings: tuple[str, ...]
    reader: Callable[[Reading], Iterator[Record]]
    typed: bool
    """True if the format's values have types. If False, all are text, and each column's type parses them."""
    options: tuple[str, ...] = ()
    """The names of the `TableSpec` settings that this format accepts. Any other file setting is rejected."""

    def read(self, reading: Reading) -> Iterator[Record]:
        for option in FILE_SETTINGS:
            if option not in self.options and getattr(reading.table, option) not in (None, ""):
                message = f"`{option}` does not apply to {reading.shown}, which is {self.name}."
                raise Refused(message, "Leave it out.", field=option)
        return self.reader(reading)
