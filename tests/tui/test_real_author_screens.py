import pytest

from evaltrail.engine import Workspace
from support.authored_project import break_code, clone, loosen, new_repository
from support.git import git
from support.snapshots import walk
from support.tui import NARROW, WIDE, open_tui

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pulled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clones")
    origin = new_repository(folder / "origin")
    with Workspace(second := clone(origin, folder / "second"), actor="runner") as workspace:
        workspace.runs.start("suite.yaml")
        hashes = loosen(origin, "author-b", "Allow [/] a typo"), break_code(origin, "author-c")
        git(second, "pull", "--quiet")
        workspace.runs.start("suite.yaml")
    return second, *hashes


@pytest.mark.parametrize("size", [NARROW, WIDE])
async def test_the_compare_tab_names_the_authors_of_pulled_commits(pulled, size):
    folder, loosened, broken = pulled
    with Workspace(folder) as workspace:
        async with open_tui(workspace, size) as tui:
            await walk(tui, "<1 of 1> enter <refund> 4 <run 1 → run 2>")
            await tui.sees("#3 author-b", f"{broken} author-c")
            await walk(tui, "w <looser>")
            await walk(tui, "enter")
            await tui.sees("author-b, applied by runner", f"{loosened} author-b “Allow [/] a typo”")


@pytest.mark.parametrize("size", [NARROW, WIDE])
async def test_history_and_blame_name_the_author(pulled, size):
    folder, loosened, _ = pulled
    with Workspace(folder) as workspace:
        async with open_tui(workspace, size) as tui:
            await walk(tui, "<1 of 1> enter <refund> b <last changes>")
            await tui.sees("author-a", "Add the suite")
            await walk(tui, "escape 5 <started run 2> j")
            await walk(tui, "enter")
            await tui.sees("author-b, applied by runner", f"{loosened} author-b “Allow [/] a typo”")
