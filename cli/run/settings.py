"""`evaltrail run show --settings`."""

from evaltrail.cli.printing import print_json, say
from evaltrail.cli.suite import print_suite
from evaltrail.engine import Refused, Workspace


def show_settings(workspace: Workspace, run: str, asked: bool, file: str | None, as_json: bool) -> None:
    if not asked:
        raise Refused("--output is for a run's settings.", "Add --settings, or write its results with `run export`.")
    found = workspace.runs.get(run)
    if file is None:
        print_suite(workspace.suites.of_run(found.id), as_json)
        return
    workspace.suites.export_of_run(found.id, file)
    if as_json:
        print_json({"run": found.run, "suite": found.suite, "file": file})
    else:
        say(f"{found.suite}, as run {found.run} saw it: written to {file}.")
