"""A run's first event, which goes in together with the edit that brings its suite up to date."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.suite.model import Suite
from evaltrail.engine.editing.editor import Edit, Editor
from evaltrail.engine.project.ids import now
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_locks import holding_run_lock
from evaltrail.engine.runner.pipeline.trial import TargetPipeline
from evaltrail.engine.suitefile.planning import Plan
from evaltrail.eventstore.queries import runs


@dataclass(frozen=True)
class Beginning:
    project: Project
    edit_kind: str
    """Of the operation that brings the suite up to date."""
    kind: str
    message: str | None

    def begin(
        self,
        plan: Plan,
        pipelines: Sequence[TargetPipeline],
        held: ExitStack,
        describe: Callable[[Suite, partial[RunStarted]], RunStarted],
    ) -> tuple[Edit, RunStarted]:
        """`describe` completes the event from the suite as it is by then. If it refuses, nothing is written."""
        project = self.project
        actor, commit = project.actor, project.git("rev-parse", "--verify", "--quiet", "HEAD")
        code = {pipeline.target.id: list(pipeline.caller.definition_files) for pipeline in pipelines}
        with project.writing() as log:
            editor = Editor(log, self.edit_kind, actor, self.message)
            suite = plan.apply(editor)
            edit = editor.finish()
            editor.record_commits(project)
            begun = partial(
                RunStarted,
                str(uuid.uuid4()),
                number=runs.next_number(log),
                suite=suite.id,
                position=log.head()[0],
                time=now(),
                targets=[pipeline.target.id for pipeline in pipelines],
                commit=commit,
                target_files={id: files for id, files in code.items() if files} or None,
            )
            started = describe(suite, begun)
            Editor(log, self.kind, actor, self.message).append([started])
            # Taken before the commit, so that nobody ever sees the run without an owner.
            held.enter_context(holding_run_lock(project, started.stream))
        return edit, started
