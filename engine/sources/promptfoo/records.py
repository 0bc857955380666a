"""Reads a file of promptfoo's tests as the rows of a source."""

from collections.abc import Iterator
from pathlib import Path

from evaltrail.domain.values.typed import encode
from evaltrail.engine.project.specs import ASSERTIONS_FIELD, PromptfooSpec
from evaltrail.engine.sources.formats.reading import Reading, Record
from evaltrail.engine.sources.promptfoo.assertion import Surroundings
from evaltrail.engine.sources.promptfoo.cases import ConvertedCase, convert_test
from evaltrail.engine.sources.promptfoo.files import read_tests
from evaltrail.engine.sources.promptfoo.nodes import Files, Node


def read_cases(reading: Reading, spec: PromptfooSpec, root: Path, base: Path) -> Iterator[tuple[int, ConvertedCase]]:
    """Yield each case with its line. The paths in its checks are from `base`, and no file outside `root` is read."""
    files = Files(reading.file.parent / spec.folder, base, inside=(root, reading.file))
    default = Node(spec.defaults, files, reading.file, path="defaults")
    for number, test in enumerate(read_tests(files, reading.file, reading), 1):
        yield from ((test.line or number, case) for case in convert_test([default, test], Surroundings(base)))


def read_records(reading: Reading, spec: PromptfooSpec, root: Path) -> Iterator[Record]:
    lost = []
    for line, case in read_cases(reading, spec, root, root):
        lost += case.lost
        description = {"description": case.description} if case.description else {}
        fields = case.values | {name: text for name, text in description.items() if name not in case.values}
        yield Record(line, encode(fields) | {ASSERTIONS_FIELD: case.all_checks})
    if lost:
        more = f" The same goes for {len(lost) - 1:,} more." if len(lost) > 1 else ""
        reading.warnings.append(f"{lost[0].place}: {lost[0].problem} That makes its case an error.{more}")
