"""Formats the operations of a suite's history: summary, author, time, commits and diff."""

from rich.text import Text

from evaltrail.domain.history.commits import NO_GIT, attribution, authors
from evaltrail.domain.text.wording import counted
from evaltrail.engine import Blame, CitedOperation, Commit, OperationDetail, OperationView
from evaltrail.presentation.diff_text import diff_text
from evaltrail.presentation.literal import literal, one_line
from evaltrail.presentation.times import local_time
from evaltrail.tui.rendering import marks


def short_time(stamp: str) -> Text:
    return Text(local_time(stamp).partition("-")[2], "dim")


def summary_line(operation: OperationView) -> Text:
    why = f" “{one_line(said, 100)}”" if (said := reason(operation)) else ""
    return Text.assemble(one_line(operation.summary, 100), (why, "italic"))


def author_of(change: OperationView | Blame | CitedOperation) -> str:
    """Return the authors of a change's git commits, or else the actor who made the change."""
    return authors(change.commits) or change.actor


def reason(change: OperationView | Blame | CitedOperation) -> str:
    """Return the subject of a change's git commit if it has exactly one, or else the change's own message."""
    return change.commits[0].subject if len(change.commits) == 1 else change.message or ""


def commit_text(commit: Commit) -> Text:
    author, subject = (one_line(commit.author, 100), "cyan"), literal(f"“{commit.subject}”", "italic")
    return Text.assemble((commit.hash, "yellow"), " ", author, " ", subject)


def byline(change: OperationView | Blame | CitedOperation) -> Text:
    """Return lines that say who made a change, when, why, and in which git commits."""
    author = one_line(attribution(change.actor, change.commits), 200)
    lines = [Text.assemble((author, "cyan"), (f" · {local_time(change.time)}", "dim"))]
    lines += [literal(f"“{change.message}”", "italic")] if change.message else []
    notes = () if isinstance(change, CitedOperation) else change.git_notes
    if isinstance(change, OperationView):
        # In a project without git, most operations would have this note. Only blame shows it.
        notes = tuple(note for note in notes if note != NO_GIT)
    return Text("\n").join([*lines, *map(commit_text, change.commits), *(literal(note, "dim") for note in notes)])


def operation_text(detail: OperationDetail) -> Text:
    blocks = [Text.assemble(literal(detail.operation.summary, "bold"), "\n", byline(detail.operation))]
    if detail.reverted_by:
        blocks.append(Text(f"↶ Reverted by #{detail.reverted_by}.", "yellow"))
    if detail.run_deleted:
        blocks.append(Text("The run has been deleted.", "dim"))
    elif run := detail.run:
        blocks += [Text("  ").join([marks.status(run), marks.result(run)]), Text(f"o opens run {run.run}.", "dim")]
    elif detail.diff.unlisted:
        blocks.append(Text(f"o lists all {counted(detail.case_count, 'case')}.", "dim"))
    return Text("\n\n").join(filter(None, [*blocks, diff_text(detail.diff)]))
