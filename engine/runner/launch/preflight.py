"""The last checks before a run, which look at what targets and evaluators would read from the cases."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.suite.model import Case, Suite
from evaltrail.domain.suite.paths import Missing, Path, Scope, parse_path
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import quoted
from evaltrail.engine.calls.services import Services
from evaltrail.engine.calls.targets.recorded import Recorded, as_list
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries.cases import every


def check_mappings(suite: Suite, pipelines: Sequence[TargetPipeline], cases: Callable[[], Iterable[Case]]) -> None:
    _check_paths(suite, pipelines, cases())
    columns = suite.columns_by_id()
    for scorer in (opened.scorer for pipeline in pipelines for opened in pipeline.scorers):
        with within(f"Evaluator {scorer.evaluator.name!r}"):
            scorer.check_cases(lambda: ((f"case {quoted(case.name)}", Scope(columns, case.values)) for case in cases()))


def start_warnings(pipelines: Sequence[TargetPipeline], services: Services, concurrency: int) -> Iterator[str]:
    """Warn of functions that would be called without what they need, and of a concurrency that had to be lowered."""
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
    if services.concurrency < concurrency:
        yield (
            f"The concurrency is lowered from {concurrency} to {services.concurrency}, because the system allows too "
            "few open files. `ulimit -Hn` shows the limit."
        )


def unused_attempts(log: Log, suite: Suite, run: RunStarted) -> Iterator[str]:
    """Warn of each `recorded` target whose lists of `outputs` have more items than the run has iterations."""
    columns = suite.columns_by_id()
    for target in suite.targets:
        if target.id not in run.targets or target.kind != Recorded.kind or "outputs" not in target.inputs:
            continue
        path, most = parse_path(target.inputs["outputs"]), 0
        for case in every(log, suite.id, run.position):
            if not run.cases or case.id in run.cases:
                with suppress(Missing):  # The case's trials will say so.
                    most = max(most, len(as_list(path.read(Scope(columns, case.values))) or ()))
        if most > run.iterations:
            yield (
                f"Target {target.name!r} has up to {most} outputs for a case, but a run of "
                f"{counted(run.iterations, 'iteration')} leaves the later ones out. Set the iterations to {most}."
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
