"""Exports a run as Markdown that fits in a comment on a pull request."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path

from evaltrail.domain.results.figures import ATTEMPT_HEADINGS, DASH, attempt_figures, interval, metric_figures, percent
from evaltrail.domain.text.wording import counted, listed
from evaltrail.engine.analysis.comparing.ranking import rank_run
from evaltrail.engine.analysis.comparing.ranking_table import NUMERIC_COLUMNS, ranking_columns, ranking_note
from evaltrail.engine.export.reports import plain_text
from evaltrail.engine.export.reports.classification import classification_blocks
from evaltrail.engine.export.reports.compared import ExplainedComparison, compare_with_baseline
from evaltrail.engine.export.reports.markdown_comparison import comparison_blocks
from evaltrail.engine.export.reports.markdown_text import Block, code, collapsible, html_code, table, with_code
from evaltrail.engine.export.reports.matrix import matrix_blocks
from evaltrail.engine.export.reports.report import Entry, Report
from evaltrail.engine.export.reports.run_trend import trend_blocks
from evaltrail.engine.export.reports.slices import run_slice_blocks
from evaltrail.engine.results.trial_parts import parts_of
from evaltrail.engine.results.trials import TrialReader

_MAX_BYTES = 60_000
"""The size limit of a Markdown report. It leaves room under GitHub's limit of 65,536 characters in a comment."""
_FAILURES = 20
_MAX_VALUE_LENGTH = 600
_MAX_TRIAL_LENGTH = 4_000
_MARKS = {"passed": "✅", "failed": "❌", "error": "⚠️", "unscored": "➖"}
_GATES = {True: "✅ holds", False: "❌ fails", None: DASH}


def write(report: Report, file: Path) -> str | None:
    blocks = chain.from_iterable(section(report) for section in SECTIONS)
    return _write_within_limit(blocks, file, f"`evaltrail run export {report.run.run} -o run.html` shows more.")


def write_comparison(found: Sequence[ExplainedComparison], file: Path) -> str | None:
    more = "`evaltrail run compare` shows more with `-o FILE.html`."
    return _write_within_limit(comparison_blocks(found, level=2), file, more)


def _write_within_limit(blocks: Iterable[Block], file: Path, more: str) -> str | None:
    shown, left_out, room = [], Counter[str](), _MAX_BYTES
    for block in blocks:
        if block.text and (size := len(block.text.encode()) + 2) <= room:
            shown.append(block.text)
            room -= size
        elif block.noun and block.times:
            left_out[block.noun] += block.times
    note = None
    if left_out:
        note = f"Left out to fit a comment: {listed([counted(count, noun) for noun, count in left_out.items()])}."
        shown.append(f"_{note}_ {more}")
    file.write_text("\n\n".join(shown) + "\n", "utf-8")
    return note


def _verdict(report: Report) -> Iterator[Block]:
    run, verdict = report.run, plain_text.verdict_on(report.run)
    yield Block(f"## {_MARKS[verdict.outcome]} {verdict.word}: {code(run.suite)}, run {run.run}")
    yield Block(f"{verdict.sentence} {code(run.reason, 500)}" if run.reason else verdict.sentence)
    for target in run.targets:
        if plain_text.gate_of(run, target) is False:
            why = "; ".join(with_code(failure, target.metrics) for failure in target.gate_failures)
            yield Block(f"- {code(target.name)}: {why}.", "gate failure")
    for name, words in plain_text.baseline_notes(run):
        yield Block(f"- {code(name)}: {words}.", "baseline verdict")
    for warning in run.warnings:
        yield Block(f"{_MARKS['error']} {code(warning, 1000)}", "warning")


def _targets(report: Report) -> Iterator[Block]:
    headings = ["Target", "Gate", "Pass rate", "95% interval", "Passed", "Failed", "Erred", "Unscored"]
    rows = (
        [
            code(target.name),
            _GATES[plain_text.gate_of(report.run, target)],
            f"**{percent(target.pass_rate)}**",
            interval(target.low, target.high, as_percent=True),
            *(f"{count:,}" for count in (target.passed, target.failed, target.errors, target.unscored)),
        ]
        for target in report.run.targets
    )
    yield Block(table(headings, rows, right=(2, 4, 5, 6, 7)), "target table")
    yield Block(" · ".join(f"{label}: {code(value)}" for label, value in plain_text.facts(report.run)))


def _ranking(report: Report) -> Iterator[Block]:
    if not (ranking := rank_run(report.project.log, report.run)):
        return
    columns = ranking_columns(ranking)
    columns["Target"] = list(map(code, columns["Target"]))
    right = [index for index, heading in enumerate(columns) if heading in NUMERIC_COLUMNS]
    title = f"### Ranking by {code(ranking.metric)}" if ranking.metric else "### Ranking"
    rows = table(list(columns), zip(*columns.values(), strict=True), right)
    yield Block("\n\n".join([title, rows, ranking_note(ranking)]), "ranking")


def _matrix(report: Report) -> Iterator[Block]:
    return matrix_blocks(report, _MARKS)


def _comparisons(report: Report) -> Iterator[Block]:
    return comparison_blocks(compare_with_baseline(report), level=3)


def _metrics(report: Report) -> Iterator[Block]:
    headings = ["Metric", "Mean", "95% interval", "Objective", "Scored", "Erred", "Skipped"]
    for target in report.run.targets:
        if not (metrics := target.metrics):
            continue
        rows = ([code(name), *metric_figures(metric).values()] for name, metric in metrics.items())
        unusable = [
            f"{code(name)} could not be measured on {counted(metric.unusable, 'output')}, which failed."
            for name, metric in metrics.items()
            if metric.unusable
        ]
        parts = [f"### Metrics of {code(target.name)}", table(headings, rows, right=(1, 4, 5, 6)), *unusable]
        yield Block("\n\n".join(parts), "metric table")


def _attempts(report: Report) -> Iterator[Block]:
    for target in report.run.targets:
        if rows := [list(row.values()) for row in attempt_figures(target)]:
            title = f"### Reliability of {code(target.name)} over k attempts"
            yield Block(f"{title}\n\n{table(ATTEMPT_HEADINGS, rows, right=(0, 1, 3))}", "reliability table")


def _first_failures(report: Report) -> list[Entry]:
    """Return the first few failed and erred trials, taking turns among targets and between the two outcomes."""
    kinds = [
        report.entries(target.name, (outcome,)) for outcome in ("failed", "error") for target in report.run.targets
    ]
    first = islice(filter(None, chain.from_iterable(zip_longest(*kinds))), _FAILURES)
    return sorted(first, key=lambda entry: (entry.trial.outcome != "failed", entry.trial.key))


def _failures(report: Report) -> Iterator[Block]:
    run, noun = report.run, "failed or erred trial"
    if not (total := report.count(outcomes=("failed", "error"))):
        return
    first = _first_failures(report)
    yield Block(f"### Failures and errors ({total:,})")
    for entry in first:
        trial = entry.trial
        names = [plain_text.trial_name(run, trial), *([trial.target] if len(run.targets) > 1 else [])]
        mark = _MARKS["failed" if trial.outcome == "failed" else "error"]
        summary = f"{mark} {' on '.join(map(html_code, names))}: {html_code(trial.reason, 80)}"
        steps = parts_of(TrialReader(report.project).get(report.started.number, trial.key))
        details = plain_text.describe_trial(entry, _MAX_VALUE_LENGTH, steps)
        yield Block(collapsible(summary, plain_text.excerpt(details, _MAX_TRIAL_LENGTH)), noun)
    yield Block("", noun, total - len(first))


SECTIONS = (
    _verdict,
    _targets,
    _ranking,
    _comparisons,
    run_slice_blocks,
    trend_blocks,
    _metrics,
    classification_blocks,
    _attempts,
    _matrix,
    _failures,
)
"""The report's sections in page order. When space runs out, earlier sections take priority."""
