"""The `evaltrail demo` command."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from evaltrail.cli.declarations import argument
from evaltrail.cli.options import AsJson, Message
from evaltrail.cli.printing import note, print_json
from evaltrail.cli.run.summary import print_summary
from evaltrail.engine.frontend import create_demo, demo_workspace


def demo(
    ctx: typer.Context,
    folder: Annotated[Path, argument("FOLDER", "The folder to create.")] = Path("evaltrail-demo"),
    message: Message = None,
    as_json: AsJson = False,
) -> None:
    """Create a sample project and run it, with no key or network. On a terminal, the project then opens.

    If the demo already exists, it is shown as you left it.
    """
    with demo_workspace(Path(ctx.obj or ".") / folder) as workspace:
        run = create_demo(workspace, message)
        if as_json:
            print_json(run.as_json())
            return
        place = shlex.quote(os.path.relpath(workspace.root))
        print_summary(workspace, run, command=f"evaltrail -C {place}")
        note("\nThe demo compares two versions of a help desk bot, each with faults to find.")
        note("v2 scores higher than in its first run, but mostly because the test got easier.")
        note("To see that, press 4 in the suite, or:")
        note(f"  evaltrail -C {place} run compare 1:v2 2:v2")
        note(f"  evaltrail -C {place} run explain 1:v2 2:v2")
        note(f"Edit {place}/bot.py, then run it again:")
        note(f"  evaltrail -C {place} run start suite.yaml")
        if (workspace.root / "agent.yaml").exists():  # An earlier release's demo has fewer suites.
            note("\nA second suite, orders, holds conversations with an agent. Its steps show why two fail:")
            note(f"  evaltrail -C {place} run compare 3 4")
            note(f"  evaltrail -C {place} run results 4 --case carrier-down")
        if (workspace.root / "triage.yaml").exists():
            note("\nA third, triage, routes tickets. Its last change kept the total, and broke one language:")
            note(f"  evaltrail -C {place} run trend triage")
            note(f"  evaltrail -C {place} run compare 8 9")
            note(f"  evaltrail -C {place} run show 9 --by language")
            note(f"  evaltrail -C {place} run matrix 9 --disagree")
        if sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
            from evaltrail.tui.app import run_tui

            run_tui(workspace)
