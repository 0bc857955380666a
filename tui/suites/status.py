"""Reads each suite's recent results, and formats them for the list of suites and its preview."""

from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from evaltrail.domain.results.figures import DASH, interval, percent
from evaltrail.domain.text.wording import counted
from evaltrail.engine import RunView, SuiteView, TargetSummary, Workspace
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.times import local_time
from evaltrail.tui.rendering.marks import outcome_mark
from evaltrail.tui.rendering.target_names import short_names
from evaltrail.tui.widgets.browser import Preview
from evaltrail.tui.widgets.listing import Cell, Column

COLUMNS = (
    Column("suite", min_width=16),
    Column("cases", right=True),
    Column("last result", min_width=30),
    Column("trend", min_width=16),
    Column("last run", min_width=16),
)
_TREND_RUNS = 10
_NAME_WIDTH = 20
_BARS = "▁▂▃▄▅▆▇█"


@dataclass(frozen=True)
class SuiteStatus:
    suite: SuiteView
    last: RunView | None
    full_runs: list[RunView]
    """The recent complete runs that covered every case, oldest first. Partial runs would distort the trend."""
    only_checks: bool
    """True if the suite has no evaluator, but its cases have checks."""

    def rates(self, target: str) -> list[float]:
        named = [summary for run in self.full_runs for summary in run.targets if summary.name == target]
        return [summary.pass_rate for summary in named if summary.pass_rate is not None]


class SuiteStatusCache:
    """Caches each suite's recent runs, and reads them again only when the suite's runs have changed."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._cache: dict[str, tuple[object, list[RunView]]] = {}

    def of(self, suite: SuiteView) -> SuiteStatus:
        runs = self._workspace.runs
        recent = runs.list(suite.name, limit=1)
        state = runs.count(suite.name), [(run.id, run.status) for run in recent]
        if suite.id not in self._cache or self._cache[suite.id][0] != state:
            earlier = runs.list(suite.name, limit=_TREND_RUNS)
            full = [run for run in reversed(earlier) if self._is_full(suite, run)]
            # An earlier run that is still going will change the trend without changing `state`.
            still_running = any(run.status == "running" for run in earlier[1:])
            self._cache[suite.id] = (None if still_running else state), full
        only_checks = not suite.evaluators and self._workspace.cases.has_checks(suite.name)
        return SuiteStatus(suite, recent[0] if recent else None, self._cache[suite.id][1], only_checks)

    def _is_full(self, suite: SuiteView, run: RunView) -> bool:
        if run.imported:
            return run.status == "completed" and run.imported.every_case
        then = self._workspace.suites.list(archived=True, at=run.operation) if run.status == "completed" else []
        return any(one.id == suite.id and all(t.cases == one.case_count for t in run.targets) for one in then)


def cells(status: SuiteStatus) -> list[Cell]:
    suite, last = status.suite, status.last
    latest = _scored_targets(status.full_runs[-1]) if status.full_runs else []
    trend = Text(DASH, "dim")
    if latest:
        best = max(latest, key=lambda target: target.pass_rate or 0).name
        name = short_names(status.full_runs[-1], _NAME_WIDTH)[best]
        trend = Text.assemble(_sparkline(status.rates(best)), (f" {name}" if len(latest) > 1 else "", "dim"))
    when = Text(local_time(last.started if last else None), "dim")
    if suite.archived:
        return [Text(one_line(suite.name, 200), "dim"), f"{suite.case_count:,}", Text("archived", "dim"), trend, when]
    return [suite.name, f"{suite.case_count:,}", _result(status), trend, when]


def preview(status: SuiteStatus) -> Preview:
    suite, last = status.suite, status.last
    parts: list[RenderableType] = []
    if last:
        started = f"  {local_time(last.started)}"
        parts.append(Text.assemble((f"run {last.run}  ", "bold"), _verdict(last), (started, "dim")))
        for target in _scored_targets(last):
            spread = f"  {interval(target.low, target.high, as_percent=True)}  ", "dim"
            figures = Text.assemble(f"{percent(target.pass_rate):>7}", spread, _sparkline(status.rates(target.name)))
            parts += [Text(one_line(target.name), overflow="fold"), figures]
        parts.append(Text())
    for noun, named in (
        ("target", [(target.name, target.kind) for target in suite.targets]),
        ("evaluator", [(evaluator.name, evaluator.kind) for evaluator in suite.evaluators]),
        ("column", [(column.name, column.type) for column in suite.columns]),
    ):
        rows = Table.grid(padding=(0, 2))
        for name, kind in named:
            rows.add_row(Text(one_line(name, 24)), literal(kind, "dim"))
        title = "checks on the cases" if noun == "evaluator" and status.only_checks else counted(len(named), noun)
        parts += [Text(title, "bold"), rows, Text()]
    return Preview(suite.name, Group(*parts[:-1]))


def _scored_targets(run: RunView) -> list[TargetSummary]:
    return [target for target in run.targets if target.pass_rate is not None]


def _sparkline(rates: list[float]) -> Text:
    """Draw pass rates as bars on a fixed scale of 0 to 100%, so that all rows are comparable."""
    return Text("".join(_BARS[round(rate * (len(_BARS) - 1))] for rate in rates), "blue")


def _verdict(run: RunView) -> Text:
    if run.status == "running":
        return outcome_mark("pending", f"running {run.scored:,}/{run.trials:,}")
    if run.status != "completed":
        return outcome_mark("error", run.status)
    outcome = {True: "passed", False: "failed", None: "unscored"}[run.passed]
    return outcome_mark(outcome, outcome)


def _result(status: SuiteStatus) -> Text:
    if (run := status.last) is None:
        return Text("not run yet", "dim")
    if run.status == "completed" and all(full.id != run.id for full in status.full_runs):
        return Text.assemble(_verdict(run), f"  only {counted(run.targets[0].cases, 'case')} run")
    scored = _scored_targets(run) if run.status == "completed" else []
    names = short_names(run, _NAME_WIDTH)
    rates = [f"{names[one.name] if len(names) > 1 else ''} {percent(one.pass_rate)}".strip() for one in scored]
    return Text.assemble(_verdict(run), f"  {' · '.join(rates)}".rstrip())
