"""What a target's `conversation` reads from a case, and what evaluators read from a conversation's trace."""

from collections.abc import Iterable
from dataclasses import replace

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Path, Scope, parse_path
from evaltrail.domain.suite.turns import DEFAULT_MAX_TURNS
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import decode

TURN_TRACE_FIELDS = (
    "first_token",
    "tool_calls",
    "documents",
    "document_ids",
    "gaps",
    "original_output",
    "prompt",
    "values",
)
"""The fields of a call's trace that are stored with each turn, so that the turn's checks can read them."""


def turns_path(target: Target) -> Path | None:
    """Return the path of the turns that a case lists for this target, if it reads any."""
    return parse_path(turns) if target.conversation and (turns := target.conversation.get("turns")) else None


def max_turns(target: Target) -> int:
    """Return the number of turns after which the target's simulated user is stopped."""
    return int((target.conversation or {}).get("max_turns", DEFAULT_MAX_TURNS))


def visible_conversation(turns: Iterable[Json]) -> list[Json]:
    """Return stored turns as the messages that a user would see."""
    return whole_conversation({**turn, "steps": []} for turn in turns)


def whole_conversation(turns: Iterable[Json]) -> list[Json]:
    """Return stored turns as messages, with the tool calls and results that led to each reply."""
    messages: list[Json] = []
    for turn in turns:
        messages += [{"role": "user", "content": turn["message"]}, *turn.get("steps", ())]
        if "output" in turn:
            messages.append({"role": "assistant", "content": turn.get("reply", turn["output"])})
    return messages


def scope_of_turn(scope: Scope, number: int) -> Scope:
    """Return a trial's scope as a check on one turn sees it: its reply and figures, and the turns up to it."""
    turns: list[Json] = scope.trace.get("turns") or []
    if len(turns) < number:
        raise Refused(f"The trial's trace has no turn {number}.")
    turn = turns[number - 1]
    trace = {name: turn[name] for name in ("latency", *TURN_TRACE_FIELDS) if name in turn} | turn.get("usage", {})
    trace |= {"messages": whole_conversation(turns[:number]), "turns": turns[:number]}
    if any("documents" in each for each in turns[:number]):  # A reply may rest on what an earlier turn retrieved.
        trace["documents"] = [text for each in turns[:number] for text in each.get("documents", ())]
    if "spans" in scope.trace:
        spans: list[Json] = scope.trace["spans"]
        trace["spans"] = [span for span in spans if span.get("turn") == number]
    return replace(scope, output=decode(turn["output"]), output_text=turn.get("output_text"), trace=trace)
