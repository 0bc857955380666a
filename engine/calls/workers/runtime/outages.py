"""Tells whether an exception means that a service or the network failed, rather than the user's code."""

from __future__ import annotations

import errno
from contextlib import suppress

# Classes are known by name, so that no client is imported. A subclass of one of these counts too.
_NAMES = {
    *("ConnectionError", "TimeoutError", "timeout", "gaierror", "herror", "IncompleteRead"),  # the standard library
    *("APIConnectionError", "RateLimitError", "InternalServerError", "OverloadedError"),  # openai and anthropic
    *("TimeoutException", "NetworkError", "RemoteProtocolError", "ProxyError"),  # httpx
    *("Timeout", "ChunkedEncodingError"),  # requests
    *("ClientConnectionError", "ClientPayloadError"),  # aiohttp
}
_NO_ROUTE = (errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTDOWN, errno.EHOSTUNREACH)


def is_outage(error: BaseException) -> bool:
    try:
        return _is_outage(error, set())
    except Exception:  # The user's exception may raise from any attribute.
        return False


def _is_outage(error: BaseException | None, seen: set[int]) -> bool:
    if error is None or id(error) in seen:
        return False
    seen = seen | {id(error)}
    # A status decides, whatever came before it: a client may have tried again after a timeout, and then got a 400.
    if (status := _status(error)) is not None:
        return status in (408, 429) or status >= 500
    names = {kind.__name__ for kind in type(error).__mro__}
    if not _NAMES.isdisjoint(names) or (isinstance(error, OSError) and error.errno in _NO_ROUTE):
        return True
    if "BaseExceptionGroup" in names:
        return all(_is_outage(each, seen) for each in getattr(error, "exceptions"))  # noqa: B009
    # urllib also raises a URLError for an unknown scheme or a missing file, so its reason decides.
    reason = getattr(error, "reason", None) if "URLError" in names else None
    return _is_outage(reason if isinstance(reason, BaseException) else error.__cause__ or error.__context__, seen)


def _status(error: BaseException) -> int | None:
    for path in (["status_code"], ["status"], ["response", "status_code"]):
        with suppress(Exception):
            value: object = error
            for name in path:
                value = getattr(value, name)
            if isinstance(value, int) and 400 <= value < 600:
                return value
    return None
