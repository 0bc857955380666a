"""Builds an `http` target's requests from its templates, escaping a case's values so that they can't add syntax."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from yarl import URL

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.paths import Path, Scope
from evaltrail.domain.suite.templates import Template, map_texts, parse_template, texts_in
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.domain.values.typed import Value, as_text, plain
from evaltrail.engine.calls.models.endpoint import is_url, require_variable

_URL_SYNTAX = "%/?#[]@!$&'()*+,;=:"
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_ORIGIN = re.compile(r"(\w+://[^/?#]*)(.*)", re.DOTALL)
_FORM = "application/x-www-form-urlencoded"

_Pieces = list[str | Path]


@dataclass(frozen=True, slots=True)
class Request:
    url: URL
    headers: dict[str, str]
    content: bytes | None
    traced: dict[str, Json]
    """The request as the trace records it, with environment variables left unexpanded."""


class RequestBuilder:
    def __init__(
        self, method: str | None, url: str, headers: Mapping[str, str], body: Value, environ: Mapping[str, str]
    ) -> None:
        """Parse a request's templates. Raises Refused for conflicting options or a bad environment variable."""
        self.method = method or ("GET" if body is None else "POST")
        self._body = plain(body)
        self._url = parse_template(url.strip())
        self._headers = {name: parse_template(value.strip()) for name, value in headers.items()}
        with within(field="options.url"):
            self._url_pieces = _url_pieces(self._url, _variables(self._url, environ, "The URL"))
        self._variables: dict[str, str] = {}
        with within(field="options.headers"):
            for name, template in self._headers.items():
                self._variables |= _variables(template, environ, f"The header {name!r}")
                if any(_CONTROL.search(text) for text, _, _ in template.pieces):
                    raise Refused(f"The header {name!r} has a line break or a control character.", "Remove it.")
        lowercased = {name.lower(): value for name, value in headers.items()}
        self._content_type = lowercased.get("content-type", "application/json").lower()
        self._default_headers = (
            {} if self._body is None or "content-type" in lowercased else {"Content-Type": self._content_type}
        )
        if self._content_type.startswith(_FORM) and not isinstance(self._body, dict | None):
            raise Refused(
                "A form's body is a map of its fields.", 'Write it like {"q": "{question}"}.', field="options.body"
            )
        if "authorization" in lowercased and (self.origin.user or self.origin.password):
            message = "The URL names a user, and there is an Authorization header too."
            raise Refused(message, "Keep one of them.", field="options.url")
        self._unexpanded = {name: f"{{{name}}}" for each in self._templates() for name in each.extras}
        self.reads = {str(path): path for template in self._templates() for path in template.paths}
        self.fixed_headers = not any(template.paths for template in self._headers.values())
        self.wants_pages = "text/html" in lowercased.get("accept", "").lower()
        self.variable_names = [name.removeprefix("env.") for name in self._variables]
        """The names of the environment variables that the headers use."""

    @property
    def origin(self) -> URL:
        return URL(str(self._url_pieces[0]))

    def build(self, scope: Scope) -> Request:
        """Build one case's request. Raises Missing if a value is absent, or can't be put in the URL or a header."""
        body = map_texts(self._body, lambda text: _fill(parse_template(text), scope))
        headers, traced_headers = dict(self._default_headers), {}
        for name, template in self._headers.items():
            for path in template.paths:
                if _CONTROL.search(as_text(path.read(scope))):
                    problem = f"has a line break or a control character, which the header {name!r} can't hold"
                    raise Missing(f"{path.display(scope.columns)} {problem}")
            headers[name] = template.expand(scope, self._variables)
            traced_headers[name] = template.expand(scope, self._unexpanded)
        traced_url = "".join(
            _in_url(path, scope) if path else f"{{{name}}}" if name else text for text, name, path in self._url.pieces
        )
        traced = {"method": self.method, "url": traced_url} | ({"headers": traced_headers} if traced_headers else {})
        if self._body is None:
            return Request(self._address(scope), headers, None, traced)
        return Request(self._address(scope), headers, self._content(body).encode(), traced | {"body": body})

    def _address(self, scope: Scope) -> URL:
        text = "".join(piece if isinstance(piece, str) else _in_url(piece, scope) for piece in self._url_pieces)
        url = URL(text, encoded=True)
        # Encoding them wouldn't help: servers decode a path before they resolve it.
        if {".", ".."} & set(url.raw_parts):
            raise Missing("the URL's path would have a step that is only dots, which leads to another path")
        return url

    def _content(self, body: Json) -> str:
        if self._content_type.startswith(_FORM):
            return urlencode({name: as_text(value) for name, value in body.items()})
        return dumps(body) if "json" in self._content_type else as_text(body)

    def _templates(self) -> list[Template]:
        return [self._url, *self._headers.values(), *map(parse_template, texts_in(self._body))]


def _variables(template: Template, environ: Mapping[str, str], user: str) -> dict[str, str]:
    values = {name: require_variable(name.removeprefix("env."), environ, user) for name in template.extras}
    for name, value in values.items():
        if not value.isprintable():
            raise Refused(f"{user}: {{{name}}} has a line break or a control character.", "Copy its value again.")
    return values


def _url_pieces(template: Template, variables: Mapping[str, str]) -> _Pieces:
    """Split a URL template into a list: the origin, then percent-encoded texts and placeholders' paths in turn."""
    pieces: _Pieces = [""]
    in_query = False
    for text, name, path in template.pieces:
        if path:
            pieces += [path, ""]
            continue
        text = text if name is None else quote(variables[name], safe="") if in_query else variables[name]
        in_query = in_query or "?" in text
        pieces[-1] = f"{pieces[-1]}{text}"
    found = _ORIGIN.match(str(pieces[0]))
    try:
        if not found or not is_url(found[1]) or (len(pieces) > 1 and not found[2]):
            raise ValueError
        origin = str(URL(found[1]))
    except ValueError:
        raise Refused("The URL has no usable host and port.", "Write it like http://127.0.0.1:8000/ask.") from None
    rest = [found[2], *pieces[1:]]
    return [origin, *(quote(piece, safe=_URL_SYNTAX) if isinstance(piece, str) else piece for piece in rest)]


def _value(path: Path, scope: Scope) -> Json:
    if (value := path.read(scope)) is None:
        raise Missing(f"{path.display(scope.columns)} has no value")
    return plain(value)


def _in_url(path: Path, scope: Scope) -> str:
    return quote(as_text(_value(path, scope)), safe="")


def _fill(template: Template, scope: Scope) -> Json:
    """Expand a template. If it is a single placeholder, the value keeps its JSON type."""
    lone = template.pieces[0][2] if len(template.pieces) == 1 else None
    return _value(lone, scope) if lone else template.expand(scope)
