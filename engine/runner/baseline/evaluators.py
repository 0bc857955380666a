"""Decides which of a baseline's judges and Python evaluators the current suite may run.

A baseline may come from a bundle, so nothing that only the baseline names is ever called. A judge is asked through
the current suite's connection, and a function or inline code is called only if the current suite calls it too.
"""

from collections.abc import Iterator
from dataclasses import replace

from evaltrail.domain.results.explaining.relevant_settings import resolved_options
from evaltrail.domain.scoring.evaluator_code import code_of
from evaltrail.domain.scoring.evaluators.python import Python
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.scoring.kinds import option_values
from evaltrail.domain.scoring.requests import CallCode
from evaltrail.domain.scoring.settings import settings_for_target
from evaltrail.domain.suite.model import Evaluator, Suite
from evaltrail.domain.suite.request_params import params_in
from evaltrail.domain.text.jsontext import Json, same
from evaltrail.engine.analysis.comparing.rules import Rule
from evaltrail.engine.calls.model_uses import model_use, target_uses
from evaltrail.engine.calls.services import Services


def runnable(rule: Rule, today: Suite) -> Evaluator | None:
    """Return the baseline's evaluator in a form that the current suite, `today`, can run, or None if it can't."""
    evaluator = rule.evaluator
    if not rule.kind.installed:
        return None
    if rule.code.own or not rule.kind.needs_io:
        return evaluator  # `has_all_code` decides on its inline code and its transform.
    if rule.kind is Python:
        return evaluator if _function(evaluator.options) in _functions(today) else None
    wanted = resolved_options(rule.side.suite, evaluator.options, embedding=rule.kind.embeds)
    uses = [use for target in today.targets for use in target_uses(today, target)]
    for use in filter(None, [*uses, model_use("judge", today.judge or {}, by_target=False)]):
        named = {"connection": use.connection} if use.connection else {}
        now = resolved_options(today, evaluator.options | {"connection": use.connection}, embedding=rule.kind.embeds)
        if (now["connection"], use.model) == (wanted["connection"], wanted.get("model")):
            options = {name: value for name, value in evaluator.options.items() if name != "connection"}
            if not same(wanted.get("params"), now.get("params")):
                # The connection's defaults have changed, so the judge overrides them with what it sent then.
                own, old, new = (params_in(each) for each in (option_values(options), wanted, now))
                options["params"] = own | {key: old.get(key) for key in old | new if old.get(key) != new.get(key)}
            return replace(evaluator, options=options | named)
    return None


def has_all_code(services: Services, rule: Rule) -> bool:
    """True if the current run has the very same inline code and transform steps as the baseline's evaluator."""
    today = services.suite
    # On a cluster, only the checks are opened in this process.
    own = {call for each in today.evaluators for target in today.targets for call in _calls(each, target.id)}
    return all(call in own or services.has_opened(call.code, call.interpreter) for call in rule.code.calls)


def _calls(evaluator: Evaluator, target: str) -> list[CallCode]:
    return code_of(evaluator, target).calls if evaluator.scores(target) else []


def _function(options: dict[str, Json]) -> tuple[Json, Json]:
    values = option_values(options)
    return values.get("function"), values.get("python")


def _functions(suite: Suite) -> Iterator[tuple[Json, Json]]:
    for evaluator in (each for each in suite.evaluators_and_checks() if stored_evaluator_kind(each.kind) is Python):
        yield from (
            _function(settings_for_target(evaluator, each.id)[1]) for each in suite.targets if evaluator.scores(each.id)
        )
