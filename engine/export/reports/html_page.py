"""Exports a run as one self-contained HTML page. The page's templates, style and script are in `page/`."""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from evaltrail.domain.results import class_wording, figures, span_wording
from evaltrail.domain.results.explaining.wording import case_line
from evaltrail.domain.text.control_characters import visible
from evaltrail.domain.text.wording import counted
from evaltrail.engine.analysis.comparing import comparison_wording as comparing
from evaltrail.engine.analysis.comparing import ranking_table, slice_wording
from evaltrail.engine.analysis.comparing.ranking import rank_run
from evaltrail.engine.export.reports import classification, compared, plain_text
from evaltrail.engine.export.reports.compared import ExplainedComparison, Regression
from evaltrail.engine.export.reports.html_trials import OUTCOME_LABELS, list_trials
from evaltrail.engine.export.reports.matrix import html_matrix
from evaltrail.engine.export.reports.report import Report
from evaltrail.engine.export.reports.run_trend import trend_of
from evaltrail.engine.export.reports.slices import comparison_tables, run_tables

SECTIONS = (
    "verdict",
    "rates",
    "ranking",
    "comparisons",
    "matrix",
    "slices",
    "trend",
    "metrics",
    "classification",
    "trials",
)
"""The templates in `page/` that make up a run's page, in order."""
_FOLDER = Path(__file__).with_name("page")
# These limits keep the page quick to open.
_MAX_REGRESSIONS = 300
_MAX_VALUE_LENGTH = 3_000


class _Section(NamedTuple):
    found: ExplainedComparison
    regressions: list[Regression]

    @property
    def unlisted(self) -> int:
        return self.found.comparison.regressions - len(self.regressions)


def write(report: Report, file: Path) -> str | None:
    listing, comparisons = list_trials(report), _sections(compared.compare_with_baseline(report))
    _write_page(
        file,
        sections=SECTIONS,
        title=f"{plain_text.verdict_on(report.run).word}: {report.run.suite}, run {report.run.run}",
        comparisons=comparisons,
        run=report.run,
        verdict=plain_text.verdict_on(report.run),
        least=report.suite.gate.min_pass_rate,
        ranking=rank_run(report.project.log, report.run),
        ranking_table=ranking_table,
        histograms=report.histograms(),
        classifications=classification.sections(report),
        class_wording=class_wording,
        trend=trend_of(report),
        listing=listing,
        slices=run_tables(report),
        matrix=html_matrix(report),
    )
    return " ".join(filter(None, [listing.left_out, listing.steps_left_out, _unlisted_warning(comparisons)])) or None


def write_comparison(found: Sequence[ExplainedComparison], file: Path) -> str | None:
    comparisons, first = _sections(found), found[0].comparison
    title = comparing.title(first) if len(found) == 1 else f"run {first.runs[0]} → run {first.runs[1]}"
    _write_page(file, sections=("comparisons",), title=title, comparisons=comparisons)
    return _unlisted_warning(comparisons)


def _sections(found: Sequence[ExplainedComparison]) -> list[_Section]:
    most = compared.regression_quota(_MAX_REGRESSIONS, found)
    return [_Section(each, list(each.regressions(most, _MAX_VALUE_LENGTH))) for each in found]


def _unlisted_warning(sections: Sequence[_Section]) -> str | None:
    if not (count := sum(section.unlisted for section in sections)):
        return None
    return f"To stay quick, the page leaves out {counted(count, 'regression')}. `run compare --limit 0` lists them all."


def _write_page(file: Path, **context: object) -> None:
    templates = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_escape_controls,
    )
    templates.globals.update(figures=figures, plain_text=plain_text, comparing=comparing, span_wording=span_wording)
    templates.globals.update(slice_wording=slice_wording, comparison_tables=comparison_tables)
    templates.globals.update(counted=counted, case_line=case_line, words=OUTCOME_LABELS)
    sheets = sorted(_FOLDER.glob("*.css"), key=lambda sheet: (sheet.name != "page.css", sheet))
    style, script = "".join(sheet.read_text("utf-8") for sheet in sheets), (_FOLDER / "page.js").read_text("utf-8")
    page = templates.get_template("page.html").generate(
        policy=f"default-src 'none'; style-src {_csp_hash(style)}; script-src {_csp_hash(script)}; base-uri 'none'",
        style=Markup(style),
        script=Markup(script),
        **context,
    )
    with file.open("w", encoding="utf-8") as out:
        out.writelines(page)


def _escape_controls(value: object) -> object:
    return visible(value) if type(value) is str else value


def _csp_hash(source: str) -> str:
    """Return the Content-Security-Policy source that allows exactly this inline script or style."""
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
