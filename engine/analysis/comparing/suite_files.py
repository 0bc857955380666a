"""Lists the files that a run's suite names, as paths from the project's root."""

from collections.abc import Iterator

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.scoring.kinds import is_file
from evaltrail.domain.suite.file_parts import file_path
from evaltrail.domain.suite.model import Evaluator, Target
from evaltrail.domain.suite.table_files import source_files, table_file
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.analysis.comparing.sides import Side
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases


def files_of_test(log: Log, side: Side) -> Iterator[str]:
    """Yield the data files that a suite names in its sources, its output, its evaluators' options and its cases."""
    suite, run = side.suite, side.run
    yield from (file for source in suite.sources for file in source_files(source))
    yield from filter(None, [table_file(suite.output or {})])
    for evaluator in suite.evaluators:
        for options in (evaluator.options, *(each.get("options", {}) for each in evaluator.per_target.values())):
            yield from _named_files(list(options.values()))
    if columns := [column.id for column in suite.columns if "file" in column.type]:
        for case in cases.every(log, suite.id, run.position):
            yield from _named_files([case.values.get(id) for id in columns])


def code_files(run: RunStarted, part: Target | Evaluator) -> list[str]:
    """Return the files of a target's or an evaluator's code. If the run recorded none, infer them from the settings."""
    if recorded := ((run.target_files if isinstance(part, Target) else run.evaluator_files) or {}).get(part.id):
        return recorded
    if isinstance(function := part.options.get("function"), str):
        module = function.rpartition(":")[0]
        stem = module.replace(".", "/")
        return [module] if module.endswith(".py") else [f"{stem}.py", f"{stem}/__init__.py"]
    arguments = part.options.get("argv")
    return [each for each in arguments if isinstance(each, str)] if isinstance(arguments, list) else []


def _named_files(value: Json) -> Iterator[str]:
    if is_file(value):
        yield file_path(str(value["$file"]))
    elif isinstance(value, list):
        yield from (file for item in value for file in _named_files(item))
