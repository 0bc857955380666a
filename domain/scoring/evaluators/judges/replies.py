"""Extracts the requested JSON object from a model's reply. A doubtful reply is rejected, never guessed at."""

import json
import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from evaltrail.domain.scoring.evaluators.parameters import read_integer
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.loose_json import corrected_object
from evaltrail.domain.text.thoughts import split_thought

T = TypeVar("T")

SCORES = (1, 2, 3, 4, 5)

_THOUGHT = "(?:think|thinking|thought|reasoning)"
_NEXT = re.compile(
    rf"""
    (?P<opens><{_THOUGHT}>) | (?P<closes></{_THOUGHT}>)
    | \{{ \s*+ (?: " | \Z | (?P<loose> '\w*+(?:'\s*+:|\Z) | \w++\s*+: | // | /\* | \# ) )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_CLOSES = re.compile(f"</{_THOUGHT}>", re.IGNORECASE)
_STARTS_WITH_TAG = re.compile(r"\s*+(?:[<◁]|\[[A-Za-z])")
_PLACEHOLDER = re.compile(r":\s*+(?:\.\.\.|<)")
_LAYOUT = re.compile(r"""[\s\\"',]+""")
_LOOKAHEAD = 2000
_STILL_THINKING = "it was cut off while the model was still thinking"
_MALFORMED = "its JSON is malformed"
_VERDICTS = {"true": True, "yes": True, "false": False, "no": False}


class Unreadable(ValueError):
    """A model's reply can't be used. The message quotes nothing from it, so it is safe to send back to the model."""

    def __init__(self, clause: str, *, cut_off: bool = False) -> None:
        super().__init__(clause)
        self.cut_off = cut_off


def read_answer(
    reply: str, key: str, read: Callable[[dict[str, Json]], T], judged: Iterable[str] = ()
) -> tuple[T, dict[str, Json]]:
    """Find the reply's JSON object that has `key`, and return `read`'s answer for it and the object. Raises Unreadable.

    The object may be in a code fence, among sentences or after the model's reasoning. Its keys are put in lower case.
    An object copied from the `judged` texts is ignored, and several objects must give the same answer.
    """
    objects = _objects(_after_leading_thought(reply), key)
    if not objects:
        raise Unreadable("it holds no JSON object" if reply.strip() else "it is empty")
    if not (keyed := [(written, found) for written, found in objects if key in found]):
        raise Unreadable(f'it has no "{key}"')
    source = _strip_layout("\0".join(judged))
    if not (own := [found for written, found in keyed if _strip_layout(written) not in source]):
        raise Unreadable("it only repeats JSON from the text under judgment")
    answers = [read(found) for found in own]
    if any(answer != answers[0] for answer in answers):
        raise Unreadable("it holds several answers that disagree")
    return answers[-1], own[-1]


def read_verdict(value: Json, name: str = "verdict") -> bool:
    verdict = _VERDICTS.get(value.strip().lower()) if isinstance(value, str) else value
    if not isinstance(verdict, bool):
        raise Unreadable(f'its "{name}" is neither true nor false')
    return verdict


def read_score(value: Json) -> int:
    try:
        score = read_integer(value)
    except ValueError:
        raise Unreadable('its "score" is not a whole number from 1 to 5') from None
    if score not in SCORES:
        raise Unreadable('its "score" is outside the range of 1 to 5')
    return score


def _strip_layout(text: str) -> str:
    return _LAYOUT.sub("", text).casefold()


def _fields(pairs: Iterable[tuple[str, Json]]) -> dict[str, Json]:
    fields: dict[str, Json] = {}
    for key, value in pairs:
        if repr(fields.setdefault(key.strip().lower(), value)) != repr(value):
            raise Unreadable("it gives one field two values")
    return fields


# Not strict: models write line breaks inside their strings.
_decode = json.JSONDecoder(object_pairs_hook=_fields, strict=False).raw_decode


def _after_leading_thought(reply: str) -> str:
    # A closing tag with no opening one may be quoted in the JSON, so `_objects` decides about it.
    if not _STARTS_WITH_TAG.match(reply):
        return reply
    if (answer := split_thought(reply).answer) is None:
        raise Unreadable(_STILL_THINKING, cut_off=True)
    return answer


def _object_at(reply: str, start: int) -> tuple[dict[str, Json], int]:
    """Return the fields of the object that opens at `start`, and the index where it ends."""
    try:
        return _decode(reply, start)
    except json.JSONDecodeError:
        if not (corrected := corrected_object(reply, start)):
            raise
    try:
        return _decode(corrected[0])[0], corrected[1]
    except json.JSONDecodeError:
        raise Unreadable(_MALFORMED) from None


def _is_prose(reply: str, start: int, key: str) -> bool:
    """True if the braces that open at `start` hold quoted code or a template, and not a broken answer."""
    inside, closing, _ = reply[start : start + _LOOKAHEAD].partition("}")
    if not closing:  # The reply may have been cut off inside them.
        return False
    is_template = _PLACEHOLDER.search(inside) and "{" not in inside[1:]
    return bool(is_template) or not re.search(rf"""\b(?:reason|{re.escape(key)})["']?\s*:""", inside, re.IGNORECASE)


def _objects(reply: str, key: str) -> list[tuple[str, dict[str, Json]]]:
    """Return the text and value of each top-level JSON object in a reply, skipping reasoning in tags like `<think>`."""
    objects: list[tuple[str, dict[str, Json]]] = []
    at = 0
    while found := _NEXT.search(reply, at):
        if found["closes"]:  # some servers open the thoughts in the prompt, so all before this was thought
            objects, at = [], found.end()
        elif found["opens"]:
            if not (closes := _CLOSES.search(reply, found.end())):
                raise Unreadable(_STILL_THINKING, cut_off=True)
            at = closes.end()
        else:
            try:
                fields, at = _object_at(reply, found.start())
                objects.append((reply[found.start() : at], fields))
            except (ValueError, RecursionError) as error:
                if found["loose"] and _is_prose(reply, found.start(), key):
                    at = found.end()
                    continue
                # Nothing inside a broken object can be trusted: it may be a quotation whose quotes weren't escaped.
                if not (closes := _CLOSES.search(reply, found.end())) or _is_quoted(reply, found.start(), closes):
                    raise _explain_failure(error, reply) from None
                at = closes.start()
    return objects


def _is_quoted(reply: str, start: int, closes: re.Match[str]) -> bool:
    """True if `closes`, a tag such as `</think>`, seems to be inside the JSON object that opens at index `start`."""
    return reply.count("{", start, closes.start()) > reply.count("}", start, closes.start())


def _explain_failure(error: Exception, reply: str) -> Unreadable:
    if isinstance(error, Unreadable):
        return error
    if isinstance(error, json.JSONDecodeError) and ("Unterminated" in error.msg or "}" not in reply[error.pos :]):
        return Unreadable("it was cut off before its JSON ended", cut_off=True)
    return Unreadable(_MALFORMED)
