"""Explains why a request got no response, from aiohttp's exception or from one that wraps it."""

from collections.abc import Callable

import aiohttp

from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.models.retry import CONNECT_SECONDS, TransportError


def transport_error(error: BaseException, scrub: Callable[[Json], Json]) -> TransportError:
    while not isinstance(error, aiohttp.ClientError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return TransportError("unreachable", f"could not be reached within {CONNECT_SECONDS} s")
    if isinstance(error, aiohttp.ClientConnectorError):
        return TransportError("unreachable", f"could not be reached: {_clause(scrub(_reason(error)))}")
    # The text of a response's error holds the whole URL.
    detail = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
    return TransportError("broken", f"broke off its answer: {_clause(scrub(detail)) or type(error).__name__}")


def _reason(error: aiohttp.ClientConnectorError) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return str(error.certificate_error)
    if isinstance(error.os_error, ConnectionRefusedError):
        return f"nothing listens at {error.host}:{error.port}"
    return f"{error.os_error.strerror or error.os_error} ({error.host}:{error.port})"


def _clause(text: str) -> str:
    return " ".join(text.split())[:400].rstrip(".")
