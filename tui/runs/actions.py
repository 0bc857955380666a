"""What the list of runs and a run's own screen both do to a run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evaltrail.engine import RunView
from evaltrail.tui.history.imported import ImportedSetupPage
from evaltrail.tui.history.past import PastPage

if TYPE_CHECKING:
    from evaltrail.tui.app import EvaltrailApp


def stop_run(app: EvaltrailApp, run: RunView) -> None:
    if run.status != "running":
        app.notify(f"Run {run.run} has ended already.", severity="warning")
        return

    def ask() -> None:
        app.workspace.runs.stop(run.run, wait=False)

    app.write(ask, lambda _: app.notify(f"Stopping run {run.run}. Calls in flight get a few seconds to finish."))


def add_to_output(app: EvaltrailApp, run: RunView) -> None:
    def tell(added: bool) -> None:
        app.notify(f"Run {run.run}'s trials {'are added to' if added else 'are already in'} the suite's output.")

    app.write(lambda: app.workspace.runs.add_to_output(run.id), tell)


def view_suite(app: EvaltrailApp, run: RunView) -> None:
    suite = app.workspace.suites.of_run(run.id)
    app.push_screen(ImportedSetupPage(suite, run) if run.imported else PastPage(suite, run.operation))
