"""A run's first event, which goes in together with the edit that brings its suite up to date."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.suite import Suite
from evaltrail.engine.editor import Edit, Editor
from evaltrail.engine.ids import now
from evaltrail.engine.project import Project
from evaltrail.engine.running.lanes import Lane
from evaltrail.engine.running.ownership import owning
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
        lanes: Sequence[Lane],
        held: ExitStack,
        describe: Callable[[Suite, partial[RunStarted]], RunStarted],
    ) -> tuple[Edit, RunStarted]:
        """`describe` completes the event from the suite as it is by then. If it refuses, nothing is written."""
        project = self.project
        actor, commit = project.actor, project.git("rev-parse", "--verify", "--quiet", "HEAD")
        code = {lane.target.id: list(lane.caller.definition_files) for lane in lanes}
        with project.writing() as log:
            editor = Editor(log, self.edit_kind, actor, self.message)
            suite = plan.carry_out(editor)
            edit = editor.finish()
            editor.record_commits(project)
            begun = partial(
                RunStarted,
                str(uuid.uuid4()),
                number=runs.next_number(log),
                suite=suite.id,
                position=log.head()[0],
                time=now(),
                targets=[lane.target.id for lane in lanes],
                commit=commit,
                target_files={id: files for id, files in code.items() if files} or None,
            )
            started = describe(suite, begun)
            Editor(log, self.kind, actor, self.message).append([started])
            # Taken before the commit, so that nobody ever sees the run without an owner.
            held.enter_context(owning(project, started.stream))
        return edit, started
