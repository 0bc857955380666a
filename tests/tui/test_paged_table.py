from rich.cells import cell_len

from evaltrail.engine import Workspace
from evaltrail.tui.widgets.listing import Column, Listing
from evaltrail.tui.widgets.page import Page
from evaltrail.tui.widgets.paged_table import PagedTable
from support.tui import AWKWARD, AWKWARD_SHOWN, NARROW, open_tui


class TablePage(Page):
    def __init__(self, listing):
        super().__init__()
        self.listing, self.table, self.opened = listing, PagedTable(markable=True), []

    def body(self):
        yield self.table

    def reload(self):
        self.table.show(self.listing)

    def on_paged_table_opened(self, event):
        self.opened.append(event.item)


def numbers(rows, fetched):
    def page(offset, limit):
        fetched.extend(rows[offset : offset + limit])
        return rows[offset : offset + limit]

    def index_of(key):
        return rows.index(key) if key in rows else None

    return Listing(
        columns=[Column("n")], cells=lambda n: [f"row {n}."], key=int, count=rows.__len__, page=page, index_of=index_of
    )


async def test_keys_and_mouse_reach_any_of_many_rows_and_few_are_fetched(tmp_path):
    fetched = []
    async with open_tui(Workspace(tmp_path, search=False), NARROW) as tui:
        await tui.app.push_screen(page := TablePage(numbers(range(100_000), fetched)))
        await tui.press("G", "k")
        await tui.sees("▌ row 99998.", "row 99999.")
        await tui.press("g", "j", "down", "pagedown", "enter")
        await tui.sees("▌ row 23.")
        await tui.press("pageup")
        await tui.pilot.double_click(PagedTable, offset=(5, 6))
        await tui.until(lambda: page.opened == [23, 5])
    assert len(set(fetched)) < 200


async def test_cursor_and_marks_stay_on_their_items_when_rows_come_and_go(tmp_path):
    rows = [1, 2, 3]
    async with open_tui(Workspace(tmp_path, search=False), NARROW) as tui:
        await tui.app.push_screen(page := TablePage(numbers(rows, [])))
        await tui.press("j", "space")
        rows[:0] = range(100, 200)
        page.reload()
        await tui.sees("▌ row 3.", "●row 2.")
        assert page.table.chosen() == [2]
        del rows[-2:]
        page.reload()
        await tui.sees("▌ row 1.")
        assert page.table.chosen() == [1]


async def test_cells_are_literal_and_wide_characters_align(tmp_path):
    texts = [AWKWARD, "日本語" * 40, "a" + "日本語" * 40, "two\nlines"]
    listing = Listing.of(texts, [Column("[b]text"), Column("end")], lambda text: [text, "|"], key=str)
    async with open_tui(Workspace(tmp_path, search=False), NARROW) as tui:
        await tui.app.push_screen(TablePage(listing))
        await tui.sees(AWKWARD_SHOWN, "[b]text", "two↵lines")
        ends = [cell_len(line.partition("|")[0]) for line in tui.lines if "|" in line]
        assert len(ends) == 4 and len(set(ends)) == 1


async def test_the_cursor_stays_on_its_item_when_another_process_writes_during_a_refresh(tmp_path):
    workspace, other = Workspace(tmp_path, search=False), Workspace(tmp_path, search=False)
    workspace.suites.create("s")
    for name in "abc":
        workspace.cases.add("s", name, {"q": name})
    doomed = []

    def names():
        return [case.name for case in workspace.cases.page("s", 0, 10)]

    def index_of(name):
        place = names().index(name)
        if doomed:
            other.cases.remove("s", doomed.pop())
        return place

    listing = Listing(
        columns=[Column("n")],
        cells=lambda name: [name],
        key=str,
        count=lambda: len(names()),
        page=lambda *_: names(),
        index_of=index_of,
    )
    async with open_tui(workspace, NARROW) as tui:
        await tui.app.push_screen(page := TablePage(listing))
        await tui.press("j")
        doomed.append("a")
        page.reload()
        assert (page.table.current, names()) == ("b", ["b", "c"])
