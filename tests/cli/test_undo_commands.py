"""`undo` and `redo` on the command line."""

from tests.support.cli import cli, ok
from tests.support.histories import small_suite


def test_history_tells_of_an_undo_and_a_redo(tmp_path):
    small_suite(tmp_path)
    assert ok(tmp_path, "undo", "--dry-run", "--json").json["operation"] is None
    assert ok(tmp_path, "undo", "-m", "too soon").out == "s: undid #3, which added 1 case (operation 4).\n"
    assert ok(tmp_path, "redo", "--json").json["added"] == 1
    told = [(each["summary"], each["reverts"], each["message"]) for each in ok(tmp_path, "history", "--json").json]
    assert told[:2] == [("redid #3, which added 1 case", 4, None), ("undid #3, which added 1 case", 3, "too soon")]


def test_with_nothing_to_undo_it_refuses_and_creates_nothing(tmp_path):
    for words, reason in [
        (["undo"], "nothing to undo"),
        (["redo"], "nothing to redo"),
        (["undo", 9], "no operation 9"),
    ]:
        result = cli(tmp_path, *words)
        assert (result.code, reason in result.err) == (2, True)
    assert list(tmp_path.iterdir()) == []
