import pytest

from support.cli import cli, ok

LINK = [
    "--link",
    "items=items.csv",
    "--link",
    "items.key=sku",
    "--link",
    "items.on=id=order",
    "--link",
    "items.many=yes",
]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "orders.csv").write_text("id,note\n1,late\n")
    (tmp_path / "items.csv").write_text("sku,order,title\na,1,Axe\nb,1,Bat\n")
    ok(tmp_path, "suite", "create", "s")
    ok(tmp_path, "source", "add", "s", "orders", "--path", "orders.csv", "--key", "id")
    return tmp_path


def values(folder):
    return [case["values"] for case in ok(folder, "case", "list", "s", "--json").json]


def test_editing_one_column_leaves_the_others_filled(folder):
    ok(
        folder,
        "source",
        "edit",
        "s",
        "orders",
        *LINK,
        "--column",
        "titles=link:items.title",
        "--column",
        "v=value:1.10",
    )
    assert values(folder) == [{"id": "1", "note": "late", "titles": ["Axe", "Bat"], "v": "1.10"}]
    assert "titles ← link:items.title" in ok(folder, "source", "list", "s").out
    ok(folder, "source", "edit", "s", "orders", "--unset", "columns.note", "--link", "items.on=id=sku")
    assert values(folder) == [{"id": "1", "titles": [], "v": "1.10"}]


def test_a_run_syncs_and_its_paths_read_the_objects_properties(folder):
    ok(folder, "source", "edit", "s", "orders", *LINK, "--column", "items=link:items")
    ok(folder, "target", "add", "s", "t", "--kind", "recorded", "--input", "output=case.items.*.title")
    (folder / "items.csv").write_text("sku,order,title\na,1,Adze\n")
    ok(folder, "run", "start", "s")
    assert [trial["output"] for trial in ok(folder, "run", "results", "latest", "--json").json] == [["Adze"]]


def test_removing_a_source_takes_its_cases_and_can_be_undone(folder):
    ok(folder, "case", "add", "s", "mine", "--value", "note=own")
    assert ok(folder, "source", "remove", "s", "orders", "--dry-run", "--json").json["removed"] == 1
    ok(folder, "source", "remove", "s", "orders")
    assert values(folder) == [{"note": "own"}]
    ok(folder, "undo")
    assert len(values(folder)) == 2 and not ok(folder, "source", "sync", "s", "--json").json["changed"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["add", "s", "orders", "--path", "items.csv", "--dry-run"], "already exists"),
        (["edit", "s", "orders", "--column", "q=note"], "field:NAME"),
        (["edit", "s", "orders", "--link", "items.keys=sku"], "Did you mean 'key'?"),
        (["edit", "s", "orders", "--link", "items=items.csv"], "links.items.on"),
        (["sync", "s", "order"], "Did you mean 'orders'?"),
    ],
)
def test_a_slip_is_refused_with_a_hint(folder, arguments, said):
    result = cli(folder, "source", *arguments)
    assert (result.code, said in result.err) == (2, True), result.err


def test_a_dry_run_of_an_import_shows_columns_types_and_rows_and_creates_nothing(tmp_path):
    (tmp_path / "rows.jsonl").write_text("".join(f'{{"id": {n}, "q": "why {n}"}}\n' for n in range(9)))
    shown = ok(tmp_path, "case", "import", "s", "rows.jsonl", "--key", "id", "--dry-run").out
    assert all(text in shown for text in ("integer", "The first 5 of 9 rows", "why 4", "nothing was written"))
    document = ok(tmp_path, "case", "import", "s", "rows.jsonl", "--key", "id", "--dry-run", "--json").json
    assert document["columns"][0] == {"name": "id", "type": "integer", "new": True}
    assert document["first_rows"][0] == {"name": "0", "values": {"id": 0, "q": "why 0"}}
    assert not (tmp_path / ".evaltrail").exists()


def test_a_log_is_filtered_sampled_and_mapped_in_one_command(folder):
    (folder / "log.jsonl").write_text("".join(f'{{"in": [{{"text": "why {n}"}}], "n": {n}}}\n' for n in range(9)))
    choice = ["--column", "q=field:in.0.text", "--where", "n>2", "--where", "q!=why 8", "--sample", "2", "--seed", "1"]
    assert "log.jsonl: 9 rows read, 5 matched, 2 taken." in ok(folder, "case", "import", "t", "log.jsonl", *choice).out
    added = ok(folder, "source", "add", "s", "log", "--path", "log.jsonl", *choice, "--json").json
    assert added["selections"] == [{"table": "log.jsonl", "read": 9, "matched": 5, "taken": 2}]
    assert values(folder)[1:] == [case["values"] for case in ok(folder, "case", "list", "t", "--json").json]
    ok(folder, "source", "edit", "s", "log", "--unset", "sample", "--where", "n<1", "--column", "q=in.-1.text")
    assert values(folder)[1:] == [{"q": "why 0"}]
    assert "(from the source log, log.jsonl:1)" in ok(folder, "case", "show", "s", "why 0").out
    assert ok(folder, "case", "show", "s", "1", "--json").json["location"]["line"] == 2
