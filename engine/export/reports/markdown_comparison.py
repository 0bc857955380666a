"""Renders a comparison and its explanation as Markdown."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evaltrail.domain.history.commits import Commit
from evaltrail.domain.results.explaining.explanation import Cause, CitedOperation
from evaltrail.domain.results.figures import DASH
from evaltrail.engine.analysis.comparing import comparison_wording as wording
from evaltrail.engine.analysis.comparing.comparison import Comparison
from evaltrail.engine.analysis.comparing.side_by_side import SideBySideRow, TextPiece
from evaltrail.engine.export.reports.compared import ExplainedComparison, regression_quota
from evaltrail.engine.export.reports.markdown_preferences import preference_blocks
from evaltrail.engine.export.reports.markdown_text import Block, code, html_code, prose, table
from evaltrail.engine.export.reports.plain_text import describe_change, utc_time
from evaltrail.engine.export.reports.slices import comparison_slice_blocks, search_lines

_MAX_REGRESSIONS = 20
_MAX_VALUE_LENGTH = 500
_MAX_OPERATIONS = 3
_MAX_COMMITS = 3
_MARKS = {"better": "🟢", "worse": "🔴", "inconclusive": "⚪", "changed": "🔵"}


def comparison_blocks(found: Sequence[ExplainedComparison], level: int) -> Iterator[Block]:
    """Yield the comparisons as Markdown, with regressions last so that a size limit cuts them before any verdict."""
    for each in found:
        yield from _verdict(each, "#" * level)
        yield from _causes(each)
        yield from _metrics(_with_names_as_code(each.comparison))
        yield from preference_blocks(each.preferences, _MARKS)
    for each in found:
        yield from comparison_slice_blocks(_with_names_as_code(each.comparison))
    for each in found:
        yield from _regressions(each, regression_quota(_MAX_REGRESSIONS, found), "#" * level)


def _with_names_as_code(comparison: Comparison) -> Comparison:
    """Return the comparison with its suite and target names, and the names in its caveats, as Markdown code spans."""
    (old, new), (was, now) = comparison.targets, comparison.suites
    lone = list(map(code, comparison.unpaired_metrics))
    comparison = replace(comparison, lacking_scores=list(map(code, comparison.lacking_scores)))
    return replace(comparison, targets=(code(old), code(new)), suites=(code(was), code(now)), unpaired_metrics=lone)


def _verdict(found: ExplainedComparison, level: str) -> Iterator[Block]:
    comparison = _with_names_as_code(found.comparison)
    heading = f"{level} {_MARKS[comparison.verdict]} {comparison.verdict.capitalize()}: {wording.title(comparison)}"
    reason = wording.verdict_reason(comparison)
    said = reason[0].upper() + reason[1:]
    lines = [f"- {line}" for line in wording.evidence(comparison)]
    lines += search_lines(comparison)
    if commits := found.commits:
        lines.append(f"- Git commits: {' → '.join(map(code, commits))}.")
    lines += [f"- ⚠️ {line}" for line in wording.caveats(comparison)]
    yield Block("\n\n".join(filter(None, [heading, said, "\n".join(lines)])), "comparison")


def _causes(found: ExplainedComparison) -> Iterator[Block]:
    if not found.explanation:
        yield Block(f"The change can't be explained: {code(found.refusal, 500)}", "explanation")
        return
    rows = [
        [f"**{figure}**", prose(cause.what), f"{cause.case_count:,}", _cited(cause)] for figure, cause in found.causes
    ]
    parts = [f"**Why it moved.** {describe_change(found.explanation)}"]
    parts += [table(["Points", "Cause", "Cases", "Operations"], rows, right=(0, 2))] if rows else []
    notes = [*found.explanation.notes, *(note for _, cause in found.causes for note in cause.notes)]
    lines = [f"- {prose(note, 500)}" for note in dict.fromkeys(notes)]
    lines += [
        f"- To settle it: {', then '.join(code(command, 500) for command in cause.commands)}"
        for _, cause in found.causes
        if cause.commands
    ]
    yield Block("\n\n".join(filter(None, [*parts, "\n".join(lines)])), "explanation")


def _cited(cause: Cause) -> str:
    def line(operation: CitedOperation) -> str:
        # With a # before it, the number would link to an issue.
        start = f"Operation {operation.operation}, applied by" if operation.commits else f"{operation.operation}, by"
        who = f"{start} {code(operation.actor, 60)} at {utc_time(operation.time)}"
        return "<br>".join([*_commits(operation.commits), f"{who}: {code(operation.message or operation.summary)}"])

    earlier = len(cause.operations) - _MAX_OPERATIONS
    lines = [f"{earlier:,} earlier, and"] if earlier > 0 else []
    lines += map(line, cause.operations[-_MAX_OPERATIONS:])
    return "<br>".join([*lines, *_commits(cause.commits_between)]) or DASH


def _commits(commits: Sequence[Commit]) -> list[str]:
    # GitHub links a bare hash to its commit.
    lines = [f"Commit {each.hash}, by {code(each.author, 60)}: {code(each.subject)}" for each in commits[:_MAX_COMMITS]]
    return [*lines, f"and {len(commits) - _MAX_COMMITS:,} more"] if len(commits) > _MAX_COMMITS else lines


def _metrics(comparison: Comparison) -> Iterator[Block]:
    rows = []
    for name, metric in comparison.metrics.items():
        figures = wording.metric_figures(metric) | {"verdict": f"{_MARKS[metric.verdict]} {metric.verdict}"}
        rows.append([code(name), *figures.values()])
    if rows:
        headings = ["Metric", *wording.side_names(comparison), "Change", "95% interval", "p", "Verdict", "Cases"]
        yield Block(table(headings, rows, right=(1, 2, 3, 5, 7)), "metric table")


def _regressions(found: ExplainedComparison, most: int, level: str) -> Iterator[Block]:
    comparison = found.comparison
    if not comparison.regressions:
        return
    yield Block(f"{level} Regressions ({comparison.regressions:,}): {wording.title(_with_names_as_code(comparison))}")
    head = "".join(f"<th>{html_code(name)}</th>" for name in wording.side_names(comparison))
    for case, rows in found.regressions(most, _MAX_VALUE_LENGTH):
        reason = html_code(case.second.reason if case.second else "", 80)
        why = "what-if, under the same rules" if case.change == "would_regress" else reason
        body = f"<table><tr><th></th>{head}</tr>{''.join(map(_row, rows))}</table>"
        yield Block(f"<details><summary>{html_code(case.case)}: {why}</summary>\n{body}\n</details>", "regression")
    yield Block("", "regression", max(0, comparison.regressions - most))


def _row(row: SideBySideRow) -> str:
    cells = f"<td>{_cell(row.first, 'del')}</td><td>{_cell(row.second, 'ins')}</td>"
    if row.same:
        cells = f'<td colspan="2">{_cell(row.first, "")}</td>'
    return f"<tr><th>{html_code(row.label, 60)}</th>{cells}</tr>"


def _cell(spans: list[TextPiece], changed: str) -> str:
    """Render a table cell as one line of HTML, since GitHub would resume parsing Markdown after an empty line."""
    tags, parts = {"plain": "", "changed": changed, "note": "i"}, []
    for span in spans:
        text, tag = html.escape(span.text, quote=False).replace("\n", "<br>"), tags[span.kind]
        parts.append(f"<{tag}>{text}</{tag}>" if tag else text)
    return f"<code>{''.join(parts)}</code>" if parts else ""
