"""Handles a trace's calls. In the log, a judge's repeated call stores only what differs from the call before it."""

from collections.abc import Sequence
from itertools import takewhile

from evaltrail.domain.text.jsontext import Json


def message_delta(earlier: Sequence[Json], messages: Sequence[Json]) -> tuple[int, int, list[Json]]:
    """Return a chat request's `messages` as a difference from the `earlier` request's, to save space in the log.

    Return the number of equal leading messages, the number of equal leading characters (whole lines only) of the next
    message, and the messages that remain.
    """
    same = 0
    while same < min(len(earlier), len(messages)) and earlier[same] == messages[same]:
        same += 1
    match earlier[same:], messages[same:]:
        case [{"content": str(old)}, *_], [{"content": str(new)} as message, *later]:
            lines = zip(old.split("\n")[:-1], new.split("\n")[:-1], strict=False)
            characters = sum(len(line) + 1 for line, _ in takewhile(lambda pair: pair[0] == pair[1], lines))
            return same, characters, [message | {"content": new[characters:]}, *later]
    return same, 0, list(messages[same:])


def pack_calls(calls: Sequence[Json]) -> list[Json]:
    kept: list[Json] = []
    before: Json = {}
    for call in calls:
        request = call["request"]
        same, characters, rest = message_delta(before.get("messages", ()), request.get("messages", ()))
        if request == before:
            kept.append({key: value for key, value in call.items() if key != "request"})
        elif same or characters:
            kept.append(call | {"request": request | {"messages": rest}, "repeats": [same, characters]})
        else:
            kept.append(call)
        before = request
    return kept


def unpack_calls(kept: Sequence[Json]) -> list[Json]:
    calls: list[Json] = []
    before: Json = {}
    for call in kept:
        request = call.get("request", before)
        if "repeats" in call:
            same, characters = call["repeats"]
            messages = before["messages"][:same] + request["messages"]
            if characters:
                text = before["messages"][same]["content"][:characters] + messages[same]["content"]
                messages[same] = messages[same] | {"content": text}
            request = request | {"messages": messages}
        calls.append({"request": request} | {key: call[key] for key in call if key not in ("request", "repeats")})
        before = request
    return calls


def without_calls(trace: dict[str, Json]) -> dict[str, Json]:
    """Return what the target said in a trace. The record of its calls is left out, since it holds the keys we sent."""
    return {name: part for name, part in trace.items() if name != "calls"}
