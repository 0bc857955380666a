"""Every evaluator kind, by name. Any class in this package that sets `kind` is found automatically."""

from collections.abc import Iterator
from importlib import import_module
from pkgutil import walk_packages
from typing import ClassVar

from evaltrail.domain.errors import unknown
from evaltrail.domain.scoring import evaluators
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.kinds import stand_in

KINDS: dict[str, type[EvaluatorKind]] = {}
"""The evaluator kinds by name, in alphabetical order except that kinds which call a model come last."""


class _UnknownEvaluator(EvaluatorKind):
    metrics = None
    default_inputs: ClassVar = {}
    takes_extra = True
    needs_io = True  # so that comparisons look for stored scores, as they do for a judge, and never compute one


def stored_evaluator_kind(name: str) -> type[EvaluatorKind]:
    """Return the kind for reading stored data: a stand-in if it is unknown here, as after a plug-in was removed."""
    return KINDS.get(name) or stand_in(_UnknownEvaluator, name)


def evaluator_kind(name: str) -> type[EvaluatorKind]:
    """Return the kind for saving or running an evaluator. Raises Refused if it is unknown here."""
    if name not in KINDS:
        error = unknown("evaluator kind", name, KINDS, field="kind")
        error.hint = f"{error.hint} `evaltrail evaluator kinds` describes them all."
        raise error
    return KINDS[name]


def _defined() -> Iterator[type[EvaluatorKind]]:
    for module in walk_packages(evaluators.__path__, f"{evaluators.__name__}."):
        for found in list(vars(import_module(module.name)).values()):
            if isinstance(found, type) and issubclass(found, EvaluatorKind) and "kind" in vars(found):
                yield found


# Last, because some of the package's modules import the names above.
for _kind in sorted(_defined(), key=lambda kind: (kind.paid, kind.kind)):
    if KINDS.setdefault(_kind.kind, _kind) is not _kind:
        raise TypeError(f"{_kind} and {KINDS[_kind.kind]} are both the evaluator kind {_kind.kind!r}")
