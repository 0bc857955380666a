"""The package of docs/plugins.md and some faulty ones, really installed, then upgraded, and then broken."""

import json

import pytest

from support.manual import ROOT, blocks
from support.plugin_packages import install, wheel, with_plugins

pytestmark = pytest.mark.slow

EXAMPLE = {block.file: block.text for block in blocks(ROOT / "docs/plugins.md") if block.file}
FAULTY = """
import asyncio, os, pathlib, sys, time
from evaltrail import CallFailed, EvaluatorKind, TargetKind
print("importing")

class Pid(EvaluatorKind):
    kind = "pid"
    may_be_slow = True
    actual: dict
    def score(self):
        return {"match": self.actual["pid"] != os.getpid()}, "It was scored in the run's process."

class Moody(TargetKind):
    kind = "moody"
    async def setup(self, context):
        self._root, self._key = context.root, context.environ["MOODY_API_KEY"]
    async def call(self, mood):
        if mood == "exit":
            sys.exit(0)
        if mood == "leak":
            raise KeyError(self._key)
        if mood == "slow":
            await asyncio.sleep(60)
        return object() if mood == "odd" else {"pid": os.getpid(), "usage": {"input_tokens": 3, "output_tokens": 4}}
    def teardown(self):
        (self._root / "closed").touch()

class Noisy(TargetKind):
    kind = "noisy"
    def setup(self, context):
        print("not JSON", flush=True)
    def call(self):
        return "fine"

class Plain: pass
class Scoring(EvaluatorKind):
    actual: str
    def score(self): ...
class Nameless(Scoring): pass
class Keywords(Scoring): kind = "keywords"
class Twice(Scoring): kind = "twice"
class Undefined(Scoring): kind = "undefined"; limit: "Nowhere"
class OddDefault(Scoring): kind = "odd_default"; file: pathlib.Path = pathlib.Path("a")
class Reserved(Scoring): kind = "reserved"; connection: str
class NoMetrics(Scoring): kind = "no_metrics"; metrics = ()
class NoScore(EvaluatorKind): kind = "no_score"; actual: str
class NoCall(TargetKind): kind = "no_call"
"""
CAUSES = {
    "absent": ("absent:Kind", "ModuleNotFoundError: No module named 'absent'"),
    "exits": ("exiting:Kind", "SystemExit: 0"),
    "plain": ("faulty_evals:Plain", "not a subclass of evaltrail.EvaluatorKind"),
    "nameless": ("faulty_evals:Nameless", 'must set `kind = "nameless"`'),
    "keywords": ("faulty_evals:Keywords", "a built-in kind has that name"),
    "twice": ("faulty_evals:Twice", "faulty 1 and rival 1 can't be used: it is declared more than once"),
    "undefined": ("faulty_evals:Undefined", "Nowhere"),
    "odd_default": ("faulty_evals:OddDefault", "the default of 'file' must be a JSON value"),
    "reserved": ("faulty_evals:Reserved", "reserves the name of its field 'connection'"),
    "no_metrics": ("faulty_evals:NoMetrics", "one or more MetricSpec"),
    "no_score": ("faulty_evals:NoScore", "must define `score`"),
}
MOODS = """
name: moods
cases: [{values: {mood: fine}}, {values: {mood: exit}}, {values: {mood: leak}}, {values: {mood: slow}},
        {values: {mood: odd}}]
targets: [{name: bot, kind: moody, inputs: {mood: case.mood}}]
evaluators: [{name: apart, kind: pid}]
"""
NOISY = """
name: noisy
cases: [{name: one, values: {n: 1}}]
targets: [{name: bot, kind: noisy}]
evaluators: [{name: brief, kind: word_limit, options: {limit: 1}}]
"""
REFUND = """
name: {name}
cases: [{{name: refund, must_pass: true, values: {{question: "Can I return it?"}}, checks: {checks}}}]
targets: [{{name: faq, kind: faq, options: {{file: faq.json}}, inputs: {{question: case.question}}}}]
evaluators: {evaluators}
"""
RULES = {
    "by_check": {"checks": "[word_limit: 5]", "evaluators": "[]"},
    "by_evaluator": {"checks": "[]", "evaluators": "[{name: brief, kind: word_limit, options: {limit: 5}}]"},
}
READS = {
    "show": "run show 1 --json",
    "results": "run results 1 --json",
    "trial": "run results 1 --case hours",
    "compare": "run compare 1 2 --json",
    "explain": "run explain 1 2",
    "suite": "suite show helpdesk",
    "report": "run export 1 -o report.html",
    "bundle": "run export 1 -o one.evaltrail",
}


def pyproject(name, evaluators, targets=None):
    groups = {"evaluators": evaluators, "targets": targets or {}}
    lines = [
        line
        for group, entries in groups.items()
        for line in [f'[project.entry-points."evaltrail.{group}"]', *(f'{k} = "{v}"' for k, v in entries.items())]
    ]
    return "\n".join(["[project]", f'name = "{name}"', 'version = "1"', *lines])


def answer(folder, refund):
    hours = "From nine in the morning until five in the afternoon."
    (folder / "faq.json").write_text(json.dumps({"Can I return it?": refund, "When are you open?": hours}))


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    """The results of the steps while the example is installed, after its upgrade, and once it is broken."""
    wheels, site, folder = (tmp_path_factory.mktemp(name) for name in ("wheels", "site", "project"))
    evaluators = {name: point for name, (point, _) in CAUSES.items()} | {"pid": "faulty_evals:Pid"}
    targets = {"moody": "faulty_evals:Moody", "noisy": "faulty_evals:Noisy", "no_call": "faulty_evals:NoCall"}
    modules = {"faulty_evals.py": FAULTY, "exiting.py": "raise SystemExit(0)"}
    code = EXAMPLE["helpdesk_evals.py"]
    install(
        site,
        wheel(wheels, EXAMPLE["pyproject.toml"], {"helpdesk_evals.py": code}),
        wheel(wheels, pyproject("faulty", evaluators, targets), modules),
        wheel(wheels, pyproject("rival", {"twice": "rival:Twice"}), {}),
    )
    files = {"suite.yaml": EXAMPLE["suite.yaml"], "moods.yaml": MOODS, "noisy.yaml": NOISY}
    files |= {f"{name}.yaml": REFUND.format(name=name, **rules) for name, rules in RULES.items()}
    for name, text in (files | {".env": "MOODY_API_KEY=sk-not-for-the-log"}).items():
        (folder / name).write_text(text)
    answer(folder, "Within 30 days.")
    installed = with_plugins(
        site,
        folder,
        create="suite create own",
        own="evaluator configure own words --kind keywords --option keywords=a",
        imported=":imported",
        run="run start suite.yaml",
        reuse="run start suite.yaml --reuse --json",
        **{name: f"run start {name}.yaml" for name in RULES},
        **READS,
        used="evaluator configure own words --kind exits",
        kinds="evaluator kinds --json",
        again="evaluator kinds",
        targets="target kinds",
        help="evaluator kinds word_limit",
        schema="suite schema",
        completions=":completions",
        forms=":forms",
        reference=":reference",
        invalid="evaluator configure own brief --kind word_limit --option limit=-1",
        unmapped="target add own faq --kind faq --option file=faq.json",
        no_file="run start helpdesk --vary file=gone.json",
        moods="run start moods.yaml --timeout 0.3 --json",
        mood_trials="run results latest --json",
        detach=":detached",
        detached="run show latest --json",
    )
    installed["closed"] = (folder / "closed").exists()

    # The new version counts words differently, makes `words` a boolean, and no
    # longer accepts the limit that the suite `noisy` ran with.
    changed = code.replace("len(self.actual.split())", "len(self.actual.split()) // 3").replace("ge=0", "ge=2")
    changed = changed.replace('direction="minimize", low=0', "boolean=True").replace('"words": words', '"words": True')
    install(site, wheel(wheels, EXAMPLE["pyproject.toml"].replace("1.0", "2.0"), {"helpdesk_evals.py": changed}))
    answer(folder, "You have 30 days, if you have kept the receipt.")
    upgraded = with_plugins(
        site,
        folder,
        rebuild="rebuild",
        imported=":imported",
        **READS,
        run="run start suite.yaml --reuse --json",
        **{name: f"run start {name} --baseline {name}@latest" for name in RULES},
        why="run explain 4 by_evaluator@latest",
        outdated="run results noisy@latest --case one",
    )

    (site / "helpdesk_evals.py").write_text("import gone")
    broken = with_plugins(site, folder, **READS, run="run start helpdesk --json")
    return installed, upgraded, broken


@pytest.fixture
def installed(stages):
    return stages[0]


def test_the_manuals_example_runs(installed):
    run = installed["run"]
    assert (run.code, "1 passed, 1 failed" in run.out) == (1, True), run
    assert "10 words, and the limit is 8" in run.out
    assert "word_limit.match" in run.out


def test_no_plugin_is_sought_for_built_in_kinds_or_imported_for_a_replay(stages):
    assert (stages[0]["own"].code, stages[0]["imported"]) == (0, [])
    assert (stages[1]["rebuild"].code, stages[1]["imported"]) == (0, [])


def test_a_plugins_kinds_get_help_completion_forms_and_the_schema_but_are_not_in_our_reference(installed):
    about = "The most words that pass."
    assert f"Required. {about}" in installed["help"].out
    assert "From the plug-in helpdesk-evals 1.0." in installed["help"].out
    assert "`word_limit: VALUE` sets `limit`" in installed["help"].out
    assert "Looks each question up in a file." in installed["targets"].out
    assert installed["completions"] == ["word_limit"]
    assert installed["forms"]["options.limit"] == about
    assert installed["forms"]["inputs.question"] == "The question to look up."
    assert about in installed["schema"].out
    assert "word_limit" not in installed["reference"]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("invalid", "Option 'limit': it should be greater than or equal to 0."),
        ("unmapped", "needs the input 'question'"),
        ("no_file", "`setup` raised FileNotFoundError"),
        ("used", "The evaluator kind 'exits' of faulty 1 can't be used: SystemExit: 0."),
    ],
)
def test_what_cant_work_is_refused_with_its_cause(installed, step, message):
    assert (installed[step].code, message in installed[step].err) == (2, True), installed[step]


def test_each_broken_kind_is_one_warning_and_the_others_are_listed(installed):
    warnings = [line for line in installed["kinds"].err.splitlines() if line.startswith("Warning: ")]
    assert len(warnings) == len(CAUSES)
    for name, (_, cause) in CAUSES.items():
        assert any(f"kind {name!r}" in line and cause in line for line in warnings), (name, warnings)
    assert [each["kind"] for each in installed["kinds"].json if each["plugin"]] == ["pid", "word_limit"]
    assert "Warning" not in installed["again"].err
    assert "must define the method `call`" in installed["targets"].err


def test_a_targets_fault_costs_one_trial_and_a_slow_evaluator_runs_in_the_scoring_process(installed):
    [summary] = installed["moods"].json["targets"]
    assert (summary["passed"], summary["errors"]) == (1, 4)
    shown = installed["mood_trials"].out
    for error in ("raised SystemExit: 0", "KeyError: '[$MOODY_API_KEY]'", "timed out after 0.3 s", "can't be stored"):
        assert error in shown
    assert installed["closed"]


def test_a_detached_run_has_the_plugins_and_survives_what_they_print(installed):
    assert installed["detached"].json["targets"][0]["passed"] == 1


def test_outputs_are_reused_only_from_the_same_version(stages):
    assert [
        stage[step].json["targets"][0]["reused"] for stage, step in zip(stages, ["reuse", "run"], strict=False)
    ] == [2, 0]


@pytest.mark.parametrize("suite", RULES)
def test_a_new_version_never_scores_in_place_of_the_old_one(stages, suite):
    before, now = stages[0][suite], stages[1][suite]
    assert (before.code, now.code) == (0, 1), now
    assert "1 passed" in now.out
    assert "no score under one run's rules" in now.out


def test_explain_names_the_new_versions(stages):
    assert "the target's new code" in stages[1]["why"].out
    assert "the changed code of evaluator 'brief'" in stages[1]["why"].out


def test_a_trial_reads_although_the_new_version_rejects_its_options(stages):
    assert (stages[1]["outdated"].code, "brief" in stages[1]["outdated"].out) == (0, True), stages[1]["outdated"]


@pytest.mark.parametrize("stage", [1, 2])
@pytest.mark.parametrize("step", READS)
def test_old_runs_read_after_an_upgrade_and_with_a_broken_plugin(stages, stage, step):
    before, now = stages[0][step], stages[stage][step]
    assert now.code == before.code < 2, now
    if step == "results":
        assert now.json == before.json
    if step == "trial":
        assert "10 words, and the limit is 8" in now.out


def test_a_broken_plugin_warns_once_about_each_kind_and_refuses_a_run(stages):
    broken = stages[2]
    assert sum(broken[step].err.count("No module named 'gone'") for step in READS) == 2
    assert (broken["run"].code, "No module named 'gone'" in broken["run"].json["error"]) == (2, True)
