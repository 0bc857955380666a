"""The `http` target, which sends a request to the user's service."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.kinds import InputHint, Templated
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.templates import parse_template
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.models.endpoint import check_header_name
from evaltrail.engine.calls.targets.base import Caller, TargetKind
from evaltrail.engine.calls.targets.span_options import OTLP_PORT, Port, check_span_options
from evaltrail.engine.calls.targets.stream_option import Stream
from evaltrail.engine.calls.targets.structures import ParsedStructure, TextItems, parse_structure

if TYPE_CHECKING:
    from evaltrail.engine.calls.services import Services

_WITH_VARIABLES = Templated(extra=("env",))
_Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE"],
    BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value),
]


def _body(value: Json) -> Json:
    """Parse the `body` option as JSON if it is text that starts like a map or list, so that a typo is refused."""
    return parse_structure(value) if isinstance(value, str) and re.match(r'\s*(\{\s*["}]|\[)', value) else value


class Http(TargetKind):
    """Sends a request to your service. The output is the reply's parsed JSON, else its text."""

    kind = "http"
    has_reply_forms = True

    url: Annotated[str, _WITH_VARIABLES] = Field(description="Such as http://127.0.0.1:8000/ask?q={question}")
    method: _Method | None = Field(None, description="Default: POST with a body, else GET.")
    headers: Annotated[dict[str, str] | None, TextItems, _WITH_VARIABLES] = Field(
        None, description='Such as {"Authorization": "Bearer {env.TOKEN}"}.'
    )
    body: Annotated[Any, BeforeValidator(_body), Templated(), InputHint("structure", lines=True)] = Field(
        None, description='A structure whose strings are templates, such as {"q": "{question}"}.'
    )
    stream: Annotated[Stream | None, ParsedStructure] = Field(
        None, description='Joins a field of a stream\'s events, such as {"text": "choices.0.delta.content"}.'
    )
    spans: bool = Field(False, description="Sends a traceparent, and records the spans that the service exports.")
    spans_port: Port | None = Field(
        None, description=f"The port on 127.0.0.1 to which the service exports OTLP/HTTP. Default: {OTLP_PORT}."
    )

    def check(self, target: Target) -> None:
        check_span_options(self.spans, self.spans_port)
        _check_url(self.url.strip())
        for name, value in (self.headers or {}).items():
            field = "options.headers"
            _check_variables(value, field)
            check_header_name(name, field)
            if self.spans and name.lower() == "traceparent":
                raise Refused("With `spans`, each request gets its own traceparent.", "Remove the header.", field=field)
            if name.lower() in ("host", "content-type") and parse_template(value).paths:
                raise Refused(f"The header {name!r} can't come from a case.", "Write it out.", field=field)

    async def open(self, target: Target, services: Services) -> Caller:
        from evaltrail.engine.calls.targets.http_calls import HttpCaller
        from evaltrail.engine.calls.targets.http_requests import RequestBuilder

        builder = RequestBuilder(self.method, self.url, self.headers or {}, self.body, services.environ)
        stream = recorder = None
        if self.stream:
            from evaltrail.engine.calls.targets.stream_text import StreamReader  # Its SSE library is slow to import.

            stream = StreamReader(self.stream, services.scrub)
        if self.spans:
            from evaltrail.engine.calls.targets.span_recorder import open_recorder  # protobuf is slow to import.

            recorder = await open_recorder(target.name, self.spans_port or OTLP_PORT, services, is_service=True)
        return HttpCaller(builder, stream, recorder, target.name, services)


def _check_url(url: str) -> None:
    field = "options.url"
    _check_variables(url, field)
    if not re.match(r"https?://|\{\s*env\.", url, re.IGNORECASE):
        raise Refused("The URL doesn't start with http:// or https://.", "Write its host out.", field=field)
    origin = re.match(r"(?:\w+://)?[^/?#]*", url)
    if origin and parse_template(origin[0]).paths:
        raise Refused("A case's value can't be part of the URL's host.", "Put it after a / or a ?.", field=field)
    if re.match(r"[^/]*//[^/@:]*:[^/@{]+@", url):
        hint = "Write {env.NAME} in its place, so that it stays out of the log."
        raise Refused("The URL holds a password.", hint, field=field)


def _check_variables(template: str, field: str) -> None:
    for name in parse_template(template).extras:
        if not re.fullmatch(r"env\.\w+", name):
            raise Refused(f"{{{name}}} names no variable.", "Write it like {env.TOKEN}.", field=field)
