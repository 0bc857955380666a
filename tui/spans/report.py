"""Renders one span: when it ran, and its error, input, output, attributes and events."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from evaltrail.domain.messages.labelling import LabelledPart
from evaltrail.domain.results.span_wording import span_facts, span_sections
from evaltrail.domain.spans.tree import Node, SpanTree
from evaltrail.presentation.literal import literal, one_line
from evaltrail.tui.rendering.labelled import Row, Section, section_lines, shortened
from evaltrail.tui.rendering.marks import outcome_mark

_ATTRIBUTE_LIMIT, _LIMIT, _EXPANDED_LIMIT = 240, 4_000, 50_000
"""The most characters that are shown of one value."""


@dataclass(frozen=True)
class SpanReport:
    tree: SpanTree
    node: Node
    expanded: bool
    """True to show much more of long values."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield literal(span_facts(self.tree, self.node))
        # The names of attributes are long, so they get more room than a trial's labels do.
        yield from section_lines(console, self._sections(), options.max_width, most=options.max_width // 2 - 4)

    def _sections(self) -> Iterator[Section]:
        for title, fields in span_sections(self.tree, self.node):
            heading = outcome_mark("failed", title) if title == "Error" else Text(one_line(title, 200))
            heading.stylize("bold")
            # A long attribute, such as a tool's schema, would push the others out of view.
            limit = _ATTRIBUTE_LIMIT if title == "Attributes" else _LIMIT
            yield heading, self._rows(fields, _EXPANDED_LIMIT if self.expanded else limit)

    def _rows(self, fields: Iterable[LabelledPart], limit: int) -> Iterator[Row]:
        for name, value in fields:
            if name == "exception.stacktrace":  # It needs the whole width.
                yield from [(name, Text()), ("", shortened(value, limit, keep_end=True))]
            else:
                yield name, shortened(value, limit)
