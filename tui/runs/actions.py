"""The actions, such as stop and export, that the list of runs and a run's own screen share."""

from evaltrail.engine import RunView
from evaltrail.tui.base.guarded import Guarded
from evaltrail.tui.export_forms import RunExportForm
from evaltrail.tui.matrix.screen import MatrixScreen
from evaltrail.tui.past.page import ImportedSetupPage, PastPage
from evaltrail.tui.runs.forms import RescoreForm, ResumeForm
from evaltrail.tui.runs.start import run_failures


class RunActions(Guarded):
    """A mixin with the actions on one run. A subclass binds keys to them and implements `chosen_run` and `open_run`."""

    def chosen_run(self) -> RunView | None:
        """Return the run to act on. If there is none, tell the user and return None."""
        raise NotImplementedError

    def open_run(self, number: int) -> None:
        raise NotImplementedError

    def action_view(self) -> None:
        if run := self.chosen_run():
            suite = self.workspace.suites.of_run(run.id)
            self.app.push_screen(ImportedSetupPage(suite, run) if run.imported else PastPage(suite, run.operation))

    def action_compare(self) -> None:
        if run := self.chosen_run():
            self.app.call_later(self.app.compare_run, run)

    def action_matrix(self) -> None:
        if run := self.chosen_run():
            self.app.push_screen(MatrixScreen(run))

    def action_export(self) -> None:
        if run := self.chosen_run():
            self.app.push_screen(RunExportForm(run))

    def action_output(self) -> None:
        if not (run := self.chosen_run()):
            return
        app = self.app

        def announce(added: bool) -> None:
            app.notify(f"Run {run.run}'s trials {'are added to' if added else 'are already in'} the suite's output.")

        app.write(lambda: app.workspace.runs.add_to_output(run.id), announce)

    def action_stop(self) -> None:
        if not (run := self.chosen_run()):
            return
        if run.status != "running":
            self.app.warn(f"Run {run.run} has ended already.")
            return
        app, message = self.app, f"Stopping run {run.run}. Calls in flight get a few seconds to finish."

        def stop() -> None:
            app.workspace.runs.stop(run.run, wait=False)

        app.write(stop, lambda _: app.notify(message))

    def action_resume(self) -> None:
        if not (run := self._ended_local_run("resumed")):
            return
        if run.status == "completed" and not run.may_retry:
            self.app.warn(f"Run {run.run} is complete, and has no errors to retry.")
        else:
            self.app.push_screen(ResumeForm(run))

    def action_run_failures(self) -> None:
        if run := self.chosen_run():
            run_failures(self.app, run, self.open_run)

    def action_rescore(self) -> None:
        if run := self._ended_local_run("rescored"):
            self.app.push_screen(RescoreForm(run), lambda number: self.open_run(number) if number else None)

    def _ended_local_run(self, verb: str) -> RunView | None:
        run = self.chosen_run()
        if run and (run.status == "running" or run.imported):
            why = f"was imported, so it can't be {verb} here" if run.imported else "is still going"
            self.app.warn(f"Run {run.run} {why}.")
            return None
        return run
