"""Every evaluator kind, by name. Any class in this package that sets `kind` is found automatically."""

from importlib import import_module
from pkgutil import walk_packages
from typing import ClassVar

from evaltrail.domain.scoring import evaluators
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.kind_registry import KindRegistry
from evaltrail.domain.scoring.kinds import stand_in


def _find_kinds() -> list[type[EvaluatorKind]]:
    kinds: dict[str, type[EvaluatorKind]] = {}
    for module in walk_packages(evaluators.__path__, f"{evaluators.__name__}."):
        for found in vars(import_module(module.name)).values():
            is_kind = isinstance(found, type) and issubclass(found, EvaluatorKind) and "kind" in vars(found)
            if is_kind and kinds.setdefault(found.kind, found) is not found:
                raise TypeError(f"{found} and {kinds[found.kind]} are both the evaluator kind {found.kind!r}")
    return sorted(kinds.values(), key=lambda kind: (kind.paid, kind.kind))


KINDS = KindRegistry("evaluator", _find_kinds())
"""The evaluator kinds by name, in alphabetical order, but with those that call a model and then plug-ins last."""


class _UnknownEvaluator(EvaluatorKind):
    metrics = None
    default_inputs: ClassVar = {}
    takes_extra = True
    needs_io = True  # so that comparisons look for stored scores, as they do for a judge, and never compute one


def unknown_evaluator_kind(name: str) -> type[EvaluatorKind]:
    return stand_in(_UnknownEvaluator, name)


def stored_evaluator_kind(name: str) -> type[EvaluatorKind]:
    """Return the named evaluator kind, or a stand-in if it isn't installed, so that stored results stay readable."""
    return KINDS.get(name) or unknown_evaluator_kind(name)


def evaluator_kind(name: str) -> type[EvaluatorKind]:
    """Return the named evaluator kind, for saving or running an evaluator. Raises Refused if it isn't installed."""
    return KINDS.require(name)
