"""Looks up evaluator or target kinds by name: first among the built-in ones, and then among the plug-ins."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from evaltrail.domain.errors import unknown
from evaltrail.domain.scoring.kinds import Kind
from evaltrail.domain.scoring.plugins import OfferedKind, offered_kinds

K = TypeVar("K", bound=Kind)


class KindRegistry(Mapping[str, type[K]]):
    """The kinds that work. A built-in name is found without a search for plug-ins, while iterating imports them all."""

    def __init__(self, noun: str, built_in: Iterable[type[K]]) -> None:
        self._noun = noun
        kinds = list(built_in)
        self.built_in = {kind.kind: kind for kind in kinds if kind.listed}
        self._own = ChainMap(self.built_in, {kind.kind: kind for kind in kinds if not kind.listed})

    def __getitem__(self, name: str) -> type[K]:
        if name in self._own:
            return self._own[name]
        if (kind := self._offered()[name].load_or_warn()) is None:
            raise KeyError(name)
        return kind

    def __iter__(self) -> Iterator[str]:
        return iter([*self.built_in, *(name for name, each in self._offered().items() if each.load_or_warn())])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def is_declared(self, name: str) -> bool:
        """True if the kind is built in, or an installed plug-in has it, even a broken one."""
        return name in self._own or name in self._offered()

    def require(self, name: str) -> type[K]:
        """Return the named kind, for saving or running. Raises Refused if there is none, or its plug-in is broken."""
        if name in self._own:
            return self._own[name]
        if name in (offered := self._offered()):
            return offered[name].load()
        error = unknown(f"{self._noun} kind", name, self.built_in | dict.fromkeys(offered), field="kind")
        error.hint = f"{error.hint} `evaltrail {self._noun} kinds` describes them all, and installed plug-ins' too."
        raise error

    def _offered(self) -> Mapping[str, OfferedKind]:
        return offered_kinds(self._noun, self._own)
