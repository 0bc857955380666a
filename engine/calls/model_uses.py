"""Which models a suite calls on its connections."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.scoring.kinds import option_values
from evaltrail.domain.suite.model import Suite, Target
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.targets.registry import stored_target_kind


@dataclass(frozen=True)
class ModelUse:
    connection: str
    """Empty stands for OpenAI's usual variables."""
    model: str
    embedding: bool
    by_target: bool

    def price(self, suite: Suite) -> dict[str, float] | None:
        return next((each.prices.get(self.model) for each in suite.connections if each.name == self.connection), None)

    @property
    def unpriced(self) -> str:
        where = f"on the connection {self.connection!r}" if self.connection else "without a connection"
        return f"the model {self.model!r} has no price {where}"


def use_of(kind: str, options: Mapping[str, Json], *, by_target: bool) -> ModelUse | None:
    """None where a target or evaluator of this kind calls no model itself."""
    if (
        not (stored_target_kind(kind).calls_model if by_target else stored_evaluator_kind(kind).paid)
        or "model" not in options
    ):
        return None
    values = option_values(dict(options))
    embedding = not by_target and stored_evaluator_kind(kind).embeds
    return ModelUse(values.get("connection") or "", values["model"], embedding, by_target)


def target_uses(suite: Suite, target: Target) -> list[ModelUse]:
    """Its own, and those of its judges."""
    uses = [use_of(target.kind, target.options, by_target=True)]
    for evaluator in suite.evaluators:
        if evaluator.scores(target.id):
            options = evaluator.options | evaluator.per_target.get(target.id, {}).get("options", {})
            uses.append(use_of(evaluator.kind, options, by_target=False))
    return [use for use in uses if use]


def model_uses(suite: Suite) -> list[ModelUse]:
    """Targets' first. What goes by OpenAI's variables alone is on no connection, and is left out."""
    uses = (use_of(kind, options, by_target=by_target) for kind, options, by_target in _settings(suite))
    return [use for use in uses if use and use.connection]


def _settings(suite: Suite) -> Iterator[tuple[str, dict[str, Json], bool]]:
    for target in suite.targets:
        yield target.kind, target.options, True
    for evaluator in suite.evaluators:
        yield evaluator.kind, evaluator.options, False
        for overlay in evaluator.per_target.values():
            yield evaluator.kind, evaluator.options | overlay.get("options", {}), False
