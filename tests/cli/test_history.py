"""`history`, `show`, `diff`, `blame`, and reading the past."""

import json

import pytest

from evaltrail.engine import Workspace
from tests.support.cli import cli, ok
from tests.support.histories import make_runnable, small_suite


def numbers(folder, *words):
    return [each["operation"] for each in ok(folder, "history", *words, "--json").json]


def blamed(folder, *words):
    lines = ok(folder, "blame", *words, "--json").json
    return {".".join(each["place"]): (each["before"], each["value"], each["operation"]) for each in lines}


def apply(folder, actor="me", message=None, **suite):
    (folder / "s.json").write_text(json.dumps({"name": "s", "columns": {"q": "string"}, **suite}))
    with Workspace(folder, search=False, actor=actor) as workspace:
        workspace.suites.apply("s.json", message=message)


def close(**objectives):
    return [{"name": "close", "kind": "levenshtein", "inputs": {"expected": "case.q"}, "objectives": objectives}]


def test_one_command_says_who_loosened_a_threshold_and_no_rename_hides_it(tmp_path):
    apply(tmp_path, evaluators=close(distance={"at_most": 2}))
    apply(tmp_path, "ci", "too [/]strict", evaluators=close(distance={"at_most": 5}))
    ok(tmp_path, "column", "rename", "s", "q", "question")
    heading, *rest = ok(tmp_path, "blame", "s", "--search", "Close distance").out.splitlines()
    assert (heading[:3], heading.split(" · ")[2:]) == ("#2 ", ["ci", "“too [/]strict”"])
    assert rest == ["  ~ evaluator close", "      objectives.distance.at_most: 2 → 5"]
    assert blamed(tmp_path, "s")["inputs.expected"] == (None, "case.question", 1)
    assert blamed(tmp_path, "s", "--at", "#1")["objectives.distance.at_most"] == (None, 2, 1)


def test_a_dropped_limit_is_blamed_too(tmp_path):
    apply(tmp_path, gate={"min_pass_rate": 0.9})
    apply(tmp_path)
    assert blamed(tmp_path, "s", "--search", "gate") == {"min_pass_rate": (0.9, None, 2)}


def test_a_case_is_followed_through_renames_removal_and_undo(tmp_path):
    cases = (workspace := small_suite(tmp_path)).cases
    cases.edit("s", "right", {"output": "9"})
    cases.edit("s", "right", new_name="best")
    cases.edit("s", "wrong", {"output": "9"})
    assert blamed(tmp_path, "s", "best") == {
        "name": ("right", "best", 5),
        "values.output": ("1", "9", 4),
        "values.expected": (None, "1", 2),
        "must_pass": (None, False, 2),
    }
    cases.remove("s", "best")
    assert numbers(tmp_path, "--case", "right") == numbers(tmp_path, "s", "--case", "best") == [7, 5, 4, 2]
    assert 'name: "right" → "best"' in ok(tmp_path, "history", "--case", "best").out
    assert "is not in the suite now" in cli(tmp_path, "blame", "s", "best").err
    assert blamed(tmp_path, "s", "best", "--at", 4)["name"] == (None, "right", 2)
    workspace.history.undo()
    assert blamed(tmp_path, "s", "best")["values.output"] == (None, "9", 8)
    assert "by #8" in ok(tmp_path, "show", 7).out


def test_history_is_filtered_by_actor_time_and_text_and_says_what_it_left_out(tmp_path):
    workspace = small_suite(tmp_path)
    Workspace(tmp_path, actor="Nightly CI").suites.create("t")
    time = workspace.history.list()[0].time
    assert numbers(tmp_path, "--actor", "nightly", "--since", time, "--until", time) == [4]
    assert numbers(tmp_path, "--until", "2001-01-01") == numbers(tmp_path, "--since", "2999-01-01") == []
    assert (numbers(tmp_path, "--at", "2"), numbers(tmp_path, "--at", "2001-01-01")) == ([2, 1], [])
    assert numbers(tmp_path, "--search", "FIRST") == [2]
    for count in range(30):
        workspace.cases.edit("s", "right", {"output": f"n{count}"})
    shown = ok(tmp_path, "history", "s")
    assert (len(shown.out.splitlines()), "The latest 30 of 33" in shown.err) == (31, True)
    assert len(numbers(tmp_path)) == 34


def test_an_import_is_one_line_that_opens_page_by_page(tmp_path):
    for keys in (range(45), range(44, 47)):
        (tmp_path / "rows.csv").write_text("id,q\n" + "".join(f"k{key},{len(keys)}x\n" for key in keys))
        ok(tmp_path, "case", "import", "s", "rows.csv", "--key", "id")
    assert numbers(tmp_path) == [2, 1]
    pages = [ok(tmp_path, "show", 1, "--page", page) for page in (1, 2, 3)]
    named = [line[7:] for page in pages for line in page.out.splitlines() if line.startswith("+ case ")]
    assert named == [f"k{key}" for key in range(45)]
    assert "Cases 21 to 40 of 45. --page 3" in pages[1].err
    assert len(ok(tmp_path, "show", 1, "--json").json["diff"]["cases"]) == 45
    second = ok(tmp_path, "show", 2, "-n", 2, "--json").json["diff"]
    assert ([each["verb"] for each in second["cases"]], second["unlisted"]) == (["edited", "added"], {"added": 1})
    assert 'q: "3x" → "45x"' in ok(tmp_path, "diff", "s", 2, 1).out


def test_a_prompt_in_a_file_is_blamed_and_the_past_keeps_its_text(tmp_path):
    target = {"name": "bot", "kind": "chat", "options": {"model": "m", "prompt": {"$file": "p.txt"}}}
    for text in ("Be brief: {q}", "Be kind: {q}"):
        (tmp_path / "p.txt").write_text(text)
        apply(tmp_path, targets=[target])
    assert blamed(tmp_path, "s")["options.prompt.text"] == ("Be brief: {q}", "Be kind: {q}", 2)
    for words in (["suite", "show"], ["target", "list"]):
        assert "Be brief: {q}" in ok(tmp_path, *words, "s", "--at", 1).out
    for at, prompt in [(1, "Be brief: {q}"), (2, {"$file": "p.txt"})]:
        ok(tmp_path, "suite", "export", "s", "-o", "then.json", "--at", at)
        assert json.loads((tmp_path / "then.json").read_text())["targets"][0]["options"]["prompt"] == prompt


def test_every_read_gives_the_past_under_either_name_of_a_suite_since_archived(tmp_path):
    workspace = make_runnable(small_suite(tmp_path))
    workspace.runs.start("s")
    reads = [f"{noun} list {{}}" for noun in ("column", "case", "source", "connection", "target", "evaluator")]
    reads += ["suite list", "suite show {}", "suite gate {}", "suite output {}", "case show {} right", "blame {}"]

    def read(name, *at):
        ok(tmp_path, "suite", "export", name, "-o", "s.json", *at)
        printed = [ok(tmp_path, *each.format(name).split(), "--json", *at).json for each in reads]
        return printed, (tmp_path / "s.json").read_text()

    then, pinned = read("s"), ok(tmp_path, "suite", "show", "s").out
    ok(tmp_path, "suite", "gate", "s", "--min-pass-rate", "0.5")
    workspace.cases.remove("s", "right")
    workspace.evaluators.remove("s", "same")
    workspace.suites.rename("s", "t")
    workspace.suites.archive("t")
    assert read("s", "--at", 6) == read("t", "--at", 6) == then
    assert numbers(tmp_path, "s") == numbers(tmp_path, "t")
    assert ok(tmp_path, "run", "show", 1, "--settings").out == pinned
    ok(tmp_path, "run", "show", 1, "--settings", "-o", "run.json")
    assert (tmp_path / "run.json").read_text() == then[1]
    assert "completed, with 2 of 2 trials, and the gate fails" in ok(tmp_path, "show", 6).out


def test_an_erased_case_keeps_its_place_in_the_history_without_its_text(tmp_path):
    small_suite(tmp_path).cases.edit("s", "wrong", {"output": "private"})
    ok(tmp_path, "redact", "s", "wrong", "--yes")
    shown = [ok(tmp_path, "show", number).out.splitlines()[-1] for number in (3, 4, 5)]
    assert shown == [f"{mark} case (erased)" for mark in "+~-"]
    assert ok(tmp_path, "diff", "s", 2, 4).out == "+ case (erased)\n"
    assert cli(tmp_path, "blame", "s", "wrong", "--at", 4).code == 2


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("suite gate s --min-pass-rate 1 --at 2", "The past can't be changed"),
        ("show 9", "no operation 9"),
        ("show s", "not an operation's number"),
        ("show 2 --page 2", "has no page 2"),
        ("history --since 7", "is not a time"),
        ("history s --case rihgt", "Did you mean 'right'?"),
        ("diff s 1 soon", "neither an operation nor a time"),
        ("blame s wrong --at 2", "not in the suite at that point"),
    ],
)
def test_what_names_nothing_is_refused_with_its_cause(tmp_path, words, reason):
    small_suite(tmp_path)
    result = cli(tmp_path, *words.split())
    assert (result.code, reason in result.err) == (2, True), result.err
