"""Resolves a connection and its environment variables into an endpoint: a URL, a key, headers and defaults."""

import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from urllib.parse import quote, unquote_to_bytes, urlsplit

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.suite.model import Connection, Suite, named
from evaltrail.domain.suite.templates import map_texts
from evaltrail.domain.text.jsontext import Json

DEFAULT_KEY = "OPENAI_API_KEY"
VARIABLE = re.compile(r"\{\s*env\.(\w+)\s*\}")

_CALL_PATH = re.compile(r"/(chat/completions|responses|embeddings)$")
_BEFORE_QUERY_VALUE = re.compile(r"\?(.*&)?[^&]*=[^&]*$")
_BEFORE_PASSWORD = re.compile(r"\w+://[^/?@:]*:[^/?@]*")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_USUAL_HEADERS = ("Authorization", "Accept", "Content-Type", "User-Agent")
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
    params: dict[str, Json] = field(repr=False)
    """The connection's default request fields, with their variables filled in."""

    @property
    def uses_responses(self) -> bool:
        return self.connection.api == "responses"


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
    fill = partial(VARIABLE.sub, lambda found: require_variable(found[1], environ, label))
    if connection.base_url:
        url = _fill_url(connection.base_url.strip(), environ, label)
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
    if (parts := urlsplit(address)).password is not None:
        if key:
            raise Refused(
                f"{label} has both a key and a password in its URL.", "Keep one, or send the key in `headers`."
            )
        login, _, host = parts.netloc.rpartition("@")
        headers["Authorization"] = f"Basic {b64encode(unquote_to_bytes(login)).decode()}"
        address = parts._replace(netloc=host).geturl()
    for name, template in connection.headers.items():
        if not ((value := fill(template).strip()).isascii() and value.isprintable()):
            raise Refused(
                f"{label}: the header {name!r} holds a character that no header can.", "Copy its value again."
            )
        # A header replaces one of ours only if it is spelled alike.
        headers[next((ours for ours in (*_USUAL_HEADERS, *headers) if ours.lower() == name.lower()), name)] = value
    if not connection.api and address.rstrip("/").endswith("/responses"):
        connection = replace(connection, api="responses")
    # Consoles show the whole URL of a call, and users paste that.
    url = _CALL_PATH.sub("", address.rstrip("/")) + mark + query
    return Endpoint(label, url, key, key_name, headers, connection, map_texts(connection.params, fill))


def _fill_url(template: str, environ: Mapping[str, str], label: str) -> str:
    """Fill in a URL's variables. One in a query's value or the password is escaped. Others may hold a whole URL."""
    url, *rest = VARIABLE.split(template)
    for name, after in zip(rest[::2], rest[1::2], strict=True):
        value = require_variable(name, environ, label)
        if _BEFORE_QUERY_VALUE.search(url):
            value = quote(value, safe="", errors="replace")
        elif _BEFORE_PASSWORD.fullmatch(url) and after.startswith("@"):
            value = quote(value, safe="%", errors="replace")
        url += value + after
    return url


def check_header_name(name: str, field: str) -> None:
    if not _HEADER_NAME.fullmatch(name):
        raise Refused(f"{name!r} is not a header's name.", "It has no space or colon.", field=field)
    if name.lower() in ("content-length", "transfer-encoding"):
        raise Refused(f"The header {name!r} can't be set.", "It follows from the body.", field=field)


def is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and text.isprintable()
    except ValueError:
        return False
