"""Warns of a column that nothing reads, but which was probably meant to be one that a target or an evaluator reads."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import islice

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.scoring.evaluators.references import letters
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Case, Evaluator, Suite, Target, settings_of
from evaltrail.domain.suite.paths import Path, Scope, columns_in, parse_path
from evaltrail.domain.text.jsontext import canonical
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases

_SAMPLED_CASES = 250
"""How many of the suite's first cases are looked at. Every summary of a run does so, so it can't read them all."""
_SIMILARITY = 0.75


def unread_column_warnings(log: Log, suite: Suite, run: RunStarted) -> Iterator[str]:
    @cache
    def sample() -> list[Case]:
        return list(islice(cases.every(log, suite.id, run.position), _SAMPLED_CASES))

    def read_by_check(column: str) -> bool:
        implied = columns_in(canonical(run.check_reads))
        return bool(suite.check_groups) and (
            column in implied or cases.has_checks(log, suite.id, run.position, [column])
        )

    readers = [(part, _columns_read(part, run)) for part in _readers(suite)]
    all_read = set().union(*(ids for _, ids in readers))
    unread = [column for column in suite.columns if column.id not in all_read]
    for column in (column for column in suite.columns if column.id in all_read):
        part = next(part for part, ids in readers if column.id in ids)
        for other in unread:
            alike = _spelled_alike(column.name, other.name) or _fits_input(part, column.id, other.name)
            if alike and _is_filled_instead(other.id, column.id, sample()) and not read_by_check(other.id):
                yield (
                    f"{type(part).__name__} {part.name!r} reads the column {column.name!r}, but nothing reads the "
                    f"similar column {other.name!r}. If they are meant to be one, always name it {column.name!r}."
                )
    for evaluator in suite.evaluators:
        yield from _unread_keys(suite, evaluator, sample)


def _readers(suite: Suite) -> list[Target | Evaluator]:
    return [*suite.targets, *suite.evaluators]


def _columns_read(part: Target | Evaluator, run: RunStarted) -> set[str]:
    """Return the ids of the columns that a part's settings name, or that its function's parameters read."""
    implied = [(run.reads or {}).get(part.id), *(each.get(part.id) for each in (run.evaluator_reads or {}).values())]
    return columns_in(canonical([settings_of(part), implied]))


def _spelled_alike(name: str, other: str) -> bool:
    """True if one name could be a misspelling of the other. Numbered names, such as `step1` and `step2`, are not."""
    first, second = letters(name), letters(other)
    if abs(len(first) - len(second)) > 2 or re.findall(r"\d+", first) != re.findall(r"\d+", second):
        return False
    return SequenceMatcher(None, first[:100], second[:100]).ratio() >= _SIMILARITY


def _fits_input(part: Target | Evaluator, column: str, other_name: str) -> bool:
    """True if the part reads `column` for an optional input, and `other_name` is a usual name for that input."""
    if not isinstance(part, Evaluator):
        return False
    likely = stored_evaluator_kind(part.kind).likely_columns
    return any(column in columns_in(part.inputs.get(name, "")) and fits(other_name) for name, fits in likely.items())


def _is_filled_instead(unread: str, read: str, sample: Sequence[Case]) -> bool:
    """True if the unread column may stand in for the read one: no case fills both, and some case may fill only it."""
    filled = [(_is_filled(case, unread), _is_filled(case, read)) for case in sample]
    if (True, True) in filled:
        return False
    return (True, False) in filled or len(sample) == _SAMPLED_CASES


def _is_filled(case: Case, column: str) -> bool:
    return case.values.get(column) not in (None, "", [])


def _unread_keys(suite: Suite, evaluator: Evaluator, sample: Callable[[], list[Case]]) -> Iterator[str]:
    """Warn if `when` reads a key inside a column, and a case that lacks the key has a similar one."""
    if not evaluator.when or not (when := parse_path(evaluator.when)).column or not when.steps:
        return
    columns, key = suite.columns_by_id(), when.steps[-1]
    read = canonical([settings_of(part) for part in _readers(suite)])
    for case in sample():
        try:
            holder = Path("case", when.column, when.steps[:-1]).read(Scope(columns, case.values))
        except Missing:
            continue
        for other in holder if isinstance(holder, dict) and key not in holder else ():
            path = Path("case", when.column, (*when.steps[:-1], other))
            if _spelled_alike(key, other) and canonical(str(path)) not in read + canonical(case.checks):
                yield (
                    f"Evaluator {evaluator.name!r} applies only to cases with {when.display(columns)}, but the case "
                    f"{case.name!r} has {path.display(columns)}, which nothing reads."
                )
                return
