"""What the domain knows of plug-ins. Finding and importing them is I/O, so the engine supplies a function for it."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, Protocol


class Plugin(NamedTuple):
    """The installed package that a kind comes from."""

    package: str
    version: str
    fingerprint: str
    """A digest of the package's version and source. Two runs used the same kind only if theirs are equal."""


class OfferedKind(Protocol):
    """A kind that an installed package declares, and that is imported when it is first asked for."""

    def load(self) -> type[Any]:
        """Return the kind. Raises Refused, which names the cause, if its plug-in is broken."""

    def load_or_warn(self) -> type[Any] | None:
        """Return the kind, or None if its plug-in is broken. That draws one warning in a process."""


Finder = Callable[[str, Collection[str]], Mapping[str, OfferedKind]]
"""Returns the offered kinds by name, given "evaluator" or "target" and the names of the built-in kinds."""

_finder: Finder | None = None


def use_finder(finder: Finder) -> None:
    global _finder
    _finder = finder


def offered_kinds(noun: str, taken: Collection[str]) -> Mapping[str, OfferedKind]:
    return _finder(noun, taken) if _finder else {}
