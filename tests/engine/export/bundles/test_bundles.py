import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from msgspec import Raw

from evaltrail.domain.events.cases import CaseAdded, CaseRedacted
from evaltrail.domain.events.runs import RunDeleted, RunEnded, RunStarted, TrialExecuted, TrialScored
from evaltrail.domain.events.suites import OutputSet, SuiteCreated, TargetConfigured
from evaltrail.engine import Refused, RunOptions, Workspace
from evaltrail.engine.export.bundles.decoding import read_events
from evaltrail.eventstore.bundle_file import open_bundle, write_bundle
from support.cli import cli, ok
from support.formats import FIRST_BUNDLE
from support.projects import MATCH, run_suite, write_suite
from support.tui import open_tui

CASES = [{"output": "alpha", "expected": "alpha"}, {"output": "größe", "expected": "private words"}]


def project(folder):
    folder.mkdir()
    return Workspace(folder, search=False)


def with_suite(folder, **suite):
    folder.mkdir()
    return write_suite(folder, **{"cases": CASES, "evaluators": [MATCH]} | suite)


@pytest.fixture
def origin(tmp_path):
    workspace = with_suite(tmp_path / "origin")
    workspace.runs.start("suite.json", RunOptions(iterations=2, tags={"ci": "7"}), message="nightly")
    return workspace


@pytest.fixture
def bundle(origin, tmp_path):
    return Path(origin.runs.export(1, tmp_path / "x.evaltrail").file)


@pytest.fixture
def here(tmp_path):
    return project(tmp_path / "here")


@pytest.fixture
def sample(tmp_path):
    return Path(shutil.copy(FIRST_BUNDLE, tmp_path / "sample.evaltrail"))


def details(workspace, run):
    found = [workspace.trials.get(run, trial.key) for trial in workspace.trials.list(run)]
    return [replace(each, case=replace(each.case, id=each.case.id.rpartition("/")[2])) for each in found]


def events_in(file):
    with open_bundle(file, file.name) as opened:
        return [event for _, event in read_events(opened)]


def stored_bytes(workspace):
    return b"".join(file.read_bytes() for file in (workspace.root / ".evaltrail").glob("log.db*"))


def refusal(workspace, file):
    before = file.read_bytes(), sorted(os.listdir(file.parent))
    result = cli(workspace.root, "run", "import", file)
    assert result.code == 2, result.err
    assert not os.listdir(workspace.root) and (file.read_bytes(), sorted(os.listdir(file.parent))) == before
    return " ".join(result.err.split())


def test_an_imported_run_reads_as_it_did_at_its_origin(origin, bundle, here):
    assert ok(here.root, "run", "import", bundle, "--json").json["changed"]
    theirs, ours = origin.runs.get(1), here.runs.get("s@latest")
    assert replace(ours, imported=None, operation=theirs.operation) == theirs
    assert details(here, 1) == details(origin, 1)
    assert (ours.imported.message, ours.imported.head) == ("nightly", origin.verify().head)
    assert ours.imported.actor == origin.history.list()[0].actor
    assert here.suites.list(archived=True) == [] and here.verify().ok
    assert [each.summary[:19] for each in here.history.list()] == ["imported run 1 of s"]
    assert "imported" in ok(here.root, "run", "list", "s").out and "Imported" in ok(here.root, "run", "show").out
    assert "private words" in ok(here.root, "run", "results", "--case", "c2").out
    for ending in ("xlsx", "csv", "jsonl", "xml", "md", "html"):
        here.runs.export(1, f"r.{ending}")
    assert (here.root / "r.csv").read_text() == Path(origin.runs.export(1, "r.csv").file).read_text()


def test_a_bundle_of_an_imported_run_holds_the_same_events(bundle, here):
    here.runs.import_bundle(bundle)
    assert events_in(Path(here.runs.export(1, "again.evaltrail").file))[1:] == events_in(bundle)[1:]


def test_a_bundle_holds_only_the_cases_and_revisions_that_the_run_used(origin, here):
    origin.cases.edit("s", "c1", {"expected": "pinned"})
    origin.cases.edit("s", "c1", {"output": "pinned"})
    origin.runs.start("s", RunOptions(cases=["c1"]))
    origin.cases.edit("s", "c1", {"expected": "afterwards"})
    file = Path(origin.runs.export(2, "one.evaltrail").file)
    assert [text for text in (b"pinned", b"alpha", b"private", b"afterwards") if text in file.read_bytes()] == [
        b"pinned"
    ]
    imported = here.runs.get(here.runs.import_bundle(file).run)
    assert (imported.run, imported.imported.run, imported.imported.every_case, imported.passed) == (1, 2, False, True)


def test_importing_twice_or_at_the_origin_or_after_deleting_changes_nothing(origin, bundle, here):
    here.runs.import_bundle(bundle)
    for workspace, delete in [(here, False), (origin, False), (here, True)]:
        if delete:
            workspace.runs.delete(1)
        head = workspace.verify().head
        done = workspace.runs.import_bundle(bundle)
        assert (done.changed, done.run, "deleted" in done.summary, workspace.verify().head) == (False, 1, delete, head)


def test_a_suite_of_the_same_name_and_id_gains_the_run_and_stays_as_it_is(origin, tmp_path):
    origin.close()
    twin = Workspace(shutil.copytree(origin.root, tmp_path / "twin"), search=False)
    origin.cases.edit("s", "c1", {"expected": "theirs"})
    origin.runs.start("s")
    twin.runs.start("s")
    before = twin.suites.list(), list(twin.cases.list("s"))
    assert twin.runs.import_bundle(origin.runs.export(2, "x.evaltrail").file).run == 3
    assert (twin.suites.list(), list(twin.cases.list("s"))) == before
    assert [(run.run, bool(run.imported)) for run in twin.runs.list("s")] == [(3, True), (2, False), (1, False)]
    assert [details(twin, run)[0].case.values["expected"] for run in (2, 3)] == ["alpha", "theirs"]
    assert twin.verify().ok


def test_importing_and_reading_run_no_code_and_write_no_output(tmp_path):
    code = "def answer():\n    return 'alpha'"
    origin = with_suite(tmp_path / "origin", code=code, output={"path": "all.csv"})
    run_suite(origin)
    here = with_suite(tmp_path / "here", code="open('ran', 'w')", output={"path": "all.csv"})
    here.suites.apply("suite.json")
    here.runs.import_bundle(origin.runs.export(1, "x.evaltrail").file)
    assert len(details(here, 1)) == 2 and here.runs.get(1).output is None and not here.runs.stop(1).changed
    with pytest.raises(Refused, match="was imported"):
        here.runs.add_to_output(1)
    assert sorted(os.listdir(here.root)) == [".evaltrail", "bot.py", "suite.json"]


def test_no_file_that_a_bundle_names_is_opened(tmp_path):
    origin = with_suite(
        tmp_path / "origin",
        evaluators=[{"name": "same", "kind": "string_match", "options": {"expected": {"$file": "e"}}}],
    )
    (origin.root / "e").write_text("alpha")
    run_suite(origin)
    here = project(tmp_path / "here")
    (here.root / "e").write_text("alpha")
    here.runs.import_bundle(origin.runs.export(1, "x.evaltrail").file)
    for workspace in (origin, here):
        workspace.suites.export_of_run(1, "s.yaml")
    # At the origin the file is read, found unchanged, and named.
    assert ["$file" in (each.root / "s.yaml").read_text() for each in (origin, here)] == [True, False]


def test_a_run_that_is_going_is_refused_and_the_old_file_stays(tmp_path):
    code = "import os, time\ndef answer():\n    while not os.path.exists('go'):\n        time.sleep(0.01)"
    workspace, refusals = with_suite(tmp_path / "origin", code=code), []
    (file := tmp_path / "x.evaltrail").write_text("old")

    def export(run):
        if run.status == "running":
            refusals.append(cli(workspace.root, "run", "export", "-o", file))
            (workspace.root / "go").touch()

    workspace.runs.start("suite.json", on_progress=export)
    assert refusals[0].code == 2 and "still going" in refusals[0].err
    assert file.read_text() == "old" and sorted(os.listdir(tmp_path)) == ["origin", "x.evaltrail"]


def test_an_interrupted_run_stays_interrupted(sample, here):
    events = [event for event in events_in(sample) if not isinstance(event, RunEnded | TrialScored)]
    write_bundle(sample, events)
    assert "did not finish" in here.runs.import_bundle(sample).warnings[0]
    assert (here.runs.get(1).status, here.runs.get(1).passed) == ("interrupted", None)


def test_what_was_erased_at_the_origin_is_not_in_the_bundle(origin, here):
    origin.cases.redact("s", "c2")
    origin.runs.prune(1, outputs=True)
    file = Path(origin.runs.export(1, "x.evaltrail").file)
    assert b"private" not in file.read_bytes() and "größe".encode() not in file.read_bytes()
    assert not here.runs.import_bundle(file).warnings and here.verify().ok
    assert details(here, 1) == details(origin, 1) and here.runs.get(1).targets == origin.runs.get(1).targets


@pytest.mark.parametrize("known_by", ["id", "name"])
def test_a_case_redacted_here_is_not_written_again(origin, bundle, tmp_path, known_by):
    if known_by == "id":
        here = project(tmp_path / "here")
        origin.suites.rename("s", "other")
        here.runs.import_bundle(origin.runs.export(origin.runs.start("other").run, "x.evaltrail").file)
    else:
        here = with_suite(tmp_path / "here", cases=[CASES[0], {"output": "a", "expected": "b"}])
        here.suites.apply("suite.json")
    here.cases.redact("other" if known_by == "id" else "s", "c2")
    done = here.runs.import_bundle(bundle)
    assert "1 case is left out" in done.warnings[0] and b"private" not in stored_bytes(here)
    assert here.runs.get(done.run).targets == origin.runs.get(1).targets and here.verify().ok
    assert b"private" not in Path(here.runs.export(done.run, "again.evaltrail").file).read_bytes()


def test_an_imported_run_is_pruned_like_any_other(sample, here):
    here.runs.import_bundle(sample)
    assert details(here, 1)[-1].checks[1].trace
    assert here.runs.prune(1).runs == [1] and not details(here, 1)[-1].checks[1].trace and here.verify().ok
    there = project(here.root.parent / "there")
    there.runs.import_bundle(here.runs.export(1, "x.evaltrail").file)
    assert details(there, 1) == details(here, 1)


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("update events set permanent = replace(permanent, 'failed', 'passed')", "has been altered"),
        ("update events set content = replace(content, 'size', 'sise')", "had its content altered"),
        ("update events set content = null where type = 'CaseAdded'", "has lost its content"),
        ("update events set stream = x'00' where position = 2", "event 2 has been altered"),
        ("delete from events where position = 4", "event 4 has been removed"),
        ("delete from events where type = 'RunCopied'", "missing from its end"),
        ("delete from events", "missing from its end"),
        ("pragma user_version = 2", "upgrade evaltrail"),
        ("pragma application_id = 0", "is not a bundle"),
        ("alter table events rename to e; create view events as select * from e", "no plain table"),
        ("alter table events add column more as (1)", "no plain table"),
    ],
)
def test_an_altered_file_is_refused(sample, here, statement, said):
    with closing(sqlite3.connect(sample, isolation_level=None)) as db:
        db.executescript(statement)
    assert said in refusal(here, sample)


def test_what_is_no_whole_bundle_is_refused(origin, sample, here):
    whole = sample.read_bytes()
    for content, said in [(b"", "not a bundle"), (b"a,b\n" * 99, "not a bundle"), (whole[:-4096], "cut short")]:
        sample.write_bytes(content)
        assert said in refusal(here, sample)
    assert "a whole project's log" in refusal(here, origin.root / ".evaltrail/log.db")
    assert "no file" in cli(here.root, "run", "import", "absent.evaltrail").err
    assert "not a file" in cli(here.root, "run", "import", ".").err


def changed(kind, **fields):
    return lambda event: [event.replace(**fields) if isinstance(event, kind) else event]


def followed(kind, make):
    return lambda event: [event, make(event)] if isinstance(event, kind) else [event]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (changed(RunStarted, stream="../../x"), "malformed id"),
        (changed(RunStarted, iterations="2"), "wrong kind of value for 'iterations'"),
        (changed(RunStarted, case_count=9), "counts other cases"),
        (changed(RunStarted, targets=["other"]), "other targets"),
        (changed(RunEnded, time="yesterday"), "no valid time"),
        (changed(RunEnded, stream="other"), "of another run"),
        (changed(CaseAdded, suite="other"), "of another suite"),
        (changed(CaseRedacted, quotes=[1]), "marks or quotes"),
        (changed(TargetConfigured, settings={"name": 1, "kind": "recorded"}), "wrong kind of value for 'name'"),
        (changed(TrialExecuted, run="other"), "of another run"),
        (changed(TrialExecuted, iteration=5), "of no trial"),
        (changed(TrialExecuted, latency=Raw(b"NaN")), "is not JSON"),
        (changed(TrialExecuted, output=Raw(b"[1e999]")), "is not JSON"),
        (changed(TrialExecuted, usage={"replies": "many"}), "don't fit"),
        (changed(TrialScored, metrics={"other": {"match": True}}), "don't fit"),
        (lambda event: [] if isinstance(event, TrialScored) else [event], "don't fit"),
        (followed(SuiteCreated, lambda event: OutputSet(event.stream, {"path": "x.csv"})), "no place"),
        (followed(RunEnded, lambda event: RunDeleted(event.stream)), "no place"),
    ],
)
def test_a_sound_chain_of_unsound_events_is_refused(sample, here, change, said):
    write_bundle(sample, [new for event in events_in(sample) for new in change(event)])
    assert said in refusal(here, sample)


@pytest.mark.parametrize("kind", [TrialScored, TrialExecuted])
@pytest.mark.parametrize("iterations", [1, 2])
@pytest.mark.parametrize("late", [False, True])
def test_an_import_never_counts_a_trial_twice(tmp_path, here, kind, iterations, late):
    """Retrying an evaluator's error scores an execution again, so a second score beside the first replaces it."""
    origin = with_suite(tmp_path / "origin")
    run = run_suite(origin, iterations=iterations)
    bundle = Path(origin.runs.export(1, tmp_path / "x.evaltrail").file)
    events = list(events_in(bundle))
    first = next(place for place, event in enumerate(events) if isinstance(event, kind))
    end = next(place for place, event in enumerate(events) if isinstance(event, RunEnded))
    events.insert(end if late else first + 1, events[first])
    write_bundle(bundle, events)
    if late or kind is TrialExecuted:
        assert f"({kind.__name__})" in refusal(here, bundle)
    else:
        ok(here.root, "run", "import", bundle)
        imported = here.runs.get(1)
        assert (imported.scored, imported.targets) == (2 * iterations, run.targets)
        assert len(list(here.trials.list(1))) == 2 * iterations


async def test_the_tui_imports_a_run_and_reaches_it_without_a_suite(sample, here):
    shutil.copy(sample, here.root / "x.evaltrail")
    async with open_tui(here) as tui:
        await tui.press("I")
        await tui.sees("No run has been imported")
        await tui.press("i")
        await tui.sees("Import a run")
        await tui.press(*"x.evaltrail", "ctrl+s")
        await tui.sees("Imported as run 1 of support", "imported")
        await tui.press("enter")
        await tui.sees("support › run 1", "größe")
        await tui.press("escape", "escape")
        await tui.sees("1 imported run")
