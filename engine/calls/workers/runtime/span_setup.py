"""Loads the OpenTelemetry SDK, which the target's environment may lack."""

from __future__ import annotations

from .spans import sdk_is_disabled

DISABLED = "disabled"


def watch_sdk() -> str | None:
    """Start watching the SDK's spans. If that can't be done, return `DISABLED` or the error of importing the SDK."""
    if sdk_is_disabled():
        return DISABLED
    try:
        from .span_hooks import install

        install()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None
