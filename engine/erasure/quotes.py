"""Where else the text of some cases stands: in other events, and in other files of the project's own folder."""

import mmap
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ahocorasick import Automaton

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.domain.text.wording import counted, listed, runs_in_words
from evaltrail.eventstore import erasing
from evaltrail.eventstore.erasing import Said
from evaltrail.eventstore.erasure_records import QUOTING_TYPES
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, runs, suites

SHORTEST = 8
"""A shorter text, such as `yes`, turns up everywhere by chance."""
_COMPARED = 40
"""Messages cut what they quote."""
_SQLITE = b"SQLite format 3\0"


def texts_in(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        yield from texts_in([each for key, each in value.items() if key != "format" or "$text" not in value])
    elif isinstance(value, list):
        for each in value:
            yield from texts_in(each)
    elif len(text := str(value).strip()) >= SHORTEST:
        yield text


def _escaped(text: str) -> str:
    return dumps(text)[1:-1]


@dataclass
class Found:
    own: dict[int, int] = field(default_factory=dict)
    """The positions of messages, reasons and errors that go with the cases, each with its operation."""
    others: list[str] = field(default_factory=list)
    """The places that stay, in words."""


class Quotes:
    def __init__(self, texts: Collection[str], names: Iterable[str]) -> None:
        self._texts = texts
        self._automaton = Automaton()
        # A short name counts only in quotation marks, which is how errors give it.
        short = [f"{mark}{name}{mark}" for name in names if len(name) < SHORTEST for mark in "'\""]
        for start in {_escaped(text[:_COMPARED]) for text in (*texts, *short)}:
            self._automaton.add_word(start, start)
        self._automaton.make_automaton()

    def _in(self, stored: str) -> set[str]:
        return {start for _, start in self._automaton.iter(stored)} if len(self._automaton) else set()

    def quoted_by(self, text: str) -> bool:
        return bool(self._in(_escaped(text)))

    def in_log(self, log: Log, ids: Collection[str]) -> Found:
        """One pass over the log. A text that another case or a setting has too is not these cases' own."""
        shared: set[str] = set()
        messages: list[tuple[Said, set[str]]] = []
        places: dict[str, dict[str, None]] = {"case": {}, "run": {}, "suite": {}}
        for said in erasing.all_else(log, ids):
            if not (starts := self._in(said.text)):
                continue
            if said.type in QUOTING_TYPES:
                messages.append((said, starts))
            elif said.run or said.type.startswith("Run"):
                places["run"][said.run or said.stream] = None
            else:
                shared |= starts
                places["case" if said.type.startswith("Case") else "suite"][said.stream] = None
        found, kept = Found(), set[int]()
        for said, starts in messages:
            # An output's attempt without an error holds only the output's place.
            if starts - shared and (said.type != "RunOutputTried" or '"error":' in said.text):
                found.own[said.position] = said.operation
            else:
                kept.add(said.operation)
        found.others = list(_in_words(log, places, sorted(kept)))
        return found

    def blank_files(self, log: Path, *, write: bool) -> tuple[list[Path], list[Path]]:
        """Overwrites the texts in the other files around the log. Returns those, and the databases that hold one.

        A database is left whole: blanking would damage it, and still miss text that is split over pages.
        """
        blanked, left = list[Path](), list[Path]()
        own = {Path(f"{log}{ending}") for ending in ("", "-wal", "-shm")}
        spellings = {each.encode() for text in self._texts for each in (text, _escaped(text))}
        for file in sorted(set(log.parent.rglob("*")) - own):
            try:
                if file.is_symlink() or not file.is_file() or not file.stat().st_size:
                    continue
                with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as held:
                    present = [text for text in spellings if held.find(text) >= 0]
                    whole = held[: len(_SQLITE)] == _SQLITE
                if present:
                    (left if whole else blanked).append(file)
                if present and write and not whole:
                    _blank(file, present)
            except OSError as error:
                raise Refused(f"{file} can't be cleaned: {error.strerror}.", "Delete it, or move it away.") from None
        return blanked, left


def _blank(file: Path, texts: list[bytes]) -> None:
    with file.open("r+b") as opened, mmap.mmap(opened.fileno(), 0) as held:
        for text in sorted(texts, key=len, reverse=True):
            at = -1
            while (at := held.find(text, at + 1)) >= 0:
                held[at : at + len(text)] = b"*" * len(text)
        held.flush()


def _in_words(log: Log, places: dict[str, dict[str, None]], operations: list[int]) -> Iterator[str]:
    if ids := list(places["case"]):
        names = [cases.last_known(log, id) for id in ids[:5]]
        yield f"{counted(len(ids), 'other case')}, now or earlier: {listed([*names, *ids[len(names) :]])}"
    if numbers := sorted(run.started.number for id in places["run"] if (run := runs.by_id(log, id))):
        yield f"other cases' trials, or the tags, of {runs_in_words(numbers)}"
    if places["suite"]:
        yield f"the settings, now or earlier, of {listed([repr(suites.name_of(log, id)) for id in places['suite']])}"
    if operations:
        yield f"what was said of operation{'s' * (len(operations) > 1)} {listed(operations)}"
