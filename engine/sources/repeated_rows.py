"""Notices a table whose rows are repeated attempts at the same tasks, which makes a run's intervals too narrow.

Values alone can't tell four answers to one question from four questions on one document. So the fields' roles come from
the suite's targets and from the fields' names, and rows that differ in a field of unknown role are different tasks.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import mode
from typing import NamedTuple

from pydantic_core import to_json

from evaltrail.domain.suite.model import Suite, settings_of
from evaltrail.domain.suite.paths import columns_in
from evaltrail.domain.text.jsontext import canonical
from evaltrail.domain.text.wording import listed
from evaltrail.engine.calls.targets.recorded import Recorded
from evaltrail.engine.sources.loading import LoadedSource
from evaltrail.engine.sources.spool import Row

# Each pattern is matched against a field's name in the form that `_words` gives.
_COUNTER = re.compile(
    r"(n |num )?(trial|attempt|try|iteration|iter|rep|repeat|repetition|replicate|run|rollout|sample|seed|epoch)"
    r"( (id|index|idx|number|num|no|n))?"
)
_RESULT = re.compile(
    r"(?!(expected|gold|golden|reference|ideal|target|true|correct) )(.* )?"
    r"(output|response|reply|answer|completion|generation|prediction|actual|result|attempt|trajectory|traj"
    r"|transcript|reward|score|success|passed|pass|correct|solved|resolved|outcome|verdict|grade)s?( text)?"
    r"|(model|generated|predicted) .*(patch|code|solution|sql|summary|text)"
)
_BESIDE_RESULT = re.compile(
    r"(.* )?(messages|conversation|trace|spans|steps|turns|calls|info|metadata|error|status|latency|duration|seconds|ms"
    r"|time|timestamp|at|cost|usd|tokens|usage)|retriev(ed|al) .*"
)
_ROW_ID = re.compile(r"((row|record|trace|session|request|episode) )?(id|uuid|key|index|idx)|row|unnamed 0")
_TASK = re.compile(r"((user|task) )?(task|question|prompt|instruction|input|query|problem|goal|scenario|text)s?")
_TASK_ID = re.compile(r"(task|question|prompt|query|problem|scenario|instance|case|example|item) (id|index|idx|name)")

_TASKS_FOLLOWED = 500
_ROWS_KEPT = 20
"""Only the first tasks of a table are followed, and only the first rows of each are kept, which bounds the memory."""
_LEAST_REPEATED = 3
_NUMBERED = re.compile(r"\d+(\.0)?|\D{1,10}\d{1,4}")
_CATEGORY = re.compile(r"\D{0,30}")


class _Seen(NamedTuple):
    line: int
    counter: int
    rest: int
    """A hash of the row's fields of unknown role. `counter` is one of the fields that number the attempts."""


@dataclass
class _Task:
    rows: int = 0
    first: list[_Seen] = field(default_factory=list)


class RepeatedRows:
    """Is shown a table's rows, and then says if they look like attempts."""

    def __init__(self, loaded: LoadedSource, suite: Suite) -> None:
        self._loaded = loaded
        self._tasks: dict[int, _Task] = {}
        words = {name: _words(name) for name in loaded.types}
        outputs, inputs = _read_by_targets(loaded, suite)

        def named(pattern: re.Pattern[str]) -> list[str]:
            return [name for name in words if name not in inputs and pattern.fullmatch(words[name])]

        # A field named `sample` or `trial` may also hold the text that the question is about, or the attempt itself.
        first = loaded.rows.read_at(0).fields if loaded.lines else {}
        self._counters = [name for name in named(_COUNTER) if _NUMBERED.fullmatch(str(first.get(name)))]
        self._results = {*named(_RESULT), *outputs} - inputs - {*self._counters}
        known = {*self._counters, *self._results, *named(_ROW_ID)}
        if loaded.key in words and loaded.key not in inputs and not _TASK.fullmatch(words[loaded.key]):
            known.add(loaded.key)
        # Without a result beside them, fields such as `messages` are more likely to be what the target is given.
        known.update(named(_BESIDE_RESULT) if self._results or self._counters else ())
        rest = [name for name in words if name not in known]
        tasks = [name for name in rest if name in inputs or _TASK.fullmatch(words[name])]
        tasks = tasks or [name for name in rest if _TASK_ID.fullmatch(words[name])]
        # With nothing else to tell tasks by, an id that repeats does, or else the messages that a result answers.
        last = [name for word in ("id", "messages") for name in words if words[name] == word and name != loaded.key]
        self._fields = tasks or (rest if self._counters else []) or (last[:1] if self._results else [])
        """The fields that say which task a row is."""
        self._rest = [name for name in rest if name not in self._fields]
        self._may_be_category = not self._counters and [words[name] for name in tasks] in (["task"], ["scenario"])

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows if self._fields else ():
            if (task := self._tasks.get(key := _hash(row, self._fields))) is None:
                if len(self._tasks) == _TASKS_FOLLOWED or self._is_category(row):
                    continue
                task = self._tasks[key] = _Task()
            task.rows += 1
            if len(task.first) < _ROWS_KEPT:
                task.first.append(_Seen(row.line, _hash(row, self._counters), _hash(row, self._rest)))

    def _is_category(self, row: Row) -> bool:
        return self._may_be_category and bool(_CATEGORY.fullmatch(str(row.fields.get(self._fields[0]))))

    def warnings(self) -> list[str]:
        """Warn if at least half of the rows that were followed are attempts at a task that has several."""
        tasks = self._tasks.values()
        # Attempts are numbered anew for each task. A `sample_id` that runs through the table only names its rows.
        counters = [row.counter for task in tasks for row in task.first]
        numbered = 2 * len(set(counters)) <= len(counters)
        repeated = [(task, lines) for task in tasks if len(lines := _attempts(task.first, numbered)) > 1]
        if len(repeated) < _LEAST_REPEATED or 2 * sum(task.rows for task, _ in repeated) < sum(t.rows for t in tasks):
            return []
        usual = mode(task.rows * len(lines) // len(task.first) for task, lines in repeated)
        same = f"{self._loaded.unit}s {listed(repeated[0][1], 4)} have the same {listed([*map(repr, self._fields)], 3)}"
        advice = "Keep one row for each task, and run with"
        if self._results:
            advice = "Keep one row for each task with its attempts in a list, give that list to a `recorded` target "
            advice += "as `outputs`, and run with"
        return [
            f"{self._loaded.shown}: the rows look like repeated attempts at the same tasks ({same}). Each row counts "
            f"as a separate case, which makes intervals too narrow. {advice} {usual:,} iterations."
        ]


def _attempts(rows: Sequence[_Seen], numbered: bool) -> list[int]:
    """Return the lines of the largest set of attempts among rows with one task, or [] if most rows stand alone."""
    if numbered and len({row.counter for row in rows}) == len(rows):
        return [row.line for row in rows]
    alike = Counter(row.rest for row in rows)
    if 2 * len(alike) > len(rows):
        return []
    return [row.line for row in rows if row.rest == alike.most_common(1)[0][0]]


def _read_by_targets(loaded: LoadedSource, suite: Suite) -> tuple[set[str], set[str]]:
    """Return the fields that `recorded` targets take as outputs, and those that other targets name as inputs."""
    fields = {column.id: name for name, column in loaded.matched_fields(suite.columns)}
    outputs, inputs = set[str](), set[str]()
    for target in suite.targets:
        read = (fields[id] for id in columns_in(canonical(settings_of(target))) if id in fields)
        (outputs if target.kind == Recorded.kind else inputs).update(read)
    return outputs, inputs


def _words(name: str) -> str:
    """Return a name in lower case with spaces between its words, so `taskId` and `task_id` both give `task id`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _hash(row: Row, fields: Sequence[str]) -> int:
    return hash(to_json([row.fields.get(name) for name in fields]))
