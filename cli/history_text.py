"""Operations and blame as they are printed."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.text import Text

from evaltrail.cli.printing import say
from evaltrail.cli.tables import print_fields, print_table
from evaltrail.domain.diff import Change, Difference
from evaltrail.domain.figures import percent
from evaltrail.engine import Blame, OperationDetail, OperationView
from evaltrail.tui.diff_text import difference_lines
from evaltrail.tui.figures import local_time
from evaltrail.tui.literal import one_line


def print_operations(operations: Sequence[OperationView]) -> None:
    several = len({each.suite for each in operations} - {None}) > 1
    rows = (
        [
            str(each.operation),
            local_time(each.time),
            each.actor,
            *([each.suite or ""] if several else []),
            f"{each.summary}: “{each.message}”" if each.message else each.summary,
        ]
        for each in operations
    )
    print_table(["#", "When", "Who", *(["Suite"] if several else []), "What"], rows, right=[0], whole=[1], wrap=True)


def print_heading(by: OperationView | Blame, suite: str | None = None, *, first: bool) -> None:
    facts = [local_time(by.time), by.actor, *([suite] if suite else []), *([f"“{by.message}”"] if by.message else [])]
    if not first:
        say()
    say(Text.assemble((f"#{by.operation}", "bold cyan"), " · ", one_line(" · ".join(facts))))


def print_detail(detail: OperationDetail, *, settings: bool, full: bool) -> None:
    operation = detail.operation
    say(f"#{operation.operation} {operation.summary}", "bold")
    fields = {
        "Who": operation.actor,
        "When": local_time(operation.time),
        "Why": operation.message,
        "Suite": operation.suite,
        "Command": operation.kind,
        "Taken back": detail.reverted_by and f"by #{detail.reverted_by}",
    }
    print_fields([*((label, text) for label, text in fields.items() if text), *_run_fields(detail)])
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
    """Under the operation that last changed them, newest first."""
    ordered = sorted(found, key=lambda each: -each.operation)
    for _, group in groupby(ordered, lambda each: each.operation):
        lines = list(group)
        print_heading(lines[0], first=lines[0] is ordered[0])
        for _, owned in groupby(lines, lambda each: each.owner):
            say(Text("\n").join(difference_lines(_difference(list(owned)), full=full)), indent=2)


def _difference(lines: Sequence[Blame]) -> Difference:
    changes = tuple(Change(each.place, each.before, each.value) for each in lines)
    noun, name = lines[0].noun, lines[0].name
    if Change(("name",), None, name) in changes:
        return Difference("added", noun, name, tuple(each for each in changes if each.place != ("name",)))
    return Difference("edited", noun, name, changes)
