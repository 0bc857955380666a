"""Hashes the settings that determine a target's or judge's reply, for reuse. Names, API keys and prices don't count."""

import re
from collections.abc import Mapping

from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.kinds import Kind, option_values
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.request_params import inherited_settings
from evaltrail.domain.text.jsontext import Json, digest
from evaltrail.engine.calls.models.endpoint import find_endpoint
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.chat import Chat
from evaltrail.engine.calls.targets.prompts.options import PromptedKind
from evaltrail.engine.calls.targets.registry import target_kind
from evaltrail.engine.calls.variable_digests import expand, public_url, variable_digests

_JINJA_VARIABLE = re.compile(r"\{(\{\s*env\.\w+\s*\})\}")


def target_recipe(target: Target, fingerprint: str | None, services: Services) -> str:
    """Return a digest of a target's settings and code, to find outputs to reuse. Its inputs are hashed separately."""
    kind, options = target_kind(target.kind), option_values(target.options)
    if not kind.plugin:
        options.pop("spans_port", None)  # Where spans are received changes no reply.
    if issubclass(kind, PromptedKind) and options.get("syntax") == "jinja" and "url" in options:
        options["url"] = _JINJA_VARIABLE.sub(r"\1", options["url"])  # This is the form that `public_url` reads.
    settings = hashed_settings(kind, options, services)
    if issubclass(kind, PromptedKind) and options.get("prompt_function"):
        settings.append(target.name)  # The function is told it.
    if target.conversation:
        user = hashed_settings(Chat, target.user, services) if "model" in target.user else target.user
        # The history that later turns are given depends on where the output has its answer and its messages.
        settings.append([target.conversation | {"user": user}, target.answer, target.messages])
    if target.transform:
        settings.append({"transform": target.transform})
    return digest([settings, fingerprint])[:16]


def hashed_settings(kind: type[Kind], options: Mapping[str, Json], services: Services) -> Json:
    """Return the settings to hash for a target or evaluator. A connection counts by its URL, not by its name."""
    urls: list[Json] = []
    connection, environ = None, services.environ
    if "connection" in kind.parameters():
        name = options.get("connection")
        written = next((each.base_url for each in services.suite.connections if each.name == name), None) or ""
        endpoint = find_endpoint(services.suite, name, environ)
        connection = endpoint.connection
        urls += [public_url(endpoint.base_url, written, environ), written.partition("?")[2]]
        embedding = issubclass(kind, EvaluatorKind) and kind.embeds
        options = {**options, **inherited_settings(connection, options, embedding=embedding)}
    elif isinstance(url := options.get("url"), str):
        urls.append(public_url(expand(url, environ), url, environ))
    # Settings that use no such variable must keep the digest that earlier releases gave them.
    if variables := variable_digests(kind, options, connection, environ):
        urls.append(variables)
    return [kind.kind, urls, {name: value for name, value in options.items() if name != "connection"}]
