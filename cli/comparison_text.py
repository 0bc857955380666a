"""Prints a comparison: the verdict, the metrics, and then the cases that changed."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from evaltrail.cli.printing import console, output_width, say
from evaltrail.cli.slice_text import VERDICT_STYLES, print_compared_slices, print_search
from evaltrail.cli.tables import Cell, print_table
from evaltrail.domain.results.figures import SYMBOLS
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import as_text
from evaltrail.engine import CaseChange, ComparedCase, Comparison, StepComparison, TrialView, Workspace
from evaltrail.engine.frontend import comparison_wording as wording
from evaltrail.engine.frontend import step_findings, step_text
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.trial_wording import STYLES

_LISTED_CHANGES: tuple[CaseChange, ...] = ("regressed", "would_regress", "improved", "flaky")
_PAGE = 250
_INDENT = 4
_RULE = " │ "
_OUTPUT_LINES = 6
_REASON_LINES = 3


def _cases(workspace: Workspace, comparison: Comparison, change: CaseChange, limit: int) -> Iterator[ComparedCase]:
    count = comparison.cases.count(change)
    shown = min(limit or count, count)
    for offset in range(0, shown, _PAGE):
        yield from workspace.runs.compared_cases(comparison, offset, min(_PAGE, shown - offset), change)


def comparison_json(workspace: Workspace, comparison: Comparison, limit: int | None) -> Json:
    if limit is None:
        return comparison.as_json()
    cases = [
        vars(case)
        | {"first": case.first and case.first.as_json(), "second": case.second and case.second.as_json()}
        | {"steps": (steps := workspace.runs.compared_steps(comparison, case)) and asdict(steps)}
        for change in _LISTED_CHANGES
        for case in _cases(workspace, comparison, change, limit)
        if case.change == change
    ]
    return comparison.as_json() | {"cases": cases}


def print_comparison(workspace: Workspace, comparison: Comparison, limit: int) -> None:
    say(wording.title(comparison), "bold cyan")
    headline = f"{comparison.verdict.capitalize()}: {wording.verdict_reason(comparison)}"
    say(headline, f"bold {VERDICT_STYLES.get(comparison.verdict, '')}")
    for sentence in wording.evidence(comparison):
        say(sentence, indent=2)
    print_search(comparison.slice_search, wording.side_names(comparison), indent=2)
    for sentence in wording.caveats(comparison):
        say(sentence, STYLES["error"], indent=2)
    if any(metric.paired for metric in comparison.metrics.values()):
        say()
        _print_metrics(comparison)
    print_compared_slices(comparison.slices, wording.side_names(comparison))
    for change in _LISTED_CHANGES:
        if not (count := comparison.cases.count(change)):
            continue
        say()
        some = f"first {limit:,} of " if 0 < limit < count else ""
        as_scored = (
            " as scored" if change in ("regressed", "improved") and wording.differs_as_scored(comparison) else ""
        )
        say(f"{wording.CHANGE_WORDS[change].capitalize()}{as_scored} ({some}{count:,})", "bold")
        for case in _cases(workspace, comparison, change, limit):
            say(_case_title(comparison, case), indent=2)
            if change == case.change and (what_if := wording.what_if(comparison, case)):
                say(what_if, STYLES["error"], indent=_INDENT)
            if change in ("regressed", "would_regress") and case.first and case.second:
                _print_side_by_side(wording.side_names(comparison), case.first, case.second)
            if steps := workspace.runs.compared_steps(comparison, case):
                _print_steps(wording.side_names(comparison), steps)
    truncated = any(0 < limit < comparison.cases.count(change) for change in _LISTED_CHANGES)
    hints = ["--limit 0 lists them all."] if truncated else []
    sides = [f"{run}:{target}" for run, target in zip(comparison.runs, comparison.targets, strict=True)]
    if comparison.worse_slices and not comparison.slices:
        by = ["--by", comparison.worse_slices[0].column]
        hints.append(f"Every slice:   evaltrail run compare {shlex.join([*sides, *by])}")
    if comparison.regressions or comparison.improved or any(comparison.unpaired):
        hints.append(f"Why it moved:  evaltrail run explain {shlex.join(sides)}")
    if hints:
        say()
    for hint in hints:
        say(hint, "dim")


def _print_metrics(comparison: Comparison) -> None:
    def row(name: str) -> list[Cell]:
        metric = comparison.metrics[name]
        cells = wording.metric_figures(metric)
        means = f"{cells['first']} → {cells['second']}"
        verdict = Text(metric.verdict, VERDICT_STYLES.get(metric.verdict, ""))
        return [name, verdict, means, cells["change"], cells["95% interval"], cells["p"], cells["cases"]]

    headers = ["Metric", "Verdict", "Mean", "Change", "95% interval", "p", "Cases"]
    print_table(headers, map(row, comparison.metrics), right=[3, 5, 6], whole=[1], wrap=True, indent=2)


def _case_title(comparison: Comparison, case: ComparedCase) -> Text:
    title = Text(one_line(case.case), "bold")
    if max(comparison.iterations) > 1:
        marks = " → ".join(map(wording.outcome_marks, (case.first_outcomes, case.second_outcomes)))
        title.append(f"  {marks}", "not bold")
    return title


def _print_steps(names: tuple[str, str], steps: StepComparison) -> None:
    labels = [one_line(name, 24) for name in names]
    label_width = max(map(cell_len, labels)) + 2
    room = 2 * (output_width() - _INDENT - 2 - label_width)
    for sentence, parting in step_findings(steps):
        say(sentence, STYLES["error"] if steps.reason and not parting else "", indent=_INDENT)
        if parting:
            texts = _from_difference([step_text(parting.first), step_text(parting.second)], room // 2, room // 4)
            for label, text in zip(labels, texts, strict=True):
                say(Text.assemble((set_cell_size(label, label_width), "dim"), one_line(text, room)), indent=_INDENT + 2)


def _from_difference(texts: list[str], longer_than: int, kept: int) -> list[str]:
    """If two texts have a long common prefix, keep only its last `kept` characters."""
    common = next((at for at, (old, new) in enumerate(zip_longest(*texts)) if old != new), 0)
    return [f"…{text[common - kept :]}" for text in texts] if common > longer_than else texts


def _print_side_by_side(names: tuple[str, str], first: TrialView, second: TrialView) -> None:
    terminal = console()
    width = max((output_width() - _INDENT - len(_RULE)) // 2, 10)
    outputs = ["" if trial.error else as_text(trial.output) or "(empty)" for trial in (first, second)]
    outputs = _from_difference(outputs, width * (_OUTPUT_LINES // 2), width)

    def lines(text: str, most: int, style: str = "") -> list[Text]:
        if len(text) > (room := width * most * 4):
            text = f"{text[: room // 2]}\n{text[-room // 2 :]}"
        wrapped = list(literal(text, style).wrap(terminal, width)) if text else []
        # The end is kept, since that is where an answer tends to be.
        return wrapped if len(wrapped) <= most else [*wrapped[: most // 2], Text("…", "dim"), *wrapped[-(most // 2) :]]

    columns = []
    for name, trial, output in zip(names, (first, second), outputs, strict=True):
        outcome = trial.outcome or "pending"
        heading = Text(one_line(f"{SYMBOLS[outcome]} {name}", width), STYLES[outcome])
        columns.append([heading, *lines(output, _OUTPUT_LINES), *lines(trial.reason, _REASON_LINES, STYLES[outcome])])
    for left, right in zip_longest(*columns, fillvalue=Text()):
        padded = left.copy()
        padded.align("left", width)
        line = Text.assemble(padded, (_RULE, "dim"), right)
        line.rstrip()
        say(line, indent=_INDENT)
