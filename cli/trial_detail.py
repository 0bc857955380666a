"""Prints trials, either as one table row each or in full."""

from collections.abc import Iterable, Iterator, Mapping

from rich.text import Text

from evaltrail.cli.printing import say
from evaltrail.cli.tables import Cell, print_table
from evaltrail.domain.results.figures import SYMBOLS, duration, measured, spent
from evaltrail.domain.results.spending import Spending
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, as_text, plain
from evaltrail.engine import Check, TrialDetail, TrialView
from evaltrail.engine.frontend import about_label
from evaltrail.presentation.conversations import conversation_in, exchange_steps, messages_of, steps
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.trial_wording import (
    STYLES,
    exchange_summary,
    kind_to_show,
    model_calls,
    other_inputs,
    written_checks,
)

_INLINE_LENGTH = 60
"""The longest single-line value, in characters, that is printed beside its field name instead of below it."""
_CELL_WIDTH = 200


def trial_title(trial: TrialView, *, with_target: bool, with_iteration: bool) -> Text:
    outcome = trial.outcome or "pending"
    target = f" · {one_line(trial.target)}" if with_target else ""
    iteration = f" · iteration {trial.iteration}" if with_iteration else ""
    return Text.assemble((SYMBOLS[outcome], STYLES[outcome]), " ", (one_line(trial.case), "bold"), target, iteration)


def print_trials(trials: Iterable[TrialView], *, with_target: bool, with_iteration: bool) -> None:
    def row(trial: TrialView) -> list[Cell]:
        outcome = trial.outcome or "pending"
        return [
            Text.assemble((outcome, STYLES[outcome]), f" (label: {trial.label.verdict})" if trial.label else ""),
            trial.case,
            *([trial.target] if with_target else []),
            *([str(trial.iteration)] if with_iteration else []),
            one_line(trial.reason or as_text(trial.output), _CELL_WIDTH),
        ]

    optional = [*(["Target"] if with_target else []), *(["#"] if with_iteration else [])]
    print_table(["Outcome", "Case", *optional, "Reason, or output"], map(row, trials), whole=[0], wrap=True)


def trial_json(detail: TrialDetail) -> Json:
    """Return a trial as JSON, including its case's values, each evaluator's result and its trace."""
    checks = [plain(vars(check)) for check in detail.checks]
    more = {"values": plain(detail.case.values), "checks": checks, "trace": detail.trace, "erasure": detail.erasure}
    return detail.trial.as_json() | more


def print_trial(detail: TrialDetail) -> None:
    trial = detail.trial
    outcome = trial.outcome or "pending"
    title = trial_title(trial, with_target=True, with_iteration=trial.iteration > 1)
    say(Text.assemble(title, " · ", (outcome, STYLES[outcome])))
    if costs := " · ".join(_costs(trial)):
        say(costs, "dim", indent=2)
    if trial.label:
        say(f"Labelled {about_label(trial.label)}", indent=2)
    if detail.erasure:
        say(detail.erasure, indent=2)
    _section("Case (must pass)" if detail.case.must_pass else "Case")
    _values(detail.case.values, 2)
    _section("Error" if trial.error else "Output")
    if trial.error:
        say(trial.error, STYLES["error"], indent=2)
    elif messages := conversation_in(trial.output):
        _fields(steps(messages), 2)
    else:
        say(_text(trial.output, 2), indent=2)
    if detail.checks:
        _section("Evaluators")
    written = written_checks(detail)
    for check in detail.checks:
        _print_check(check, trial.output, written.get(check.evaluator))
    _print_trace(detail.trace, failed=bool(trial.error))
    for check in detail.checks:
        if calls := model_calls(check):
            _section(f"Exchange of {one_line(check.evaluator)}")
            if about := exchange_summary(check):
                say(about, "dim", indent=2)
            _fields(exchange_steps(calls), 2)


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
    for who, usage in (("target", trial.usage), ("judges", trial.judge_usage)):
        if spending := Spending.of(usage):
            yield f"{who}: {spent(spending)}"


def _print_check(check: Check, output: Value, written: str | None) -> None:
    mark = (SYMBOLS[check.outcome], STYLES[check.outcome])
    verdict = "skipped" if check.skipped else check.outcome
    kind = f" ({check.kind})" if kind_to_show(check) else ""
    say(Text.assemble(mark, " ", literal(check.evaluator, "bold"), f"{kind} · {verdict}"), indent=2)
    if check.skipped:
        return
    for name, value in check.metrics.items():
        wanted = f" (should be {check.objectives[name]})" if name in check.objectives else ""
        figure = check.near_misses.get(name) or measured(value)
        say(f"{name} = {figure}{wanted}", STYLES["failed"] if name in check.missed else "", indent=4)
    if check.error:
        say(check.error, STYLES["error"], indent=4)
    if not model_calls(check):  # a judge's calls, printed later, already show its inputs
        _values(other_inputs(check, output), 4)
    elif written:
        _field("check", written, 4)
    _fields(check.notes.items(), 4)
    for call in check.trace.get("calls", ()):
        for key in ("printed", "traceback"):
            if call.get(key):
                _field(key, call[key].rstrip(), 4)


def _print_trace(trace: Mapping[str, Json], *, failed: bool) -> None:
    if messages := trace.get("messages"):
        _section("Messages")
        _fields(steps(messages_of(messages)), 2)
    for key in ("printed", "traceback"):
        if trace.get(key):
            _section(key.capitalize())
            say(trace[key].rstrip(), indent=2)
    # A single successful call adds nothing to the messages above.
    if (calls := trace.get("calls")) and (failed or len(calls) > 1):
        _section("Calls")
        _field("request", calls[-1].get("request"), 2)
        for attempt, call in enumerate(calls, 1):
            answer = f"status {call['status']}" if call.get("status") else "no answer"
            say(f"Attempt {attempt}: {answer}, {duration(call.get('seconds'))}", indent=2)
            for key in ("error", "response"):
                if call.get(key):
                    _field(key, call[key], 4)
