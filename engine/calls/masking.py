"""Masks the secrets in a target's reply for the log, and restores them for the evaluators."""

import asyncio

from evaltrail.domain.events.exchanges import without_calls
from evaltrail.domain.events.runs import TrialExecuted
from evaltrail.domain.text.jsontext import Json, dumps, same
from evaltrail.domain.text.secrets import Secrets, marker, secret_digest, unmask
from evaltrail.engine.calls.services import Services
from evaltrail.engine.project.variables import Unmasked, restore_secrets


async def mask_execution(raw: TrialExecuted, secrets: Secrets) -> tuple[TrialExecuted, Unmasked]:
    """Return the execution to store, and the one that evaluators read."""
    if raw.error:
        stored = raw.replace(error=secrets.mask_message(raw.error), exchange=secrets.mask_message(raw.exchange))
        return stored, Unmasked(stored)
    trace = raw.exchange or {}
    if "printed" in trace:
        trace["printed"] = secrets.mask_message(trace["printed"])
    whole = [raw.output, raw.output_text, trace]
    if secrets.mask(whole) is whole:
        return raw, Unmasked(raw)
    # The record of requests holds the keys that we sent. It is for people to read, and so is never restored.
    diagnostics = {"calls": secrets.mask(trace["calls"])} if "calls" in trace else {}
    said: Json = [raw.output, raw.output_text, without_calls(trace)]
    found: set[str] = set()
    output, text, rest = masked = secrets.mask(said, found)
    digests: dict[str, str | None] = dict.fromkeys(sorted(found))
    values = {name: secrets.values[name] for name in digests}
    if same(unmask(masked, values), said):
        for name, value in values.items():
            digests[name] = await asyncio.to_thread(secret_digest, name, value)
    stored = raw.replace(output=output, output_text=text, exchange=rest | diagnostics or None, masked=digests or None)
    return stored, Unmasked(raw.replace(exchange=trace | diagnostics or None), values) if found else Unmasked(stored)


def restore_execution(stored: TrialExecuted, services: Services) -> Unmasked:
    if stored.masked:
        return restore_secrets(stored, services.environ)
    # Version 1 of the event did not say what it had masked.
    text = dumps(stored.output)
    names = [name for name in services.used_variables if marker(name) in text]
    return Unmasked(stored.replace(masked=dict.fromkeys(names)) if names else stored)
