"""Carries out one call of `evaluate` on a thread of its own, which leaves the caller's free for the callables."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import partial

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.suite.model import Suite
from evaltrail.engine.api.evaluating.arguments import Arguments, Part, run_options, run_ref
from evaltrail.engine.api.evaluating.progress import Progress
from evaltrail.engine.api.evaluating.result import RunResult
from evaltrail.engine.api.evaluating.suite_data import suite_data
from evaltrail.engine.calls.callables.host import Host
from evaltrail.engine.editing.editor import Edit
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_refs import find_run
from evaltrail.engine.results.run_view import Interrupted, RunView
from evaltrail.engine.runner.launch.rescore import rescore_run
from evaltrail.engine.runner.launch.resume import resume_run
from evaltrail.engine.runner.launch.start import start_run
from evaltrail.engine.runner.options import RescoreOptions, ResumeOptions, RunOptions
from evaltrail.engine.suitefile.planning import Plan, plan_data
from evaltrail.eventstore.queries import operations, suites

_FORCE_HINT = "Make them agree, or let the call win with `force=True`."


class Session:
    """Create it on the calling thread. `to_caller` is given the jobs that must run there, such as showing progress."""

    def __init__(
        self,
        project: Project,
        host: Host,
        suite: str,
        target: Part | Mapping[str, Part],
        given: Arguments,
        to_caller: Callable[[Callable[[], None]], object],
    ) -> None:
        self._project, self._host, self._given, self._to_caller = project, host, given, to_caller
        self._data = suite_data(suite, target, given, host)
        self._edit_warnings: tuple[str, ...] = ()
        self.progress = Progress(given.get("progress"))
        self.ended: Future[RunResult] = Future()
        """Gives the result, or raises what the run raised."""

    def start(self) -> None:
        self.ended.set_running_or_notify_cancel()
        threading.Thread(target=self._work, name="evaltrail run", daemon=True).start()

    def _work(self) -> None:
        try:
            with closing(self._project), closing(self._host):
                result = self._result(self._run())
        except Interrupted as interrupted:
            self.ended.set_exception(Interrupted(self._result(interrupted.run)))
        except BaseException as error:
            self.ended.set_exception(error)
        else:
            self.ended.set_result(result)

    def _result(self, run: RunView) -> RunResult:
        return RunResult.of(replace(run, warnings=[*self._edit_warnings, *run.warnings]), self._project.here)

    def _run(self) -> RunView:
        project, given, host, message = self._project, self._given, self._host, self._given.get("message")

        def on_progress(run: RunView) -> None:
            self._to_caller(partial(self.progress.show, run))

        def on_edit(edit: Edit) -> None:
            self._warn(edit.warnings)

        if (resumed := given.get("resume")) is not None:
            run, resuming = self._own_run(run_ref(resumed), "resume"), run_options(ResumeOptions, given)
            return resume_run(project, run, resuming, message=message, on_progress=on_progress, host=host)
        self._warn(tuple(self._unseen_warnings()))
        if (rescored := given.get("rescore")) is not None:
            run, rescoring = self._own_run(run_ref(rescored), "rescore"), run_options(RescoreOptions, given)
            launch: Callable[..., RunView] = partial(rescore_run, project, run, rescoring)
        else:
            launch = partial(start_run, project, "", run_options(RunOptions, given))
        return launch(message=message, on_edit=on_edit, on_progress=on_progress, planner=self._plan, host=host)

    def _warn(self, warnings: tuple[str, ...]) -> None:
        self._edit_warnings += warnings
        self._to_caller(partial(self.progress.warn, warnings))

    def _stored(self) -> Suite | None:
        return suites.by_name(self._project.log, self._data["name"])

    def _own_run(self, run: str, argument: str) -> str:
        """Return the id of the run to resume or rescore, which must be of this suite. So `latest` is the suite's."""
        with within(field=argument):
            started = find_run(self._project.log, f"{self._data['name']}@latest" if run == "latest" else run).started
            if not (stored := self._stored()) or stored.id != started.suite:
                raise Refused(f"Run {started.number} is not a run of the suite {self._data['name']!r}.")
        return started.stream

    def _plan(self) -> AbstractContextManager[Plan]:
        force, stored = self._given.get("force", False), self._stored()
        if stored and not force and (file := operations.last_suite_file(self._project.log, stored.id)):
            raise Refused(
                f"The suite {stored.name!r} comes from {file}, and this call would remove what only it lists.",
                "Choose another name, or replace it with `force=True`.",
                field="name",
            )
        return plan_data(self._project, self._data, shown="evaluate()", force=force, force_hint=_FORCE_HINT)

    def _unseen_warnings(self) -> Iterator[str]:
        """Warn of unseen state where it defeats an option that the call has."""
        given = self._given
        for section, wanted, effect in (
            ("targets", given.get("reuse"), "so none of its outputs is reused."),
            (
                "evaluators",
                given.get("baseline") is not None and not given.get("accept_changes"),
                "so it can't stand in for the baseline's, and outputs that differ go unchecked. To judge by this "
                "run's rules alone, pass `accept_changes=True`.",
            ),
        ):
            for part in self._data[section] if wanted else ():
                options = part.get("options")
                hosted = isinstance(options, dict) and self._host.callables.get(str(options.get("function")))
                if hosted and (unseen := hosted.fingerprint.unseen):
                    yield f"The {section[:-1]} {part['name']!r} uses `{unseen}`, whose state can't be seen, {effect}"
