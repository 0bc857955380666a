"""Speeds up ruamel, which reads one character at a time, by taking a run of ordinary characters in one step.

Without this module, `apply` takes 21 to 32% more CPU time for a file of 10,000 short cases, and 2.3 times as much for
2,000 cases that each have a context of 2,000 characters.
"""

import re
from typing import Any

from ruamel.yaml.reader import Reader
from ruamel.yaml.scanner import Scanner

_BREAKS = r"\0\r\n\x85\u2028\u2029"
_NOT_A_COLUMN = re.compile(r"[\r\n\ufeff]")
_QUOTED = re.compile(rf"""[^{_BREAKS}'"\\]+(?<![ \t])""")
# A word must follow, since the scanner drops the spaces that end a value.
_PLAIN = re.compile(rf" [^{_BREAKS}\t:#]+(?<! )(?= \w)")
_PLAIN_IN_BRACKETS = re.compile(rf" [^{_BREAKS}\t:#,?\[\]{{}}]+(?<! )(?= \w)")


class RunReader(Reader):
    """A YAML reader that can advance many characters at once. Its input must be a string, not a stream."""

    def forward(self, length: int = 1) -> None:
        if length < 8 or _NOT_A_COLUMN.search(self.buffer, self.pointer, self.pointer + length):
            super().forward(length)
        else:
            self.pointer += length
            self.index += length
            self.column += length


class RunScanner(Scanner):
    def scan_flow_scalar_non_spaces(self, double: Any, start_mark: Any) -> Any:
        return self._run(_QUOTED) + super().scan_flow_scalar_non_spaces(double, start_mark)

    def scan_plain_spaces(self, indent: Any, start_mark: Any) -> Any:
        run = self._run(_PLAIN_IN_BRACKETS if self.flow_level else _PLAIN)
        spaces = super().scan_plain_spaces(indent, start_mark)
        return run + spaces if run else spaces

    def _run(self, pattern: re.Pattern[str]) -> list[str]:
        reader = self.reader
        if not (found := pattern.match(reader.buffer, reader.pointer)):
            return []
        reader.forward(len(found[0]))
        return [found[0]]
