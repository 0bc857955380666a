"""Finds a redacted case's text in other events, and in other files under `.evaltrail/`."""

import mmap
from collections.abc import Collection, Iterable, Iterator

from ahocorasick import Automaton

from evaltrail.domain.events.cases import CaseEvent
from evaltrail.domain.events.registry import EVENT_TYPES
from evaltrail.domain.events.runs import RunEvent
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.domain.text.wording import counted, listed, operations_in_words, runs_in_words
from evaltrail.eventstore import erasing
from evaltrail.eventstore.erasing import EventText
from evaltrail.eventstore.erasure_records import QUOTING_TYPES
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, runs, suites

_MIN_LENGTH = 8
"""The minimum length of a text to search for. A shorter one, such as `yes`, occurs everywhere by chance."""
_PREFIX_LENGTH = 40
"""The log is searched for only this many of a text's first characters, because messages truncate what they quote."""


def texts_in(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        yield from texts_in([each for key, each in value.items() if key != "format" or "$text" not in value])
    elif isinstance(value, list):
        for each in value:
            yield from texts_in(each)
    elif len(text := str(value).strip()) >= _MIN_LENGTH:
        yield text


def _escaped(text: str) -> str:
    return dumps(text)[1:-1]


class Quotes:
    def __init__(self, texts: Collection[str], names: Iterable[str]) -> None:
        self._encodings = {each.encode() for text in texts for each in (text, _escaped(text))}
        self._automaton = Automaton()
        # A short name counts only in quotation marks, which is how errors give it.
        short = [f"{mark}{name}{mark}" for name in names if len(name) < _MIN_LENGTH for mark in "'\""]
        for start in {_escaped(text[:_PREFIX_LENGTH]) for text in (*texts, *short)}:
            self._automaton.add_word(start, start)
        self._automaton.make_automaton()

    def _prefixes_in(self, stored: str) -> set[str]:
        return {start for _, start in self._automaton.iter(stored)} if len(self._automaton) else set()

    def quoted_by(self, text: str) -> bool:
        return bool(self._prefixes_in(_escaped(text)))

    def in_log(self, log: Log, ids: Collection[str]) -> tuple[dict[int, int], list[str]]:
        """Find quotes of cases `ids`. Return {position: operation} of messages to erase, and where quotes remain.

        A message, such as a run's error, is kept if another case or a setting has the quoted text too.
        """
        shared: set[str] = set()
        messages: list[tuple[EventText, set[str]]] = []
        places: dict[str, dict[str, None]] = {"case": {}, "run": {}, "suite": {}}
        for event in erasing.other_texts(log, ids):
            if not (starts := self._prefixes_in(event.text)):
                continue
            if event.type in QUOTING_TYPES:
                messages.append((event, starts))
            elif event.run or issubclass(EVENT_TYPES[event.type], RunEvent):
                places["run"][event.run or event.stream] = None
            else:
                shared |= starts
                places["case" if issubclass(EVENT_TYPES[event.type], CaseEvent) else "suite"][event.stream] = None
        to_erase, kept = {}, set[int]()
        for event, starts in messages:
            # Without an error, `RunOutputTried` holds only the output's destination, which is kept.
            if starts - shared and (event.type != "RunOutputTried" or '"error":' in event.text):
                to_erase[event.position] = event.operation
            else:
                kept.add(event.operation)
        return to_erase, list(_in_words(log, places, sorted(kept)))

    def in_file(self, data: mmap.mmap) -> list[bytes]:
        return [text for text in self._encodings if data.find(text) >= 0]


def _in_words(log: Log, places: dict[str, dict[str, None]], operations: list[int]) -> Iterator[str]:
    if ids := list(places["case"]):
        names = [cases.last_known(log, id) for id in ids[:5]]
        yield f"{counted(len(ids), 'other case')}, now or earlier: {listed([*names, *ids[len(names) :]])}"
    if numbers := sorted(run.started.number for id in places["run"] if (run := runs.by_id(log, id))):
        yield f"other cases' trials, or the tags, of {runs_in_words(numbers)}"
    if places["suite"]:
        yield f"the settings, now or earlier, of {listed([repr(suites.name_of(log, id)) for id in places['suite']])}"
    if operations:
        yield f"what was said of {operations_in_words(operations)}"
