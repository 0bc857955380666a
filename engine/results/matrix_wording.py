"""The wording of a matrix and its cells, for the CLI, the TUI and the reports."""

import re

from evaltrail.domain.messages.labelling import conversation_in
from evaltrail.domain.messages.model import INPUT_ROLES, known_calls
from evaltrail.domain.results.figures import SYMBOLS, percent
from evaltrail.domain.results.summary import TargetSummary
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import Value, as_text
from evaltrail.engine.results.matrix import Matrix, MatrixCell
from evaltrail.engine.results.run_view import RunView

_GIST_LENGTH = 2_000
_SPACES = re.compile(r"[ \t\r\n]+")
_BEFORE_OPTION = re.compile(r"(?<=[/,])(?=[\w.-]+=)")


def name_parts(target: str) -> list[str]:
    """Split a variant's name before each option, where a line may break."""
    return _BEFORE_OPTION.split(target)


def gist(value: Value) -> str:
    """Return the start of a value on one line. Of a list of messages, that is the last one. It is not yet escaped."""
    text = "null" if value is None else as_text(value)
    if messages := conversation_in(value):
        own = [message for message in messages if message.role not in INPUT_ROLES] or messages
        text = own[-1].text or ", ".join(map(str, known_calls(own[-1:]))) or text
    return _SPACES.sub(" ", text.lstrip()[:_GIST_LENGTH]).rstrip() or "(empty)"


def cell_gist(cell: MatrixCell, run: RunView) -> str:
    """Return the start of a cell's output, or of the error of its target or evaluator."""
    if not (trial := cell.trial):
        return "waiting" if run.status == "running" else "not run"
    return gist(trial.reason if trial.error or trial.outcome == "error" else trial.output)


def passes(cell: MatrixCell, run: RunView) -> str:
    """Return a cell's passes out of its tries, such as `2/3`. It is empty without iterations or without tries."""
    return f"{cell.passed:,}/{cell.tries:,}" if run.iterations > 1 and cell.tries else ""


def cell_mark(cell: MatrixCell, run: RunView) -> str:
    return f"{SYMBOLS[cell.outcome or 'pending']} {passes(cell, run)}".rstrip()


def outcome_in_words(cell: MatrixCell, run: RunView) -> str:
    """Name a cell's outcome or, if the run has iterations, count how they ended."""
    if not cell.trial:
        return cell_gist(cell, run)
    counts = {"passed": cell.passed, "failed": cell.failed, "erred": cell.errors, "unscored": cell.unscored}
    counts["to come" if run.status == "running" else "unfinished"] = cell.pending
    if run.iterations > 1:
        return ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    return next(word for word, count in counts.items() if count) if cell.outcome else "not scored yet"


def pass_rate(target: TargetSummary) -> str:
    return "unscored" if target.unscored and target.pass_rate is None else percent(target.pass_rate)


def disagreement(matrix: Matrix) -> str:
    """Say on how many of a matrix's cases the targets disagree."""
    if not matrix.disagreeing:
        return f"The targets disagree on none of {counted(matrix.matching, 'case')}."
    return f"The targets disagree on {matrix.disagreeing:,} of {counted(matrix.matching, 'case')}."


def not_started(matrix: Matrix) -> str:
    """Say how many cases have no row because they have no trial. The text is empty if every case has one."""
    if not (count := matrix.not_started):
        return ""
    if matrix.run.status == "running":
        return f"The run has {counted(count, 'more case')} to do."
    return f"The run ended before {counted(count, 'more case')}."
