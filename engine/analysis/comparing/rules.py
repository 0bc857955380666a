"""Defines `Rule`: an evaluator as one side ran it, in a form that can be compared with another run's evaluators."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from evaltrail.domain.errors import Refused
from evaltrail.domain.results.explaining.relevant_settings import resolved_options
from evaltrail.domain.results.fingerprints import same_code
from evaltrail.domain.scoring.evaluator_code import EvaluatorCode, code_of
from evaltrail.domain.scoring.evaluators.assertions import Assertions
from evaltrail.domain.scoring.evaluators.python import Python
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.scoring.kinds import option_values
from evaltrail.domain.scoring.outcomes import Objectives
from evaltrail.domain.scoring.scorer import Scorer, applies
from evaltrail.domain.scoring.settings import settings_for_target
from evaltrail.domain.scoring.transforms import has_code
from evaltrail.domain.suite.checks import is_check, turn_of
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Evaluator
from evaltrail.domain.suite.paths import Path, Scope, parse_path
from evaltrail.domain.suite.templates import parse_template, with_paths
from evaltrail.domain.text.jsontext import Json, canonical
from evaltrail.domain.values.typed import encode
from evaltrail.engine.analysis.comparing.sides import Side
from evaltrail.engine.calls.scorers import check_extra
from evaltrail.engine.calls.workers.signature import CALLER, is_callers
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import comparing, explaining, runs


class Rule:
    """One evaluator as it applied to one side's target, with per-target settings and default paths filled in."""

    def __init__(self, side: Side, evaluator: Evaluator) -> None:
        self.side, self.evaluator, self.id = side, evaluator, evaluator.id
        self.kind = stored_evaluator_kind(evaluator.kind)
        self.objectives = Objectives(evaluator)
        self.turn = turn_of(evaluator.id)
        self.when = parse_path(evaluator.when) if evaluator.when else None
        self.paths = {name: parse_path(path) for name, path in sorted(evaluator.inputs.items())}
        """The paths that the evaluator reads, by parameter. A template's paths have keys such as `prompt 0`."""
        for name, template in self.templates.items():
            self.paths |= {f"{name} {at}": path for at, path in enumerate(parse_template(template).paths)}
        self.code = EvaluatorCode()
        with suppress(Refused):  # A bundle's settings may be invalid, and then the rule has no `scorer`.
            self.code = code_of(evaluator, None)
        self.paths |= self.code.paths
        self.needs_io = self.kind.needs_io or has_code(evaluator.transform)
        """True if applying the rule takes a call of a model or of the user's code, which no comparison makes."""
        self.output_paths = {name: path for name, path in self.paths.items() if path.root != "case"}
        if self.when and self.when.root != "case":
            self.output_paths["when"] = self.when
        self.fingerprints: list[str] = []
        """The hash of each version of a Python evaluator's or a plug-in's code that scored the side."""
        self.prompt_version = self.kind.prompt_version
        self.affects_verdict = True
        """False if the evaluator affects no outcome and no gate condition, so its missing scores are not fetched."""
        self.test_code: str | None = None
        """For a check of a pytest test, the digest of that test's code.

        The code also decides what the application is asked, so the check can't score another run's output.
        """

    def with_evaluator(self, evaluator: Evaluator) -> "Rule":
        """Return a new `Rule` with the settings of `evaluator`, and this one's fingerprints and prompt version."""
        rule = Rule(self.side, evaluator)
        rule.fingerprints, rule.prompt_version = self.fingerprints, self.prompt_version
        rule.affects_verdict = self.affects_verdict
        return rule

    def with_paths(self, paths: Mapping[str, Path]) -> "Rule":
        """Return a copy of this evaluator that reads `paths`. Its keys are those of `self.paths`, or `when`."""
        evaluator, options = self.evaluator, dict(self.evaluator.options)
        for name, template in self.templates.items():
            own = {self.paths[key]: path for key, path in paths.items() if key.startswith(f"{name} ")}
            options[name] = with_paths(template, own)
        inputs = {name: str(paths.get(name, path)) for name, path in evaluator.inputs.items()}
        when = str(paths["when"]) if "when" in paths else evaluator.when
        return self.with_evaluator(replace(evaluator, inputs=inputs, options=options, when=when))

    @cached_property
    def templates(self) -> dict[str, str]:
        options = option_values(self.evaluator.options)
        return {
            name: options[name] for name, each in self.kind.parameters().items() if each.template and name in options
        }

    @cached_property
    def signature(self) -> str:
        """Serialize the evaluator's kind, options and output paths, to find one that measures the same thing."""
        return self.settings + canonical({name: str(path) for name, path in self.output_paths.items()})

    @cached_property
    def settings(self) -> str:
        """Serialize all that is in the `signature` but the output paths."""
        options = resolved_options(self.side.suite, self.evaluator.options, embedding=self.kind.embeds)
        if is_callers(options.get("function")):
            options["function"] = CALLER  # A lambda is named after its evaluator, so only fingerprints tell it apart.
        for name, template in self.templates.items():
            options[name] = [text if path is None else None for text, _, path in parse_template(template).pieces]
        where = [list(self.paths), self.evaluator.extract, self.turn, self.evaluator.transform]
        return canonical([self.evaluator.kind, options, *where, self.test_code])

    @cached_property
    def scorer(self) -> Scorer | None:
        """Return a `Scorer` that runs this evaluator, or None if it can't be run here as it was then.

        Its settings may be invalid, as a bundle's may be, its extra may be missing, or its plug-in may have changed.
        """
        if (plugin := self.kind.plugin) and any(each != plugin.fingerprint for each in self.fingerprints):
            return None
        try:
            check_extra(self.evaluator.kind)
            return Scorer(self.evaluator, self.side.target.id)
        except Refused:
            return None

    @property
    def may_be_plugin(self) -> bool:
        return self.kind.plugin is not None or not self.kind.installed

    @cached_property
    def reads_trace(self) -> bool:
        if not self.kind.installed or self.kind is Assertions:  # A test's assertions can look at anything.
            return True
        return bool(self.turn) or any(path.root == "trace" for path in self.output_paths.values())

    @property
    def reads_unknown_columns(self) -> bool:
        """True if the log doesn't show which columns the evaluator read."""
        if not self.kind.installed:
            return True  # only the kind knows its templates and default inputs
        # Version 1 of `RunStarted` doesn't record a Python evaluator's parameters.
        return self.kind is Python and self.side.run.evaluator_reads is None and not is_check(self.id)

    @property
    def name(self) -> str:
        """The name that summaries give the evaluator. For a check, that is the name of its group."""
        return self.evaluator.name.partition("#")[0] if is_check(self.id) else self.evaluator.name

    @property
    def gated(self) -> bool:
        return any(key.startswith(f"{self.id}.") for key in self.side.suite.gate.metrics)

    def has_code(self, fingerprint: str | None) -> bool:
        """True if the evaluator ran code with this fingerprint, or if its code or `fingerprint` is unknown."""
        return (
            not fingerprint or not self.fingerprints or any(same_code(fingerprint, each) for each in self.fingerprints)
        )

    def has_only_code_of(self, other: "Rule") -> bool:
        return all(same_code(ours, theirs) for ours in self.fingerprints for theirs in other.fingerprints)

    def has_objectives_of(self, other: "Rule") -> bool:
        """True if both evaluators have the same objectives, ignoring any that is `true`, which is the default."""
        ours, theirs = (
            {name: stored for name, stored in rule.evaluator.objectives.items() if stored is not True}
            for rule in (self, other)
        )
        return ours == theirs

    def case_values_read(self, scope: Scope) -> str | None:
        """Return the values that the evaluator reads from a case, as JSON, or None if its `when` skips the case."""
        paths = (path for path in self.paths.values() if path.root == "case")
        return None if self.skips(scope) else values_at(paths, scope)

    def skips(self, scope: Scope) -> bool:
        """True if the evaluator's `when` reads a value of the case, and skips this one."""
        if self.when and self.when.root == "case":
            with suppress(Refused):
                return not applies(self.when, scope)
        return False


def values_at(paths: Iterator[Path], scope: Scope) -> str:
    """Return the values at these paths as JSON, in which a missing value differs from every present one."""
    found: list[Json] = []
    for path in paths:
        try:
            found.append([encode(path.read(scope))])
        except (Missing, KeyError):
            found.append(None)
    return canonical(found)


def rules_of(log: Log, side: Side) -> list[Rule]:
    rules = [rule_of(side, evaluator) for evaluator in side.evaluators]
    if not any(rule.needs_io or rule.may_be_plugin for rule in rules):
        return rules
    at = log, side.run, side.target.id
    judges = [rule.id for rule in rules if rule.prompt_version is not None or not rule.kind.installed]
    versions = explaining.prompt_versions(*at, judges)
    runs_code = any(rule.kind is Python or rule.code.calls or rule.may_be_plugin for rule in rules)
    # An evaluator's code is loaded once, so one trial speaks for all unless the run was resumed.
    code = comparing.fingerprints(*at, limit=-1 if side.record.resumed else 1) if runs_code else []
    tally = runs.tallies(log, side.run)[side.target.id]
    for rule in rules:
        rule.fingerprints = [each[rule.id] for each in code if rule.id in each]
        rule.prompt_version = versions.get(rule.id, rule.prompt_version)
        booleans = {metric.name: metric.boolean for metric in rule.kind.metrics or ()}
        booleans |= {name: bool(sums.booleans) for name, sums in tally.metrics.get(rule.id, {}).items()}
        rule.affects_verdict = rule.gated or not booleans or not rule.kind.installed or decides(rule, booleans)
    return rules


def rule_of(side: Side, evaluator: Evaluator) -> Rule:
    return _reading_output(Rule(side, _with_defaults(side, evaluator)))


def _reading_output(rule: Rule) -> Rule:
    """If an evaluator reads the column that holds a `recorded` target's outputs, make it read `output` instead."""
    target = rule.side.target
    if not (recorded := rule.side.recorded_path) or "output" not in target.inputs or target.transform:
        return rule
    depth, paths = len(recorded.steps), rule.paths | ({"when": rule.when} if rule.when else {})
    own = {name: path for name, path in paths.items() if replace(path, steps=path.steps[:depth]) == recorded}
    moved = {name: Path("output", None, path.steps[depth:]) for name, path in own.items()}
    return rule.with_paths(moved) if moved else rule


def decides(rule: Rule, booleans: Mapping[str, bool]) -> bool:
    """True if an evaluator can fail a trial. `booleans` says of each of its metrics whether it is a boolean."""
    objectives = (
        rule.objectives.of(name, boolean=booleans.get(name, False)) for name in {*booleans, *rule.evaluator.objectives}
    )
    return any(objective and objective.decides for objective in objectives)


def _with_defaults(side: Side, evaluator: Evaluator) -> Evaluator:
    inputs, options = settings_for_target(evaluator, side.target.id)
    implied = (side.run.evaluator_reads or {}).get(side.target.id, {}).get(evaluator.id, {})
    if is_check(evaluator.id):
        implied = (side.run.check_reads or {}).get(side.target.id, {}).get(str(options.get("function", "")), {})
    kind = stored_evaluator_kind(evaluator.kind).with_options(options)
    defaults = {**kind.default_inputs, **(implied if kind.takes_extra or kind.plugin else {})}
    inputs = {name: path for name, path in defaults.items() if name not in options} | inputs
    return replace(evaluator, inputs=inputs, options=options, targets=None, per_target={})
