"""Prints the output of `history`, `show` and `blame`."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.text import Text

from evaltrail.cli.printing import note, say
from evaltrail.cli.tables import print_fields, print_table
from evaltrail.domain.history.commits import NO_GIT, attribution, authors, commit_line
from evaltrail.domain.results.figures import percent
from evaltrail.domain.suite.diff import Change, Difference
from evaltrail.domain.text.wording import counted
from evaltrail.engine import Blame, OperationDetail, OperationView
from evaltrail.presentation.diff_text import difference_lines
from evaltrail.presentation.literal import one_line
from evaltrail.presentation.times import local_time


def print_operations(operations: Sequence[OperationView]) -> None:
    several = len({each.suite for each in operations} - {None}) > 1
    rows = (
        [
            str(each.operation),
            local_time(each.time),
            authors(each.commits) or each.actor,
            *([each.suite or ""] if several else []),
            _describe(each),
        ]
        for each in operations
    )
    print_table(["#", "When", "Who", *(["Suite"] if several else []), "What"], rows, right=[0], whole=[1], wrap=True)


def _describe(operation: OperationView) -> str:
    what = f"{operation.summary}: “{operation.message}”" if operation.message else operation.summary
    if not (commits := operation.commits):
        return what
    source = (
        f"commit {commits[0].hash} “{commits[0].subject}”" if len(commits) == 1 else counted(len(commits), "commit")
    )
    # The git notes are included, or the row would seem to credit the whole operation to these commits.
    return " ".join([f"{what} ({source}, applied by {operation.actor})", *operation.git_notes])


def print_git_note(operations: Sequence[OperationView]) -> None:
    """Print why no git commit is shown for an operation. Only the newest operation with such a reason is covered."""
    if noted := next((each for each in operations if each.git_notes and not each.commits), None):
        text = noted.git_notes[0]
        note(text if text == NO_GIT else f"#{noted.operation}: {text}", "dim")


def print_heading(by: OperationView | Blame, suite: str | None = None, *, first: bool) -> None:
    facts = [local_time(by.time), attribution(by.actor, by.commits), *([suite] if suite else [])]
    facts += [f"“{by.message}”"] if by.message else []
    if not first:
        say()
    say(Text.assemble((f"#{by.operation}", "bold cyan"), " · ", one_line(" · ".join(facts))))
    for commit in by.commits:
        say(commit_line(commit), "yellow", indent=2)


def print_detail(detail: OperationDetail, *, settings: bool, full: bool) -> None:
    operation = detail.operation
    say(f"#{operation.operation} {operation.summary}", "bold")
    fields = {
        "Who": attribution(operation.actor, operation.commits),
        "When": local_time(operation.time),
        "Why": operation.message,
        "Suite": operation.suite,
        "Command": operation.kind,
        "Taken back": detail.reverted_by and f"by #{detail.reverted_by}",
    }
    git = [*map(commit_line, operation.commits), *operation.git_notes]
    git_fields = [("" if place else "Git", line) for place, line in enumerate(git)]
    print_fields([*((label, text) for label, text in fields.items() if text), *git_fields, *_run_fields(detail)])
    if differences := [*(detail.diff.settings if settings else ()), *detail.diff.cases]:
        say()
    for difference in differences:
        say(Text("\n").join(difference_lines(difference, full=full)))


def _run_fields(detail: OperationDetail) -> Iterator[tuple[str, str]]:
    if not (run := detail.run):
        return
    gate = {True: ", and the gate holds", False: ", and the gate fails", None: ""}[run.passed]
    yield f"Run {run.run}", f"{run.status}, with {run.scored:,} of {run.trials:,} trials{gate}"
    yield "Pass rates", ", ".join(f"{each.name} {percent(each.pass_rate)}" for each in run.targets)
    if run.imported:
        yield "Imported", run.imported.words
    if run.commit:
        yield "Commit", run.commit
    if run.tags:
        yield "Tags", ", ".join(f"{key}={value}" for key, value in run.tags.items())
    if not detail.run_deleted:
        yield "Results", f"evaltrail run show {run.run}"
        yield "Settings", f"evaltrail run show {run.run} --settings"


def print_blame(found: Sequence[Blame], *, full: bool) -> None:
    """Print settings grouped by the operation and commits that last changed them, newest first."""
    groups: dict[object, list[Blame]] = {}
    for each in found:
        groups.setdefault((each.operation, each.commits, each.git_notes), []).append(each)
    # Uncommitted changes count as newer than any commit.
    ordered = sorted(
        groups.values(),
        key=lambda own: (own[0].operation, not own[0].commits, _latest_commit_time(own[0])),
        reverse=True,
    )
    for lines in ordered:
        print_heading(lines[0], first=lines is ordered[0])
        for text in lines[0].git_notes:
            if text != NO_GIT:
                say(text, "dim", indent=2)
        for _, owned in groupby(lines, lambda each: each.owner):
            say(Text("\n").join(difference_lines(_difference(list(owned)), full=full)), indent=2)
    if any(NO_GIT in each.git_notes for each in found):
        note(NO_GIT, "dim")


def _latest_commit_time(blame: Blame) -> str:
    return max((commit.time for commit in blame.commits), default="")


def _difference(lines: Sequence[Blame]) -> Difference:
    changes = tuple(Change(each.place, each.before, each.value) for each in lines)
    noun, name = lines[0].noun, lines[0].name
    if Change(("name",), None, name) in changes:
        return Difference("added", noun, name, tuple(each for each in changes if each.place != ("name",)))
    return Difference("edited", noun, name, changes)
