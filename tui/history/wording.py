"""An operation as the screens tell of it."""

from rich.text import Text

from evaltrail.domain.wording import counted
from evaltrail.engine import Blame, OperationDetail, OperationView
from evaltrail.tui.diff_text import diff_text
from evaltrail.tui.figures import local_time
from evaltrail.tui.literal import literal, one_line
from evaltrail.tui.runs import marks


def short_time(stamp: str) -> Text:
    return Text(local_time(stamp).partition("-")[2], "dim")


def summary_line(operation: OperationView) -> Text:
    why = f" “{one_line(operation.message, 100)}”" if operation.message else ""
    return Text.assemble(one_line(operation.summary, 100), (why, "italic"))


def signature(of: OperationView | Blame) -> Text:
    """Who, when and why."""
    text = Text.assemble((one_line(of.actor, 100), "cyan"), (f" · {local_time(of.time)}", "dim"))
    return Text.assemble(text, "\n", literal(f"“{of.message}”", "italic")) if of.message else text


def operation_text(detail: OperationDetail) -> Text:
    blocks = [Text.assemble(literal(detail.operation.summary, "bold"), "\n", signature(detail.operation))]
    if detail.reverted_by:
        blocks.append(Text(f"↶ Reverted by #{detail.reverted_by}.", "yellow"))
    if detail.run_deleted:
        blocks.append(Text("The run has been deleted.", "dim"))
    elif run := detail.run:
        blocks += [Text("  ").join([marks.status(run), marks.result(run)]), Text(f"o opens run {run.run}.", "dim")]
    elif detail.diff.unlisted:
        blocks.append(Text(f"o lists all {counted(detail.case_count, 'case')}.", "dim"))
    return Text("\n\n").join(filter(None, [*blocks, diff_text(detail.diff)]))
