"""The last step of an erasure, and what is said when it can't be taken."""

from evaltrail.domain.errors import EvaltrailError
from evaltrail.engine.project.project import Project

_NEXT = "The next command that writes will finish it, or give this one again."


def sweep(project: Project) -> str | None:
    """None once the files are clean, and else why they are not."""
    lead = "The erased text can no longer be read through evaltrail, but is still in the log's files"
    try:
        if project.log.sweep():
            return None
    except EvaltrailError as error:
        return f"{lead}. {error.message} Erasing needs free space of twice the log's size. {_NEXT}"
    return f"{lead}: another process is in the middle of reading them. Let it end. {_NEXT}"
