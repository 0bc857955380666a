"""The errors that users see: a sentence naming the cause and place, then a hint."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_LISTED = 50
"""Enough for every kind of evaluator."""


class EvaltrailError(Exception):
    """`field` is the dotted place of the setting at fault (`options.model`), for forms and for files' lines.

    `tui_hint` stands in for a hint that names a command or an option, where the TUI has a key or a field for it.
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
    """Bad input. Nothing was written."""


class Conflict(Refused):
    """Somebody else changed the same thing meanwhile."""


class AmbiguousFormat(Refused):
    """A date or a number can be read in two ways, so its column needs a `format`."""


class Unfinished(EvaltrailError):
    """The work could not be finished. All that was committed is kept."""


@contextmanager
def within(place: str = "", field: str = "") -> Iterator[None]:
    """Say where a refusal raised inside the block happened."""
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
