"""Renders one trial in full: the case, the output, each evaluator's result and the trace."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from evaltrail.domain.messages.labelling import LabelledPart, conversation_in, steps
from evaltrail.domain.messages.model import Message
from evaltrail.domain.results.figures import duration, measured, spent
from evaltrail.domain.results.span_wording import tree_summary
from evaltrail.domain.results.spending import Spending
from evaltrail.domain.scoring.evaluators.registry import KINDS
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import Value, as_text
from evaltrail.engine import Check, TrialDetail
from evaltrail.engine.frontend import ChatLine, ChatTurn, ChatView, TrialParts, named_checks, parts_of
from evaltrail.presentation.exchanges import exchange_steps
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.span_lines import outline
from evaltrail.presentation.trial_wording import (
    STYLES,
    exchange_summary,
    kind_to_show,
    model_calls,
    other_inputs,
    user_calls,
    written_checks,
)
from evaltrail.tui.rendering.labelled import MAX_ROWS, Row, Section, limit_rows, section_lines, shortened
from evaltrail.tui.rendering.marks import label_mark, outcome_mark, with_math_signs
from evaltrail.tui.rendering.progress import DOT
from evaltrail.tui.rendering.word_diff import word_diff

_CHARACTERS_PER_ROW = 160
"""A report shows one more span or step for this many characters of its limit, so that `+` shows more of them."""
_MOST_CHAT_LINES = 90


@dataclass(frozen=True)
class TrialReport:
    detail: TrialDetail
    limit: int = 4000
    """The maximum number of characters shown of one value. The report says how many more were cut off."""
    blind: bool = False
    """True to hide the evaluators' results, so that they don't influence a reviewer."""

    @cached_property
    def _parts(self) -> TrialParts:
        return parts_of(self.detail)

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
        if (tree := self._parts.spans) and tree.failed:
            facts.append(outcome_mark("failed", f"{counted(tree.failed, 'span')} failed"))
        yield DOT.join(facts)
        if label := trial.label:
            by = Text.assemble(label_mark(label), (f" by {one_line(label.actor, 40)}", "dim"))
            yield by.append(": ").append(self._value(label.reason)) if label.reason else by
        if self.detail.erasure:
            yield Text(self.detail.erasure, "italic")
        if trial.reason and not self.blind:
            # The reason is repeated here because the evaluators' results may be scrolled out of view.
            yield Text(one_line(trial.reason, 2 * options.max_width - 12))
        yield from section_lines(console, self._sections(options.max_width), options.max_width)

    def is_truncated(self) -> bool:
        """True if some value is cut short, so that a higher `limit` would show more."""

        def shown(page: TrialReport) -> list[str]:
            return [body.plain for _, rows in page._sections(80) for _, body in limit_rows(rows)]

        return shown(self) != shown(replace(self, limit=self.limit + _CHARACTERS_PER_ROW))

    def _sections(self, width: int) -> Iterator[Section]:
        detail, trial, parts = self.detail, self.detail.trial, self._parts
        checks = [] if self.blind else detail.checks
        if parts.values:
            yield Text("Case", "bold"), self._values(parts.values)
        if detail.case.checks and not checks:
            yield (
                Text("Checks", "bold"),
                [("", self._value(line)) for line in named_checks(detail.case.checks).values()],
            )
        if parts.chat:
            yield from self._chat(parts.chat)
        if parts.steps:
            yield Text("Steps", "bold"), self._chat_lines(parts.steps)
        if not parts.result_in_chat:
            yield self._result()
        written = written_checks(detail)
        for check in sorted([] if self.blind else parts.checks, key=lambda check: not _went_wrong(check)):
            yield _check_title(check), self._check(check, written.get(check.evaluator), trial.output)
        if parts.spans or parts.spans_note:
            yield self._spans(width)
        if parts.documents:
            yield Text("Documents", "bold"), self._steps((f"{at}", text) for at, text in enumerate(parts.documents, 1))
        usages = {"usage": Spending.of(trial.usage), "user's usage": Spending.of(trial.user_usage)}
        usage = [(label, Text(spent(spending))) for label, spending in usages.items() if spending]
        if trace := [*usage, *self._messages(parts.messages), *self._trace(parts.rest)]:
            yield Text("Trace", "bold"), trace
        if calls := user_calls(detail):
            yield Text("Exchange of the simulated user", "bold"), self._steps(exchange_steps(calls))
        for check in checks:
            if calls := model_calls(check):
                title = Text(f"Exchange of {one_line(check.evaluator, 40)}", "bold")
                summary = [("", Text(words, "dim"))] if (words := exchange_summary(check)) else []
                yield title, [*summary, *self._steps(exchange_steps(calls))]

    def _result(self) -> Section:
        trial = self.detail.trial
        if trial.error:
            title = "The simulated user erred" if trial.user_erred else "The target erred"
            return outcome_mark("error", title), [("", self._value(trial.error))]
        fields = trial.output if isinstance(trial.output, dict) and trial.output else {"": trial.output}
        return Text("Output", "bold"), self._values(fields)

    def _chat(self, chat: ChatView) -> Iterator[Section]:
        for turn in chat.turns:
            title = Text.assemble((f"Turn {turn.number}", "bold"), (f"  {turn.time}", "dim"))
            if turn.error or (turn.checks and not self.blind):
                title.append("  ").append(outcome_mark(turn.outcome, turn.outcome))
            checks = [] if self.blind else self._turn_checks(chat, turn)
            yield title, [*self._chat_lines(list(turn.lines())), *checks]
        rest = [ChatLine("error", "error", chat.user_error)] if chat.user_error else []
        rest += [ChatLine("step", "not reached", message) for message in chat.unsaid]
        yield Text(chat.ending, "italic"), self._chat_lines(rest)

    def _chat_lines(self, lines: list[ChatLine]) -> list[Row]:
        """Return a row for each line. Of too many, the middle is left out, so that the reply stays in view."""
        half = min(self.limit // _CHARACTERS_PER_ROW, _MOST_CHAT_LINES // 2)
        if (rest := len(lines) - 2 * half) > 1:
            lines = [*lines[:half], ChatLine("step", "…", counted(rest, "more step")), *lines[-half:]]
        return list(map(self._chat_line, lines))

    def _chat_line(self, line: ChatLine) -> Row:
        body = self._value(line.text)
        body.style = {"message": "bold", "step": "dim"}.get(line.kind) or STYLES.get(line.kind, "")
        return line.label, body

    def _turn_checks(self, chat: ChatView, turn: ChatTurn) -> Iterator[Row]:
        """Yield a row for each check, followed by the details of one that didn't pass."""
        for check, written in chat.checks_of(turn):
            if _went_wrong(check):
                yield "check", _check_title(check)
                yield from ((f"  {label}", body) for label, body in self._check(check, written, turn.reply))
            else:
                yield "check", _check_title(check).append(f"  {one_line(written, 200)}" if written else "", "dim")

    def _spans(self, width: int) -> Section:
        tree, note = self._parts.spans, self._parts.spans_note
        title = Text.assemble(("Spans", "bold"), (f"  {tree_summary(tree)} · T opens them" if tree else "", "dim"))
        rows = [outcome_mark("error").append(" ").append(literal(note, STYLES["error"]))] if note else []
        rows += outline(tree, min(self.limit // _CHARACTERS_PER_ROW, MAX_ROWS - 2), width - 2) if tree else []
        return title, [("", row) for row in rows]

    def _steps(self, labelled: Iterable[LabelledPart]) -> Iterator[Row]:
        return ((label, self._value(text)) for label, text in labelled)

    def _messages(self, messages: list[Message]) -> Iterator[Row]:
        yield from self._steps(steps(messages[:MAX_ROWS]))
        if len(messages) > MAX_ROWS:
            yield "", Text(f"… {len(messages) - MAX_ROWS:,} more messages", "dim")

    def _values(self, values: Mapping[str, Value]) -> Iterator[Row]:
        for name, value in values.items():
            if messages := conversation_in(value):
                yield from [(name, Text(counted(len(messages), "message"), "dim"))] if name else []
                yield from ((f"  {label}" if name else label, body) for label, body in self._messages(messages))
            else:
                yield name, self._value(value)

    def _check(self, check: Check, written: str | None, output: Value) -> Iterator[Row]:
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
            yield from self._inputs(check, output)
        yield from self._trace(check.trace)

    def _inputs(self, check: Check, output: Value) -> Iterator[Row]:
        inputs, kind = check.inputs, KINDS.get(check.kind)  # an old run's kind may no longer be installed
        if kind and kind.shows_diff and {"expected", "actual"} <= inputs.keys():
            expected, actual = inputs["expected"], inputs["actual"]
            choices = isinstance(actual, str) and isinstance(expected, list) and not kind.strict_types
            old, new = as_text(expected, 2), as_text(actual, 2)
            if old != new and not choices:
                yield "diff", word_diff(old, new, self.limit)
                yield "key", Text("[-only expected-] {+only in the output+}", "dim")
                return
        yield from self._values(other_inputs(check, output, self.detail.trace))

    def _trace(self, trace: Mapping[str, Json]) -> Iterator[Row]:
        for name, part in trace.items():
            if name == "first_token":  # It is shown beside the latency.
                continue
            if name == "calls" and isinstance(part, list):
                for call in part:
                    yield from ((key, self._value(value)) for key, value in call.items())
            elif part:
                yield name, self._value(part, keep_end=name == "traceback")

    def _value(self, value: Value, *, keep_end: bool = False) -> Text:
        return shortened(value, self.limit, keep_end=keep_end)


def _went_wrong(check: Check) -> bool:
    return check.outcome in ("failed", "error")


def _check_title(check: Check) -> Text:
    title = outcome_mark(check.outcome, one_line(check.evaluator, 40))
    title.stylize("bold")
    about = ", ".join(filter(None, [kind_to_show(check), "skipped" if check.skipped else ""]))
    return title.append(f"  {about}", "dim") if about else title
