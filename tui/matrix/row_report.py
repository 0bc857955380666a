"""Renders one row of a matrix: the case's inputs, and each target's outcome, reason and output side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from math import ceil

from rich.cells import cell_len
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
            line = one_line(matrix_wording.gist(value), width - cell_len(label))
            yield Text.assemble((label, "dim"), line)
            if line == as_text(value):
                del rest[name]
        bands = ceil(len(self.cells) / max(1, (width + len(_RULE)) // (_NARROWEST + len(_RULE))))
        across = ceil(len(self.cells) / bands)
        column = max(1, (width + len(_RULE)) // across - len(_RULE))
        for start in range(0, len(self.cells), across):
            band = self.cells[start : start + across]
            if start or self.inputs:
                yield Text(("─┼─" if start else "─┬─").join(["─" * column] * across), "dim")
            yield from _beside(console, column, [_name(cell.target, column) for cell, _ in band])
            yield from _beside(console, column, [self._outcome(cell) for cell, _ in band])
            # A reason goes above its output, where a long output can't hide it.
            bodies = ([self._reason(cell), self._output(detail)] for cell, detail in band)
            yield from _beside(console, column, [Text("\n").join(filter(None, body)) for body in bodies])
        if rest:
            yield from section_lines(console, [(Text("Case", "bold"), self._values(rest))], width)

    def _outcome(self, cell: MatrixCell) -> Text:
        line = outcome_mark(cell.outcome, matrix_wording.outcome_in_words(cell, self.run))
        if cell.trial and self.run.iterations > 1:
            line.append(f" · #{cell.trial.iteration}", "dim")
        elif cell.trial and cell.trial.latency is not None:
            line.append(f" · {duration(cell.trial.latency)}", "dim")
        return line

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


def _name(target: str, width: int) -> Text:
    """Return a target's name, with a line break before each option of a variant that would not fit."""
    lines = [""]
    for part in matrix_wording.name_parts(one_line(target, 200)):
        if lines[-1] and cell_len(lines[-1] + part) > width:
            lines.append("")
        lines[-1] += part
    return Text("\n".join(lines), "bold")


def _beside(console: Console, width: int, bodies: Sequence[Text]) -> Iterator[Text]:
    """Yield the lines of texts that wrap in columns of one width. A Rich table would be several times slower."""
    rule = Text.assemble((_RULE, "dim"), no_wrap=True, overflow="crop")
    for lines in zip_longest(*(body.wrap(console, width, overflow="fold") for body in bodies), fillvalue=Text()):
        yield rule.join(Text.assemble(line, " " * (width - line.cell_len)) for line in lines)
