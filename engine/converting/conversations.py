"""Converts a prompt that repeats promptfoo's `_conversation`, and makes its tests the turns of conversations."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.templates import texts_in
from evaltrail.domain.text.jsontext import Json, dumps, loads
from evaltrail.engine.converting.case_lists import short_form
from evaltrail.engine.sources.promptfoo import templates
from evaltrail.engine.sources.promptfoo.cases import ConvertedCase
from evaltrail.engine.sources.promptfoo.nodes import Node
from evaltrail.engine.sources.promptfoo.rendering import render

TURNS = "turns"
"""The column that holds what the user says."""
_LOOP = re.compile(r"\{%-?\s*for (\w+) in _conversation\s*-?%\}(.*?)\{%-?\s*endfor\s*-?%\}", re.DOTALL)
_DUMPED = re.compile(r"\{\{\s*([^{}|]+?)\s*\|\s*dump\s*(?:\|\s*safe\s*)?\}\}")
_LOOP_MARK = "_conversation"
_OTHER_SHAPE = (
    "The prompt uses `_conversation` for more than repeating the earlier questions and replies.",
    "Make the tests the `turns` of a conversation.",
)


class Dialogue(NamedTuple):
    opening: list[Json]
    """The messages before the first turn."""
    say: str
    """The template of the user's message in each turn."""


def read_dialogue(text: str) -> Dialogue:
    """Read a prompt that is some messages, then the earlier turns, then the user's new message."""
    text = _DUMPED.sub(r'"{{ \1 }}"', text)
    if not (loop := _LOOP.search(text)):
        raise Refused(*_OTHER_SHAPE)
    try:
        *opening, mark, last = loads(f"{text[: loop.start()]}{dumps(_LOOP_MARK)},{text[loop.end() :]}")
        repeated = loads(re.sub(r"\s", "", f"[{loop[2].strip().removesuffix(',')}]"))
    except (ValueError, TypeError):
        raise Refused(*_OTHER_SHAPE) from None
    item = loop[1]
    questions = (f"{item}.input", f"{item}.prompt[{item}.prompt.length-1].content")
    usual = [
        [{"role": "user", "content": f"{{{{{each}}}}}"}, {"role": "assistant", "content": f"{{{{{item}.output}}}}"}]
        for each in questions
    ]
    match last:
        case {"role": "user", "content": str(say)} if len(last) == 2 and mark == _LOOP_MARK and repeated in usual:
            return Dialogue(opening, say)
    raise Refused(*_OTHER_SHAPE)


def as_conversations(tests: Sequence[tuple[Sequence[Node], ConvertedCase]], dialogue: Dialogue) -> list[ConvertedCase]:
    """Return a case for each conversation. `tests` has each test's layers, with a case that it became."""
    grouped = defaultdict(list)
    for layers, case in tests:
        # Without an id, all tests are one conversation, as are those of one scenario's setting.
        grouped[str(case.values.get("conversationId") or (layers[1].place if layers[2:] else ""))].append(
            (layers, case)
        )
    fixed = {name for text in texts_in(dialogue.opening) for name in templates.variables(text)}
    return [_conversation(turns, dialogue.say, fixed) for turns in grouped.values()]


def _conversation(tests: Sequence[tuple[Sequence[Node], ConvertedCase]], say: str, fixed: set[str]) -> ConvertedCase:
    first = tests[0][1]
    values = {
        name: value for name, value in first.values.items() if all(case.values.get(name) == value for _, case in tests)
    }
    changing = {name for _, case in tests for name in case.values} - values.keys()
    whole = ConvertedCase(str(values.pop("conversationId", "conversation")), values | {TURNS: []})
    whole.files = {name: path for name, path in first.files.items() if name in values}
    for layers, case in tests:
        whole.lost += case.lost
        message, checks = "", dumps(case.all_checks)
        try:
            message = render(say, case.values)
            for name in (
                each for each in changing if each in fixed or re.search(rf"(vars\W+|case\.){re.escape(each)}\b", checks)
            ):
                raise Refused(
                    f"`{name}` changes from turn to turn, and is read outside the user's message.",
                    "Write its value out.",
                )
        except Refused as error:
            whole.lose(layers[-1].unconverted(error))
        whole.turn_checks += case.all_checks
        written = [*map(short_form, case.all_checks)]
        whole.values[TURNS].append({"say": message, "checks": written} if written else message)
    return whole
