"""Implements `redact-text`, which permanently erases one text, such as a key, from all files under `.evaltrail/`."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

from evaltrail.domain.errors import Refused
from evaltrail.domain.history.erased_text import erased_text_name
from evaltrail.domain.text.jsontext import Json, dumps, valid_text
from evaltrail.domain.text.secrets import SHORTEST_SECRET, escaped_pattern, marker
from evaltrail.domain.text.wording import counted, listed, runs_in_words
from evaltrail.engine.editing.editor import Editor
from evaltrail.engine.erasure.other_files import blank_files, still_in_databases
from evaltrail.engine.erasure.text_replacing import TextReplacer
from evaltrail.engine.erasure.vacuum import vacuum_log
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_locks import is_judging, is_running
from evaltrail.eventstore import operation_kinds, rewriting, vacuum
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, operations, prunings, runs, suites

_OUT_OF_REACH = "suite files, source files and their history in git; exports, outputs, backups and bundles already made"


@dataclass(frozen=True)
class TextRedaction:
    operation: int | None
    """The number of the operation that erased the text, or None in a dry run or if no event had it."""
    marker: str
    """What stands in the text's place, such as `[$ERASED_12]`."""
    events: int
    settings: list[str]
    """Descriptions of the targets, evaluators, checks, connections and sources whose current settings had the text."""
    files: list[str]
    """The files under `.evaltrail/`, beside the log, that are overwritten or deleted."""
    unfinished: str | None = None
    """A message that says why the text is still in the files under `.evaltrail/`, or None if it is all gone."""

    def as_json(self) -> Json:
        return asdict(self)

    def sentences(self) -> Iterator[str]:
        what = f"the text with {self.marker} in {counted(self.events, 'event')}"
        if not self.events:
            yield "No event in the log has the text."
        elif self.operation:
            yield f"Replaced {what} (operation {self.operation})."
        else:
            yield f"Would replace {what}."
        if self.settings:
            yield f"Edit these before their next run, since they need the text: {listed(self.settings)}."
        if self.files:
            yield f"With it: the text in {listed(self.files)}."
        yield f"Out of reach: {_OUT_OF_REACH}. If the text is a key, revoke it."


def redact_text(project: Project, text: str, *, message: str | None, dry_run: bool) -> TextRedaction:
    if len(text := valid_text(text).strip()) < SHORTEST_SECRET:
        hint = "A shorter one occurs everywhere by chance."
        raise Refused(f"The text must have at least {SHORTEST_SECRET} characters.", hint, field="text")
    actor, dry_run = project.actor, dry_run or not project.file.exists()
    with project.writing(dry_run=dry_run, finish_vacuum=False) as log:
        _refuse_during_runs(project, log)
        name = erased_text_name(operations.latest(log) + 1)
        replacer = TextReplacer(text, name)
        if replacer.is_in(valid_text(message or "")):
            raise Refused("The message quotes the text, and would stay in the history.", "Say why in other words.")
        editor, settings = Editor(log, operation_kinds.REDACT_TEXT, actor, message), list(_settings_with(log, replacer))
        events = _rewrite(editor, replacer, dry_run=dry_run)
        in_bytes = re.compile(escaped_pattern(text).encode())
        blanked, left = blank_files(project.file, in_bytes.findall, write=not dry_run)
        # Even if no event has the text, a write that was rolled back may have left it in the log's files.
        vacuum.mark_pending(log.db)
    files = [str(file.relative_to(project.root)) for file in blanked]
    done = TextRedaction(editor.operation, marker(name), events, settings, files, still_in_databases(project, left))
    return done if dry_run else replace(done, unfinished=vacuum_log(project) or done.unfinished)


def _refuse_during_runs(project: Project, log: Log) -> None:
    if live := sorted(runs.existing(log, id).started.number for id in prunings.run_ids(log) if is_running(project, id)):
        message = f"The text can't be erased during {runs_in_words(live)}, which could store it again."
        raise Refused(message, "Wait for the end, or use `evaltrail run stop`.")
    if is_judging(project):
        message = "The text can't be erased during `run prefer`, which could store it again."
        raise Refused(message, "Wait for its end, or interrupt it.")


def _settings_with(log: Log, replacer: TextReplacer) -> Iterator[str]:
    for suite in suites.every(log):
        for section in ("sources", "connections", "targets", "evaluators"):
            for part in getattr(suite, section):
                if replacer.is_in(dumps(vars(part) | {"name": ""})):
                    yield replacer.replace(f"the {section.removesuffix('s')} {part.name!r} of {suite.name}")
        if replacer.is_in(dumps(suite.judge)):
            yield replacer.replace(f"the default judge of {suite.name}")
        for case in cases.with_checks(log, suite.id):
            if replacer.is_in(dumps(case.checks)):
                yield replacer.replace(f"the checks of the case {case.name!r} of {suite.name}")


def _rewrite(editor: Editor, replacer: TextReplacer, *, dry_run: bool) -> int:
    """Replace the text in every event, and return how many had it."""
    log, stream, count = editor.log, new_id(), 0
    for page in rewriting.pages(log):
        changed = {event.position: parts for event in page if (parts := replacer.changed_parts(event))}
        count += len(changed)
        if changed and not dry_run:
            new = [(position, part, text) for position, parts in changed.items() for part, text in parts.items()]
            editor.append([rewriting.replace_parts(log, stream, new)])
    if editor.operation:
        log.rebuild()  # The projections hold copies of names and settings.
    return count
