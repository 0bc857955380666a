"""Digests of the settings that a reply depends on. Names, keys, prices and objectives are no part of them."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from evaltrail.domain.scoring.kinds import Kind, option_values
from evaltrail.domain.suite.model import Target
from evaltrail.domain.text.jsontext import Json, digest
from evaltrail.engine.calls.models.endpoint import VARIABLE, find_endpoint
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.registry import target_kind


def target_recipe(target: Target, fingerprint: str | None, services: Services) -> str:
    """Of an open target's settings and code. Its mappings are left out, since its inputs have a digest of their own."""
    settings = settings_of(target_kind(target.kind), option_values(target.options), services)
    return digest([settings, fingerprint])[:16]


def settings_of(kind: type[Kind], options: Mapping[str, Json], services: Services) -> Json:
    """With the address that is called in place of a connection's name."""
    urls = []
    if "connection" in kind.parameters():
        name = options.get("connection")
        written = next((each.base_url for each in services.suite.connections if each.name == name), None) or ""
        urls += [_address(find_endpoint(services.suite, name, services.environ).base_url), written.partition("?")[2]]
    elif isinstance(url := options.get("url"), str):
        urls.append(_address(VARIABLE.sub(lambda found: services.environ.get(found[1], "").strip(), url)))
    return [kind.kind, urls, {name: value for name, value in options.items() if name != "connection"}]


def _address(url: str) -> str:
    """Without the password and the query, where a variable may have put a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
