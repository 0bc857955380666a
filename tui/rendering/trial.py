"""Renders one trial in full: the case, the output, each evaluator's result and the trace."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from evaltrail.domain.messages.model import Message
from evaltrail.domain.results.figures import duration, measured, spent
from evaltrail.domain.results.spending import Spending
from evaltrail.domain.scoring.evaluators.registry import KINDS
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import Value, as_text
from evaltrail.engine import Check, TrialDetail
from evaltrail.engine.frontend import named_checks
from evaltrail.presentation.conversations import Step, conversation_in, exchange_steps, messages_of, steps
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.trial_wording import (
    exchange_summary,
    kind_to_show,
    model_calls,
    other_inputs,
    written_checks,
)
from evaltrail.tui.rendering.marks import label_mark, outcome_mark, with_math_signs
from evaltrail.tui.rendering.progress import DOT
from evaltrail.tui.rendering.word_diff import word_diff

_LABEL_WIDTH = 18
_MAX_ROWS = 60
_Row = tuple[str, Text]


@dataclass(frozen=True)
class TrialReport:
    detail: TrialDetail
    limit: int = 4000
    """The maximum number of characters shown of one value. The report says how many more were cut off."""
    blind: bool = False
    """True to hide the evaluators' results, so that they don't influence a reviewer."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        trial = self.detail.trial
        facts = [outcome_mark(trial.outcome, trial.outcome or "not scored yet"), Text(one_line(trial.target))]
        if self.blind:
            facts[0] = Text("scores hidden until labelled", "dim")
        if trial.iteration > 1:
            facts.append(Text(f"iteration {trial.iteration}"))
        if trial.latency is not None:
            facts.append(Text(duration(trial.latency)))
        if trial.first_token is not None:
            facts.append(Text(f"first token {duration(trial.first_token)}"))
        if trial.origin:
            facts.append(Text("reused"))
        if self.detail.case.must_pass:
            facts.append(Text("must pass"))
        yield DOT.join(facts)
        if label := trial.label:
            by = Text.assemble(label_mark(label), (f" by {one_line(label.actor, 40)}", "dim"))
            yield by.append(": ").append(self._value(label.reason)) if label.reason else by
        if self.detail.erasure:
            yield Text(self.detail.erasure, "italic")
        if trial.reason and not self.blind:
            # The reason is repeated here because the evaluators' results may be scrolled out of view.
            yield Text(one_line(trial.reason, 2 * options.max_width - 12))
        sections = [(title, _limit_rows(rows)) for title, rows in self._sections()]
        width = min(_LABEL_WIDTH, max((Text(label).cell_len for _, rows in sections for label, _ in rows), default=0))
        for title, rows in sections:
            yield Text()
            yield title
            for name, body in rows:
                yield from _labelled_lines(console, name, width, body, options.max_width)

    def is_truncated(self) -> bool:
        """True if some value is cut short, so that a higher `limit` would show more."""

        def shown(page: TrialReport) -> list[str]:
            return [body.plain for _, rows in page._sections() for _, body in _limit_rows(rows)]

        return shown(self) != shown(TrialReport(self.detail, self.limit + 40))

    def _sections(self) -> Iterator[tuple[Text, Iterable[_Row]]]:
        detail, trial = self.detail, self.detail.trial
        checks = [] if self.blind else detail.checks
        if detail.case.values:
            yield Text("Case", "bold"), self._values(detail.case.values)
        if detail.case.checks and not checks:
            yield (
                Text("Checks", "bold"),
                [("", self._value(line)) for line in named_checks(detail.case.checks).values()],
            )
        if trial.error:
            yield outcome_mark("error", "The target erred"), [("", self._value(trial.error))]
        elif isinstance(trial.output, dict) and trial.output:
            yield Text("Output", "bold"), self._values(trial.output)
        else:
            yield Text("Output", "bold"), self._values({"": trial.output})
        written = written_checks(detail)
        for check in sorted(checks, key=lambda check: check.outcome not in ("failed", "error")):
            title = outcome_mark(check.outcome, one_line(check.evaluator, 40))
            title.stylize("bold")
            if about := ", ".join(filter(None, [kind_to_show(check), "skipped" if check.skipped else ""])):
                title.append(f"  {about}", "dim")
            yield title, self._check(check, written.get(check.evaluator))
        usage = [("usage", Text(spent(spending)))] if (spending := Spending.of(trial.usage)) else []
        if trace := [*usage, *self._trace(detail.trace)]:
            yield Text("Trace", "bold"), trace
        for check in checks:
            if calls := model_calls(check):
                title = Text(f"Exchange of {one_line(check.evaluator, 40)}", "bold")
                summary = [("", Text(words, "dim"))] if (words := exchange_summary(check)) else []
                yield title, [*summary, *self._steps(exchange_steps(calls))]

    def _steps(self, labelled: Iterable[Step]) -> Iterator[_Row]:
        return ((label, self._value(text)) for label, text in labelled)

    def _messages(self, messages: list[Message]) -> Iterator[_Row]:
        yield from self._steps(steps(messages[:_MAX_ROWS]))
        if len(messages) > _MAX_ROWS:
            yield "", Text(f"… {len(messages) - _MAX_ROWS:,} more messages", "dim")

    def _values(self, values: Mapping[str, Value]) -> Iterator[_Row]:
        for name, value in values.items():
            if messages := conversation_in(value):
                yield from [(name, Text(counted(len(messages), "message"), "dim"))] if name else []
                yield from ((f"  {label}" if name else label, body) for label, body in self._messages(messages))
            else:
                yield name, self._value(value)

    def _check(self, check: Check, written: str | None) -> Iterator[_Row]:
        """Yield an evaluator's result. `written` is its text if it is one of the case's own checks."""
        shows_inputs = check.outcome != "passed" and not check.skipped and not model_calls(check)
        if written and not shows_inputs:
            yield "check", self._value(written)
        if check.error:
            yield "error", self._value(check.error)
        for name, value in check.metrics.items():
            figure = check.near_misses.get(name) or measured(value)
            if name not in check.objectives:
                yield name, Text(figure)
                continue
            objective = with_math_signs(check.objectives[name])
            text = outcome_mark("failed" if name in check.missed else "passed", figure)
            yield name, text if objective == figure else text.append(f"  should be {objective}", "dim")
        for name, note in check.notes.items():
            yield name, self._value(note)
        if model_calls(check):
            return  # a judge's inputs and trace are shown in its "Exchange" section
        if shows_inputs:
            yield from self._inputs(check)
        yield from self._trace(check.trace)

    def _inputs(self, check: Check) -> Iterator[_Row]:
        inputs, kind = check.inputs, KINDS.get(check.kind)  # an old run's kind may no longer be installed
        if kind and kind.shows_diff and {"expected", "actual"} <= inputs.keys():
            expected, actual = inputs["expected"], inputs["actual"]
            choices = isinstance(actual, str) and isinstance(expected, list) and not kind.strict_types
            old, new = as_text(expected, 2), as_text(actual, 2)
            if old != new and not choices:
                yield "diff", word_diff(old, new, self.limit)
                yield "key", Text("[-only expected-] {+only in the output+}", "dim")
                return
        yield from self._values(other_inputs(check, self.detail.trial.output))

    def _trace(self, trace: Mapping[str, Json]) -> Iterator[_Row]:
        for name, part in trace.items():
            if name == "first_token":  # It is shown beside the latency.
                continue
            if name == "messages" and part:
                yield from self._messages(messages_of(part))
            elif name == "calls" and isinstance(part, list):
                for call in part:
                    yield from ((key, self._value(value)) for key, value in call.items())
            elif part:
                yield name, self._value(part, keep_end=name == "traceback")

    def _value(self, value: Value, *, keep_end: bool = False) -> Text:
        text = "null" if value is None else as_text(value)
        if not isinstance(value, str) and 60 < len(text) <= self.limit:
            text = as_text(value, 2)
        if not text:
            return Text("(empty)", "dim")
        # Lines cost more to lay out than characters do.
        max_lines = self.limit // 40
        if keep_end:
            kept = "\n".join(text[-self.limit :].split("\n")[-max_lines:])
        else:
            kept = "\n".join(text[: self.limit].split("\n")[:max_lines])
        shown = literal(kept.rstrip("\n"))
        if not (rest := len(text) - len(kept)):
            return shown
        notice = Text(f"… {rest:,} more characters", "dim")
        return Text("\n").join([notice, shown] if keep_end else [shown, notice])


def _limit_rows(rows: Iterable[_Row]) -> list[_Row]:
    kept = [(one_line(label, 60), body) for label, body in islice(rows, 2 * _MAX_ROWS + 1)]
    return [*kept[:-1], ("", Text("… the rest is left out", "dim"))] if len(kept) > 2 * _MAX_ROWS else kept


def _labelled_lines(console: Console, label: str, label_width: int, body: Text, width: int) -> Iterator[Text]:
    """Yield a label with a body that wraps beside it. A Rich table would be several times slower."""
    head = Text.assemble("  ", (label, "dim"))
    indent = label_width + 4 if label else 2
    if head.cell_len > label_width + 2:
        yield head
        head = Text()
    head.align("left", indent)
    lines = body.wrap(console, max(8, width - indent), overflow="fold")
    yield Text("\n" + " " * indent, no_wrap=True, overflow="crop").join([head + lines[0], *lines[1:]])
