"""Builds a run's `RunStarted` event, with the git state and the code fingerprints that later comparisons need."""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple, Self

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.suite.measures import beyond_attempts, k_of
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.suite.paths import Path
from evaltrail.domain.text.wording import counted
from evaltrail.engine.editing.editor import Edit, Editor
from evaltrail.engine.project.ids import now
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_locks import holding_run_lock
from evaltrail.engine.project.worktree import uncommitted_files
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline
from evaltrail.engine.suitefile.planning import Plan
from evaltrail.eventstore.queries import operations, runs


class GitState(NamedTuple):
    commit: str | None
    uncommitted: dict[str, str]

    @classmethod
    def read(cls, project: Project) -> Self:
        """Read the current commit and uncommitted files. Git can be slow, so call this before locking the log."""
        return cls(project.git("rev-parse", "--verify", "--quiet", "HEAD"), uncommitted_files(project.root))


def apply_plan(project: Project, plan: Plan, editor: Editor) -> tuple[Suite, Edit]:
    """Apply the planned changes from a suite's file and sources, as a separate operation before the run starts."""
    suite = plan.apply(editor)
    edit = editor.finish()
    editor.record_commits(project)
    return suite, edit


def new_run(
    project: Project,
    suite: Suite,
    pipelines: Sequence[TargetPipeline],
    git: GitState,
    *,
    case_count: int,
    iterations: int,
    concurrency: int,
    timeout: float,
) -> RunStarted:
    """Build the `RunStarted` event for the suite as it is now. The caller adds options such as tags."""
    if name := beyond_attempts(suite.gate.metrics, iterations):
        raise Refused(
            f"The gate's {name} needs {k_of(name):,} attempts at each case, and the run has "
            f"{counted(iterations, 'iteration')}.",
            f"Start a run with --iterations {k_of(name)} or more, or take {name} out of the gate.",
            field="iterations",
            tui_hint=f"Start a run with {k_of(name):,} iterations or more, or take {name} out of the gate.",
        )
    callers = {each.target.id: each.caller for each in pipelines}
    functions = {each.target.id: [opened for opened in each.scorers if opened.fingerprint] for each in pipelines}
    evaluator_files = {
        each.scorer.evaluator.id: list(each.definition_files) for own in functions.values() for each in own
    }
    evaluator_reads = {
        target: {each.scorer.evaluator.id: _as_text(each.scorer.reads) for each in own}
        for target, own in functions.items()
        if own
    }
    return RunStarted(
        str(uuid.uuid4()),
        number=runs.next_number(project.log),
        suite=suite.id,
        position=project.log.head()[0],
        time=now(),
        targets=list(callers),
        case_count=case_count,
        iterations=iterations,
        concurrency=concurrency,
        timeout=timeout,
        reads={id: _as_text(each.reads) for id, each in callers.items()},
        commit=git.commit,
        uncommitted=git.uncommitted or None,
        target_files={id: list(each.definition_files) for id, each in callers.items() if each.definition_files} or None,
        definitions={id: each.definitions for id, each in callers.items() if each.definitions} or None,
        evaluator_reads=evaluator_reads or None,
        evaluator_files=evaluator_files or None,
        suite_files=operations.suite_files(project.log, suite.id) or None,
    )


def record_start(project: Project, started: RunStarted, editor: Editor, held: ExitStack) -> None:
    """Append `RunStarted` to the log, and take the lock that marks the run as alive until `held` closes."""
    editor.append([started])
    # The lock is taken before the commit, so that no reader ever sees the new run as interrupted.
    held.enter_context(holding_run_lock(project, started.stream))


def _as_text(paths: Mapping[str, Path]) -> dict[str, str]:
    return {name: str(path) for name, path in paths.items()}
