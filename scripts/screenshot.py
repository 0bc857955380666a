"""Takes the README's picture: a run of the demo, with a failed trial beside it.

Usage: python scripts/screenshot.py [FILE.png]. The font Fira Code must be installed.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from resvg_py import svg_to_bytes
from textual.pilot import Pilot

from evaltrail.engine.demo import create_demo, demo_workspace
from evaltrail.tui.app import EvaltrailApp
from evaltrail.tui.runs.screen import RunScreen
from evaltrail.tui.themes import DARK

PICTURE = Path(__file__).parent.parent / "docs" / "screenshot.png"
SIZE = (120, 42)


async def at_rest(pilot: Pilot[None]) -> str:
    before, picture = "", pilot.app.export_screenshot()
    while picture != before or len(pilot.app.workers):
        await pilot.pause(0.5)
        before, picture = picture, pilot.app.export_screenshot()
    return picture


async def photograph(app: EvaltrailApp, screen: RunScreen) -> str:
    app.theme = DARK.name
    async with app.run_test(size=SIZE) as pilot:
        await app.push_screen(screen)
        return await at_rest(pilot)


def main(file: Path) -> None:
    os.environ.pop("NO_COLOR", None)
    with tempfile.TemporaryDirectory() as folder, demo_workspace(Path(folder)) as workspace:
        run = create_demo(workspace)
        picture = asyncio.run(photograph(EvaltrailApp(workspace), RunScreen(run)))
    file.write_bytes(bytes(svg_to_bytes(svg_string=picture)))
    print(f"Wrote {file}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else PICTURE)
