"""One HTML page that needs nothing else. Its templates, style and script are in `page/`."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from evaltrail.domain import figures
from evaltrail.domain.controls import visible
from evaltrail.domain.wording import counted
from evaltrail.engine.comparing import ranking_table
from evaltrail.engine.comparing.ranks import rank_run
from evaltrail.engine.reports.base import Report
from evaltrail.engine.reports.html_trials import WORDS, list_trials
from evaltrail.engine.reports.wording import baseline_notes, facts, gate_of, verdict_on

SECTIONS = ("verdict", "rates", "ranking", "metrics", "trials")
"""Each is a template."""
_FOLDER = Path(__file__).with_name("page")


def write(report: Report, file: Path) -> str | None:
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
    listing = list_trials(report)
    page = templates.get_template("page.html").generate(
        sections=SECTIONS,
        policy=f"default-src 'none'; style-src {_hashed(style)}; script-src {_hashed(script)}; base-uri 'none'",
        style=Markup(style),
        script=Markup(script),
        run=report.run,
        verdict=verdict_on(report.run),
        least=report.suite.gate.min_pass_rate,
        baseline_notes=baseline_notes,
        ranking=rank_run(report.project.log, report.run),
        ranking_table=ranking_table,
        histograms=report.histograms(),
        listing=listing,
    )
    with file.open("w", encoding="utf-8") as out:
        out.writelines(page)
    return listing.left_out


def _shown(value: object) -> object:
    return visible(value) if type(value) is str else value


def _hashed(source: str) -> str:
    """The policy allows this text to run, and no other."""
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
