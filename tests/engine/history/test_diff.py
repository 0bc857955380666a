"""The diff between two states of a suite, and `apply --dry-run`."""

from evaltrail.domain.suite.diff import Change, Diff, Difference
from evaltrail.engine import ColumnSpec
from evaltrail.engine.history.diff import diff_between
from evaltrail.engine.project.project import Project
from evaltrail.presentation.diff_text import diff_text
from support.cli import cli, ok
from support.projects import MATCH, write_suite

CASES = [{"output": "a", "expected": "b"}, {"output": "c", "expected": "d"}]


def chat(prompt):
    return [{"name": "bot", "kind": "chat", "options": {"model": "m", "prompt": prompt}}]


def shown(old, new):
    return diff_text(Diff(cases=(Difference("edited", "case", "c", (Change(("values", "v"), old, new),)),))).plain


def test_a_dry_run_shows_old_and_new_by_name_and_writes_nothing(tmp_path):
    lines = [f"rule {number}" for number in range(12)]
    workspace = write_suite(tmp_path, cases=CASES, targets=chat("\n".join([*lines, "{output}"])), evaluators=[MATCH])
    workspace.suites.apply("suite.json")
    write_suite(
        tmp_path,
        cases=[{"output": "a", "expected": "\x1b[2J"}],
        targets=chat("\n".join([*lines, "{expected}"])),
        evaluators=[MATCH | {"targets": ["bot"], "inputs": {"expected": "case.output"}}],
        gate={"metrics": {"same.match": {"at_least": 0.5}}},
    )
    assert ok(tmp_path, "apply", "suite.json", "--dry-run").out.splitlines()[:-2] == [
        "~ target bot",
        "    options.prompt:",
        "        … 10 equal lines",
        "        rule 10",
        "        rule 11",
        "      - {case.output}",
        "      + {expected}",
        "~ evaluator same",
        '    inputs.expected: "case.expected" → "case.output"',
        '    targets: (none) → ["bot"]',
        "~ gate",
        "    metrics.same.match.at_least: (none) → 0.5",
        "~ case c1",
        '    expected: "b" → "\\u001b[2J"',
        "- case c2",
        "    output: c",
        "    expected: d",
    ]
    answer = ok(tmp_path, "apply", "suite.json", "--dry-run", "--json").json
    change = {"place": ["values", "expected"], "old": "b", "new": "\x1b[2J"}
    assert answer["diff"]["cases"][0] == {"verb": "edited", "noun": "case", "name": "c1", "changes": [change]}
    assert (answer["operation"], answer["edited"], workspace.history.latest()) == (None, 1, 1)


def test_a_large_import_is_summarised_unless_all_is_asked_for(tmp_path):
    (tmp_path / "rows.csv").write_text("id,output\n" + "".join(f"r{n},x\n" for n in range(50)))
    write_suite(tmp_path, sources=[{"name": "rows", "path": "rows.csv", "key": "id"}])
    brief = ok(tmp_path, "apply", "suite.json", "--dry-run").out
    assert (brief.count("+ case "), "+ 47 more cases added" in brief) == (3, True)
    assert ok(tmp_path, "apply", "suite.json", "--dry-run", "--full").out.count("+ case ") == 50
    assert cli(tmp_path, "apply", "suite.json", "--full").code == 2
    assert not (tmp_path / ".evaltrail").exists()


def test_a_rename_is_one_change_and_what_was_changed_back_is_none(tmp_path):
    workspace = write_suite(tmp_path, cases=CASES, evaluators=[MATCH])
    workspace.suites.apply("suite.json")
    log, id = Project(tmp_path).log, workspace.suites.get("s").id
    before = log.head()[0]
    for value in ("z", "b"):
        workspace.cases.edit("s", "c1", {"expected": value})
    workspace.columns.edit("s", "expected", ColumnSpec(name="wanted"))
    diff = diff_between(log, id, before, log.head()[0])
    assert [(each.noun, each.name) for each in diff.settings + diff.cases] == [("column", "wanted")]
    assert Change(("name",), "expected", "wanted") in diff.settings[0].changes
    assert {each.verb for each in diff_between(log, id, before, 0).cases} == {"removed"}


def test_a_long_value_is_shown_where_it_differs():
    text = shown("a" * 10**6 + "OLD" + "b" * 10**6, "a" * 10**6 + "NEW" + "b" * 10**6)
    assert ("aOLDb" in text, "aNEWb" in text, len(text) < 1000) == (True, True, True)


def test_a_change_that_only_the_type_makes_is_visible():
    numbers = list(range(30))
    assert '"7" → 7' in shown("7", 7)
    assert '- "[' in shown("[\n" + ",\n".join(f"  {n}" for n in numbers) + "\n]", numbers)


def test_lines_of_a_value_cannot_command_the_terminal():
    assert "+ \\x1b]0;x\\x07\\r" in shown("a\nb", "a\n\x1b]0;x\x07\r")


def test_a_date_that_its_column_settled_shows_as_it_was_written(tmp_path):
    def written(*dates):
        return write_suite(tmp_path, columns={"due": "date"}, cases=[{"due": due} for due in dates], targets=[])

    workspace = written("03/04/2025", "25/12/2025")
    assert "    due: 03/04/2025" in ok(tmp_path, "apply", "suite.json", "--dry-run").out.splitlines()
    workspace.suites.apply("suite.json")
    written("05/04/2025", "25/12/2025")
    assert 'due: "03/04/2025" → "05/04/2025"' in ok(tmp_path, "apply", "suite.json", "--dry-run").out
    ok(tmp_path, "case", "edit", "s", "c1", "--value", "due=06/04/2025")
    refused = cli(tmp_path, "apply", "suite.json").err
    assert "suite: " in refused and "$text" not in refused
