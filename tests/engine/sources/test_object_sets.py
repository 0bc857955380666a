import json

import pytest

from evaltrail.domain.values.typed import ObjectRef, ObjectSet
from evaltrail.engine import ColumnSpec, Conflict, Refused, SourceSpec, Workspace

ITEMS = {"path": "items.csv", "key": "sku", "on": {"id": "order_id"}, "many": True}
BUYER = {"path": "people.jsonl", "key": "id", "on": {"buyer": "id"}}
COLUMNS = {
    "order": {"object": True},
    "question": {"field": "note"},
    "items": {"link": "items"},
    "titles": {"link": "items", "field": "title"},
    "buyer": {"link": "buyer"},
    "age": {"link": "buyer", "field": "age"},
    "strict": {"value": False},
}
ORDERS = {"name": "orders", "path": "orders.jsonl", "key": "id", "links": {"items": ITEMS, "buyer": BUYER}}


@pytest.fixture
def workspace(tmp_path):
    lines(tmp_path / "orders.jsonl", {"id": 1, "note": "late", "buyer": 7.0}, {"id": 2, "note": "bent", "buyer": None})
    lines(tmp_path / "people.jsonl", {"id": "7", "age": 30})
    (tmp_path / "items.csv").write_text("sku,Order_ID,title\na,1,Axe\nb, 1,Bat\na,2,Axe\n")
    with Workspace(tmp_path, search=False) as workspace:
        workspace.suites.create("s")
        yield workspace


def lines(file, *rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))


def orders(**changes):
    return SourceSpec.parse(ORDERS | {"columns": COLUMNS} | changes)


def values(workspace, name="1"):
    return workspace.cases.get("s", name).values


def types(workspace):
    return {column.name: column.type for column in workspace.columns.list("s")}


def test_a_column_takes_the_object_a_property_a_link_its_property_or_a_constant(workspace):
    edit = workspace.sources.add("s", orders())
    assert (edit.added, edit.warnings, workspace.history.latest()) == (2, (), 2)
    assert values(workspace) == {
        "order": ObjectRef("orders", 1),
        "question": "late",
        "items": ObjectSet("items", (ObjectRef("items", "a"), ObjectRef("items", "b"))),
        "titles": ["Axe", "Bat"],
        "buyer": ObjectRef("buyer", 7),
        "age": 30,
        "strict": False,
    }
    assert values(workspace)["items"].objects[1].properties["title"] == "Bat"
    assert not {"buyer", "age"} & values(workspace, "2").keys()
    assert [*types(workspace).values()] == [
        "object",
        "string",
        "object_set",
        "list[string]",
        "object",
        "integer",
        "boolean",
    ]


def test_a_change_in_a_linked_row_edits_only_the_cases_that_link_to_it(workspace):
    workspace.sources.add("s", orders())
    assert not workspace.sources.sync("s").changed
    (workspace.folder / "items.csv").write_text("sku,Order_ID,title\na,1,Axe\nb, 1,Bat\na,2,Adze\n")
    assert workspace.sources.sync("s", dry_run=True).operation is None
    edit = workspace.sources.sync("s", "orders")
    assert (edit.added, edit.edited, edit.removed, values(workspace, "2")["titles"]) == (0, 1, 0, ["Adze"])


@pytest.mark.parametrize(("order", "warned"), [("1", False), ("001", True)])
def test_an_empty_set_is_warned_of_only_where_all_are_empty(workspace, order, warned):
    (workspace.folder / "items.csv").write_text(f"sku,order_id,title\na,{order},Axe\n")
    warnings = workspace.sources.add("s", orders()).warnings
    assert any("nothing in items.csv" in warning for warning in warnings) == warned
    assert values(workspace, "2")["titles"] == []


def test_dangling_and_doubled_links_are_said(workspace):
    lines(workspace.folder / "people.jsonl", {"id": "007"})
    (workspace.folder / "items.csv").write_text("sku,order_id,title\na,1,Axe\na,1,Axe\nb,2,Bat\n")
    doubled, dangling = workspace.sources.add("s", orders(columns={"titles": COLUMNS["titles"]})).warnings
    assert "more than once in items.csv" in doubled and 'line 1 (id "1")' in doubled
    assert "nothing in people.jsonl" in dangling and 'line 1 (buyer "7")' in dangling
    assert values(workspace)["titles"] == ["Axe", "Axe"]


@pytest.mark.parametrize(
    ("changes", "field", "said"),
    [
        ({"links": {"items": ITEMS | {"many": False}, "buyer": BUYER}}, "links.items.many", "lines 2 and 3"),
        ({"links": {"items": ITEMS | {"on": {"idd": "sku"}}, "buyer": BUYER}}, "links.items.on", "mean 'id'"),
        ({"links": {"items": ITEMS | {"on": {"id": "skuu"}}, "buyer": BUYER}}, "links.items.on", "mean 'sku'"),
        ({"links": {"items": ITEMS | {"path": "no.csv"}, "buyer": BUYER}}, "links.items.path", "no file no.csv"),
        ({"columns": {"q": {"field": "notes"}}}, "columns.q.field", "mean 'note'"),
        ({"columns": {"q": {"link": "item"}}}, "columns.q.link", "mean 'items'"),
        ({"columns": {"q": {"object": True, "value": 1}}}, "columns.q", "in one way"),
        ({"path": None}, "path", "where the rows are"),
        ({"query": "select 1"}, "query", "needs a database"),
    ],
)
def test_a_slip_in_the_settings_is_refused_at_its_field(workspace, changes, field, said):
    with pytest.raises(Refused, match=said) as refusal:
        workspace.sources.add("s", orders(**changes))
    assert (refusal.value.field, workspace.history.latest()) == (field, 1)


def test_a_renamed_column_goes_on_being_filled_also_through_its_file(workspace):
    (workspace.folder / "s.json").write_text(json.dumps({"name": "s", "sources": [ORDERS | {"columns": COLUMNS}]}))
    workspace.suites.apply("s.json")
    workspace.columns.edit("s", "question", ColumnSpec(name="asked"))
    lines(workspace.folder / "orders.jsonl", {"id": 1, "note": "lost", "buyer": 7})
    workspace.suites.apply("s.json")
    assert values(workspace)["asked"] == "lost" and "question" not in types(workspace)
    assert workspace.sources.get("s", "orders").columns["asked"].field == "note"


def test_an_export_to_another_folder_applies_as_the_same_suite(workspace):
    workspace.sources.add("s", orders())
    workspace.cases.add("s", "typed in", {"question": "why"})
    (workspace.folder / "evals").mkdir()
    workspace.suites.export("s", "evals/s.yaml")
    assert "../items.csv" in (workspace.folder / "evals/s.yaml").read_text()
    edit = workspace.suites.apply("evals/s.yaml")
    assert (edit.added, edit.edited, edit.removed, workspace.sources.get("s", "orders")) == (0, 0, 0, orders())


def test_a_column_changes_type_with_the_sort_of_thing_that_it_takes(workspace):
    workspace.sources.add("s", orders())
    workspace.sources.edit("s", "orders", orders(columns={"question": {"link": "items"}, "order": {"field": "id"}}))
    assert (types(workspace)["question"], types(workspace)["order"]) == ("object_set", "integer")
    assert values(workspace).keys() == {"question", "order"}


def test_a_stale_edit_syncs_with_what_others_changed_meanwhile(workspace):
    opened = workspace.sources.add("s", orders()).operation
    lines(workspace.folder / "new.jsonl", {"id": 1, "note": "moved", "buyer": 7})
    workspace.sources.edit("s", "orders", orders(path="new.jsonl"))
    workspace.sources.edit("s", "orders", orders(columns=COLUMNS | {"more": {"field": "note"}}), opened=opened)
    assert (values(workspace)["more"], workspace.cases.count("s")) == ("moved", 1)
    workspace.sources.remove("s", "orders")
    with pytest.raises(Conflict):
        workspace.sources.edit("s", "orders", orders(key=None), opened=opened)


def test_a_preview_shows_rows_as_their_columns_read_them_and_writes_nothing(workspace):
    workspace.columns.add("s", ColumnSpec(name="order_id", type="integer"))
    for preview in (
        workspace.cases.preview_import("s", "items.csv"),
        workspace.sources.preview("s", SourceSpec(name="items", path="items.csv")),
    ):
        assert preview.columns == {"order_id": "integer", "sku": "string", "title": "string"}
        assert ([*preview.new_columns], preview.rows, preview.edit.added) == (["sku", "title"], 3, 3)
        assert preview.first_rows[1] == {"order_id": 1, "sku": "b", "title": "Bat"}
    assert workspace.history.latest() == 2
