"""Joins one field of a stream's events into an `http` target's output."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from evaltrail.domain.results.spending import reported_usage
from evaltrail.domain.scoring.requests import CallFailed, is_outage
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.paths import walk
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.thoughts import split_thought
from evaltrail.domain.text.wording import listed
from evaltrail.domain.values.typed import quoted
from evaltrail.engine.calls.models.replies import error_text
from evaltrail.engine.calls.targets.http_replies import Received, is_page
from evaltrail.engine.calls.targets.stream_endings import DONE, ending_problem, reported_error
from evaltrail.engine.calls.targets.stream_events import StreamEvent, split_events
from evaltrail.engine.calls.targets.stream_option import Stream

_SIGNAL = re.compile(r"\[?(?:ping|keep.?alive|heartbeat|done|end|close)\]?", re.IGNORECASE)
_NOT_THE_ANSWER = re.compile(r"reasoning|think|thought|tool|_call|refusal|audio", re.IGNORECASE)
"""Matches the names of events that carry thoughts or a tool's arguments, often in the same field as the answer."""
_THOUGHT = re.compile(r"reasoning(?!_tokens)|think|thought", re.IGNORECASE)
_TOOL_CALL = re.compile(r"(?:tool|function)[_-]?(?:call|use|input)", re.IGNORECASE)


class Joined(NamedTuple):
    output: str
    trace: dict[str, Json]
    usage: dict[str, Json]


class StreamReader:
    def __init__(self, option: Stream, scrub: Callable[[Json], Json]) -> None:
        self._option = option
        self._steps = option.steps
        self._names = [option.event] if isinstance(option.event, str) else option.event
        self._scrub = scrub

    def join(self, reply: str, received: Received) -> Joined:
        """Return the text of a whole stream. Raises CallFailed if it reports an error, is cut short or has no text."""
        if is_page(reply, received.media_type):
            start = quoted(" ".join(self._scrub(reply).split()), 200)
            raise CallFailed(f"The reply is a web page, and not a stream: {start}.")
        if received.is_binary(reply):
            raise CallFailed(f"The reply is binary data of the type {received.media_type}, which `stream` can't read.")
        events = split_events(reply, received, plain=not self._steps)
        if not (events := [event for event in events if event.data or event.name]):
            raise CallFailed("The stream ended without any event.")
        for event in events:
            if error := reported_error(event, self._steps):
                said = error_text(self._scrub(error))
                raise CallFailed(f"The stream reported an error: {said}.", outage=is_outage(200, error))
        if problem := ending_problem(events, self._option.end):
            raise CallFailed(f"The stream was cut short: {problem}.")
        candidates = [event for event in events if self._may_hold_text(event)]
        pieces = list(self._fields(candidates) if self._steps else self._whole_data(candidates))
        if not pieces:
            raise self._no_text(events)
        if not self._names and len(names := sorted({event.name or "message" for event, text in pieces if text})) > 1:
            raise CallFailed(
                f"The stream has text in several kinds of event: {listed(names)}. "
                "Name those that hold the answer in `stream.event`."
            )
        if self._mixes_choices(events, [event for event, text in pieces if text]):
            raise CallFailed("The stream mixes the text of several choices. Ask for only one, as with `n: 1`.")
        whole = "".join(text for _, text in pieces)
        thought, answer = split_thought(whole)
        if answer is None:
            raise CallFailed("The stream ended in the middle of the model's thought.")
        if not answer.strip() and (thought is not None or _holds(events, _THOUGHT)) and not _holds(events, _TOOL_CALL):
            raise CallFailed("The stream is only a thought, with no answer after it. The model may need more tokens.")
        ends = zip(accumulate(len(text) for _, text in pieces), pieces, strict=True)
        first = next((event.seconds for end, (event, _) in ends if end > len(whole) - len(answer)), None)
        trace = {"first_token": first, "reasoning": thought or None}
        return Joined(answer, {name: value for name, value in trace.items() if value is not None}, _usage(events))

    def _may_hold_text(self, event: StreamEvent) -> bool:
        if event.data.strip() in (DONE, self._option.end):
            return False
        if self._names:
            return (event.name or "message") in self._names
        return event.may_be_answer and not (_SIGNAL.fullmatch(event.name) or _NOT_THE_ANSWER.search(event.name))

    def _mixes_choices(self, events: Sequence[StreamEvent], with_text: Sequence[StreamEvent]) -> bool:
        """True if the text is from several choices. An `index` that only rises may just count the pieces of one."""
        if self._steps[:1] not in (("choices",), ("candidates",)):
            return False

        def found(among: Sequence[StreamEvent], field: str) -> list[str]:
            return [text for event in among for text in _texts_at(event.value, (*self._steps[:2], field)) if text]

        indexes = [int(index) for index in found(with_text, "index") if index.isdecimal()]
        endings = found(events, "finish_reason") + found(events, "finishReason")
        return len(set(indexes)) > 1 and (indexes != sorted(indexes) or len(endings) > 1)

    def _fields(self, events: Sequence[StreamEvent]) -> Iterator[tuple[StreamEvent, str]]:
        for event in events:
            if isinstance(event.value, dict | list):
                yield from ((event, text) for text in _texts_at(event.value, self._steps))
            elif event.data.startswith("{") or not (event.name or _is_keep_alive(event.data)):
                # It may have been a piece of the answer, so the rest is not a whole output.
                said = quoted(self._scrub(event.data), 200)
                raise CallFailed(
                    f"The stream has an event that is not a JSON object: {said}. "
                    "If its events are plain text, set `stream.text` to a dot."
                )

    def _whole_data(self, events: Sequence[StreamEvent]) -> Iterator[tuple[StreamEvent, str]]:
        if len(events) > 1 and all(isinstance(event.value, dict) for event in events):
            return
        # Servers encode each piece as a JSON string to keep its spaces and line breaks.
        encoded = all(event.is_json and isinstance(event.value, str) for event in events)
        yield from ((event, event.value if encoded else event.data) for event in events)

    def _no_text(self, events: Sequence[StreamEvent]) -> CallFailed:
        paths = dict.fromkeys(path for event in events for path in _text_paths(event.value))
        found = f" They have text at {', '.join(list(paths)[:20])}." if paths else ""
        if any(not event.may_be_answer for event in events) and self._steps:
            found = " For a data stream of Vercel's AI SDK 4, set it to a dot."
        if self._names:
            found += f" Their names are {listed(sorted({event.name or 'message' for event in events}))}."
        return CallFailed(f"No event of the stream has text at `stream.text`, {self._option.text!r}.{found}")


def _holds(events: Sequence[StreamEvent], what: re.Pattern[str]) -> bool:
    """True if a pattern matches the name of an event, or the name of a field that isn't empty."""
    return any(what.search(name) for event in events for name in (event.name, *_field_names(event.value)))


def _field_names(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (name for name, item in value.items() if item)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _field_names(item)


def _is_keep_alive(data: str) -> bool:
    return not data.strip() or bool(_SIGNAL.fullmatch(data.strip().strip('"')))


def _texts_at(value: Json, steps: Sequence[str]) -> Iterator[str]:
    """Yield the texts at a path. Unlike in an evaluator's path, `*` skips the items that lack the field."""
    if isinstance(value, dict) and value.get("thought") is True:  # This is how Gemini marks a thought.
        return
    if isinstance(value, dict) and value.get("special") is True and "logprob" in value:  # TGI marks `</s>` so.
        return
    if not steps:
        # A token such as 42 may be sent as a number.
        if type(value) in (str, int, float):
            yield str(value)
        elif isinstance(value, list):  # Mistral and LangChain switch between text and a list of blocks.
            yield from _texts_at(value, ("*", "text"))
    elif isinstance(value, list) and steps[0] == "*":
        for item in value:
            yield from _texts_at(item, steps[1:])
    elif isinstance(value, list) and steps[0] == "0" and len(value) > 1 and steps[1:] == ("text",):
        # Gemini can put several parts into one event, and the later ones would be lost.
        yield from _texts_at(value, ("*", "text"))
    elif isinstance(value, dict | list):
        with suppress(Missing):
            yield from _texts_at(walk(value, steps[:1]), steps[1:])


def _text_paths(value: Json, steps: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value[:1]):
            yield from _text_paths(item, (*steps, str(step)))
    elif isinstance(value, str) and steps:
        yield ".".join(steps)


def _usage(events: Sequence[StreamEvent]) -> dict[str, Json]:
    """Return the usage that the events report. Anthropic reports the input first and the output last."""
    usage: dict[str, Json] = {}
    for value in (event.value for event in events if isinstance(event.value, dict)):
        for holder in (value.get("message"), value.get("response"), value):
            usage |= reported_usage(holder)
    return usage
