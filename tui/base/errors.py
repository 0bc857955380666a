"""An error in the TUI's words."""

from evaltrail.domain.errors import EvaltrailError


def worded(error: BaseException) -> str:
    if isinstance(error, EvaltrailError) and error.tui_hint:
        return f"{error.message} {error.tui_hint}"
    return str(error)
