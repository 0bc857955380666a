"""Summarizes a run and its first failures as plain text, and as HTML for a notebook."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape

from evaltrail.domain.results import class_wording
from evaltrail.domain.results.classification import Classification
from evaltrail.domain.results.figures import (
    ATTEMPT_HEADINGS,
    SYMBOLS,
    attempt_figures,
    cases_in_words,
    interval,
    left_out_in_words,
    metric_figures,
    percent,
)
from evaltrail.domain.results.summary import TargetSummary
from evaltrail.domain.text.control_characters import visible
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values import typed
from evaltrail.engine.analysis.comparing.slice_wording import worse_than_baseline
from evaltrail.engine.analysis.comparing.slices import SliceSearch
from evaltrail.engine.export.reports.plain_text import baseline_notes, gate_of, one_line, trial_name, verdict_on
from evaltrail.engine.results.run_view import RunView
from evaltrail.engine.results.trial_view import TrialView
from evaltrail.engine.results.verdict_wording import sentence

_WIDTH = 200
_CLASSES = 12
_AS_ARGUMENTS = {
    r"`evaltrail run resume (\d+) --errors`": r"repeating the call with `resume=\1, errors=True`",
    r"`evaltrail run resume (\d+) --max-cost none`": r"Repeating the call with `resume=\1, no_max_cost=True`",
    r"`evaltrail run resume (\d+)`": r"Repeating the call with `resume=\1`",
    r"--accept-changes": "`accept_changes=True`",
}
"""The advice that the engine words for the command line, and what it is for a caller of `evaluate`."""


def as_text(run: RunView, failures: Sequence[TrialView], total: int, searches: Mapping[str, SliceSearch]) -> str:
    lines = [_heading(run), *_notes(run)]
    for target in run.targets:
        lines.append(_rate(target))
        for name, metric in target.metrics.items():
            figures = metric_figures(metric)
            spread = f" ({figures['95% interval']})" if metric.low is not None else ""
            lines.append(
                f"  {name}: {figures['mean']}{spread}" + (f", {metric.errors:,} erred" if metric.errors else "")
            )
        for k, every, every_spread, some, some_spread in (row.values() for row in attempt_figures(target)):
            lines.append(f"  pass^{k}: {every} ({every_spread}), pass@{k}: {some} ({some_spread})")
        for name, found in target.classification.items():
            lines.append(f"  {name}: {class_wording.overall_in_words(found)}")
            for label, *cells in _class_rows(found):
                lines.append("    {}: precision {}, recall {}, F1 {}, support {}".format(label, *cells))
            lines += [f"    {note}" for note in _class_notes(found)]
        lines += [f"  {each}" for each in _target_notes(run, target, searches.get(target.name))]
    for trial in failures:
        lines.append(f"{SYMBOLS[trial.outcome or 'pending']} {_title(run, trial)}: {one_line(trial.reason, _WIDTH)}")
        if not trial.error:
            lines.append(f"    output: {_output(trial) or '(empty)'}")
    return visible("\n".join([*lines, *_more(run, failures, total)]))


def as_html(run: RunView, failures: Sequence[TrialView], total: int, searches: Mapping[str, SliceSearch]) -> str:
    parts = [f"<p><strong>{_text(_heading(run))}</strong></p>", *map(_paragraph, _notes(run))]
    for target in run.targets:
        parts.append(_paragraph(_rate(target)))
        if figures := {name: metric_figures(metric) for name, metric in target.metrics.items()}:
            headings = ["metric", *next(iter(figures.values()))]
            parts.append(_table(headings, ([name, *own.values()] for name, own in figures.items())))
        if attempts := attempt_figures(target):
            parts.append(_table(ATTEMPT_HEADINGS, (list(row.values()) for row in attempts)))
        for name, found in target.classification.items():
            parts += _classification_html(name, found)
        parts += map(_paragraph, _target_notes(run, target, searches.get(target.name)))
    if failures:
        rows = (
            [_title(run, each), each.outcome or "", one_line(each.reason, _WIDTH), _output(each)] for each in failures
        )
        parts.append(_table(["case", "outcome", "reason", "output"], rows))
    parts += map(_paragraph, _more(run, failures, total))
    # These classes keep Jupyter from typesetting the text between two dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _class_rows(found: Classification) -> Iterator[list[str]]:
    for label, own in class_wording.shown_classes(found, _CLASSES).items():
        yield [label, *class_wording.class_cells(own)]


def _class_notes(found: Classification) -> Iterator[str]:
    return filter(None, [class_wording.classes_note(found, _CLASSES), *class_wording.notes(found)])


def _classification_html(name: str, found: Classification) -> Iterator[str]:
    yield _paragraph(f"{name}: {class_wording.overall_in_words(found)}")
    rows, columns = class_wording.grid_of(found)
    if rows:
        yield _table(class_wording.CLASS_HEADINGS, _class_rows(found))
    if rows and len(columns) <= _CLASSES:
        cells = ([row, *(class_wording.cell_count(found, row, column) for column in columns)] for row in rows)
        yield _table([class_wording.CORNER, *map(class_wording.column_name, columns)], cells)
    yield from map(_paragraph, _class_notes(found))


def how_to_resume(run: RunView) -> str:
    return f"To {'run the rest' if run.has_verdict else 'finish it'}, repeat the call with `resume={run.run}` added."


def _heading(run: RunView) -> str:
    verdict = verdict_on(run)
    chosen = f" ({run.chosen_in_words})" if run.chosen else ""
    return f"Run {run.run} of {run.suite}{chosen}: {verdict.word.lower()}. {verdict.sentence}"


def _notes(run: RunView) -> Iterator[str]:
    if run.reason:
        yield _for_python(run.reason)
    if run.resumable:
        yield how_to_resume(run)
    if run.status == "completed" and run.passed is None:
        yield 'A number needs a threshold, such as {"function": f, "objectives": {"score": {"at_least": 0.8}}}.'
    if run.left_out:
        yield f"Left out: {left_out_in_words(run.left_out)}."
    if run.output and run.output.error:
        yield run.output.sentence
    if run.spent:
        yield f"Cost: {run.spent}"


def _rate(target: TargetSummary) -> str:
    cases = cases_in_words(target)
    if target.pass_rate is None:
        return f"{target.name}: no pass rate. {cases}"
    spread = interval(target.low, target.high, as_percent=True)
    return f"{target.name}: {percent(target.pass_rate)} passed (95% interval {spread}). {cases}"


def _target_notes(run: RunView, target: TargetSummary, search: SliceSearch | None) -> Iterator[str]:
    idle = [name for name, metric in target.metrics.items() if metric.scored and not metric.decides]
    if idle and run.passed is not None:
        yield f"Without a threshold, these decide no case: {', '.join(idle)}."
    if target.user_errors:
        yield f"The simulated user failed in {counted(target.user_errors, 'case')}, which isn't the target's error."
    if target.reused:
        yield f"Reused: {counted(target.reused, 'output')}."
    yield from (_for_python(sentence(note)) for name, note in baseline_notes(run) if name == target.name)
    yield from worse_than_baseline(search)
    if gate_of(run, target) is False:
        yield f"The gate fails: {'; '.join(target.gate_failures)}."


def _for_python(advice: str) -> str:
    for command, arguments in _AS_ARGUMENTS.items():
        advice = re.sub(command, arguments, advice)
    return advice


def _title(run: RunView, trial: TrialView) -> str:
    return one_line(trial_name(run, trial), _WIDTH) + (f" on {trial.target}" if len(run.targets) > 1 else "")


def _output(trial: TrialView) -> str:
    return "" if trial.error else one_line(typed.as_text(trial.output), _WIDTH)


def _more(run: RunView, failures: Sequence[TrialView], total: int) -> Iterator[str]:
    if total > len(failures):
        yield f"{total - len(failures):,} more did not pass. `evaltrail run results {run.run}` lists every trial."


def _text(text: str) -> str:
    return escape(visible(text))


def _paragraph(text: str) -> str:
    return f"<p>{_text(text)}</p>"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{_text(cell)}</{tag}>' for cell in cells) + "</tr>"

    return (
        f"<table><thead>{row('th', headings)}</thead><tbody>{''.join(row('td', each) for each in rows)}</tbody></table>"
    )
