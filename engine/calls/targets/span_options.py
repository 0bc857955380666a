"""The options with which `http` and `command` targets record spans."""

from typing import Annotated

from pydantic import Field

from evaltrail.domain.errors import Refused

OTLP_PORT = 4318
"""The port to which an SDK exports over HTTP unless it is told otherwise."""

Port = Annotated[int, Field(ge=1, le=65535)]


def check_span_options(spans: bool, port: int | None) -> None:
    if port and not spans:
        raise Refused("`spans_port` has no effect without `spans`.", "Set `spans` to true.", field="options.spans_port")
