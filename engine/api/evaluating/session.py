"""Carries out one call of `evaluate` on a thread of its own, which leaves the caller's free for the callables."""

import asyncio
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.suite.model import Suite
from evaltrail.engine.api.evaluating.arguments import Arguments, Part, check_arguments, run_options, run_ref
from evaltrail.engine.api.evaluating.progress import Progress
from evaltrail.engine.api.evaluating.result import RunResult
from evaltrail.engine.api.evaluating.result_text import how_to_resume
from evaltrail.engine.api.evaluating.suite_data import suite_data
from evaltrail.engine.calls.callables.host import Host, Hosted
from evaltrail.engine.editing.editor import Edit
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_refs import find_run
from evaltrail.engine.results.run_view import Interrupted, RunView, view_run
from evaltrail.engine.runner.launch.rescore import rescore_run
from evaltrail.engine.runner.launch.resume import resume_run
from evaltrail.engine.runner.launch.start import start_run
from evaltrail.engine.runner.options import RescoreOptions, ResumeOptions, RunOptions
from evaltrail.engine.suitefile.planning import Plan, plan_data
from evaltrail.eventstore.queries import suite_files, suites

_FORCE_HINT = "Make them agree, or let the call win with `force=True`."


class Session:
    """Create it on the calling thread. `to_caller` is given the jobs that must run there, such as showing progress.

    `loop` is the caller's event loop, for `aevaluate`. Async callables then run on it, and no sync one may block it.
    """

    def __init__(
        self,
        suite: str,
        target: Part | Mapping[str, Part],
        given: Arguments,
        to_caller: Callable[[Callable[[], None]], None],
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        check_arguments(given)
        self._project, self._given, self._to_caller = Project(Path(given.get("folder", "."))), given, to_caller
        self.host = Host(self._project.root, loop, on_calling_thread=None if loop else to_caller)
        self._data = suite_data(suite, target, given, self.host)
        self._progress = Progress(given.get("progress"))
        self._edit_warnings: tuple[str, ...] = ()
        self.ended: Future[RunResult] = Future()

    def start(self, when_ended: Callable[[], None]) -> None:
        """Start the run. `when_ended` is its last job for the calling thread."""
        self.ended.add_done_callback(lambda _: self._to_caller(when_ended))
        threading.Thread(target=self._work, name="evaltrail run", daemon=True).start()

    def result(self) -> RunResult:
        """Return the run that has ended, or raise what it raised."""
        result = self.ended.result()
        if self.host.interrupts:  # It came too late to stop the run, but must still stop the caller.
            raise Interrupted(result)
        self._progress.warn(result.warnings)
        return result

    def close(self) -> None:
        if not self.ended.done():  # The caller has stopped waiting, so the run must not go on behind its back.
            self.host.interrupts += 2
        self._progress.close()

    def _work(self) -> None:
        try:
            with closing(self._project), closing(self.host):
                result = self._result(self._run())
        except Interrupted as interrupted:
            run = self._result(interrupted.run)
            (error := Interrupted(run)).add_note(f"Run {run.run} has kept {run.scored:,} of its {run.trials:,} trials.")
            if run.resumable:
                error.add_note(how_to_resume(run))
            self.ended.set_exception(error)
        except BaseException as failure:
            self.ended.set_exception(failure)
        else:
            self.ended.set_result(result)

    def _result(self, run: RunView) -> RunResult:
        return RunResult.of(replace(run, warnings=[*self._edit_warnings, *run.warnings]), self._project.here)

    def _run(self) -> RunView:
        project, given, host, message = self._project, self._given, self.host, self._given.get("message")

        def show(run: RunView) -> None:
            self._to_caller(partial(self._progress.show, run))

        def on_edit(edit: Edit) -> None:
            self._warn(edit.warnings)

        on_progress = show if self._progress.wanted else None
        if (resumed := given.get("resume")) is not None:
            run, resuming = self._own_run(run_ref(resumed), "resume"), run_options(ResumeOptions, given)
            before = view_run(project, find_run(project.log, run))
            after = resume_run(project, run, resuming, message=message, on_progress=on_progress, host=host)
            if after == before:  # Its verdict may be about other code than this call has.
                left = "no errors to retry" if resuming.errors else "nothing to resume"
                raise Refused(f"Run {after.run} is complete, and has {left}.", "Take `resume` out.", field="resume")
            return after
        self._warn(tuple(dict.fromkeys(self._unseen_warnings())))
        if (rescored := given.get("rescore")) is not None:
            run, rescoring = self._own_run(run_ref(rescored), "rescore"), run_options(RescoreOptions, given)
            launch: Callable[..., RunView] = partial(rescore_run, project, run, rescoring)
        else:
            launch = partial(start_run, project, "", run_options(RunOptions, given))
        ended = launch(message=message, on_edit=on_edit, on_progress=on_progress, planner=self._plan, host=host)
        self._warn(tuple(dict.fromkeys(self._changed_variable_warnings(ended))))
        return ended

    def _warn(self, warnings: tuple[str, ...]) -> None:
        self._edit_warnings += warnings
        self._to_caller(partial(self._progress.warn, warnings))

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
        if stored and not force and (file := suite_files.path_of(self._project.log, stored)):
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
            for title, hosted in self._callables(section) if wanted else ():
                if unseen := hosted.fingerprint.unseen:
                    yield f"{title} uses `{unseen}`, whose state can't be seen, {effect}"

    def _changed_variable_warnings(self, run: RunView) -> Iterator[str]:
        """If outputs went unchecked, warn of each evaluator whose variables a run changes, as a list of its calls."""
        verdicts = run.baseline.verdicts.values() if run.baseline else ()
        if any(each.unchecked > each.unchecked_removed for each in verdicts):
            for title, hosted in self._callables("evaluators"):
                if name := self.host.changed_variable(hosted):
                    yield (
                        f"{title} uses `{name}`, which changed during the run. With other values than the baseline "
                        "began with, it counts as edited, and outputs that differ go unchecked. Reset that variable "
                        "before each call, or pass `accept_changes=True`."
                    )

    def _callables(self, section: str) -> Iterator[tuple[str, Hosted]]:
        """Yield the callables among the targets, or the evaluators and checks, each with the words that name it."""
        parts = [(f"The {section[:-1]} {part['name']!r}", part) for part in self._data[section]]
        for case in self._data.get("cases", ()) if section == "evaluators" else ():
            checks = (each for each in case.get("checks", ()) if isinstance(each, dict))
            parts += [(f"The check {each['name']!r}" if "name" in each else "A check", each) for each in checks]
        found: dict[tuple[str, str], Hosted] = {}
        for title, part in parts:
            function = str(options.get("function")) if isinstance(options := part.get("options"), dict) else ""
            if function in self.host.callables:
                found[title, function] = self.host.callables[function]
        return ((title, hosted) for (title, _), hosted in found.items())
