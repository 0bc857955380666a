"""The stored logs and bundles of each format. SQLite may write to a log that it opens, so tests open copies."""

import shutil
from pathlib import Path

from evaltrail.engine import Workspace

FORMATS = Path(__file__).parents[1] / "formats"
FIRST_BUNDLE = FORMATS / "1" / "run.evaltrail"


def stored_log(folder, name):
    (folder / ".evaltrail").mkdir()
    shutil.copy(FORMATS / name / "log.db", folder / ".evaltrail")
    return Workspace(folder, search=False)


def first_log(folder):
    return stored_log(folder, "1")
