"""Warnings that a run's results probably don't measure what was meant.

They are worked out when the run is read, from its totals and a few of its cases and outputs. So they take the same time
for a run of any size, and never repeat text that has been erased.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cache, partial
from itertools import islice

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.runs import RunStarted, TrialExecuted
from evaltrail.domain.results.tally import Tally
from evaltrail.domain.scoring.checks import check_evaluators
from evaltrail.domain.scoring.evaluators.python import Python
from evaltrail.domain.scoring.settings import Settings
from evaltrail.domain.suite.checks import group_of
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Evaluator, Suite, Target
from evaltrail.domain.suite.paths import Path, Scope, json_in, parse_path
from evaltrail.domain.text.secrets import marker
from evaltrail.domain.text.thoughts import mentions_thought_tag, split_thought
from evaltrail.domain.text.wording import listed
from evaltrail.domain.values.typed import Value, decode
from evaltrail.engine.calls.targets.pytest_tests import Pytest
from evaltrail.engine.results.unread_columns import unread_column_warnings
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import cases, trials
from evaltrail.eventstore.queries.trials import TrialSelection

_SAMPLED_OUTPUTS = 10
_PATHS_PER_OUTPUT = 200
_PATHS_SHOWN = 8
_LONGEST_PATH_SHOWN = 100
_NONE_SKIPS = "None skips a case, so return False to fail it."


def run_warnings(log: Log, suite: Suite, run: RunStarted, tallies: Mapping[str, Tally], *, complete: bool) -> list[str]:
    """Return the warnings about a run that has ended. `tallies` has each target's totals, by its id."""
    warnings = list(unread_column_warnings(log, suite, run))
    targets = [target for target in suite.targets if target.id in tallies]
    for evaluator in suite.evaluators:
        scored = [target for target in targets if evaluator.scores(target.id)]
        skipping = [each.name for each in scored if _always(tallies[each.id], evaluator, "skipped")]
        if complete and skipping and (evaluator.when or evaluator.kind == Python.kind):
            where = "" if len(skipping) == len(scored) else f" of {listed([*map(repr, skipping)])}"
            when = evaluator.when and f"`when`, {parse_path(evaluator.when).display(suite.columns_by_id())},"
            why = _why_skipped(when, is_function=evaluator.kind == Python.kind)
            warnings.append(f"Evaluator {evaluator.name!r} skipped every case{where}, so it checked nothing. {why}")
        for target in scored:
            if _always(tallies[target.id], evaluator, "skipped", "unusable", "error"):
                paths = _output_paths(evaluator, target, skipped_all=target.name in skipping)
                warnings += _absent_paths(log, run, target, f"Evaluator {evaluator.name!r}", paths)
    for target in targets:
        records = trials.page(log, TrialSelection(run, target.id), 0, _SAMPLED_OUTPUTS)
        executions = [record.executed for record in records]
        checks = cache(partial(_checks_of, log, suite, run, executions))
        warnings += _unscored_checks(log, suite, run, target, tallies[target.id], checks, complete=complete)
        warnings += _scored_thoughts(executions, target, suite.evaluators, checks)
        warnings += _masked_for_judges(
            [record.executed for record in records if record.scored and record.scored.judges], target
        )
    return list(dict.fromkeys(warnings))


def _why_skipped(when: str | None, *, is_function: bool) -> str:
    """Say why an evaluator always skipped. `when` is the phrase that names its condition, if it has one."""
    if not when:
        return f"Its function always returned None. {_NONE_SKIPS}"
    unmet = f"Its {when} was always missing, empty or false"
    return f"{unmet}, or its function returned None. {_NONE_SKIPS}" if is_function else f"{unmet}."


def _checks_of(log: Log, suite: Suite, run: RunStarted, executions: Sequence[TrialExecuted]) -> list[Evaluator]:
    """Return the checks of these executions' cases, each under the id and name of its group."""
    if not suite.check_groups:
        return []
    found, names = cases.by_ids(log, suite.id, {each.case for each in executions}, run.position), suite.names()
    checks = (check for case in found.values() for check in check_evaluators(suite, case.checks))
    return [replace(check, id=group_of(check.id), name=names[group_of(check.id)]) for check in checks]


def _unscored_checks(
    log: Log,
    suite: Suite,
    run: RunStarted,
    target: Target,
    tally: Tally,
    sampled: Callable[[], list[Evaluator]],
    *,
    complete: bool,
) -> Iterator[str]:
    """Warn of each group of checks that was always skipped, or that reads a path which the outputs lack."""
    for group in suite.check_groups:
        lapses = {lapse for lapse, count in tally.lapses.get(group.id, {}).items() if count}
        skipped_all = lapses == {"skipped"} and not tally.metrics.get(group.id)
        if skipped_all and complete:
            where = f" of {target.name!r}" if len(run.targets) > 1 else ""
            whens = [each.when for each in sampled() if each.id == group.id]
            is_function = any(use["kind"] == Python.kind for use in group.uses)
            # If no sampled case has the check, it may have a `when`.
            why = _why_skipped("`when`" if any(whens) or not (whens and is_function) else None, is_function=is_function)
            if target.kind == Pytest.kind and not any(whens):  # A test that pytest skips has all its checks skipped.
                why = "Its tests were skipped or ended early." + (f" {_NONE_SKIPS}" if is_function else "")
            yield f"The check {group.name!r} was skipped in every case{where} that has it, so it checked nothing. {why}"
        if skipped_all or lapses - {"skipped"}:
            own = (check for check in sampled() if check.id == group.id)
            paths = [path for check in own for path in _output_paths(check, target, skipped_all=skipped_all)]
            yield from _absent_paths(log, run, target, f"The check {group.name!r}", list(dict.fromkeys(paths)))


def _masked_for_judges(judged: Sequence[TrialExecuted], target: Target) -> Iterator[str]:
    if names := sorted({name for executed in judged for name in executed.masked or ()}):
        yield (
            f"Outputs of {target.name!r} hold the value of a secret, so the judges saw "
            f"{listed([*map(marker, names)])} in its place. That may have changed their scores."
        )


def _scored_thoughts(
    executions: Sequence[TrialExecuted],
    target: Target,
    evaluators: Sequence[Evaluator],
    checks: Callable[[], list[Evaluator]],
) -> Iterator[str]:
    """Warn if one of the target's first outputs begins with a thought, and evaluators read that as the answer."""
    if target.options.get("keep_thought"):
        return
    outputs = [executed.output for executed in executions]
    if not any(isinstance(output, str) and split_thought(output).thought for output in outputs):
        return
    scoring = (each for each in (*evaluators, *checks()) if each.scores(target.id))
    if names := list(dict.fromkeys(repr(each.name) for each in scoring if _reads_thought(each, target))):
        yield (
            f"Outputs of {target.name!r} begin with a model's thought, which counts as part of the answer for "
            f"{listed(names)}. To score only what follows it, set `extract` to `(?s).+` for the output's parameter."
        )


def _reads_thought(evaluator: Evaluator, target: Target) -> bool:
    """True if the evaluator reads the whole output, and its options don't show that it expects a thought."""
    try:
        settings = Settings.of(evaluator, target.id, {}, allow_unknown_kind=True)
    except Refused:
        return False
    if evaluator.transform or evaluator.kind == "last_number" or mentions_thought_tag(str(settings.options)):
        return False
    reads = (path for name, path in settings.reads.items() if name not in evaluator.extract)
    return any(path.root == "output" and not path.steps for path in reads)


def _always(tally: Tally, evaluator: Evaluator, *lapses: str) -> bool:
    """True if the target gave outputs, and the evaluator had one of these lapses in every case with an output."""
    counts = tally.lapses.get(evaluator.id, {})
    return 0 < sum(counts.get(lapse, 0) for lapse in lapses) == sum(tally.outcomes.values()) - tally.target_errors


def _absent_paths(log: Log, run: RunStarted, target: Target, reader: str, paths: Sequence[Path]) -> Iterator[str]:
    """Warn of each of the paths that `reader` reads, and that none of the target's first outputs has."""
    if not paths:
        return
    records = trials.page(log, TrialSelection(run, target.id, ("failed", "passed", "unscored")), 0, _SAMPLED_OUTPUTS)
    # Only an erased execution has no digest of its inputs.
    outputs = [decode(record.executed.output) for record in records if record.executed.inputs_digest]
    which = "no output" if len(records) < _SAMPLED_OUTPUTS else f"none of the first {len(records)} outputs"
    for path in paths if outputs else ():
        if not any(_has(output, path) for output in outputs):
            absent = f"{reader} reads {path}, which {which} of {target.name!r} has."
            yield f"{absent} {_describe_paths(outputs, path)}"


def _output_paths(evaluator: Evaluator, target: Target, *, skipped_all: bool) -> list[Path]:
    """Return the paths into the output that the evaluator read: its `when` if it skipped all, or else its inputs."""
    paths = [parse_path(evaluator.when)] if skipped_all and evaluator.when else []
    if not skipped_all:
        with suppress(Refused):  # An imported run's settings may not suit the kinds that are installed here.
            paths += Settings.of(evaluator, target.id, {}, allow_unknown_kind=True).reads.values()
    if target.messages and any(path.root == "trace" and path.steps[:1] == ("messages",) for path in paths):
        paths.append(parse_path(target.messages))
    return [path for path in paths if path.root == "output" and path.steps]


def _has(output: Value, path: Path) -> bool:
    try:
        path.read(Scope({}, {}, output))
    except Missing:
        return False
    return True


def _describe_paths(outputs: Sequence[Value], wanted: Path) -> str:
    """Return a sentence that lists the paths in the outputs, starting with those most like `wanted`."""
    found = {steps for output in outputs for steps in islice(_steps_in(output), _PATHS_PER_OUTPUT)}
    paths = sorted(text for steps in found if len(text := str(Path("output", None, steps))) <= _LONGEST_PATH_SHOWN)
    if not paths:
        return "The outputs have nothing inside them, so read `output` itself."
    paths.sort(key=lambda text: -SequenceMatcher(None, text, str(wanted)).ratio())
    return f"The outputs have {listed(paths, _PATHS_SHOWN)}."


def _steps_in(output: Value) -> Iterator[tuple[str, ...]]:
    """Yield the steps of each path into a value, shortest first. A list is represented by its first item."""
    queue: list[tuple[tuple[str, ...], Value]] = [((), output)]
    for steps, value in queue:
        if isinstance(value, str):
            with suppress(ValueError):
                value = json_in(value)
        if isinstance(value, list) and value:
            value = {"0": value[0]}
        for step, item in value.items() if isinstance(value, dict) else ():
            queue.append(((*steps, step), item))
            yield (*steps, step)
