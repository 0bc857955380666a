"""Explains why a request got no response, from aiohttp's exception or from one that wraps it."""

from collections.abc import Callable

import aiohttp

from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.models.network import Route
from evaltrail.engine.calls.models.retry import CONNECT_SECONDS, TransportError


def transport_error(error: BaseException, scrub: Callable[[Json], Json], route: Route) -> TransportError:
    while not isinstance(error, aiohttp.ClientError) and error.__cause__:
        error = error.__cause__
    proxy = f"the proxy in {route.proxy_source}"
    match error:
        case aiohttp.ConnectionTimeoutError():
            return TransportError("unreachable", f"could not be reached within {CONNECT_SECONDS} s", route.proxy_hint)
        case aiohttp.ClientHttpProxyError(status=status):
            problem = f"could not be reached: {proxy} answered {status} {_clause(scrub(error.message))}".rstrip()
            hint = route.proxy_login_hint if status == 407 else route.proxy_hint
            return TransportError("blocked" if status in (403, 407) else "unreachable", problem, hint)
        case aiohttp.ClientConnectorCertificateError(certificate_error=fault):
            reason = _clause(scrub(getattr(fault, "verify_message", str(fault))))
            return TransportError("blocked", f"has a certificate that is not trusted: {reason}", route.certificate_hint)
        case aiohttp.ClientConnectorSSLError():
            hint = f"If the server doesn't use TLS, begin its URL with http://. {route.proxy_hint}".rstrip()
            return TransportError("unreachable", f"could not be reached over TLS: {_reason(error, scrub)}", hint)
        case aiohttp.ClientConnectorError():
            return TransportError("unreachable", f"could not be reached: {_reason(error, scrub)}", route.proxy_hint)
    # The text of a response's error holds the whole URL.
    detail = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
    problem = f"broke off its answer: {_clause(scrub(detail)) or type(error).__name__}"
    return TransportError("broken", problem, route.proxy_hint)


def _reason(error: aiohttp.ClientConnectorError, scrub: Callable[[Json], Json]) -> str:
    if isinstance(error.os_error, ConnectionRefusedError):
        return _clause(scrub(f"nothing listens at {error.host}:{error.port}"))
    return _clause(scrub(f"{error.os_error.strerror or error.os_error} ({error.host}:{error.port})"))


def _clause(text: str) -> str:
    return " ".join(text.split())[:400].rstrip(".")
