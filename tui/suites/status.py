"""Reads each suite's recent results, and formats them for the list of suites and its preview."""

from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from evaltrail.domain.results.figures import DASH, interval, percent
from evaltrail.domain.results.trend import sparkline
from evaltrail.domain.text.wording import counted
from evaltrail.engine import RunView, SuiteView, TargetSummary, Trend, Workspace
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


@dataclass(frozen=True)
class SuiteStatus:
    suite: SuiteView
    last: RunView | None
    trend: Trend
    last_whole: RunView | None
    """The run of the trend's last point."""
    only_checks: bool
    """True if the suite has no evaluator, but its cases have checks."""

    def bars(self, run: int, target: str) -> Text:
        """Draw the pass rates of the target that had this name in this run, or that has it now."""
        name = next((point.target for point in self.trend.points if point.side == (run, target)), target)
        return Text(sparkline(self.trend.of(name)), "blue")


class SuiteStatusCache:
    """Caches each suite's recent runs, and reads them again only when the suite's runs have changed."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._cache: dict[str, tuple[object, Trend, RunView | None]] = {}

    def of(self, suite: SuiteView) -> SuiteStatus:
        runs = self._workspace.runs
        recent = runs.list(suite.name, limit=1)
        state = runs.endings(suite.name), [target.name for target in suite.targets]
        if suite.id not in self._cache or self._cache[suite.id][0] != state:
            trend = self._workspace.trends.get(suite.name, limit=_TREND_RUNS, changes=False)
            self._cache[suite.id] = state, trend, runs.get(trend.points[-1].run) if trend.points else None
        only_checks = not suite.evaluators and self._workspace.cases.has_checks(suite.name)
        return SuiteStatus(suite, recent[0] if recent else None, *self._cache[suite.id][1:], only_checks)


def cells(status: SuiteStatus) -> list[Cell]:
    suite, last = status.suite, status.last
    points = status.trend.points
    latest = [point for point in points if point.run == points[-1].run and point.value is not None]
    trend = Text(DASH, "dim")
    if latest and status.last_whole:
        best = max(latest, key=lambda point: point.value or 0)
        name = short_names(status.last_whole, _NAME_WIDTH)[best.name_in_run]
        trend = Text.assemble(status.bars(*best.side), (f" {name}" if len(latest) > 1 else "", "dim"))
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
            figures = Text.assemble(f"{percent(target.pass_rate):>7}", spread, status.bars(last.run, target.name))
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


def _verdict(run: RunView) -> Text:
    if run.status == "running":
        return outcome_mark("pending", f"running {run.scored:,}/{run.trials:,}")
    if not run.has_verdict:
        return outcome_mark("error", run.status)
    outcome = {True: "passed", False: "failed", None: "unscored"}[run.passed]
    return outcome_mark(outcome, outcome)


def _result(status: SuiteStatus) -> Text:
    if (run := status.last) is None:
        return Text("not run yet", "dim")
    is_partial = run.status == "completed" and run.run in status.trend.left_out.get("chosen_cases", ())
    if run.status == "decided":
        return Text.assemble(_verdict(run), f"  decided on {counted(run.targets[0].cases, 'case')}")
    if is_partial:
        return Text.assemble(_verdict(run), f"  only {counted(run.targets[0].cases, 'case')} run")
    scored = _scored_targets(run) if run.status == "completed" else []
    names = short_names(run, _NAME_WIDTH)
    rates = [f"{names[one.name] if len(names) > 1 else ''} {percent(one.pass_rate)}".strip() for one in scored]
    return Text.assemble(_verdict(run), f"  {' · '.join(rates)}".rstrip())
