import pytest

from support.cli import cli, ok
from support.model_server import ModelServer, completion, error, tool_call
from support.projects import MATCH, write_suite

SHOUT = """
    def answer(word):
        print("asked for", word)
        if word == "boom":
            raise ValueError("no such word")
        return word.upper()
"""
WORDS = [{"word": "a", "expected": "A"}, {"word": "boom", "expected": "BOOM"}, {"word": "c", "expected": "x"}]


def start(folder, *args, code=None, **suite):
    write_suite(folder, code, **suite)
    return cli(folder, "run", "start", "suite.json", *args)


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def chat(server, **options):
    target = {"name": "bot", "kind": "chat", "options": {"connection": "c", "model": "m", "prompt": "{q}", **options}}
    return {"connections": [{"name": "c", "base_url": server.url}], "targets": [target], "cases": [{"q": "hi"}]}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    return folder, start(folder, "--tag", "branch=main", code=SHOUT, cases=WORDS, evaluators=[MATCH])


def test_the_summary_has_intervals_counts_the_gate_and_reasons(mixed):
    _, result = mixed
    assert result.code == 1
    for line in [
        "bot 33.3% pass (95% interval 6.1% to 79.2%)",
        "3 cases: 1 passed, 1 failed, 1 erred",
        "same.match 50.0% 9.5% to 90.5% true 2 1 0",
        "✗ The gate fails: 1 case failed; 1 case erred.",
        'same: expected "x", got "C"',
        "ValueError: no such word (bot.py:5)",
    ]:
        assert line in words(result.out)
    assert max(map(len, result.out.splitlines())) <= 80


def test_progress_in_a_pipe_is_plain_lines_on_stderr(mixed):
    _, result = mixed
    assert "Run 1 of s: 3 trials, 10 at a time.\n" in result.err
    assert "at a time" not in result.out
    assert not {"\x1b", "\r"} & set(result.err + result.out)


def test_show_repeats_the_summary_and_does_not_exit_by_the_gate(mixed):
    folder, result = mixed
    assert {ok(folder, "run", "show", *run).out for run in ([], ["1"], ["s@latest"])} == {result.out}


def test_a_runs_json_has_the_documented_keys(mixed):
    folder, _ = mixed
    run = ok(folder, "run", "show", "1", "--json").json
    assert ok(folder, "run", "list", "--json").json == [run]
    assert run.keys() >= {"id", "started", "finished"}
    expected = {"run": 1, "suite": "s", "status": "completed", "parent": None, "passed": False}
    assert run.items() >= (expected | {"tags": {"branch": "main"}}).items()
    (bot,) = run["targets"]
    assert bot.items() >= {"name": "bot", "cases": 3, "passed": 1, "failed": 1, "errors": 1, "unscored": 0}.items()
    assert [bot["pass_rate"], bot["low"], bot["high"]] == pytest.approx([1 / 3, 0.0615, 0.7923], abs=1e-4)
    assert bot["metrics"]["same.match"].items() >= {"mean": 0.5, "scored": 2, "errors": 1, "skipped": 0}.items()
    first = ok(folder, "run", "results", "1", "--json").json[0]
    expected = {"case": "c1", "target": "bot", "iteration": 1, "outcome": "passed", "output": "A", "error": None}
    assert first.items() >= (expected | {"evaluator_errors": {}, "metrics": {"same.match": True}, "notes": {}}).items()


@pytest.mark.parametrize(
    ("filters", "cases"),
    [
        (["--outcome", "failed", "--outcome", "error"], ["c2", "c3"]),
        (["--case", "c3", "--target", "bot"], ["c3"]),
        (["--search", "SUCH word"], ["c2"]),
        (["--outcome", "unscored"], []),
        (["--limit", "1"], ["c1"]),
    ],
)
def test_results_can_be_filtered(mixed, filters, cases):
    assert [trial["case"] for trial in ok(mixed[0], "run", "results", *filters, "--json").json] == cases


def test_results_list_failures_first_and_say_what_a_limit_left_out(mixed):
    result = ok(mixed[0], "run", "results", "--limit", "2")
    assert [line.split()[:2] for line in result.out.splitlines()[1:]] == [["failed", "c3"], ["error", "c2"]]
    assert "2 of 3 trials" in result.err


def test_one_case_is_shown_in_full(mixed):
    folder, _ = mixed
    failed = words(ok(folder, "run", "results", "--case", "c3").out)
    assert {"word: c", "C", "match = false (should be true)", "expected: x", "asked for c"} <= set(failed)
    assert 'raise ValueError("no such word")' in ok(folder, "run", "results", "--case", "c2").out
    (full,) = ok(folder, "run", "results", "--case", "c3", "--full", "--json").json
    assert (full["values"], full["checks"][0]["missed"]) == (WORDS[2], ["match"])


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["show", "9"], "no run '9'"),
        (["results", "--outcome", "fail"], "Did you mean 'failed'"),
        (["results", "--target", "bit", "--json"], "Did you mean 'bot'"),
        (["start", "s", "--case", "c9"], "no case named 'c9'"),
        (["start", "s", "--iterations", "0"], "iterations"),
        (["start", "s", "--timeout", "nan"], "timeout"),
        (["start", "s", "--tag", "main"], "KEY=VALUE"),
        (["start", "gone.yaml"], "gone.yaml"),
    ],
)
def test_bad_arguments_are_refused_with_nothing_written(mixed, args, said):
    folder, _ = mixed
    head = ok(folder, "verify", "--json").json["head"]
    result = cli(folder, "run", *args)
    assert (result.code, said in result.err) == (2, True), result.err
    assert ok(folder, "verify", "--json").json["head"] == head


def test_a_mapping_that_cannot_work_is_refused_before_the_first_call(tmp_path):
    with ModelServer("hello") as server:
        result = start(tmp_path, **chat(server), evaluators=[MATCH | {"inputs": {"expected": "case.q.answer"}}])
    assert (result.code, server.requests, list(tmp_path.glob(".evaltrail*"))) == (2, [], [])
    assert "case.q.answer" in result.err


def test_a_gate_that_holds_exits_with_zero_and_a_deleted_run_is_hidden(tmp_path):
    result = start(tmp_path, "--json", cases=[{"output": "a", "expected": "a"}], evaluators=[MATCH])
    assert (result.code, result.json["passed"]) == (0, True)
    assert "holds" in ok(tmp_path, "run", "list").out
    assert "was not running" in ok(tmp_path, "run", "stop", "1").out
    ok(tmp_path, "run", "delete", "1", "-m", "a mistake")
    assert ok(tmp_path, "run", "list", "--json").json == []


def test_the_summary_says_where_scores_have_no_thresholds(tmp_path):
    close = {"name": "close", "kind": "levenshtein", "options": {"expected": "b"}}
    result = start(tmp_path, cases=[{"output": "a"}], evaluators=[close])
    assert result.code == 0
    assert "The scores have no thresholds, so nothing passed or failed." in result.out
    assert "Without a threshold, these decide no case: close.distance, close.similarity." in result.out


def test_a_missed_threshold_is_explained_by_its_value(tmp_path):
    close = {
        "name": "e",
        "kind": "levenshtein",
        "options": {"expected": "b"},
        "objectives": {"distance": {"at_most": 2}},
    }
    result = start(tmp_path, cases=[{"output": "aaa"}], evaluators=[close])
    assert "e: distance is 3, and should be <= 2" in words(result.out)


def test_a_note_about_something_else_does_not_hide_a_missed_threshold(tmp_path):
    code = "def answer(n):\n    return n\ndef style(actual):\n    return {'words': 9, 'tone': 'Polite.'}\n"
    style = {"name": "style", "kind": "python", "options": {"function": "bot.py:style"}}
    result = start(
        tmp_path, code=code, cases=[{"n": 1}], evaluators=[style | {"objectives": {"words": {"at_most": 5}}}]
    )
    assert "style: missed words; Polite." in words(result.out)


def test_long_metric_names_leave_the_table_within_80_columns(tmp_path):
    close = {"name": "close_enough_for_us", "kind": "levenshtein", "options": {"expected": "b"}}
    lines = start(tmp_path, cases=[{"output": "a"}, {"output": "bcd"}], evaluators=[close]).out.splitlines()
    table = lines[lines.index("  close_enough_for_us") - 1 :][:4]
    assert [line.split()[0] for line in table] == ["Metric", "close_enough_for_us", ".distance", ".similarity"]
    assert max(map(len, table)) <= 80


def test_an_output_cannot_command_the_terminal(tmp_path):
    result = start(tmp_path, cases=[{"output": "\x1b[2J[/]\x00", "expected": "a"}], evaluators=[MATCH])
    for text in (result.out, ok(tmp_path, "run", "results", "--full").out):
        assert "\\x1b[2J[/]\\x00" in text
        assert not {"\x1b", "\x00"} & set(text)


def test_a_chat_trial_shows_its_conversation_or_its_failed_exchange(tmp_path):
    with ModelServer(completion(None, tool_calls=[tool_call("find", q="x")]), error(400, "too long")) as server:
        start(tmp_path, "--iterations", "2", "--concurrency", "1", **chat(server, system="Be brief."))
    shown = words(ok(tmp_path, "run", "results", "--full").out)
    assert {"system: Be brief.", "user: hi", 'assistant calls find: {"q": "x"}'} <= set(shown)
    assert any(line.startswith("Attempt 1: status 400") for line in shown)


def test_force_lets_the_file_win_a_clash(tmp_path):
    start(tmp_path, cases=[{"output": "a"}])
    ok(tmp_path, "case", "edit", "s", "c1", "--value", "output=mine")
    assert start(tmp_path, cases=[{"output": "theirs"}]).code == 2
    assert start(tmp_path, "--force", cases=[{"output": "theirs"}]).code == 0
    assert ok(tmp_path, "run", "results", "--json").json[0]["output"] == "theirs"
