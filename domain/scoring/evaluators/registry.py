"""Every evaluator kind, by name. A class in this package that sets `kind` is one: it is listed nowhere."""

from collections.abc import Iterator
from importlib import import_module
from pkgutil import walk_packages

from evaltrail.domain.errors import unknown
from evaltrail.domain.scoring import evaluators
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind

KINDS: dict[str, type[EvaluatorKind]] = {}
"""In alphabetical order, with those that call a model last."""


def evaluator_kind(name: str) -> type[EvaluatorKind]:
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
