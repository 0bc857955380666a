"""Renders one row of a matrix: the case's inputs, and each target's outcome, reason and output side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from math import ceil

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from evaltrail.domain.messages.labelling import conversation_in, steps
from evaltrail.domain.results.figures import duration
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import Value, as_text
from evaltrail.engine import MatrixCell, RunView, TrialDetail
from evaltrail.engine.frontend import matrix_wording, parts_of
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.trial_wording import STYLES
from evaltrail.tui.rendering.labelled import Row, section_lines, shortened
from evaltrail.tui.rendering.marks import outcome_mark
from evaltrail.tui.rendering.progress import DOT

LIMITS = (1_000, 8_000, 30_000)
"""The number of characters shown of a long value: at first, and after each press of `+`."""
_RULE = " │ "
_NARROWEST = 24
_LEADING_INPUTS = 2
_CHARACTERS_PER_MESSAGE = 100


@dataclass(frozen=True)
class RowReport:
    run: RunView
    inputs: Mapping[str, Value]
    cells: Sequence[tuple[MatrixCell, TrialDetail | None]]
    limit: int

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width, rest = options.max_width, dict(self.inputs)
        # Only a line or two go above the outputs. More would push them off the screen.
        for name, value in islice(self.inputs.items(), _LEADING_INPUTS):
            label = f"{one_line(name, width // 3)}  "
            line = one_line(matrix_wording.gist(value), width - Text(label).cell_len)
            yield Text.assemble((label, "dim"), line)
            if line == as_text(value):
                del rest[name]
        bands = ceil(len(self.cells) / max(1, (width + len(_RULE)) // (_NARROWEST + len(_RULE))))
        across = ceil(len(self.cells) / bands)
        column = max(1, (width + len(_RULE)) // across - len(_RULE))
        for start in range(0, len(self.cells), across):
            band = self.cells[start : start + across]
            if start or self.inputs:
                yield Text()
            yield from _beside(console, column, [self._name(cell) for cell, _ in band])
            yield from _beside(console, column, [self._outcome(cell) for cell, _ in band])
            yield Text("─┼─".join("─" * column for _ in band), "dim")
            if any(reasons := [self._reason(cell) for cell, _ in band]):
                yield from _beside(console, column, reasons)
            yield from _beside(console, column, [self._output(detail) for _, detail in band])
        if rest:
            yield from section_lines(console, [(Text("Case", "bold"), self._values(rest))], width)

    def _name(self, cell: MatrixCell) -> Text:
        return Text(one_line(cell.target, 200), "bold")

    def _outcome(self, cell: MatrixCell) -> Text:
        facts = [outcome_mark(cell.outcome, matrix_wording.outcome_in_words(cell, self.run))]
        if cell.trial and self.run.iterations > 1:
            facts.append(Text(f"iteration {cell.trial.iteration:,}", "dim"))
        if cell.trial and cell.trial.latency is not None:
            facts.append(Text(duration(cell.trial.latency), "dim"))
        return DOT.join(facts)

    def _reason(self, cell: MatrixCell) -> Text:
        if not (cell.trial and cell.trial.reason):
            return Text()
        reason = shortened(cell.trial.reason, self.limit // 3)
        reason.style = STYLES[cell.trial.outcome or "error"]
        return reason

    def _output(self, detail: TrialDetail | None) -> Text:
        if not detail:
            return Text()
        if chat := parts_of(detail).chat:
            said = (line for turn in chat.turns for line in turn.lines() if line.kind in ("message", "reply"))
            return self._messages([(line.label, line.text) for line in said])
        return Text() if detail.trial.error else self._value(detail.trial.output)

    def _values(self, values: Mapping[str, Value]) -> Iterator[Row]:
        return ((name, self._value(value)) for name, value in values.items())

    def _value(self, value: Value) -> Text:
        messages = conversation_in(value)
        return self._messages(list(steps(messages))) if messages else shortened(value, self.limit)

    def _messages(self, labelled: Sequence[tuple[str, Value]]) -> Text:
        """Return the last messages, each after its label. The end of a conversation is its output."""
        most = self.limit // _CHARACTERS_PER_MESSAGE
        lines = [Text(f"… {counted(len(labelled) - most, 'earlier message')}", "dim")] if len(labelled) > most else []
        for label, content in labelled[-most:]:
            lines.append(Text.assemble(literal(f"{label}: ", "dim"), shortened(content, self.limit // 2)))
        return Text("\n").join(lines)


def _beside(console: Console, width: int, bodies: Sequence[Text]) -> Iterator[Text]:
    """Yield the lines of texts that wrap in columns of one width. A Rich table would be several times slower."""
    rule = Text.assemble((_RULE, "dim"), no_wrap=True, overflow="crop")
    for lines in zip_longest(*(body.wrap(console, width, overflow="fold") for body in bodies), fillvalue=Text()):
        yield rule.join(Text.assemble(line, " " * (width - line.cell_len)) for line in lines)
