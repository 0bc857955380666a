"""Compares a suite with its file in both directions, by merging them as `apply` would but writing nothing."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from evaltrail.domain.events.cases import CaseAdded
from evaltrail.domain.history.edit_summary import summarize_edit
from evaltrail.domain.history.erased_text import loses_marker
from evaltrail.domain.suite.merge import Merge, same_case
from evaltrail.domain.suite.model import Case, Suite
from evaltrail.domain.text.jsontext import Json, same
from evaltrail.engine.editing.case_values import keep_equivalent_values
from evaltrail.engine.editing.normalizing import ValueNormalizer
from evaltrail.engine.project.project import Project
from evaltrail.engine.sources.loading import Loader
from evaltrail.engine.suitefile.changes import infer_column_types
from evaltrail.engine.suitefile.document import Document
from evaltrail.engine.suitefile.inline_cases import CaseMerge, listed_cases, normalize_cases
from evaltrail.engine.suitefile.settings import MergedSettings, merge_settings, without_texts


@dataclass(frozen=True)
class FileContent:
    """What a suite file says, under the ids that its parts and cases have in the suite."""

    document: Document
    settings: Suite
    cases: list[Case]
    """The file's cases in its order. One that matches a redacted case has an empty id."""


@dataclass(frozen=True)
class FileComparison:
    content: FileContent
    unapplied: str | None
    """A summary of what applying the file would change in the suite, apart from its sources' rows."""
    unsaved: str | None
    """A summary of the suite's edits that the file lacks."""
    conflicts: int
    replaces_erased: bool
    """True if applying the file would replace a marker of `redact-text`."""
    is_base: bool
    """True if the file says what it said when it was last applied or saved."""


def read_settings(project: Project, document: Document, load: Loader, suite: Suite) -> MergedSettings:
    with document.locate_errors():
        return merge_settings(project.root, document, infer_column_types(document, load, suite), suite)


def read_cases(project: Project, document: Document, from_file: Suite, suite: Suite) -> list[Case]:
    """Return the file's cases with empty ids, and with their values read as the columns of `suite` have them."""
    normalizer = ValueNormalizer(project.log, suite, project.root, document.folder)
    with document.locate_errors():
        return normalize_cases(project.log, suite, listed_cases(document, from_file, suite), normalizer)


def compare_file(project: Project, suite: Suite, document: Document, load: Loader) -> FileComparison:
    """Raises Refused if the file can't be applied."""
    log, settings = project.log, read_settings(project, document, load, suite)
    merged, merge = settings.suite, Merge([*settings.merge.clashes])
    listed = read_cases(project, document, settings.from_file, merged)
    normalizer = ValueNormalizer(log, merged, project.root, document.folder)
    cases = CaseMerge(log, merged, listed, merge, normalizer, first=False)

    ids = {item.number: item.id for item in cases.items if item.number is not None}
    listed = [replace(case, id=ids[index]) for index, case in enumerate(listed)]
    new = [listed[item.number] for item in cases.items if item.number is not None and not (item.ours or item.base)]
    redacted = {case.id for case in new} - {each.stream for each in log.without_redacted([*map(CaseAdded.of, new)])}
    items = [item for item in cases.items if item.id not in redacted]

    steps = [(item.ours and item.ours.settings(), item.merged) for item in items]
    steps = [step for step in steps if not same_case(*step)]
    to_save = count_cases(merged, ((item.theirs, item.merged) for item in items))
    to_save["added"] += cases.unlisted
    content = [replace(case, id="") if case.id in redacted else case for case in listed]
    return FileComparison(
        FileContent(document, settings.from_file, content),
        unapplied=summarize(suite, merged, count_cases(merged, steps)),
        unsaved=summarize(settings.from_file, merged, to_save),
        conflicts=len(merge.clashes),
        replaces_erased=any(
            loses_marker(*step) for step in [(without_texts(suite).settings(), merged.settings()), *steps]
        ),
        is_base=same(merged.base, suite.base) and all(same_case(item.base, item.theirs) for item in items),
    )


def count_cases(suite: Suite, pairs: Iterable[tuple[Json, Json]]) -> Counter[str]:
    """Count the added, edited and removed cases among pairs of `Case.settings()`, where None is no case."""
    return Counter(
        "edited" if before and after else "added" if after else "removed"
        for before, after in pairs
        if not reads_the_same(suite, before, after)
    )


def reads_the_same(suite: Suite, first: Json, second: Json) -> bool:
    """True if two states of a case differ at most in how values are spelled, or in the values of removed columns."""
    if (is_same := same_case(first, second)) or not (first and second):
        return is_same
    columns = suite.columns_by_id()
    ours, theirs = ({id: value for id, value in each["values"].items() if id in columns} for each in (first, second))
    return same_case(first | {"values": keep_equivalent_values(suite, ours, theirs)}, second | {"values": theirs})


def summarize(before: Suite, after: Suite, cases: Counter[str]) -> str | None:
    """Describe the step from one state of a suite to another, or return None if they are the same."""
    before, after = (replace(without_texts(each), base=None) for each in (before, after))
    if same(before.settings(), after.settings()) and not cases.total():
        return None
    return summarize_edit(before, after, cases["added"], cases["edited"], cases["removed"])
