"""The `http` target, which sends a request to the user's service."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.kinds import InputHint, Templated
from evaltrail.domain.suite.model import Target
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.models.endpoint import check_header_name
from evaltrail.engine.calls.targets.base import Caller
from evaltrail.engine.calls.targets.prompts.options import PromptedKind
from evaltrail.engine.calls.targets.prompts.syntaxes import has_jinja_tag
from evaltrail.engine.calls.targets.prompts.templates import TargetTemplate
from evaltrail.engine.calls.targets.span_options import OTLP_PORT, Port, check_span_options
from evaltrail.engine.calls.targets.stream_option import Stream
from evaltrail.engine.calls.targets.structures import ParsedStructure, TextItems, parse_structure, starts_as_json

if TYPE_CHECKING:
    from evaltrail.engine.calls.services import Services

_WITH_VARIABLES = Templated(extra=("env",))
_Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE"],
    BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value),
]


def _body(value: Json, info: ValidationInfo) -> Json:
    """Parse the `body` option as JSON if it is text that starts like a map or list, so that a typo is refused."""
    if not starts_as_json(value):
        return value
    try:
        return parse_structure(value)
    except ValueError:
        if info.data.get("syntax") == "jinja" and has_jinja_tag(value):
            return value  # It has to be JSON once it is rendered.
        raise


class Http(PromptedKind):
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
        super().check(target)
        check_span_options(self.spans, self.spans_port)
        _check_url(self.rules.parse(self.url, has_env=True))
        for name, value in (self.headers or {}).items():
            field, template = "options.headers", self.rules.parse(value, has_env=True)
            _check_variables(template, field)
            check_header_name(name, field)
            if self.spans and name.lower() == "traceparent":
                raise Refused("With `spans`, each request gets its own traceparent.", "Remove the header.", field=field)
            if name.lower() in ("host", "content-type") and not template.is_fixed:
                raise Refused(f"The header {name!r} can't come from a case.", "Write it out.", field=field)

    async def open(self, target: Target, services: Services) -> Caller:
        from evaltrail.engine.calls.targets.http_calls import HttpCaller
        from evaltrail.engine.calls.targets.http_requests import RequestBuilder
        from evaltrail.engine.calls.targets.prompts.prompter import open_prompter

        builder = RequestBuilder(self.method, self.url, self.headers or {}, self.body, self.rules, services.environ)
        prompter = await open_prompter(self, target, services)
        stream = recorder = None
        if self.stream:
            from evaltrail.engine.calls.targets.stream_text import StreamReader  # Its SSE library is slow to import.

            stream = StreamReader(self.stream, services.scrub)
        if self.spans:
            from evaltrail.engine.calls.targets.span_recorder import open_recorder  # protobuf is slow to import.

            recorder = await open_recorder(target.name, self.spans_port or OTLP_PORT, services, is_service=True)
        return HttpCaller(builder, prompter, stream, recorder, target.name, services)


def _check_url(template: TargetTemplate) -> None:
    field = "options.url"
    _check_variables(template, field)
    url = "".join(piece if isinstance(piece, str) else "{env.NAME}" for piece in template.leading)
    if not re.match(r"https?://|\{\s*env\.", url, re.IGNORECASE):
        raise Refused("The URL doesn't start with http:// or https://.", "Write its host out.", field=field)
    if not template.is_fixed and re.fullmatch(r"(?:\w+://)?[^/?#]*", url):
        raise Refused("A case's value can't be part of the URL's host.", "Put it after a / or a ?.", field=field)
    if re.match(r"[^/]*//[^/@:]*:[^/@{]+@", url):
        hint = "Write {env.NAME} in its place, so that it stays out of the log."
        raise Refused("The URL holds a password.", hint, field=field)


def _check_variables(template: TargetTemplate, field: str) -> None:
    for name in template.env_names:
        if not re.fullmatch(r"\w+", name):
            raise Refused(f"{{env.{name}}} names no variable.", "Write it like {env.TOKEN}.", field=field)
