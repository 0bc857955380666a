"""Files in and out of the TUI: applying and exporting a suite file, importing rows, and sources."""

import sqlite3
from contextlib import closing

import pytest
from textual.widgets import Input, Select, TextArea

from evaltrail.tui.setup.column_mappings import format_mapping, parse_mapping
from evaltrail.tui.widgets.path_field import complete_path, parse_path
from support.projects import write_suite
from support.tui import AWKWARD, AWKWARD_SHOWN, NARROW, open_tui

pytestmark = pytest.mark.slow


def project(folder, **suite):
    workspace = write_suite(folder, cases=[{"output": "a"}], **suite)
    workspace.suites.apply("suite.json")
    return workspace


def fill(tui, **texts):
    for key, text in texts.items():
        box = tui.fields[key].query("Input, TextArea, Select").first()
        setattr(box, {Input: "value", Select: "value", TextArea: "text"}[type(box)], text)


async def press_button(tui, key, then):
    tui.fields[key].control.press()
    await tui.sees(then)


@pytest.mark.parametrize(
    "dropped", ["'{0}/a b.csv' ", '"{0}/a b.csv"', "{0}/a\\ b.csv", "file://{0}/a%20b.csv", "~/a b.csv"]
)
def test_a_dropped_path_means_the_file_however_the_terminal_spells_it(tmp_path, monkeypatch, dropped):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert parse_path(dropped.format(tmp_path), tmp_path) == f"{tmp_path}/a b.csv"


def test_a_file_whose_name_has_quotes_is_taken_as_typed(tmp_path):
    (tmp_path / "'a'").touch()
    assert parse_path("'a'", tmp_path) == "'a'"


def test_completion_offers_folders_and_the_files_that_fit(tmp_path):
    (tmp_path / "data").mkdir()
    for name in ("data/a.bak", "data/b.CSV", "data/.c.csv"):
        (tmp_path / name).touch()
    offered = [complete_path(typed, tmp_path, (".csv",)) for typed in ("d", "data/", "data/a", "gone/a")]
    assert offered == ["data/", "data/b.CSV", None, None]


@pytest.mark.parametrize("links", [[], ["a.b", "a", "row"]])
def test_every_mapping_reads_back_as_it_was_shown(links):
    mappings = [{"object": True}, {"field": "x.y"}, {"field": " x "}, {"value": "50"}, {"value": {"k": [1]}}]
    mappings += [{"link": link, **own} for link in links for own in ({}, {"field": "b"})]
    assert [parse_mapping(format_mapping(mapping, links), links) for mapping in mappings] == mappings


async def test_a_suite_is_exported_and_a_files_changes_are_shown_before_they_are_applied(tmp_path):
    workspace = project(tmp_path)
    (tmp_path / "s.yaml").write_text("mine")
    write_suite(tmp_path, cases=[{"output": AWKWARD}])
    async with open_tui(workspace, NARROW) as tui:
        await tui.sees("1 of 1")
        await tui.press("x", "enter")
        await tui.sees("s.yaml exists")
        assert (tmp_path / "s.yaml").read_text() == "mine"
        await tui.press("enter")
        await tui.sees("wrote s.yaml")
        await tui.press("i")
        await tui.sees("~ case c1", '"a" →', AWKWARD_SHOWN[:13])
        assert workspace.history.latest() == 1
        fill(tui, file="s.y")
        await tui.sees("s.yaml")
        await tui.press("end", "right")
        await tui.sees("s: nothing to change")


async def test_an_import_offers_what_its_file_needs_and_can_keep_it_as_a_source(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        for name, count in (("Old", 1), ("New", 7)):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["id", "count"])
            sheet.write_row(1, 0, ["x", count, "unnamed"])
    workspace = project(tmp_path)
    async with open_tui(workspace, NARROW) as tui:
        await tui.open_suite("1", "c1")
        await tui.press("i")
        await tui.sees("Import cases")
        assert "Sheet" not in tui.text
        fill(tui, path="book.xlsx")
        await tui.sees("It has Old and New.")
        assert "Header" not in tui.text
        fill(tui, sheet="New", key="id", how="keep the file as a source: the cases follow it")
        await tui.sees("Would add 1 case", "integer", "under no name")
        assert workspace.history.latest() == 1
        await tui.press("ctrl+s")
        await tui.loses("Import cases")
        assert [toast.severity for toast in tui.toasts] == ["information"]
    assert workspace.sources.get("s", "book").written() == {
        "name": "book",
        "path": "book.xlsx",
        "key": "id",
        "sheet": "New",
    }
    assert workspace.cases.get("s", "x").values == {"id": "x", "count": 7, "column 3": "unnamed"}


async def test_a_source_with_a_query_a_link_and_chosen_columns_is_added_synced_and_removed(tmp_path):
    def run(script):
        with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
            db.executescript(script)

    run("create table orders (id, note); insert into orders values (7, 'late')")
    (tmp_path / "items.csv").write_text("order_id,title\n7,pen\n7,ink\n")
    workspace = project(tmp_path)
    async with open_tui(workspace, NARROW) as tui:
        await tui.open_suite("2", "gate")
        tui.app.screen.tab.browser.table.select(("sources", ""))
        await tui.press("a")
        await tui.sees("New source")
        fill(tui, name="orders", place="a query on a SQLite file", database="shop.db", query="select * from order")
        await tui.press("ctrl+r")
        await tui.sees("✗", "Check the query")
        fill(tui, query="select * from orders", key="id")
        await press_button(tui, "links", "New link")
        fill(tui, name="items", path="items.csv", on="id = order_id")
        tui.fields["many"].query_one("Checkbox").value = True
        await tui.press("ctrl+s")
        await tui.sees("items…")
        fill(tui, columns="choose what feeds each column")
        await tui.sees("row.note")
        await press_button(tui, "add", "New column")
        fill(tui, name="titles")
        await tui.press("enter")
        await tui.until(lambda: "New column" not in tui.text and tui.fields["columns.titles"].has_focus_within)
        await tui.press("ctrl+o")
        await tui.sees("items.title")
        await tui.press("G", "k", "enter", "ctrl+r")
        await tui.sees("Would add 1 case", "list[string]", '["pen", "ink"]')
        assert workspace.history.latest() == 1
        await tui.press("escape", "ctrl+s")
        await tui.loses("New source")
        assert workspace.cases.get("s", "7").values == {"id": 7, "note": "late", "titles": ["pen", "ink"]}

        saved = workspace.history.latest()
        await tui.press("e")
        await tui.sees("Edit source orders")
        await tui.press("ctrl+s")
        await tui.loses("Edit source")
        assert workspace.history.latest() == saved

        run("update orders set note = 'lost'")
        await tui.press("s")
        await tui.until(lambda: workspace.cases.get("s", "7").values["note"] == "lost")
        await tui.press("d")
        await tui.until(lambda: workspace.suites.get("s").case_count == 1)
