"""Masks the secrets in a target's reply for the log, and restores them for the evaluators that run locally."""

import asyncio
from dataclasses import replace

from evaltrail.domain.events.runs import TrialExecuted
from evaltrail.domain.scoring.requests import Chat, Embed
from evaltrail.domain.text.jsontext import Json, dumps, same
from evaltrail.domain.text.secrets import Secrets, marker, secret_digest, unmask
from evaltrail.domain.values.content import Content
from evaltrail.engine.calls.services import Services
from evaltrail.engine.project.variables import restore_secrets


async def mask_execution(raw: TrialExecuted, secrets: Secrets) -> tuple[TrialExecuted, TrialExecuted]:
    """Return the execution to store, and the one that local evaluators read. With no secret, they are one object."""
    if raw.error:
        stored = raw.replace(error=secrets.mask_message(raw.error), exchange=secrets.mask_message(raw.exchange))
        return stored, stored
    trace = raw.exchange or {}
    if "printed" in trace:
        trace["printed"] = secrets.mask_message(trace["printed"])
    whole = [raw.output, raw.output_text, trace]
    if secrets.mask(whole) is whole:
        return raw, raw
    # The record of requests holds the keys that we sent. It is for people to read, and so is never restored.
    diagnostics = {"calls": secrets.mask(trace["calls"])} if "calls" in trace else {}
    said: Json = [raw.output, raw.output_text, {name: part for name, part in trace.items() if name not in diagnostics}]
    found: set[str] = set()
    output, text, rest = masked = secrets.mask(said, found)
    digests: dict[str, str | None] = dict.fromkeys(sorted(found))
    if same(unmask(masked, {name: secrets.values[name] for name in found}), said):
        for name in digests:
            digests[name] = await asyncio.to_thread(secret_digest, name, secrets.values[name])
    stored = raw.replace(output=output, output_text=text, exchange=rest | diagnostics or None, masked=digests or None)
    return stored, raw.replace(exchange=(trace | diagnostics) or None) if found else stored


def restore_execution(stored: TrialExecuted, services: Services) -> TrialExecuted:
    """Return a stored execution as local evaluators read it. `masked` lists the secrets that can't be restored."""
    if stored.masked:
        return restore_secrets(stored, services.environ)
    # Version 1 of the event did not say what it had masked.
    text = dumps(stored.output)
    names = [name for name in services.used_variables if marker(name) in text]
    return stored.replace(masked=dict.fromkeys(names)) if names else stored


def masked_request(request: Chat | Embed, secrets: Secrets) -> Chat | Embed:
    """Return a judge's request with the secrets masked in all that it shows the model, apart from its own task."""
    if isinstance(request, Embed):
        return replace(request, texts=secrets.mask(request.texts))
    *task, shown = request.messages
    content = shown["content"]
    if isinstance(content, Content):
        content = Content(tuple(secrets.mask(piece) if isinstance(piece, str) else piece for piece in content.pieces))
    else:
        content = secrets.mask(content)
    return replace(request, messages=[*task, shown | {"content": content}])
