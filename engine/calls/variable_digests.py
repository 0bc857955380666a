"""Decides which environment variables' values count among a target's or judge's settings, and hashes them.

A variable whose name marks it as a secret never counts. Rotating a key therefore needs no new calls, and no digest
depends on a key.
"""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from evaltrail.domain.scoring.kinds import Kind
from evaltrail.domain.suite.model import Connection
from evaltrail.domain.suite.templates import texts_in
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.secrets import is_secret_name, secret_digest
from evaltrail.engine.calls.models.endpoint import VARIABLE

_SHELL_VARIABLE = re.compile(r"\$\{*(\w+)")


def public_url(url: str, template: str, environ: Mapping[str, str]) -> str:
    """Return a URL that was expanded from `template`, without its credentials, its query and any key in its path."""
    parts = urlsplit(url)
    path = parts.path
    for name in VARIABLE.findall(template.partition("?")[0]):
        if is_secret_name(name) and (value := _value(name, environ)):
            path = path.replace(value, name)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"


def expand(template: str, environ: Mapping[str, str]) -> str:
    return VARIABLE.sub(lambda found: _value(found[1], environ), template)


def variable_digests(
    kind: type[Kind], options: Mapping[str, Json], connection: Connection | None, environ: Mapping[str, str]
) -> dict[str, str]:
    """Return a digest for each variable that the settings use and that `public_url` doesn't already show, by name."""
    values = {name: _value(name, environ) for name in _names_outside_url(kind, options, connection)}
    url = (connection.base_url or "{env.OPENAI_BASE_URL}") if connection else options.get("url")
    if isinstance(url, str):
        values = dict(_hidden_in_url(url, environ)) | values
    return {name: secret_digest(name, value) for name, value in values.items() if value and not is_secret_name(name)}


def _names_outside_url(kind: type[Kind], options: Mapping[str, Json], connection: Connection | None) -> Iterator[str]:
    templates: list[Json] = [connection.headers, connection.params] if connection else []
    for name, parameter in kind.parameters().items():
        if name != "url" and parameter.template and "env" in parameter.template.extra:
            templates.append(options.get(name))
        if kind.path_options.get(name) == "arguments":  # A command such as `sh -c` expands these itself.
            yield from (found for text in texts_in(options.get(name)) for found in _SHELL_VARIABLE.findall(text))
    yield from (found for text in texts_in(templates) for found in VARIABLE.findall(text))


def _hidden_in_url(template: str, environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield each variable of a URL with the part of its value that `public_url` leaves out."""

    def address(values: Mapping[str, str]) -> str:
        return public_url(expand(template, values), "", {})

    for name in VARIABLE.findall(template):
        value = _value(name, environ)
        if "://" in value and "?" in value and template.strip().startswith("{"):
            pairs = value.partition("?")[2].split("&")
            yield name, "&".join(pair for pair in pairs if not is_secret_name(pair.partition("=")[0]))
        elif address({**environ, name: f"{value}0"}) == address(environ):
            yield name, value


def _value(name: str, environ: Mapping[str, str]) -> str:
    return environ.get(name, "").strip()
