"""Formats errors for the TUI, whose hints name keys instead of commands."""

from evaltrail.domain.errors import EvaltrailError


def error_text(error: BaseException) -> str:
    if isinstance(error, EvaltrailError) and error.tui_hint:
        return f"{error.message} {error.tui_hint}"
    return " ".join([str(error), *getattr(error, "__notes__", ())])
