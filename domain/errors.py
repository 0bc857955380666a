"""The errors that users see. Each has a message that says what went wrong and where, and may have a hint."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_LISTED = 50
"""The most valid names that an unknown-name error lists. It is large enough to list every evaluator kind."""


class EvaltrailError(Exception):
    """An error for the user: a message, and optionally a hint on what to do.

    `field` is the dotted path of the setting at fault, such as `options.model`, so that forms and suite files can point
    at it. In the TUI, `tui_hint` replaces a hint that names a command-line command or option.
    """

    def __init__(
        self, message: str, hint: str | None = None, *, field: str | None = None, tui_hint: str | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.field = field
        self.tui_hint = tui_hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}" if self.hint else self.message


class Refused(EvaltrailError):
    """The input was invalid, and nothing was written."""


class Conflict(Refused):
    """An edit was refused because somebody else changed the same thing in the meantime."""


class AmbiguousFormat(Refused):
    """A date or a number can be read in two ways, so its column needs a `format`."""


class Unfinished(EvaltrailError):
    """An error for work that stopped partway. Whatever it had already written to the log is kept."""


@contextmanager
def within(place: str = "", field: str = "") -> Iterator[None]:
    """Add context to any `Refused` raised in the block: prefix `place` to its message and `field` to its field path."""
    try:
        yield
    except Refused as error:
        if place:
            error.message = f"{place}: {error.message}"
        if field:
            error.field = f"{field}.{error.field}" if error.field else field
        raise


def unknown(what: str, name: str, known: Iterable[str], *, field: str | None = None) -> Refused:
    from rapidfuzz import fuzz, process

    names = list(known)
    if closest := process.extractOne(name[:200], names, scorer=fuzz.ratio, processor=str.casefold, score_cutoff=60):
        hint = f"Did you mean {closest[0]!r}?"
    elif names:
        hint = f"Choose from: {', '.join(names[:_LISTED])}{' and more' if len(names) > _LISTED else ''}."
    else:
        hint = "There are none yet."
    return Refused(f"There is no {what} named {name!r}.", hint, field=field)
