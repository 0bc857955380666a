"""The page that shows the run at which a case broke, and the changes that broke it."""

from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from evaltrail.domain.values.typed import as_text
from evaltrail.engine import CaseBreak, CaseView, Cause, SuiteView, TrialView
from evaltrail.presentation.case_strips import strip_line
from evaltrail.presentation.diff_text import difference_lines
from evaltrail.presentation.literal import literal, one_line
from evaltrail.tui.base.cycling import next_item
from evaltrail.tui.compare.sides import ChosenSide
from evaltrail.tui.rendering.marks import outcome_mark
from evaltrail.tui.rendering.operations import byline, commit_text
from evaltrail.tui.runs.screen import RunScreen
from evaltrail.tui.trend.navigation import show_comparison
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.browser import PreviewPane
from evaltrail.tui.widgets.page import Page
from evaltrail.tui.widgets.rich_view import RichView

_MAX_OPERATIONS = 3
_MAX_CHANGED_CASES = 200
_MAX_OUTPUT_LENGTH = 600


class _Story(NamedTuple):
    found: CaseBreak
    trials: list[tuple[int, TrialView]]
    """The case's worst trial in the run that it last passed, and in the one where it broke, with the runs' numbers."""
    causes: list[Text]


class BreakPage(Page):
    AUTO_FOCUS = "PreviewPane"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open_run", "open run", key_display="enter", tooltip="Open the run at which the case broke"),
        Binding("o", "operation", "operation", tooltip="Go to the operation that broke the case, in the history"),
        Binding("C", "compare", "compare", tooltip="Compare that run with the last one that the case passed"),
        Binding("t", "target", "target", tooltip="Show the case on the next target"),
        Binding("escape", "dismiss", "back", tooltip="Return to the cases"),
    ]

    def __init__(self, suite: SuiteView, case: CaseView, target: str | None) -> None:
        super().__init__()
        self._suite, self._case, self._target = suite, case, target
        self._stories: list[_Story] | None = None
        self._reader: BackgroundReader[list[_Story]] = BackgroundReader(self, self.reload)
        self._body = RichView()
        self._pane = PreviewPane(self._body, classes="pane", id="story")

    def body(self) -> ComposeResult:
        yield self._pane

    def reload(self) -> None:
        suite = self.current_name(self._suite)
        version = self.app.data_version(), tuple(self.workspace.runs.endings(suite).items())
        self._stories = self._reader.get(None, version, lambda: self._read(suite))
        self.set_breadcrumbs([suite, f"case {self._case.name}", "where it broke"])
        story = self._story
        self._pane.border_title = Text(one_line(story.found.history.target, 60) if story else "")
        empty = "Working out where it broke…" if self._stories is None else "No run has an outcome for this case."
        self._body.update(_text(story) if story else Text(empty, "dim"))
        self.refresh_bindings()

    def _read(self, suite: str) -> list[_Story]:
        workspace, stories = self.workspace, []
        with workspace.reading():
            for case in workspace.trends.cases(suite, [self._case.id]):
                for found in workspace.trends.breaks(suite, case.name):
                    trials = [(run, workspace.trials.at(run, [key])[0]) for run, key in found.trials]
                    stories.append(_Story(found, trials, list(map(self._cause_text, found.causes))))
        # A target on which the case is still broken comes first, and one on which it never broke comes last.
        return sorted(stories, key=lambda story: (story.found.broke_in is None, story.found.fixed_in is not None))

    def _cause_text(self, cause: Cause) -> Text:
        cited = cause.operations[-_MAX_OPERATIONS:]
        blocks = [Text.assemble(("Cause: ", "dim"), literal(cause.what, "bold"))]
        for each in reversed(cited):
            blocks += [literal(f"#{each.operation} {each.summary}"), byline(each), self._diff(each.operation)]
        if more := len(cause.operations) - len(cited):
            blocks.append(Text(f"… and {more:,} more, which C and then w list.", "dim"))
        blocks += [*map(commit_text, cause.commits_between), *(literal(note, "dim") for note in cause.notes)]
        if cause.commands:
            blocks += [Text("To settle it:"), *(literal(each, "cyan") for each in cause.commands)]
        return Text("\n").join(filter(None, blocks))

    def _diff(self, operation: int) -> Text:
        """Return an operation's changes to the settings and to this case, out of the first cases that it changed."""
        diff = self.workspace.history.show(operation, limit=_MAX_CHANGED_CASES).diff
        own = [*diff.settings, *(each for each in diff.cases if each.name == self._case.name)]
        return Text("\n").join(line for each in own for line in difference_lines(each))

    @property
    def _story(self) -> _Story | None:
        stories = self._stories or []
        return next((each for each in stories if each.found.history.target == self._target), next(iter(stories), None))

    def _broken(self) -> _Story | None:
        if (story := self._story) and story.trials:
            return story
        self.app.warn(
            "The case didn't break on this target, so there is nothing to go to." if story else "Nothing is found yet."
        )
        return None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return len(self._stories or ()) > 1 if action == "target" else True

    def action_target(self) -> None:
        if (stories := self._stories) and (story := self._story):
            self._target = next_item(stories, story).found.history.target
            self.reload()

    def action_open_run(self) -> None:
        if story := self._broken():
            run, trial = story.trials[-1]
            self.app.push_screen(RunScreen(self.workspace.runs.get(run), trial.key))

    def action_compare(self) -> None:
        if story := self._broken():
            self.app.call_later(
                show_comparison, self.app, *(ChosenSide(run, trial.target) for run, trial in story.trials)
            )

    def action_operation(self) -> None:
        if not (story := self._broken()):
            return
        if numbers := [each.operation for cause in story.found.causes for each in cause.operations]:
            self.app.call_later(self.app.show_operation, max(numbers))
        else:
            self.app.warn("No edit of the suite broke this case, so there is no operation to go to.")


def _text(story: _Story) -> Text:
    blocks = [Text.assemble(strip_line(story.found.history), "\n", (story.found.sentence, "bold"))]
    for run, trial in story.trials:
        output = as_text(trial.output) if trial.error is None else ""
        lines = [Text.assemble(outcome_mark(trial.outcome, f"run {run}"), "  ", one_line(trial.reason, 200))]
        blocks.append(
            Text("\n").join([*lines, Text(one_line(output, _MAX_OUTPUT_LENGTH), "italic")] if output else lines)
        )
    return Text("\n\n").join([*blocks, *story.causes])
