"""Hashes the settings that determine a target's or judge's reply, for reuse. Names, API keys and prices don't count."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.kinds import Kind, option_values
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.request_params import inherited_settings
from evaltrail.domain.text.jsontext import Json, digest
from evaltrail.engine.calls.models.endpoint import VARIABLE, find_endpoint
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.registry import target_kind


def target_recipe(target: Target, fingerprint: str | None, services: Services) -> str:
    """Return a digest of a target's settings and code, to find outputs to reuse. Its inputs are hashed separately."""
    settings = hashed_settings(target_kind(target.kind), option_values(target.options), services)
    return digest([settings, fingerprint])[:16]


def hashed_settings(kind: type[Kind], options: Mapping[str, Json], services: Services) -> Json:
    """Return the settings to hash for a target or evaluator. A connection counts by its URL, not by its name."""
    urls = []
    if "connection" in kind.parameters():
        name = options.get("connection")
        written = next((each.base_url for each in services.suite.connections if each.name == name), None) or ""
        endpoint = find_endpoint(services.suite, name, services.environ)
        urls += [_public_url(endpoint.base_url), written.partition("?")[2]]
        embedding = issubclass(kind, EvaluatorKind) and kind.embeds
        options = {**options, **inherited_settings(endpoint.connection, options, embedding=embedding)}
    elif isinstance(url := options.get("url"), str):
        urls.append(_public_url(VARIABLE.sub(lambda found: services.environ.get(found[1], "").strip(), url)))
    return [kind.kind, urls, {name: value for name, value in options.items() if name != "connection"}]


def _public_url(url: str) -> str:
    """Return the URL without its credentials and query, where a variable may have put a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
