import base64
import hashlib
import json
import re

import pytest

from evaltrail.domain.values.typed import FileRef
from evaltrail.engine import ColumnSpec, Refused, Workspace
from evaltrail.engine.calls.models.attachments import MAX_SENT_MB
from evaltrail.engine.project.file_values import MAX_FILE_MB
from support.cli import cli, ok
from support.model_server import ModelServer, error
from support.projects import run_suite, write_suite

PNG = b"\x89PNG\r\n\x1a\n a picture of a cat"
ENCODED = base64.b64encode(PNG).decode()
CAT = FileRef("data/cat.png", hashlib.sha256(PNG).hexdigest())


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "project"
    (root / "data").mkdir(parents=True)
    (root / "data/cat.png").write_bytes(PNG)
    (root / "data/dog.png").write_bytes(b"dog")
    return root


def values(root):
    return {case.name: case.values for case in Workspace(root).cases.list("s")}


def logged(root):
    return b"".join(file.read_bytes() for file in (root / ".evaltrail").glob("log.db*"))


def apply(root, image="cat.png"):
    text = f"name: s\ncolumns: {{image: file}}\ncases:\n- name: a\n  values: {{image: {image}}}\n"
    (root / "data/s.yaml").write_text(text)
    return Workspace(root, search=False).suites.apply("data/s.yaml")


def chat_suite(root, server, prompt, columns, *cases):
    target = {"name": "bot", "kind": "chat", "options": {"connection": "c", "model": "m", "prompt": prompt}}
    connections = [{"name": "c", "base_url": server.url}]
    return write_suite(root, columns=columns, cases=cases, connections=connections, targets=[target])


def test_a_path_starts_at_the_file_or_folder_that_it_is_written_in(root):
    apply(root)
    (root / "data/t.csv").write_text("id,image\nb,.\\cat.png\n")
    (root / "data/u.csv").write_text("id,image\nc,cat.png\n")
    ok(root, "case", "import", "s", "data/t.csv", "--key", "id")
    ok(root, "source", "add", "s", "u", "--path", "data/u.csv", "--key", "id")
    Workspace(root / "data").cases.add("s", "d", {"image": "cat.png"})
    assert [each["image"] for each in values(root).values()] == [CAT] * 4
    assert PNG[8:] not in logged(root)

    (root / "data/cat.png").write_bytes(b"another")
    assert Workspace(root).sources.sync("s").edited == 4
    assert not Workspace(root).sources.sync("s").changed


def test_replacing_a_file_is_one_edit_and_never_a_clash_with_the_suite_file(root):
    apply(root)
    (root / "data/cat.png").write_bytes(b"another")
    assert (apply(root).edited, apply(root).changed) == (1, False)
    assert apply(root, "dog.png").edited == 1


def test_export_then_apply_changes_nothing_from_any_folder(root):
    apply(root)
    workspace = Workspace(root)
    for file in ("out.yaml", "data/out.json"):
        workspace.suites.export("s", file)
        assert not workspace.suites.apply(file).changed
    assert json.loads((root / "data/out.json").read_text())["cases"][0]["values"] == {"image": "cat.png"}


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("../../beside.txt", "outside the project"),
        ("link.txt", "outside the project"),
        ("gone.png", 'no file "data/gone.png"'),
        ("../data", "is not a file"),
        ("huge.png", f"larger than {MAX_FILE_MB} MB"),
    ],
)
def test_what_is_not_a_file_in_the_project_is_refused_with_its_place(root, path, why):
    (root.parent / "beside.txt").write_text("x")
    (root / "data/link.txt").symlink_to(root.parent / "beside.txt")
    with (root / "data/huge.png").open("wb") as huge:
        huge.truncate(MAX_FILE_MB * 10**6 + 1)
    with pytest.raises(Refused, match=f"line 5.*'image'.*{why}"):
        apply(root, path)


def test_a_retype_finds_the_files_and_changing_back_gives_their_paths(root):
    (root / "data/t.csv").write_text('id,image,more\na,cat.png,"[""cat.png""]"\n')
    ok(root, "case", "import", "s", "data/t.csv", "--key", "id")
    assert 'no file "cat.png"' in cli(root, "column", "retype", "s", "image", "file").err
    inside = Workspace(root / "data").columns
    inside.edit("s", "image", ColumnSpec(name="image", type="file"))
    inside.edit("s", "more", ColumnSpec(name="more", type="list[file]"))
    ok(root, "column", "retype", "s", "image", "string")
    assert values(root)["a"] == {"id": "a", "image": "data/cat.png", "more": [CAT]}
    inside.edit("s", "image", ColumnSpec(name="image", type="file"))
    assert values(root)["a"]["image"] == CAT


def test_chat_sends_each_file_where_it_is_named_and_the_log_holds_none(root):
    (root / "a.pdf").write_bytes(b"%PDF-1.4")
    (root / "a.txt").write_text("the note's words")
    case = {"image": CAT.path, "docs": ["a.txt", "a.pdf"], "other": {"$file": "a.txt"}}
    with ModelServer("ok", lambda request: error(400, json.dumps(request.body["messages"][0]["content"][1]))) as server:
        columns = {"image": "file", "docs": "list[file]", "other": "json"}
        run_suite(chat_suite(root, server, "See {image} and {docs}{other}", columns, case, case))
    assert server.requests[0].prompt == [
        {"type": "text", "text": "See "},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{ENCODED}"}},
        {"type": "text", "text": " and the note's words\n"},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERi0xLjQ="}},
        {"type": "text", "text": '{"$file": "a.txt"}'},
    ]
    assert b"[file data/cat.png, sha256 " in logged(root)
    assert ENCODED.encode() not in logged(root)
    assert b"the note's words" not in logged(root)


def test_a_file_that_cannot_be_sent_or_changes_in_mid_run_costs_its_trial(root):
    (root / "a.zip").write_bytes(b"PK\0")
    with (root / "big.png").open("wb") as big:
        big.truncate(MAX_SENT_MB * 10**6 + 1)
    cases = [{"image": path} for path in (CAT.path, "data/dog.png", "a.zip", "big.png")]
    with ModelServer(lambda _: str((root / "data/dog.png").write_bytes(b"wolf"))) as server:
        run_suite(chat_suite(root, server, "{image}", {"image": "file"}, *cases), concurrency=1)
    assert len(server.requests) == 1
    results = ok(root, "run", "results", "1", "--json").out
    for why in ("has changed since the run began", "can't be sent", f"more than {MAX_SENT_MB} MB"):
        assert why in results


def test_a_function_gets_the_path_and_a_run_notices_a_replaced_file(root):
    code = """
        from pathlib import Path
        def answer(image, images: list[Path]):
            return open(image).read() + images[0].suffix
    """
    case = {"image": "data/dog.png", "images": [CAT.path]}
    workspace = write_suite(root, code, columns={"image": "file", "images": "list[file]"}, cases=[case])
    run_suite(workspace)
    (root / "data/dog.png").write_text("wolf")
    edits = []
    workspace.runs.start("s", on_edit=edits.append)
    assert [edit.edited for edit in edits] == [1]
    assert "wolf.png" in ok(root, "run", "results", "2", "--json").out
    assert len(set(re.findall(rb'"inputs_digest":"(\w+)"', logged(root)))) == 2
    (root / "data/dog.png").unlink()
    with pytest.raises(Refused, match=r"c1.*'image'.*no file"):
        workspace.runs.start("s")
