"""One HTML page that needs nothing else. Its templates, style and script are in `page/`."""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from evaltrail.domain.results import figures
from evaltrail.domain.results.explaining.wording import case_line
from evaltrail.domain.text.control_characters import visible
from evaltrail.domain.text.wording import counted
from evaltrail.engine.analysis.comparing import comparison_wording as comparing
from evaltrail.engine.analysis.comparing import ranking_table
from evaltrail.engine.analysis.comparing.ranking import rank_run
from evaltrail.engine.export.reports.compared import Compared, against_baseline
from evaltrail.engine.export.reports.html_comparison import left_out, sections_of
from evaltrail.engine.export.reports.html_trials import WORDS, list_trials
from evaltrail.engine.export.reports.plain_text import (
    baseline_notes,
    facts,
    gate_of,
    utc_time,
    verdict_on,
    whole_change,
)
from evaltrail.engine.export.reports.report import Report

SECTIONS = ("verdict", "rates", "ranking", "comparisons", "metrics", "trials")
"""Each is a template."""
_FOLDER = Path(__file__).with_name("page")


def write(report: Report, file: Path) -> str | None:
    listing, comparisons = list_trials(report), sections_of(against_baseline(report))
    _write_page(
        file,
        sections=SECTIONS,
        title=f"{verdict_on(report.run).word}: {report.run.suite}, run {report.run.run}",
        comparisons=comparisons,
        run=report.run,
        verdict=verdict_on(report.run),
        least=report.suite.gate.min_pass_rate,
        baseline_notes=baseline_notes,
        ranking=rank_run(report.project.log, report.run),
        ranking_table=ranking_table,
        histograms=report.histograms(),
        listing=listing,
    )
    return " ".join(filter(None, [listing.left_out, left_out(comparisons)])) or None


def write_comparison(found: Sequence[Compared], file: Path) -> str | None:
    comparisons, first = sections_of(found), found[0].comparison
    title = comparing.title(first) if len(found) == 1 else f"run {first.runs[0]} → run {first.runs[1]}"
    _write_page(file, sections=("comparisons",), title=title, comparisons=comparisons)
    return left_out(comparisons)


def _write_page(file: Path, **context: object) -> None:
    templates = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    templates.globals.update(figures=figures, counted=counted, facts=facts, gate_of=gate_of, words=WORDS)
    style, script = ((_FOLDER / name).read_text("utf-8") for name in ("page.css", "page.js"))
    templates.globals.update(comparing=comparing, case_line=case_line, utc_time=utc_time, whole_change=whole_change)
    page = templates.get_template("page.html").generate(
        policy=f"default-src 'none'; style-src {_hashed(style)}; script-src {_hashed(script)}; base-uri 'none'",
        style=Markup(style),
        script=Markup(script),
        **context,
    )
    with file.open("w", encoding="utf-8") as out:
        out.writelines(page)


def _shown(value: object) -> object:
    return visible(value) if type(value) is str else value


def _hashed(source: str) -> str:
    """The policy allows this text to run, and no other."""
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
