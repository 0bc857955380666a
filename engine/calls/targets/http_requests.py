"""Builds an `http` target's requests from its templates, escaping a case's values so that they can't add syntax."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote, urlencode

from yarl import URL

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.templates import map_texts
from evaltrail.domain.text.jsontext import Json, dumps, loads
from evaltrail.domain.text.template_pieces import EnvVariable, Filled, Piece
from evaltrail.domain.values.typed import Value, as_text, plain, quoted
from evaltrail.engine.calls.models.endpoint import is_url, require_variable
from evaltrail.engine.calls.targets.prompts.syntaxes import TemplateRules
from evaltrail.engine.calls.targets.prompts.templates import TargetTemplate, TemplateValues
from evaltrail.engine.calls.targets.structures import starts_as_json

_URL_SYNTAX = "%/?#[]@!$&'()*+,;=:"
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_ORIGIN = re.compile(r"(\w+://[^/?#]*)(.*)", re.DOTALL)
_FORM = "application/x-www-form-urlencoded"


@dataclass(frozen=True, slots=True)
class Request:
    url: URL
    headers: dict[str, str]
    content: bytes | None
    traced: dict[str, Json]
    """The request as the trace records it, with environment variables left unexpanded."""


class RequestBuilder:
    def __init__(
        self,
        method: str | None,
        url: str,
        headers: Mapping[str, str],
        body: Value,
        rules: TemplateRules,
        environ: Mapping[str, str],
    ) -> None:
        """Parse a request's templates. Raises Refused for conflicting options or a bad environment variable."""
        self.method = method or ("GET" if body is None else "POST")
        self._body, self._rules = plain(body), rules
        self._url = rules.parse(url, has_env=True)
        self._headers = {name: rules.parse(value, has_env=True) for name, value in headers.items()}
        with within(field="options.url"):
            self._url_variables = _variables(self._url, environ, "The URL")
            origin, rest = _split_url(_encoded(self._url.leading, self._url_variables))
            if not (rest or self._url.is_fixed):
                raise Refused("A case's value can't be part of the URL's host.", "Put it after a / or a ?.")
            self.origin = URL(origin)
        self._variables: dict[str, str] = {}
        with within(field="options.headers"):
            for name, template in self._headers.items():
                self._variables |= _variables(template, environ, f"The header {name!r}")
                if any(_CONTROL.search(text) for text in template.texts):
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
        self.fixed_headers = all(template.is_fixed for template in self._headers.values())
        self.wants_pages = "text/html" in lowercased.get("accept", "").lower()
        self.variable_names = list(self._variables)
        """The names of the environment variables that the headers use."""

    def build(self, values: TemplateValues) -> Request:
        """Build one case's request. Raises Missing if a value is absent, or can't be put in the URL or a header."""
        body = self._filled_body(values)
        headers, traced_headers = dict(self._default_headers), {}
        for name, template in self._headers.items():
            pieces = template.pieces(values)
            for piece in pieces:
                if isinstance(piece, Filled) and _CONTROL.search(piece.text):
                    problem = f"has a line break or a control character, which the header {name!r} can't hold"
                    raise Missing(f"{piece.label} {problem}")
            texts = [piece.text if isinstance(piece, Filled) else piece for piece in pieces]
            headers[name] = "".join(each if isinstance(each, str) else self._variables[each.name] for each in texts)
            traced_headers[name] = "".join(map(_unexpanded, texts))
        pieces = self._url.pieces(values)
        traced_url = "".join(_unexpanded(_in_url(each) if isinstance(each, Filled) else each) for each in pieces)
        traced = {"method": self.method, "url": traced_url} | ({"headers": traced_headers} if traced_headers else {})
        if self._body is None:
            return Request(self._address(pieces), headers, None, traced)
        return Request(self._address(pieces), headers, self._content(body).encode(), traced | {"body": body})

    def _filled_body(self, values: TemplateValues) -> Json:
        if not (starts_as_json(self._body) and "json" in self._content_type):
            return map_texts(self._body, lambda text: self._rules.parse(text).value(values))
        text = self._rules.parse(self._body).text(values)
        try:
            return loads(text)
        except ValueError as error:
            hint = "Write each value as {{ name | dump }}, with no quotes around it."
            raise Refused(f"The rendered `body` {quoted(text, 200)} is not valid JSON ({error}).", hint) from None

    def _address(self, pieces: Sequence[Piece]) -> URL:
        origin, rest = _split_url(_encoded(pieces, self._url_variables))
        url = URL(origin + quote(rest, safe=_URL_SYNTAX), encoded=True)
        # Encoding them wouldn't help: servers decode a path before they resolve it.
        if {".", ".."} & set(url.raw_parts):
            raise Missing("the URL's path would have a step that is only dots, which leads to another path")
        return url

    def _content(self, body: Json) -> str:
        if self._content_type.startswith(_FORM):
            return urlencode({name: as_text(value) for name, value in body.items()})
        return dumps(body) if "json" in self._content_type else as_text(body)


def _variables(template: TargetTemplate, environ: Mapping[str, str], user: str) -> dict[str, str]:
    values = {name: require_variable(name, environ, user) for name in template.env_names}
    for name, value in values.items():
        if not value.isprintable():
            raise Refused(f"{user}: {{env.{name}}} has a line break or a control character.", "Copy its value again.")
    return values


def _unexpanded(piece: str | EnvVariable) -> str:
    return piece if isinstance(piece, str) else f"{{env.{piece.name}}}"


def _encoded(pieces: Sequence[Piece], variables: Mapping[str, str]) -> str:
    """Join a URL's pieces, with each case's value percent-encoded, and each variable too if it is in the query."""
    url = ""
    for piece in pieces:
        if isinstance(piece, EnvVariable):
            url += quote(variables[piece.name], safe="") if "?" in url else variables[piece.name]
        else:
            url += piece if isinstance(piece, str) else _in_url(piece)
    return url


def _in_url(piece: Filled) -> str:
    return piece.text if piece.is_url_encoded else quote(piece.text, safe="")


def _split_url(url: str) -> tuple[str, str]:
    """Return a URL's origin in its normal form, and the rest."""
    found = _ORIGIN.match(url)
    return _origin(found[1] if found else ""), found[2] if found else ""


@lru_cache(maxsize=64)
def _origin(written: str) -> str:
    with suppress(ValueError):
        if is_url(written):
            return str(URL(written))
    raise Refused("The URL has no usable host and port.", "Write it like http://127.0.0.1:8000/ask.")
