"""Lists the models that a suite's targets and evaluators call."""

from collections.abc import Mapping
from dataclasses import dataclass

from evaltrail.domain.scoring.defaults import as_run
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.scoring.kinds import option_values
from evaltrail.domain.suite.model import Suite, Target, option_sets
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.targets.registry import stored_target_kind


@dataclass(frozen=True)
class ModelUse:
    connection: str
    """The connection's name, or "" for the default connection, which the OPENAI_* environment variables define."""
    model: str
    embedding: bool
    by_target: bool
    """True if the model is called to get an output, by a target or its simulated user, and not to score one."""

    def price(self, suite: Suite) -> dict[str, float] | None:
        return next((each.prices.get(self.model) for each in suite.connections if each.name == self.connection), None)

    @property
    def no_price_reason(self) -> str:
        where = f"on the connection {self.connection!r}" if self.connection else "without a connection"
        return f"the model {self.model!r} has no price {where}"


def model_use(kind: str, options: Mapping[str, Json], *, by_target: bool) -> ModelUse | None:
    """Return the model that a target or evaluator calls, or None if its kind calls none."""
    calls_model = stored_target_kind(kind).calls_model if by_target else stored_evaluator_kind(kind).paid
    if not calls_model or "model" not in options:
        return None
    values = option_values(dict(options))
    embedding = not by_target and stored_evaluator_kind(kind).embeds
    return ModelUse(values.get("connection") or "", values["model"], embedding, by_target)


def user_model_use(target: Target) -> ModelUse | None:
    """Return the model that plays the user in a target's conversations, if one does."""
    user = target.user
    if user.get("function") or not user.get("model"):
        return None
    return ModelUse(user.get("connection") or "", user["model"], embedding=False, by_target=True)


def target_uses(suite: Suite, target: Target) -> list[ModelUse]:
    """Return the models that a target, its simulated user, its evaluators and a run's checks call."""
    uses = [model_use(target.kind, target.options, by_target=True), user_model_use(target)]
    for evaluator in suite.evaluators_and_checks():
        if evaluator.scores(target.id):
            options = evaluator.options | evaluator.per_target.get(target.id, {}).get("options", {})
            uses.append(model_use(evaluator.kind, options, by_target=False))
    return [use for use in uses if use]


def model_uses(suite: Suite) -> list[ModelUse]:
    """Return the models that a suite calls on named connections. Targets' models come before evaluators'."""
    uses = [model_use(target.kind, target.options, by_target=True) for target in suite.targets]
    uses += map(user_model_use, suite.targets)
    for evaluator in as_run(suite).evaluators:
        for options in option_sets(evaluator):
            uses.append(model_use(evaluator.kind, evaluator.options | options, by_target=False))
    uses.append(model_use("judge", suite.judge or {}, by_target=False))
    return [use for use in uses if use and use.connection]
