"""Works out what a suite file changes in its suite, which CLI or TUI edits are kept, and where the two conflict."""

from collections.abc import Mapping, Sequence

from evaltrail.domain.commands.suite_commands import check_not_archived
from evaltrail.domain.errors import Conflict, within
from evaltrail.domain.suite.diff import Place, as_compared
from evaltrail.domain.suite.merge import Clash, Merge
from evaltrail.domain.suite.model import Column, Suite
from evaltrail.domain.text.wording import counted, listed
from evaltrail.engine.editing.drafts import place_in_words, value_in_words
from evaltrail.engine.editing.normalizing import ValueNormalizer
from evaltrail.engine.editing.source_settings import unbound_source
from evaltrail.engine.project.project import Project
from evaltrail.engine.sources.loading import Loader
from evaltrail.engine.suitefile.document import Document
from evaltrail.engine.suitefile.inline_cases import CaseMerge, listed_cases, normalize_cases, undeclared_types
from evaltrail.engine.suitefile.python_data import DataDocument
from evaltrail.engine.suitefile.settings import merge_settings
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import suites

_MAX_SHOWN = 10


class FileChanges:
    """The merge of a suite file into its suite. `__init__` merges the settings, and `merge_cases` the cases."""

    def __init__(self, project: Project, document: Document, load: Loader, *, force: bool) -> None:
        self.document = document
        self.stored = find_suite(project.log, document.head.name)
        self._force, self._root = force, project.root
        with document.locate_errors():
            if self.stored:
                check_not_archived(self.stored)
            inferred = infer_column_types(document, load, self.stored)
            self._settings = merge_settings(project.root, document, inferred, self.stored)
        self.suite = self._settings.suite
        self.warnings = self._settings.warnings
        if self._settings.merge.clashes and not force:
            self.merge_cases(project.log, self.suite)  # raises Conflict, listing the cases' clashes too

    def merge_cases(self, log: Log, suite: Suite) -> CaseMerge:
        """Merge the file's cases with the suite's. Unless forced, raise Conflict if edits in the two clash."""
        merge = Merge([*self._settings.merge.clashes], [*self._settings.merge.kept])
        normalizer = ValueNormalizer(log, suite, self._root, self.document.folder, before=self.stored)
        with self.document.locate_errors():
            listed_in_file = listed_cases(self.document, self._settings.from_file, suite)
            file_cases = normalize_cases(log, suite, listed_in_file, normalizer)
        self.warnings += dict.fromkeys(self.document.warnings)
        if isinstance(self.document, DataDocument):
            file_cases += list(self.document.kept_cases(log, suite, file_cases))
        merged = CaseMerge(log, suite, file_cases, merge, normalizer, first=not (self.stored and self.stored.base))
        names = self._names(suite) | merged.names
        if merge.clashes and not self._force:
            raise _conflict(self.document, merge.clashes, names)
        if merge.clashes:
            overruled = [clash.place for clash in merge.clashes]
            winner = "The file" if self.document.path else self.document.shown
            self.warnings.append(f"{winner} overruled {_describe_places(overruled, names)}.")
        columns = suite.columns_by_id()
        kept = [place for place in merge.kept if place[2:3] != ("values",) or place[-1] in columns]
        added = [f"{counted(merged.unlisted, 'case')} that it doesn't list"] if merged.unlisted else []
        if kept_phrases := [*([_describe_places(kept, names)] if kept else []), *added]:
            self.warnings.append(f"Kept what was changed outside {self.document.shown}: {'; '.join(kept_phrases)}.")
        return merged

    def _names(self, suite: Suite) -> dict[str, str]:
        stored = self.stored or suite
        before = Suite.from_settings(suite.id, stored.base).names() if stored.base else {}
        return before | self._settings.from_file.names() | stored.names() | suite.names()


def find_suite(log: Log, name: str) -> Suite | None:
    """Find the suite that a file with this `name` belongs to, even if the suite has been renamed since."""
    renamed = (suite for suite in suites.every(log) if suite.base and suite.base["name"] == name and not suite.archived)
    return suites.by_name(log, name) or next(renamed, None)


def infer_column_types(document: Document, load: Loader, stored: Suite | None) -> dict[str, str]:
    inferred = document.column_types(stored) if isinstance(document, DataDocument) else undeclared_types(document)
    declared = [Column(spec.name, **spec.model_dump()) for spec in document.parts["columns"]]
    for spec in document.parts["sources"]:
        known = [*declared, *(Column(name, name) for name in inferred)]
        about = f"Source {spec.name!r}", f"sources.{spec.name}"
        with within(*about):
            source = unbound_source(spec)
        loaded = load(source, [*(stored.columns if stored else ()), *declared], spec.columns)
        with within(*about):
            types = loaded.column_types(spec.columns) if spec.columns else loaded.missing_columns(known)
        inferred |= {name: type for name, type in types.items() if all(name != each.name for each in known)}
    return inferred


def _describe_places(places: Sequence[Place], names: Mapping[str, str]) -> str:
    return listed([place_in_words(place, names) for place in places], _MAX_SHOWN)


def _conflict(document: Document, clashes: Sequence[Clash], names: Mapping[str, str]) -> Conflict:
    file, side = document.shown, "file" if document.path else "code"
    lines = [f"Since {file} was last applied, it and the suite have both changed {counted(len(clashes), 'thing')}:"]
    for clash in clashes[:_MAX_SHOWN]:
        lines.append(f"  {place_in_words(clash.place, names)}")
        lines.append(f"    suite: {value_in_words(as_compared(clash.ours, clash.theirs), names)}")
        lines.append(f"    {side}:  {value_in_words(as_compared(clash.theirs, clash.ours), names)}")
    if len(clashes) > _MAX_SHOWN:
        lines.append(f"  and {len(clashes) - _MAX_SHOWN} more")
    if isinstance(document, DataDocument):
        return Conflict("\n".join(lines), document.force_hint)
    hint = "Make them agree, or let the file win with `evaltrail apply --force`."
    return Conflict("\n".join(lines), hint, tui_hint="Make them agree, or tick “let the file win”.")
