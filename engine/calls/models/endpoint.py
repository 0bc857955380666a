"""Resolves a connection and its environment variables into an endpoint: a URL, a key, prices and rate limits."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.suite.model import Connection, Suite, named

DEFAULT_KEY = "OPENAI_API_KEY"
VARIABLE = re.compile(r"\{\s*env\.(\w+)\s*\}")

_CALL_PATH = re.compile(r"/(chat/completions|embeddings)$")
_OPENAI_URL = "https://api.openai.com/v1"
_OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


@dataclass(frozen=True)
class Endpoint:
    label: str
    """The name of the connection in messages, such as "Connection 'local'"."""
    base_url: str = field(repr=False)
    key: str | None = field(repr=False)
    key_name: str | None
    headers: dict[str, str] = field(repr=False)
    connection: Connection = field(repr=False)


class MissingVariable(Refused):
    """An environment variable that a connection or a target needs is not set."""


def find_endpoint(suite: Suite, name: str | None, environ: Mapping[str, str]) -> Endpoint:
    with within(field="options.connection"):
        if name is None:
            return _resolve(Connection("", ""), "The default connection", environ)
        return _resolve(named(suite.connections, name, "connection"), f"Connection {name!r}", environ)


def require_variable(name: str, environ: Mapping[str, str], needed_by: str) -> str:
    if not (value := environ.get(name, "").strip()):
        hint = "Set it in the environment, or in the project's .env file."
        raise MissingVariable(f"{needed_by} needs the variable {name}, which is not set.", hint)
    return value


def _resolve(connection: Connection, label: str, environ: Mapping[str, str]) -> Endpoint:
    key_name, headers = connection.api_key_env, {}
    if connection.base_url:
        url = VARIABLE.sub(lambda found: require_variable(found[1], environ, label), connection.base_url.strip())
    else:
        # OpenAI's variables count only here, so that no other server is ever sent them.
        url = environ.get("OPENAI_BASE_URL", "").strip() or _OPENAI_URL
        headers = {header: environ[name] for header, name in _OPENAI_HEADERS.items() if environ.get(name)}
        if not key_name and (url == _OPENAI_URL or environ.get(DEFAULT_KEY)):
            key_name = DEFAULT_KEY
    if not is_url(url):
        source = repr(connection.base_url) if connection.base_url else "from OPENAI_BASE_URL"
        raise Refused(f"{label}: the base URL {source} is not a URL.", "Write it like http://127.0.0.1:8080/v1.")
    key = require_variable(key_name, environ, label) if key_name else None
    if key and not (key.isascii() and key.isprintable()):
        raise Refused(f"{label}: {key_name} holds a character that no key has.", "Copy the key again.")
    address, mark, query = url.partition("?")
    if key and "/openai/deployments/" in address:
        headers["api-key"] = key  # Azure's dated API documents `Authorization` for Entra tokens alone.
    # Consoles show the whole URL of a call, and users paste that.
    url = _CALL_PATH.sub("", address.rstrip("/")) + mark + query
    return Endpoint(label, url, key, key_name, headers, connection)


def is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and text.isprintable()
    except ValueError:
        return False
