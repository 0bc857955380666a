"""Reads the turns that a case lists for a conversation: what the user says, and the checks on each reply."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from evaltrail.domain.text.jsontext import Json, loads
from evaltrail.domain.values.lists import parse_list
from evaltrail.domain.values.typed import Value, as_text, encode, quoted

MAX_TURNS = 200
DEFAULT_MAX_TURNS = 10
"""Where a conversation with a simulated user ends, unless its `max_turns` says otherwise."""
# Sent as one message, such a text would lose its other turns and its checks without a word.
_MEANT_AS_TURNS = re.compile(
    r"""
    \A \[ [^\[\],]*+ , [^\[\]]*+ \] \Z                  # [hi, there]
    | \A -[ ] .*+ \s++ -[ ]                              # a block list in YAML
    | (?: \{ \s*+ | ^ [ ]*+ (?:-[ ]++)? ) \W? say \W? :  # a turn's map
    """,
    re.VERBOSE | re.MULTILINE,
)


class ListedTurn(NamedTuple):
    say: str
    checks: Json = None
    """The checks on the turn's reply, as the user wrote them."""


def read_turns(value: Value) -> list[ListedTurn]:
    """Read a list of turns, the text of such a list, or a single turn. Raises ValueError."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return []
    if isinstance(value, str):
        value = _parse_turns(value)
    items = value if isinstance(value, list) else [value]
    if len(items) > MAX_TURNS:
        raise ValueError(f"there are {len(items):,} turns, and a conversation can have {MAX_TURNS}")
    return [_read_turn(item, number) for number, item in enumerate(items, 1)]


def _parse_turns(text: str) -> Value:
    if (parsed := parse_list(text)) is not None:
        return parsed
    with suppress(ValueError):
        if isinstance(turn := loads(text), dict) and turn.keys() & {"say", "checks", "role"}:
            return turn
    if _MEANT_AS_TURNS.search(text.strip()):
        raise ValueError(f'{quoted(text)} looks like a list of turns, but is not JSON. Write it like ["Hi", "Bye"]')
    return text


def _read_turn(item: Value, number: int) -> ListedTurn:
    match item:
        case {"say": say, **rest} if rest.keys() <= {"checks"}:
            checks = encode(rest.get("checks"))
        case {"role": "user", "content": say, **rest} if not rest:
            checks = None
        case {"role": role} if role != "user":
            raise ValueError(f"turn {number} has the role {quoted(role)}, but turns hold only what the user says")
        case dict():
            raise ValueError(
                f"turn {number} should be a text or a map of `say` and `checks`, not {quoted(item)}. "
                "In YAML, put a text that has a colon in quotes"
            )
        case _:
            say, checks = item, None
    if not isinstance(say, str | int | float) or not as_text(say).strip():
        raise ValueError(f"turn {number} should say a text, not {quoted(say)}")
    return ListedTurn(as_text(say), checks)


def map_turn_checks(
    values: Mapping[str, Any], fields: Collection[str], change: Callable[[list[Any]], list[Any]]
) -> dict[str, Any]:
    """Return a case's values by name, with `change` applied to each list of checks among the turns in `fields`."""

    def changed(turn: Any) -> Any:
        has_checks = isinstance(turn, dict) and isinstance(turn.get("checks"), list | tuple)
        return turn | {"checks": change(list(turn["checks"]))} if has_checks else turn

    return {
        name: list(map(changed, value)) if name in fields and isinstance(value, list | tuple) else value
        for name, value in values.items()
    }
