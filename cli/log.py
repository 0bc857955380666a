"""`evaltrail verify`, `rebuild` and `backup`, which read the whole log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated

import typer

from evaltrail.cli import exits
from evaltrail.cli.declarations import argument, option
from evaltrail.cli.options import AsJson, open_workspace
from evaltrail.cli.printing import console, print_json, print_result, say
from evaltrail.domain.text.wording import counted


def verify(
    ctx: typer.Context,
    head: Annotated[str | None, option("--head HASH", "Check that this earlier head is in the log.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check the log's hash chain, and that its derived tables match its events. Exits with 1 if they don't.

    Save the head hash that this prints. Passing it to --head later proves that no events were cut from the end.
    """
    with _progress("Verifying") as advance:
        found = open_workspace(ctx).verify(head, on_progress=advance)
    if as_json:
        print_json(asdict(found))
    elif not found.ok:
        say(f"✗ The log fails verification. {found.problem}", "red")
    elif found.events:
        say(f"✓ The log is intact: {counted(found.events, 'event')}.", "green")
        say(f"Head: {found.head}")
    else:
        say("There is nothing to verify: no event has been logged here.")
    if not found.ok:
        raise typer.Exit(exits.FAILED)


def rebuild(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Rebuild the log's derived tables from its events. No event is added or changed."""
    with _progress("Rebuilding") as advance:
        events = open_workspace(ctx).rebuild(on_progress=advance)
    text = f"Rebuilt from {counted(events, 'event')}." if events else "There is nothing to rebuild."
    print_result({"events": events}, text, as_json)


def backup(
    ctx: typer.Context,
    file: Annotated[str, argument("FILE", "The file to write. An existing file is replaced.")],
    as_json: AsJson = False,
) -> None:
    """Copy the log to one file, even while a run is writing.

    To restore it, move .evaltrail/ away, create that folder again, and copy the file to .evaltrail/log.db.
    """
    with _progress("Copying") as advance:
        made = open_workspace(ctx).backup(file, on_progress=advance)
    text = f"Backed up {counted(made.events, 'event')} to {file}.\nHead: {made.head}"
    print_result(asdict(made) | {"file": str(made.file)}, text, as_json)


@contextmanager
def _progress(doing: str) -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.progress import Progress

    with Progress(console=console(stderr=True), transient=True) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
