"""Kinds that a plug-in brings: their faults during a run, and their stored runs once they are uninstalled."""

import shlex
import shutil

import pytest

from evaltrail.engine import Workspace
from support.cli import cli, ok
from support.extra_kinds import with_extra_kinds
from support.snapshots import walk
from support.tui import open_tui


def installed(folder, script):
    return with_extra_kinds(folder, *map(shlex.split, script.strip().splitlines()))


@pytest.mark.parametrize("kind", ["lookup", "async_lookup"])
def test_an_exception_in_a_kind_costs_one_trial_and_abort_run_ends_the_run(tmp_path, kind):
    *_, run, _, aborted = installed(
        tmp_path,
        f"""
        suite create s
        case add s odd --value answer=maybe
        case add s good --value answer=yes
        target add s bot --kind recorded --input output=case.answer
        evaluator configure s check --kind {kind}
        run start s
        case add s last --value answer=abort
        run start s
        """,
    )
    assert (run.code, "1 passed, 1 erred" in run.out) == (1, True), run
    assert "(KeyError: 'maybe')" in run.out
    assert aborted.code == 3
    assert "The licence has run out." in aborted.out + aborted.err


@pytest.mark.parametrize("ending", ["abort", "unfinished"])
def test_an_exception_in_a_target_kind_costs_one_trial_unless_it_is_meant_to_end_the_run(tmp_path, monkeypatch, ending):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-the-log")
    *_, run, trial, _, ended = installed(
        tmp_path,
        f"""
        suite create s
        case add s odd --value 'answer=crash with sk-not-for-the-log'
        case add s good --value answer=yes
        target add s bot --kind parrot --option 'text={{answer}}'
        evaluator configure s check --kind lookup
        run start s
        run results 1 --case odd --json
        case add s last --value answer={ending}
        run start s
        """,
    )
    assert (run.code, "1 passed, 1 erred" in run.out) == (1, True), run
    assert "The target can't be called (KeyError: 'crash with [$OPENAI_API_KEY]')." in trial.out
    assert ended.code == 3
    assert "The licence has run out." in ended.out + ended.err


def test_a_target_kinds_validator_refuses_or_transforms_an_option(tmp_path):
    *_, refused, _, _, run = installed(
        tmp_path,
        """
        suite create s
        case add s good --value answer=yes
        target add s bot --kind parrot --option 'text= '
        target add s bot --kind parrot --option 'text= {answer} '
        evaluator configure s check --kind lookup
        run start s
        """,
    )
    assert (refused.code, "Option 'text': it is blank." in refused.err) == (2, True), refused
    assert run.code == 0, run


SUITE = """
suite create s
{cases}
case add s odd --value 'answer=b: no' --value prefix=a
case add s hidden --value answer=secret --value prefix=a
case add s blank --value 'answer=a: yes' --value 'prefix= '
target add s bot --kind parrot --option 'text={{answer}}'
evaluator configure s check --kind has_label --input prefix=case.prefix
suite gate s --min-pass-rate 0.5
run start s
target edit s bot --option 'text=No. {{answer}}'
run start s
evaluator configure s check --kind has_label --option prefix=No
run start s
review label 1 odd pass
run export 1 -o one.evaltrail
"""
READS = """
run list --json
run show 1 --json
run results 1 --json
run compare 1 2 --json
run explain 1 2 --json
review agreement 1 --json
suite show s
history
run compare 1 3 --json
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A project whose runs used kinds that this process lacks, and what READS gave while they were installed."""
    folder = tmp_path_factory.mktemp("uninstalled")
    cases = "\n".join(f"case add s c{n} --value 'answer=a: {n}' --value prefix=a" for n in range(8))
    results = installed(folder, SUITE.format(cases=cases).strip() + READS)
    assert [each for each in results if each.code > 1] == []
    reads = READS.strip().splitlines()
    return folder, dict(zip(reads, results[-len(reads) :], strict=True))


@pytest.fixture
def project(made, tmp_path):
    return shutil.copytree(made[0], tmp_path / "project")


def without_lengths(document):
    """Drop the one metric whose direction and range only its kind knows."""
    if isinstance(document, dict):
        return {key: without_lengths(value) for key, value in document.items() if key != "check.length"}
    return list(map(without_lengths, document)) if isinstance(document, list) else document


@pytest.mark.parametrize("command", READS.strip().splitlines()[:-1])
def test_what_the_log_holds_reads_the_same_without_the_kinds(made, command):
    before, now = made[1][command], cli(made[0], *command.split())
    assert (now.code, now.err) == (before.code, before.err)
    if "--json" in command:
        assert without_lengths(now.json) == without_lengths(before.json)
    else:
        assert now.out == before.out


def test_a_direction_that_only_the_kind_knows_is_unknown(made, project):
    [before], [now] = (
        made[1]["run show 1 --json"].json["targets"],
        cli(project, "run", "show", 1, "--json").json["targets"],
    )
    assert before["metrics"]["check.length"]["objective"] == "minimize"
    assert now["metrics"]["check.length"] == before["metrics"]["check.length"] | {"objective": "unknown"}
    [comparison] = cli(project, "run", "compare", 1, 2, "--json").json
    assert (comparison["verdict"], comparison["metrics"]["check.length"]["verdict"]) == ("worse", "changed")


def test_a_comparison_that_would_have_to_rescore_is_unchecked(made, project):
    [before] = made[1]["run compare 1 3 --json"].json
    [now] = cli(project, "run", "compare", 1, 3, "--json").json
    assert (before["verdict"], before["unchecked"]) == ("worse", 0)
    assert (now["verdict"], now["unchecked"] > 0) == ("inconclusive", True)
    assert "stored results can't tell apart" in ok(project, "run", "explain", 1, 3).out


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("run list", "72.7%"),
        ("run show 1 --settings", "{answer}"),
        ("run results 1 --case hidden", "it is secret"),
        ("review label 1 hidden fail", "labelled"),
        ("review sample 1 --size 3", "3"),
        ("review list 1", "odd"),
        ("evaluator list s", "has_label"),
        ("target list s", "parrot"),
        ("blame s", "prefix"),
        ("diff s 14", "prefix"),
        ("verify", "events"),
        ("rebuild", "events"),
        ("case add s new --value answer=x", "added"),
        ("evaluator remove s check", "check"),
    ],
)
def test_other_commands_work_without_the_kinds(project, command, shown):
    assert shown in ok(project, *command.split()).out
    assert "72.7%" in ok(project, "run", "list").out


@pytest.mark.parametrize("ending", ["xlsx", "csv", "jsonl", "xml", "md", "html", "evaltrail"])
def test_a_run_is_exported_without_its_kinds(project, ending):
    ok(project, "run", "export", 2, "-o", f"out.{ending}", *(["--baseline", 1] if ending in ("md", "html") else []))
    assert (project / f"out.{ending}").stat().st_size


def test_a_bundle_is_imported_without_its_kinds(project, tmp_path):
    (other := tmp_path / "other").mkdir()
    ok(other, "run", "import", project / "one.evaltrail")
    assert "72.7%" in ok(other, "run", "list").out


def test_a_run_is_refused_for_each_unknown_kind_and_never_passes_a_baseline_unchecked(project):
    refusal = cli(project, "run", "start", "s")
    assert (refusal.code, "There is no target kind named 'parrot'" in refusal.err) == (2, True), refusal
    ok(project, "target", "remove", "s", "bot")
    ok(project, "target", "add", "s", "bot", "--kind", "recorded", "--input", "output=case.prefix")
    refusal = cli(project, "run", "start", "s")
    assert (refusal.code, "There is no evaluator kind named 'has_label'" in refusal.err) == (2, True), refusal
    ok(project, "evaluator", "remove", "s", "check")
    ok(project, "evaluator", "configure", "s", "short", "--kind", "string_length", "--option", "max=99")
    gated = cli(project, "run", "start", "s", "--baseline", 1)
    assert (gated.code, "could not be checked" in gated.out) == (1, True), gated


async def test_the_tui_shows_runs_without_their_kinds(project):
    with Workspace(project, search=False) as workspace:
        async with open_tui(workspace) as tui:
            await walk(tui, "<1 of 1> enter <answer> 2 <not installed> down <The kind 'has_label'>")
            await walk(tui, "3 <72.7%> end enter <check.match> <unknown> down enter <output: it is secret>")
            await walk(tui, "escape escape 4 <Inconclusive> 5 <labelled> r <Run 11 cases>")


async def test_the_tui_refuses_to_edit_a_part_of_an_unknown_kind(project):
    with Workspace(project, search=False) as workspace:
        async with open_tui(workspace, errors=True) as tui:
            await walk(tui, "<1 of 1> enter <answer> 2 <not installed> e")
            await tui.until(lambda: "not installed here, so this can't be edited" in str(tui.toasts))
