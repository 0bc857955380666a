"""Combines a connection's defaults for requests with the settings of a target or judge."""

from collections.abc import Mapping
from contextlib import suppress

from evaltrail.domain.suite.model import Connection
from evaltrail.domain.text.jsontext import Json, loads, same

TOKEN_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")

_SYNONYMS = (TOKEN_LIMITS, ("reasoning_effort", "reasoning"))
_FOR_EMBEDDINGS_ONLY = ("dimensions", "encoding_format", "input_type", "truncate")
_FOR_EMBEDDINGS = (*_FOR_EMBEDDINGS_ONLY, "user", "provider", "metadata")


def request_params(
    defaults: Mapping[str, Json], own: Mapping[str, Json], *, embedding: bool = False
) -> dict[str, Json]:
    """Return the fields to send. A field in `own` replaces the default under any of its names, and null removes it.

    Servers reject a field of the other type of request, so only the defaults that suit the request are used.
    """
    if not defaults:
        return {name: value for name, value in own.items() if value is not None}
    replaced = {name for names in _SYNONYMS if not own.keys().isdisjoint(names) for name in names}
    suitable = {
        name: value
        for name, value in defaults.items()
        if name not in replaced and (name in _FOR_EMBEDDINGS if embedding else name not in _FOR_EMBEDDINGS_ONLY)
    }
    return request_params({}, {**suitable, **own})


def params_in(options: Mapping[str, Json]) -> dict[str, Json]:
    """Return the `params` among a target's or judge's options. They are JSON text if they came from a file."""
    params = options.get("params")
    with suppress(ValueError):
        params = loads(params) if isinstance(params, str) else params
    return params if isinstance(params, dict) else {}


def inherited_settings(connection: Connection, options: Mapping[str, Json], *, embedding: bool) -> dict[str, Json]:
    """Return what a connection changes about the requests of a target or judge that has these options.

    The result has those of `api`, `headers` and the combined `params` that differ from a plain connection's.
    """
    settings: dict[str, Json] = {"headers": connection.headers} if connection.headers else {}
    if connection.api == "responses" and not embedding:
        settings["api"] = connection.api
    own = params_in(options)
    if not same(params := request_params(connection.params, own, embedding=embedding), request_params({}, own)):
        settings["params"] = params
    return settings
