"""Implements `redact`, which permanently erases the text of cases and their trials from the log and `.evaltrail/`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.events.cases import CaseBaseRecorded, CaseEvent, CaseRedacted, CaseRemoved, CaseRevised
from evaltrail.domain.history.redacted_cases import marks_of
from evaltrail.domain.scoring.checks import CALL_OPTIONS
from evaltrail.domain.scoring.code import Code
from evaltrail.domain.scoring.transforms import read_steps
from evaltrail.domain.suite.imported_ids import copy_id, is_copy, origin_id
from evaltrail.domain.text.jsontext import Json, valid_text
from evaltrail.domain.text.wording import counted, listed, operations_in_words
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.erasure.other_files import blank_files, still_in_databases
from evaltrail.engine.erasure.quotes import Quotes, texts_in
from evaltrail.engine.erasure.vacuum import vacuum_log
from evaltrail.engine.project.chunking import chunks
from evaltrail.engine.project.project import Project
from evaltrail.eventstore import erasing, operation_kinds
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, redactions, suites


@dataclass(frozen=True)
class Redaction:
    operation: int | None
    """The number of the operation that redacted the cases, or None in a dry run or if all were already redacted."""
    suite: str
    cases: int
    trials: int
    messages: list[int]
    """The numbers of the operations whose message, git commits or run error is erased along with the cases."""
    files: list[str]
    """The files under `.evaltrail/` that are overwritten or deleted to remove the redacted cases' text."""
    also_in: list[str]
    """Descriptions of other cases, runs, settings and messages that contain the redacted text and are not erased."""
    out_of_reach: list[str]
    unfinished: str | None = None
    """A message that says why redacted text is still in the files under `.evaltrail/`, or None if it is all gone."""

    def as_json(self) -> Json:
        return asdict(self)

    def sentences(self) -> Iterator[str]:
        what = f"the text of {counted(self.cases, 'case')} and {counted(self.trials, 'trial')}"
        if not self.cases:
            yield f"{self.suite}: already redacted."
        elif self.operation:
            yield f"{self.suite}: erased {what} (operation {self.operation})."
        else:
            yield f"{self.suite}: would erase {what}."
        if self.messages:
            yield f"With it: what was said of it in {operations_in_words(self.messages)}."
        if self.files:
            yield f"With it: its text in {listed(self.files)}."
        yield from (f"Some of the same text stays in {place}." for place in self.also_in)
        yield f"Out of reach: {'; '.join(self.out_of_reach)}."


def redact(project: Project, suite: str, names: Sequence[str], *, message: str | None, dry_run: bool) -> Redaction:
    actor = project.actor
    with project.writing(dry_run=dry_run, finish_vacuum=False) as log:
        chosen = _ChosenCases(log, valid_text(suite), [valid_text(name) for name in names])
        done = _redact(project, Editor(log, operation_kinds.REDACT, actor, message), chosen, message, dry_run=dry_run)
    return done if dry_run else replace(done, unfinished=vacuum_log(project) or done.unfinished)


class _ChosenCases:
    """Resolves case names to the cases to redact: the suite's own, and their copies in imported runs."""

    def __init__(self, log: Log, name: str, names: Sequence[str]) -> None:
        self._log, self.name = log, name
        self.suite = suites.by_name(log, name)
        self._local = [self.suite.id] if self.suite else []
        self._copies = redactions.imported_copies(log, name, self.suite.id if self.suite else None)
        if not self.suite and not self._copies:
            suites.named(log, name)
        origins = {origin_id(id) for each in dict.fromkeys(names) for id in self._ids_named(each)}
        owners = [copy.removesuffix(copy_id("", origin_id(copy))) for copy in self._copies]
        # The local cases come last, since an operation is filed under the suite of its last event.
        ids = [copy_id(run, id) for run in owners for id in sorted(origins)] + sorted(origins)
        self.histories = redactions.histories(log, ids)

    def _ids_named(self, name: str) -> list[str]:
        log = self._log
        own, copies = (redactions.ids_named(log, each, name) for each in (self._local, self._copies))
        # Skip a copy of a local case that no longer has this name, since the name now means another case.
        others = redactions.histories(log, {origin_id(id) for id in copies}) if own else {}
        if found := own + [id for id in copies if origin_id(id) not in others]:
            return found
        if any(redactions.was_redacted(log, id, name) for id in self._local + self._copies):
            return []
        # Redaction can't be undone, so a name must match in full.
        raise unknown("case", name, cases.names(log, (self._local + self._copies)[0]))

    def events(self, quotes: list[int]) -> Iterator[CaseEvent]:
        for id, history in self.histories.items():
            suite = history[0].suite
            changes = [event for event in history if not isinstance(event, CaseBaseRecorded)]
            if changes and not isinstance(changes[-1], CaseRemoved) and not is_copy(id):
                yield CaseRemoved(id, suite)
            marks = {mark for revision in _revisions(history) for mark in marks_of(suite, *revision)}
            source = next((event.source for event in reversed(changes) if isinstance(event, CaseRevised)), None)
            yield CaseRedacted(id, suite, sorted(marks), source, quotes or None)
            quotes = []  # only the first event lists the erased messages


def _revisions(history: list[CaseEvent]) -> Iterator[tuple[str | None, str | None, dict[str, Json] | None]]:
    for event in history:
        if isinstance(event, CaseRevised):
            yield event.name, event.key, event.values
        elif isinstance(event, CaseBaseRecorded) and event.base:
            yield event.base["name"], None, event.base["values"]


def _asked_by_checks(history: list[CaseEvent]) -> Iterator[Json]:
    """Yield the options of a case's checks that hold its own text, which those that choose a model don't."""
    for event in history:
        base = event.base if isinstance(event, CaseBaseRecorded) else None
        for check in (event.checks if isinstance(event, CaseRevised) else base and base.get("checks")) or ():
            options = check.get("options", {})
            yield from (value for name, value in options.items() if name not in (*CALL_OPTIONS, "params"))
            yield from (step.text for step in read_steps(check.get("transform")) if isinstance(step, Code))


def _redact(project: Project, editor: Editor, chosen: _ChosenCases, message: str | None, *, dry_run: bool) -> Redaction:
    log, ids, beyond = editor.log, list(chosen.histories), list(_out_of_reach(chosen))
    if not ids:
        return Redaction(None, chosen.name, cases=0, trials=0, messages=[], files=[], also_in=[], out_of_reach=beyond)
    revisions = [each for history in chosen.histories.values() for each in _revisions(history)]
    asked = [each for history in chosen.histories.values() for each in _asked_by_checks(history)]
    quotes = Quotes(set(texts_in([*map(list, revisions), *asked])), {name for name, _, _ in revisions if name})
    if message and quotes.quoted_by(valid_text(message)):
        raise Refused("The message quotes the case, and would stay in the history.", "Say why in other words.")
    quoting, also_in = quotes.in_log(log, ids)
    messages = quoting | redactions.only_about(log, ids)
    # The files come first: once the log has lost the text, nothing could find it in them.
    blanked, left = blank_files(project.file, quotes.in_file, write=not dry_run)
    if not dry_run:
        for chunk in chunks(chosen.events(sorted(messages))):
            editor.append(chunk)
        erasing.erase_cases(log, ids, messages)
    return Redaction(
        operation=editor.operation,
        suite=chosen.name,
        cases=len({origin_id(id) for id in ids}),
        trials=redactions.trial_count(log, ids),
        messages=sorted(set(messages.values())),
        files=[str(file.relative_to(project.root)) for file in blanked],
        also_in=also_in,
        out_of_reach=beyond,
        unfinished=still_in_databases(project, left),
    )


def _out_of_reach(chosen: _ChosenCases) -> Iterator[str]:
    yield "exports, outputs, backups and bundles that were already made"
    events = [event for history in chosen.histories.values() for event in history]
    revisions = [event for event in events if isinstance(event, CaseRevised)]
    used = {event.source for event in revisions}
    sources = [source for source in chosen.suite.sources if source.id in used] if chosen.suite else []
    for source in sources:
        place = source.options.get("path") or source.options.get("database") or "its database"
        yield f"the source {source.name!r} ({place})"
    if any(event.key and event.source not in {source.id for source in sources} for event in revisions):
        yield "the file that it came from"
    if any(isinstance(event, CaseBaseRecorded) for event in events) or any(event.is_base for event in revisions):
        yield "the suite file, and its history in git"
    yield "files that its values name, and what targets and judges were sent"
