"""Looks up evaluator or target kinds by name: first among the built-in ones, and then among the plug-ins."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib import import_module
from typing import TypeVar, cast

from evaltrail.domain.errors import unknown
from evaltrail.domain.scoring.kinds import Kind
from evaltrail.domain.scoring.plugins import OfferedKind, offered_kinds

K = TypeVar("K", bound=Kind)


class KindRegistry(Mapping[str, type[K]]):
    """The kinds that work. Looking up a built-in name imports one module, while iterating imports all, and plug-ins."""

    def __init__(self, noun: str, package: str, modules: Mapping[str, str]) -> None:
        """`modules` maps the name of each built-in kind to the module of `package` that defines it."""
        self._noun, self._package, self._modules = noun, package, modules
        self._imported: dict[str, type[K]] = {}

    @cached_property
    def built_in(self) -> dict[str, type[K]]:
        """The built-in kinds that users can choose."""
        return {name: kind for name in self._modules if (kind := self._import(name)).listed}

    def __getitem__(self, name: str) -> type[K]:
        if (kind := self._own(name) or self._offered()[name].load_or_warn()) is None:
            raise KeyError(name)
        return kind

    def __iter__(self) -> Iterator[str]:
        return iter([*self.built_in, *(name for name, each in self._offered().items() if each.load_or_warn())])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def is_declared(self, name: str) -> bool:
        """True if the kind is built in, or an installed plug-in has it, even a broken one."""
        return bool(self._own(name)) or name in self._offered()

    def require(self, name: str) -> type[K]:
        """Return the named kind, for saving or running. Raises Refused if there is none, or its plug-in is broken."""
        if kind := self._own(name):
            return kind
        if name in (offered := self._offered()):
            return offered[name].load()
        error = unknown(f"{self._noun} kind", name, self.built_in | dict.fromkeys(offered), field="kind")
        error.hint = f"{error.hint} `evaltrail {self._noun} kinds` describes them all, and installed plug-ins' too."
        raise error

    def _own(self, name: str) -> type[K] | None:
        return self._import(name) if name in self._modules else self.built_in.get(name)

    def _import(self, name: str) -> type[K]:
        if name not in self._imported:
            module = import_module(f"{self._package}.{self._modules[name]}")
            members = (each for each in vars(module).values() if getattr(each, "__module__", "") == module.__name__)
            classes = (each for each in members if isinstance(each, type) and issubclass(each, Kind))
            self._imported[name] = cast(type[K], next(each for each in classes if vars(each).get("kind") == name))
        return self._imported[name]

    def _offered(self) -> Mapping[str, OfferedKind]:
        return offered_kinds(self._noun, self._modules)
