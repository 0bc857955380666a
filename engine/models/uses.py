"""Which models a suite calls on its connections."""

from collections.abc import Iterator
from dataclasses import dataclass

from evaltrail.domain.jsontext import Json
from evaltrail.domain.suite import Suite

_EMBEDDING_KIND = "semantic_similarity"


@dataclass(frozen=True)
class ModelUse:
    connection: str
    model: str
    embedding: bool
    by_target: bool


def model_uses(suite: Suite) -> list[ModelUse]:
    """Targets' first. What goes by OpenAI's variables alone is on no connection, and is left out."""
    uses = []
    for kind, options, by_target in _settings(suite):
        connection, model = options.get("connection"), options.get("model")
        if kind != "python" and isinstance(connection, str) and isinstance(model, str):
            uses.append(ModelUse(connection, model, kind == _EMBEDDING_KIND, by_target))
    return uses


def _settings(suite: Suite) -> Iterator[tuple[str, dict[str, Json], bool]]:
    for target in suite.targets:
        yield target.kind, target.options, True
    for evaluator in suite.evaluators:
        yield evaluator.kind, evaluator.options, False
        for overlay in evaluator.per_target.values():
            yield evaluator.kind, evaluator.options | overlay.get("options", {}), False
