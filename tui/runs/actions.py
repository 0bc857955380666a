"""What the list of runs and a run's own screen both do to a run."""

from collections.abc import Callable

from evaltrail.engine import RunView
from evaltrail.tui.base.app import BaseApp
from evaltrail.tui.past.imported_setup import ImportedSetupPage
from evaltrail.tui.past.page import PastPage
from evaltrail.tui.runs.rescore import RescoreForm
from evaltrail.tui.runs.resume import ResumeForm


def stop_run(app: BaseApp, run: RunView) -> None:
    if run.status != "running":
        app.notify(f"Run {run.run} has ended already.", severity="warning")
        return

    def ask() -> None:
        app.workspace.runs.stop(run.run, wait=False)

    app.write(ask, lambda _: app.notify(f"Stopping run {run.run}. Calls in flight get a few seconds to finish."))


def resume_run(app: BaseApp, run: RunView) -> None:
    if run.status == "running" or run.imported:
        why = "was imported, so it can't be resumed here" if run.imported else "is still going"
        app.notify(f"Run {run.run} {why}.", severity="warning")
    elif run.status == "completed" and not run.may_retry:
        app.notify(f"Run {run.run} is complete, and has no errors to retry.", severity="warning")
    else:
        app.push_screen(ResumeForm(run))


def rescore_run(app: BaseApp, run: RunView, show: Callable[[int], None]) -> None:
    """`show` is given the new run's number."""
    if run.status == "running" or run.imported:
        why = "was imported, so it can't be rescored here" if run.imported else "is still going"
        app.notify(f"Run {run.run} {why}.", severity="warning")
    else:
        app.push_screen(RescoreForm(run), lambda number: show(number) if number else None)


def add_to_output(app: BaseApp, run: RunView) -> None:
    def tell(added: bool) -> None:
        app.notify(f"Run {run.run}'s trials {'are added to' if added else 'are already in'} the suite's output.")

    app.write(lambda: app.workspace.runs.add_to_output(run.id), tell)


def view_suite(app: BaseApp, run: RunView) -> None:
    suite = app.workspace.suites.of_run(run.id)
    app.push_screen(ImportedSetupPage(suite, run) if run.imported else PastPage(suite, run.operation))
