"""Prints a trial in full."""

from collections.abc import Iterable, Iterator, Mapping

from rich.text import Text

from evaltrail.cli.printing import output_width, say
from evaltrail.cli.trial_list import trial_title
from evaltrail.domain.messages.labelling import conversation_in, steps
from evaltrail.domain.results.figures import SYMBOLS, duration, measured, spent
from evaltrail.domain.results.span_wording import tree_summary
from evaltrail.domain.results.spending import Spending
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, as_text, plain
from evaltrail.engine import Check, TrialDetail, TrialView
from evaltrail.engine.frontend import ChatLine, ChatView, TrialParts, about_label, parts_of, went_wrong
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

_INLINE_LENGTH = 60
"""The longest single-line value, in characters, that is printed beside its field name instead of below it."""
_WRITTEN_WIDTH = 200
_MOST_SPANS = 200


def trial_json(detail: TrialDetail) -> Json:
    """Return a trial as JSON, including its case's values, each evaluator's result and its trace."""
    checks = [plain(vars(check)) for check in detail.checks]
    more = {"values": plain(detail.case.values), "checks": checks, "trace": detail.trace, "erasure": detail.erasure}
    return detail.trial.as_json() | more


def print_trial(detail: TrialDetail) -> None:
    trial, parts = detail.trial, parts_of(detail)
    outcome = trial.outcome or "pending"
    title = trial_title(trial, with_target=True, with_iteration=trial.iteration > 1)
    say(Text.assemble(title, " · ", (outcome, STYLES[outcome])))
    if costs := " · ".join(_costs(trial)):
        say(costs, "dim", indent=2)
    if trial.label:
        say(f"Labelled {about_label(trial.label)}", indent=2)
    if detail.erasure:
        say(detail.erasure, indent=2)
    if parts.values or detail.case.must_pass or not parts.chat:
        _section("Case (must pass)" if detail.case.must_pass else "Case")
    _values(parts.values, 2)
    if parts.chat:
        _print_chat(parts.chat, detail.trace)
    if parts.steps:
        _section("Steps")
        _print_lines(parts.steps)
    if not parts.result_in_chat:
        _print_result(trial)
    if parts.checks:
        _section("Evaluators")
    written = written_checks(detail)
    for check in parts.checks:
        _print_check(check, trial.output, written.get(check.evaluator), detail.trace)
    _print_parts(parts)
    _print_trace(parts.rest, failed=bool(trial.error))
    if calls := user_calls(detail):
        _section("Exchange of the simulated user")
        _fields(exchange_steps(calls), 2)
    for check in detail.checks:
        if calls := model_calls(check):
            _section(f"Exchange of {one_line(check.evaluator)}")
            if about := exchange_summary(check):
                say(about, "dim", indent=2)
            _fields(exchange_steps(calls), 2)


def _print_result(trial: TrialView) -> None:
    _section("Error of the simulated user" if trial.user_erred else "Error" if trial.error else "Output")
    if trial.error:
        say(trial.error, STYLES["error"], indent=2)
    elif messages := conversation_in(trial.output):
        _fields(steps(messages), 2)
    else:
        say(_text(trial.output, 2), indent=2)


def _print_chat(chat: ChatView, trace: Mapping[str, Json]) -> None:
    for turn in chat.turns:
        title = Text.assemble((f"Turn {turn.number}", "bold"), (f" · {turn.time}" if turn.time else "", "dim"))
        say()
        say(title if turn.outcome == "unscored" else Text.assemble(title, " · ", (turn.outcome, STYLES[turn.outcome])))
        _print_lines(turn.lines())
        for check, written in chat.checks_of(turn):
            if check.outcome == "passed" and not check.notes:
                say(
                    _check_title(check).append(f" · {one_line(written, _WRITTEN_WIDTH)}" if written else "", "dim"),
                    indent=2,
                )
            else:
                _print_check(check, turn.reply, written, trace)
    say()
    say(chat.ending, "italic")
    if chat.user_error:
        say(chat.user_error, STYLES["error"], indent=2)
    _fields((("not reached", message) for message in chat.unsaid), 2)


def _print_lines(lines: Iterable[ChatLine]) -> None:
    for line in lines:
        label = literal(f"{line.label}: ", "dim" if line.kind in ("step", "failed") else "bold")
        text = literal(line.text.replace("\n", "\n  "), STYLES.get(line.kind, "dim" if line.kind == "step" else ""))
        say(Text.assemble(label, text), indent=2)


def _print_parts(parts: TrialParts) -> None:
    if parts.messages:
        _section("Messages")
        _fields(steps(parts.messages), 2)
    if parts.documents:
        _section("Documents")
        _fields(((str(number), text) for number, text in enumerate(parts.documents, 1)), 2)
    if parts.spans or parts.spans_note:
        say()
        say(Text.assemble(("Spans", "bold"), (f" · {tree_summary(parts.spans)}" if parts.spans else "", "dim")))
    if parts.spans_note:
        say(parts.spans_note, STYLES["error"], indent=2)
    if parts.spans:
        for line in outline(parts.spans, _MOST_SPANS, output_width() - 2):
            say(line, indent=2)


def _section(title: str) -> None:
    say()
    say(title, "bold")


def _text(value: Value, indent: int | None = None) -> str:
    return "null" if value is None else as_text(value, indent) or "(empty)"


def _field(label: str, value: Value, indent: int) -> None:
    name, text = literal(f"{label}:", "dim"), _text(value)
    if len(text) <= _INLINE_LENGTH and "\n" not in text:
        say(Text.assemble(name, " ", literal(text)), indent=indent)
    else:
        say(name, indent=indent)
        say(_text(value, 2), indent=indent + 2)


def _fields(fields: Iterable[tuple[str, Value]], indent: int) -> None:
    for label, value in fields:
        _field(label, value, indent)


def _values(values: Mapping[str, Value], indent: int) -> None:
    for name, value in values.items():
        if messages := conversation_in(value):
            say(f"{name}:", "dim", indent=indent)
            _fields(steps(messages), indent + 2)
        else:
            _field(name, value, indent)


def _costs(trial: TrialView) -> Iterator[str]:
    if trial.latency is not None:
        yield duration(trial.latency)
    if trial.first_token is not None:
        yield f"first token {duration(trial.first_token)}"
    if trial.origin:
        yield "reused"
    for who, usage in (("target", trial.usage), ("user", trial.user_usage), ("judges", trial.judge_usage)):
        if spending := Spending.of(usage):
            yield f"{who}: {spent(spending)}"


def _check_title(check: Check) -> Text:
    mark = (SYMBOLS[check.outcome], STYLES[check.outcome])
    verdict = "skipped" if check.skipped else check.outcome
    kind = f" ({check.kind})" if kind_to_show(check) else ""
    return Text.assemble(mark, " ", literal(check.evaluator, "bold"), f"{kind} · {verdict}")


def _print_check(check: Check, output: Value, written: str | None, trace: Mapping[str, Json]) -> None:
    say(_check_title(check), indent=2)
    if check.skipped:
        return
    for name, value in check.metrics.items():
        wanted = f" (should be {check.objectives[name]})" if name in check.objectives else ""
        figure = check.near_misses.get(name) or measured(value)
        say(f"{name} = {figure}{wanted}", STYLES["failed"] if name in check.missed else "", indent=4)
    if check.error:
        say(check.error, STYLES["error"], indent=4)
    if not model_calls(check):  # a judge's calls, printed later, already show its inputs
        _values(other_inputs(check, output, trace), 4)
    elif written:
        _field("check", written, 4)
    _fields(check.notes.items(), 4)
    for call in check.trace.get("calls", ()):
        for key in ("printed", "traceback"):
            if call.get(key):
                _field(key, call[key].rstrip(), 4)


def _print_trace(trace: Mapping[str, Json], *, failed: bool) -> None:
    if isinstance(computed := trace.get("values"), dict):
        _section("Computed values")
        _fields(computed.items(), 2)
    for key in ("prompt", "printed", "traceback"):
        if trace.get(key):
            _section(key.capitalize())
            say(trace[key].rstrip(), indent=2)
    # A single successful call adds nothing to the messages above.
    if (calls := trace.get("calls")) and (failed or len(calls) > 1 or went_wrong(calls[0])):
        _section("Calls")
        if "request" in calls[-1]:
            _field("request", calls[-1]["request"], 2)
        for attempt, call in enumerate(calls, 1):
            answer = f"status {call['status']}" if call.get("status") else "no answer"
            name = f"Step {call['step']}" if "step" in call else f"Attempt {attempt}"
            say(f"{name}: {answer}, {duration(call.get('seconds'))}", indent=2)
            for key in ("error", "response"):
                if call.get(key):
                    _field(key, call[key], 4)
