"""Finds how two sides' settings and code differ, and files each difference under a cause such as `objectives`."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache

from evaltrail.domain.results.explaining.counterfactuals import EvaluatorReads
from evaltrail.domain.results.explaining.explanation import CauseName
from evaltrail.domain.results.explaining.relevant_settings import (
    CHECKS,
    causes_of,
    scoring_settings,
    shared_names,
    target_settings,
    with_new_objectives,
)
from evaltrail.domain.scoring.evaluators.registry import stored_evaluator_kind
from evaltrail.domain.suite.diff import Place
from evaltrail.domain.suite.model import Evaluator, Suite
from evaltrail.domain.suite.paths import Path, parse_path
from evaltrail.domain.text.jsontext import loads
from evaltrail.engine.analysis.comparing.case_values import paired_columns
from evaltrail.engine.analysis.comparing.check_rules import CheckCode, CheckRules
from evaltrail.engine.analysis.comparing.rule_pairs import AppliedRule, applied_rules
from evaltrail.engine.analysis.comparing.rules import Rule, rules_of
from evaltrail.engine.analysis.comparing.sides import Side, executing_side
from evaltrail.engine.analysis.comparing.target_change import same_definitions
from evaltrail.engine.calls.workers.signature import is_callers
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import explaining, runs


class SideCache:
    """Keeps what was read of each side, for a series of comparisons such as a trend's, in which each is used twice."""

    def __init__(self, log: Log) -> None:
        self.check_code = CheckCode(log)
        self._rules: dict[tuple[int, str], list[Rule]] = {}

    def rules_of(self, log: Log, side: Side) -> list[Rule]:
        if (key := (side.run.number, side.target.id)) not in self._rules:
            self._rules[key] = rules_of(log, side)
        return self._rules[key]


class SettingChanges:
    """The differences between two sides' settings and code, each filed under a cause such as `objectives`."""

    def __init__(self, log: Log, first: Side, second: Side, shared: SideCache | None = None) -> None:
        shared = shared or SideCache(log)
        self.first, self.second = first, second
        self.executing_sides = executing_side(log, first), executing_side(log, second)
        columns = paired_columns(first, second)
        self.rules = applied_rules(log, (first, second), columns, shared.rules_of)
        self.names = names = shared_names(second.suite, first.suite, *(side.suite for side in self.executing_sides))
        _follow_renames(names, self.rules[0], second)
        self.before, self.after = (scoring_settings(side.suite, side.target.id, names) for side in (first, second))
        self._compare_evaluators()
        old_defaults, new_defaults = CheckRules(log, (first, second)).changed_settings(shared.check_code)
        self.before |= old_defaults
        self.after |= new_defaults
        self.before |= target_settings(self.executing_sides[0].suite, first.target.id, names)
        self.after |= target_settings(self.executing_sides[1].suite, second.target.id, names)
        tally = runs.tallies(log, first.run)[first.target.id]
        measured = {names[each.id]: _metrics(each, tally.metrics.get(each.id, ())) for each in first.evaluators}
        self.causes = causes_of(self.before, self.after, measured)
        self.interim = [with_new_objectives(each, names[each.id], self.after, self.causes) for each in first.evaluators]
        """The first side's evaluators, with the changes that the second side made to their objectives."""
        changed = {place[1] for place in self.places("evaluators")}
        earlier = {names[each.id]: at for at, each in enumerate(first.evaluators) if names[each.id] not in changed}
        self.evaluator_reads = [self._reads_of(each.own, earlier.get(names[each.own.id])) for each in self.rules[1]]
        self.check_reads: EvaluatorReads | None = None
        """What the cases' checks read, if either side has any. Together they count as one more evaluator."""
        if first.suite.check_groups or second.suite.check_groups:
            read = self._check_columns(first) | self._check_columns(second) | {CHECKS}
            self.check_reads = EvaluatorReads(None if CHECKS in changed else len(self.interim), read, trace=False)
        self.inputs = self._columns(first, map(parse_path, first.reads.values()))
        read = self.inputs.union(
            self._check_columns(first), *(self._reads_of(each.own, None).columns for each in self.rules[0])
        )
        olds, news = ({names[column.id]: column.id for column in side.suite.columns} for side in (first, second))
        self.columns = {name: (olds[name], news[name]) for name in read if name in olds and name in news}
        """Maps the name of each column that the first run read, and both suites have, to its id on each side."""
        self.causes = {at: cause for at, cause in self.causes.items() if at[0] != "columns" or at[1] in self.columns}
        self.retyped = frozenset(place[1] for place in self.places("case_edits"))
        # This cache is worth 29% of `run explain` on 50,000 cases, if an evaluator was added.
        self.retargeted = cache(self._retargeted)
        old, new = (explaining.target_version(log, side.run, side.target.id) for side in (first, second))
        self.sample_versions = old, new
        """For each side, the hashes of the target's settings and code, as JSON, taken from one execution."""

    def places(self, cause: CauseName) -> list[Place]:
        return [place for place, its in self.causes.items() if its == cause]

    def has_new_prices(self) -> bool:
        """True if a model's price differs between the runs that made the calls, and an evaluator reads their cost."""
        old, new = (_prices(side.suite) for side in self.executing_sides)
        paths = (str(path) for rule in self.rules[1] for path in rule.own.paths.values())
        kinds = (each.kind for each in self.second.suite.evaluators_and_checks())
        return old != new and ("trace.cost" in paths or "cost" in kinds)

    def _retargeted(self, old: str, new: str) -> bool:
        """True if the target's inputs, settings or code differ. Each argument is an `Execution.target_version`."""
        (old_digest, old_code), (new_digest, new_code) = loads(old), loads(new)
        if self.first.named_reads(self.names) != self.second.named_reads(self.names):
            return True
        if old_code != new_code and same_definitions(*self.executing_sides):
            return bool(self.places("target"))  # Of the code in the target's file, only an evaluator was edited.
        if old_digest is new_digest is None and any(side.target.transform for side in self.executing_sides):
            return old_code != new_code or bool(self.places("target"))  # A target that calls nothing has no digest.
        # The digest covers column ids, so the same prompt has another digest in another project.
        alike = self.executing_sides[0].target.options == self.executing_sides[1].target.options
        return old_digest != new_digest and (alike or bool(self.places("target")) or old_code != new_code)

    def _compare_evaluators(self) -> None:
        """Record evaluators' code changes, and ignore path edits that only follow the outputs' new structure."""
        news = {self.names[rule.own.id]: rule.own for rule in self.rules[1]}
        for rule in self.rules[0]:
            owner, old = ("evaluators", self.names[rule.own.id]), rule.own
            if (new := news.get(owner[1])) is None:
                continue
            if rule.equivalent is new and rule.moved is not old:
                self.before = {place: value for place, value in self.before.items() if place[:2] != owner}
                self.before |= {place: value for place, value in self.after.items() if place[:2] == owner}
            function = (*owner, "options", "function")
            if is_callers(self.before.get(function)) and is_callers(self.after.get(function)):
                self.before[function] = self.after[function]  # Only fingerprints tell callables apart.
            code = (*owner, "code")
            if not old.has_only_code_of(new):
                self.before[code], self.after[code] = " ".join(old.fingerprints), " ".join(new.fingerprints)
            elif old.kind is new.kind and old.prompt_version != new.prompt_version:
                self.before[code], self.after[code] = old.prompt_version, new.prompt_version

    def _reads_of(self, rule: Rule, earlier: int | None) -> EvaluatorReads:
        paths = [*rule.paths.values(), *filter(None, [rule.when, Path("case") if rule.reads_unknown_columns else None])]
        return EvaluatorReads(earlier, self._columns(rule.side, paths), rule.reads_trace)

    def _check_columns(self, side: Side) -> frozenset[str]:
        functions = (side.run.check_reads or {}).get(side.target.id, {}).values()
        named = (Path("case", id) for group in side.suite.check_groups for id in group.columns)
        return self._columns(side, [*named, *(parse_path(path) for reads in functions for path in reads.values())])

    def _columns(self, side: Side, paths: Iterable[Path]) -> frozenset[str]:
        ids = {path.column for path in paths if path.root == "case"}
        return frozenset(self.names[each.id] for each in side.suite.columns if None in ids or each.id in ids)


def _follow_renames(names: dict[str, str], rules: Sequence[AppliedRule], second: Side) -> None:
    """Give an evaluator that was renamed in a suite file, and so has a new id, one name on both sides."""
    theirs = {names[each.id] for each in second.evaluators}
    for rule in rules:
        ours = {names[each.own.id] for each in rules}
        if rule.equivalent and names[rule.own.id] not in theirs and names[rule.equivalent.id] not in ours:
            names[rule.own.id] = names[rule.equivalent.id]


def _prices(suite: Suite) -> set[tuple[str, str, float]]:
    listed = (item for each in suite.connections for item in each.prices.items())
    return {(model, name, usd) for model, price in listed for name, usd in price.items()}


def _metrics(evaluator: Evaluator, given: Collection[str]) -> set[str]:
    return {*given, *(metric.name for metric in stored_evaluator_kind(evaluator.kind).metrics or () if metric.always)}
