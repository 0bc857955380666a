"""Replaces a text in the fields of one stored event, and refuses where that would make the event unreadable."""

import re
from functools import partial

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.exchanges import pack_calls, unpack_calls, without_calls
from evaltrail.domain.events.registry import EVENT_TYPES
from evaltrail.domain.events.runs import TrialExecuted
from evaltrail.domain.events.suites import SuiteEvent
from evaltrail.domain.text.jsontext import Json, dumps, loads, text_or_json
from evaltrail.domain.text.secrets import Secrets, escaped_pattern, marker
from evaltrail.eventstore.rewriting import StoredParts

_MESSAGES = ("error", "errors", "notes", "reason")
"""The fields that may quote a text cut short, or only the part of it that a pattern matched."""
_HAS_MESSAGE = re.compile("|".join(f'"{name}":' for name in _MESSAGES))
_CHECKS = ("checks", "check_groups", "check_reads")
"""The fields that hold the settings of checks."""
_FIELD_NAME = re.compile(r"\$?[a-z_]+")
_PATH_OR_ID = re.compile(r"(?:case\.@|output[.\[]|trace\.)\S+|check-[0-9a-f]{10}(?:#\d+)?")


class TextReplacer:
    def __init__(self, text: str, name: str) -> None:
        """Prepare to put `[$name]` in place of the text, however it is escaped."""
        self._text, self._name = text, name
        self._pattern = re.compile(escaped_pattern(text))
        self._secrets = Secrets({name: text})

    def is_in(self, text: str) -> bool:
        return bool(self._pattern.search(text))

    def replace(self, text: str) -> str:
        return self._pattern.sub(marker(self._name), text)

    def changed_parts(self, event: StoredParts) -> dict[str, str]:
        """Return the new JSON of the event's content and trace, by name, if they change. Raises Refused."""
        if self.is_in(event.permanent):
            raise _not_erasable(event, "a part that the hash chain covers, such as an id, an actor or a metric's name")
        kind, changed = EVENT_TYPES[event.type], {}
        for part, stored in (("content", event.content), ("trace", event.trace)):
            if stored and (self.is_in(stored) or (part == "content" and _HAS_MESSAGE.search(stored))):
                before = loads(stored)
                after = {name: self._field(name, value, event) for name, value in before.items()}
                if self._text in dumps(after):
                    raise _not_erasable(event, "the syntax or the field names of the log")
                if after != before:
                    changed[part] = after
        if changed and kind is TrialExecuted and event.content:
            # Like a secret that can't be restored, the marker keeps the output from being reused or scored anew.
            content = changed.get("content") or loads(event.content)
            said = [content.get("output"), without_calls(changed.get("trace", {}).get("exchange", {}))]
            if marker(self._name) in dumps(said):
                changed["content"] = content | {"masked": content.get("masked", {}) | {self._name: None}}
        return {part: dumps(fields) for part, fields in changed.items()}

    def _field(self, name: str, value: Json, event: StoredParts) -> Json:
        if name == "calls" and any("repeats" in call for call in value):
            # A packed call counts the characters that it shares with the one before, and the marker changes that count.
            calls = unpack_calls(value)
            replaced = self._value(calls, event, setting=False)
            return value if replaced == calls else pack_calls(replaced)
        if name == "base" and event.type == "CaseBaseRecorded" and value:
            return {key: self._field(key, item, event) for key, item in value.items()}
        replaced = self._value(value, event, setting=name in _CHECKS or issubclass(EVENT_TYPES[event.type], SuiteEvent))
        return self._secrets.mask_message(replaced) if name in _MESSAGES else replaced

    def _value(self, value: Json, event: StoredParts, key: str = "", *, setting: bool) -> Json:
        """Return a value without the text. A `setting` must stay readable as a suite's or a check's."""
        if isinstance(value, list):
            return [self._value(item, event, setting=setting) for item in value]
        if isinstance(value, dict):
            if any(_FIELD_NAME.fullmatch(name) and self.is_in(name) for name in value):
                raise _not_erasable(event, "the name of a field")
            replace = partial(self._value, event=event, setting=setting)
            return {replace(name): replace(item, key=name) for name, item in value.items()}
        if not self.is_in(text := text_or_json(value)):
            return value
        if setting and (key == "kind" or not isinstance(value, str) or _PATH_OR_ID.fullmatch(value)):
            raise _not_erasable(event, "a kind, a number or a path in a suite's settings or a check")
        return self.replace(text)


def _not_erasable(event: StoredParts, place: str) -> Refused:
    message = f"The text can't be erased: event {event.position} ({event.type}) has it in {place}."
    return Refused(message, "Give a longer text, which occurs only where you mean it.", field="text")
