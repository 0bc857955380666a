"""Takes the README's screenshot, which shows the Compare tab on the demo.

Usage: python scripts/screenshot.py [FILE.png]. The font Fira Code must be installed.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from resvg_py import svg_to_bytes
from textual.pilot import Pilot

from evaltrail.engine.api.demo import create_demo, demo_workspace
from evaltrail.tui.app import EvaltrailApp
from evaltrail.tui.base.themes import DARK
from evaltrail.tui.suites.screen import SuiteScreen

DEFAULT_FILE = Path(__file__).parent.parent / "docs" / "screenshot.png"
SIZE = (130, 36)


async def stable_screenshot(pilot: Pilot[None]) -> str:
    before, picture = "", pilot.app.export_screenshot()
    while picture != before or len(pilot.app.workers):
        await pilot.pause(0.5)
        before, picture = picture, pilot.app.export_screenshot()
    return picture


async def capture_compare_tab(app: EvaltrailApp, screen: SuiteScreen) -> str:
    app.theme = DARK.name
    async with app.run_test(size=SIZE) as pilot:
        await app.push_screen(screen)
        await screen.action_show_tab("Compare")
        return await stable_screenshot(pilot)


def main(file: Path) -> None:
    os.environ.pop("NO_COLOR", None)
    os.environ["EVALTRAIL_ACTOR"] = "you"
    with tempfile.TemporaryDirectory() as folder, demo_workspace(Path(folder)) as workspace:
        suite = workspace.suites.get(create_demo(workspace).suite)
        picture = asyncio.run(capture_compare_tab(EvaltrailApp(workspace), SuiteScreen(suite)))
    file.write_bytes(bytes(svg_to_bytes(svg_string=picture)))
    print(f"Wrote {file}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else DEFAULT_FILE)
