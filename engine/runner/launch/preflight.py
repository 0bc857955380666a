"""The last checks before a run, which look at what targets and evaluators would read from the cases."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.suite.measures import beyond_attempts
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Case, Suite
from evaltrail.domain.suite.paths import Path, Scope, parse_path
from evaltrail.domain.text.wording import counted, listed
from evaltrail.domain.values.typed import quoted
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.recorded import Recorded, as_list
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries.cases import chosen


def check_mappings(suite: Suite, pipelines: Sequence[TargetPipeline], cases: Callable[[], Iterable[Case]]) -> None:
    _check_paths(suite, pipelines, cases())
    columns = suite.columns_by_id()
    for scorer in (opened.scorer for pipeline in pipelines for opened in pipeline.scorers):
        with within(f"Evaluator {scorer.evaluator.name!r}"):
            scorer.check_cases(lambda: ((f"case {quoted(case.name)}", Scope(columns, case.values)) for case in cases()))


def start_warnings(pipelines: Sequence[TargetPipeline], services: Services, concurrency: int) -> Iterator[str]:
    """Warn of functions and evaluators that would lack what they need, and of a concurrency that had to be lowered."""
    or_else = "or name its parameters. If it has a decorator, use `functools.wraps` there."
    for pipeline in pipelines:
        if pipeline.caller.hides_parameters and not pipeline.caller.reads:
            yield (
                f"Target {pipeline.target.name!r} gets nothing from the cases, because *args and **kwargs take no "
                f"column by name. Map its inputs, such as `question: case.question`, {or_else}"
            )
        for opened in pipeline.scorers:
            if opened.hides_parameters and all(path.root == "case" for path in opened.scorer.reads.values()):
                yield (
                    f"Evaluator {opened.scorer.evaluator.name!r} doesn't get the output, because *args and **kwargs "
                    f"take nothing by name. Map its inputs, such as `actual: output`, {or_else}"
                )
        yield from _missing_spans(pipeline)
    if services.concurrency < concurrency:
        yield (
            f"The concurrency is lowered from {concurrency} to {services.concurrency}, because the system allows too "
            "few open files. `ulimit -Hn` shows the limit."
        )


def _missing_spans(pipeline: TargetPipeline) -> Iterator[str]:
    """Warn if evaluators read the steps of a `recorded` target that wasn't told where they are."""
    target = pipeline.target
    if target.kind != Recorded.kind or "spans" in target.inputs or target.messages:
        return
    scorers = (opened.scorer for opened in pipeline.scorers)
    if names := [repr(each.evaluator.name) for each in scorers if any(map(_is_of_steps, each.reads.values()))]:
        yield (
            f"Target {target.name!r} has no steps for {listed(names, 3)} to score. Give it the input "
            "`spans: case.spans` if the cases are imported traces, or else set its `messages`."
        )


def _is_of_steps(path: Path) -> bool:
    return path.root == "trace" and path.steps[:1] in [("spans",), ("messages",), ("tool_calls",), ("documents",)]


def attempt_warnings(log: Log, suite: Suite, run: RunStarted) -> Iterator[str]:
    """Warn of each `recorded` target that doesn't have one attempt for each of the run's iterations."""
    columns = suite.columns_by_id()
    for target in suite.targets:
        if target.id not in run.targets or target.kind != Recorded.kind:
            continue
        if "outputs" not in target.inputs:
            # Without such a gate, repeating an output is an ordinary way to see whether a judge is consistent.
            if name := beyond_attempts(suite.gate.metrics, 1):
                yield (
                    f"Target {target.name!r} gives every iteration the same output, so the gate's {name} doesn't "
                    "measure separate attempts. Give it a list of attempts as the input `outputs`."
                )
            continue
        path, lengths = parse_path(target.inputs["outputs"]), Counter[int]()
        for case in chosen(log, suite.id, run.cases, run.position):
            with suppress(Missing):  # The case's trials will say so.
                if items := as_list(path.read(Scope(columns, case.values))):
                    lengths[len(items)] += 1
        if not lengths:
            continue
        fewest, most = min(lengths), max(lengths)
        advice = f" Every list has enough for {counted(fewest, 'iteration')}." if fewest != run.iterations else ""
        if short := sum(count for length, count in lengths.items() if length < run.iterations):
            yield (
                f"Target {target.name!r} has fewer than {run.iterations} outputs for {counted(short, 'case')}. Each "
                f"missing one is an error, which lowers the pass rate, pass^k and pass@k.{advice}"
            )
        elif most > run.iterations:
            yield (
                f"Target {target.name!r} has up to {most} outputs for a case, but a run of "
                f"{counted(run.iterations, 'iteration')} leaves the later ones out.{advice}"
            )


def _check_paths(suite: Suite, pipelines: Sequence[TargetPipeline], cases: Iterable[Case]) -> None:
    """Refuse a path into a column, such as `case.data.key`, that no case has a value for. It is probably a typo."""
    users: dict[Path, str] = {}
    for pipeline in pipelines:
        users |= dict.fromkeys(pipeline.caller.reads.values(), f"Target {pipeline.target.name!r}")
        for scorer in (opened.scorer for opened in pipeline.scorers if not opened.scorer.evaluator.when):
            users |= dict.fromkeys(scorer.reads.values(), f"Evaluator {scorer.evaluator.name!r}")
    unseen = {path: "" for path in users if path.column and path.steps}
    columns = suite.columns_by_id()
    for case in cases:
        for path in list(unseen):
            try:
                path.read(Scope(columns, case.values))
                del unseen[path]
            except Missing as missing:
                unseen[path] = unseen[path] or f"In {case.name!r}, {missing}."
        if not unseen:
            return
    for path, why in unseen.items():
        raise Refused(f"{users[path]} reads {path.display(columns)}, which no case has.", why)
