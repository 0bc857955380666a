"""Removes erased text from the log's files after a redaction or pruning, and tells the user if that can't finish."""

from evaltrail.domain.errors import EvaltrailError
from evaltrail.engine.project.project import Project

_NEXT = "The next command that writes will finish it, or give this one again."


def vacuum_log(project: Project) -> str | None:
    """Remove erased text from the log's files. Return None on success, or else a message that says why not."""
    lead = "The erased text can no longer be read through evaltrail, but is still in the log's files"
    try:
        if project.log.vacuum():
            return None
    except EvaltrailError as error:
        return f"{lead}. {error.message} Erasing needs free space of twice the log's size. {_NEXT}"
    return f"{lead}: another process is in the middle of reading them. Let it end. {_NEXT}"
