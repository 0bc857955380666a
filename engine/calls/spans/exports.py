"""Decodes the body of an OTLP/HTTP request."""

import gzip
import json
import time
import zlib
from collections.abc import Callable, Iterator
from io import BytesIO
from itertools import starmap

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from evaltrail.domain.spans.otlp import Exported, NotOtlp, read_span, spans_in, trace_id
from evaltrail.domain.text.jsontext import Json, dumps

MAX_EXPORT_MB = 32
JSON = "application/json"
PROTOBUF = ("application/x-protobuf", "application/protobuf")


class TooLarge(NotOtlp):
    def __init__(self) -> None:
        super().__init__(f"it has more than {MAX_EXPORT_MB} MB, so lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE")


def decode_export(
    body: bytes, media_type: str, encoding: str, is_wanted: Callable[[str], bool]
) -> list[tuple[Exported, int]]:
    """Return each span whose trace id is wanted, with its size in characters. Raises NotOtlp."""
    if encoding == "gzip":
        body = _decompress(body)
    elif encoding not in ("", "identity"):
        raise NotOtlp("it is compressed, but not with gzip")
    if media_type != JSON and media_type not in PROTOBUF:
        raise NotOtlp("its Content-Type is neither protobuf nor JSON")
    read = _from_json if media_type == JSON else _from_protobuf
    try:
        return list(starmap(_sized, read(body, is_wanted)))
    except RecursionError:
        raise NotOtlp("it is nested too deeply") from None


def _sized(span: Json, scope: str) -> tuple[Exported, int]:
    time.sleep(0)  # This releases the GIL, which the calls that are being timed would otherwise wait 5 ms for.
    exported = read_span(span, scope)
    return exported, len(dumps(exported.span))


def _decompress(body: bytes) -> bytes:
    try:
        data = gzip.GzipFile(fileobj=BytesIO(body)).read(MAX_EXPORT_MB * 10**6 + 1)
    except (OSError, EOFError, zlib.error):
        raise NotOtlp("it is not valid gzip") from None
    if len(data) > MAX_EXPORT_MB * 10**6:
        raise TooLarge
    return data


def _from_json(body: bytes, is_wanted: Callable[[str], bool]) -> Iterator[tuple[Json, str]]:
    try:
        # JavaScript writes half of a surrogate pair where it cuts a long text, which only this parser takes.
        export = json.loads(body)
    except ValueError:
        raise NotOtlp("it is not valid JSON") from None
    return ((span, scope) for span, scope in spans_in(export) if is_wanted(trace_id(span)))


def _from_protobuf(body: bytes, is_wanted: Callable[[str], bool]) -> Iterator[tuple[Json, str]]:
    try:
        export = ExportTraceServiceRequest.FromString(body)
    except DecodeError:
        raise NotOtlp("it is not valid protobuf") from None
    for scope in (scope for resource in export.resource_spans for scope in resource.scope_spans):
        yield from ((MessageToDict(span), scope.scope.name) for span in scope.spans if is_wanted(span.trace_id.hex()))
