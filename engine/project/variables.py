"""Finds the secrets among a project's environment variables, and restores those that a stored output had masked."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evaltrail.domain.events.runs import TrialExecuted
from evaltrail.domain.text.secrets import is_secret_name, secret_digest, secret_parts, unmask

_URL_WITH_PASSWORD = re.compile(r"://[^\s/@]*:[^\s/@]+@")
_PLACEHOLDERS = {"password", "secret", "changeme", "postgres", "development", "example", "default", "testing"}
"""Development setups give these as passwords. Masking them would hide nothing, and garble ordinary answers."""


class Unmasked(NamedTuple):
    """An execution as evaluators read it, which must never be stored."""

    executed: TrialExecuted
    """Its `masked` lists only the secrets that could not be put back."""
    secrets: dict[str, str] | None = None
    """The secrets that stand in it unmasked, by name."""


def secret_values(environ: Mapping[str, str], used: Sequence[str]) -> dict[str, str]:
    """Return the values to mask, by name: the variables in `used`, those named as secrets, and their secret parts."""
    values: dict[str, str] = {}
    # If two variables have one value, the name that the suite uses stands for it.
    for name in dict.fromkeys([*used, *filter(is_secret_name, environ)]):
        values[name] = environ.get(name, "").strip()
        values.update(secret_parts(name, values[name]))
    for name, value in environ.items():
        if name not in values and _URL_WITH_PASSWORD.search(value):
            values.update(secret_parts(name, value.strip()))
    return {name: value for name, value in values.items() if name in used or value.lower() not in _PLACEHOLDERS}


def restore_secrets(executed: TrialExecuted, environ: Mapping[str, str]) -> Unmasked:
    """Put an execution's secrets back. One whose variable no longer has the same value stays masked."""
    values, digests = {}, executed.masked or {}
    for name, digest in digests.items():
        variable = name.partition(".")[0]
        whole = environ.get(variable, "").strip()
        value = {variable: whole, **dict(secret_parts(variable, whole))}.get(name)
        if value and digest and secret_digest(name, value) == digest:
            values[name] = value
    restored = executed.replace(
        output=unmask(executed.output, values),
        output_text=unmask(executed.output_text, values),
        exchange=unmask(executed.exchange, values),
        masked={name: digest for name, digest in digests.items() if name not in values} or None,
    )
    return Unmasked(restored, values)
