"""How two sides' settings and code differ."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache

from evaltrail.domain.copies import copy_id
from evaltrail.domain.diff import Place
from evaltrail.domain.evaluators.python import Python
from evaltrail.domain.evaluators.registry import evaluator_kind
from evaltrail.domain.evaluators.settings import Settings
from evaltrail.domain.explaining.bearing import (
    Bearing,
    causes_of,
    differing,
    scoring_bearing,
    shared_names,
    target_bearing,
    with_new_objectives,
)
from evaltrail.domain.explaining.explanation import CauseName
from evaltrail.domain.explaining.passages import Reader
from evaltrail.domain.jsontext import loads
from evaltrail.domain.paths import Path, parse_path, spell
from evaltrail.domain.suite import Evaluator
from evaltrail.engine.comparing.sides import Side, sides_of
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import explaining, runs


class Changes:
    """Columns and evaluators go by the names in `names`, which both sides share."""

    def __init__(self, log: Log, first: Side, second: Side) -> None:
        self.first, self.second = first, second
        self.makers = made_by(log, first), made_by(log, second)
        self.names = names = shared_names(second.suite, first.suite, *(side.suite for side in self.makers))
        self.before, self.after = bearing_of(log, first, names), bearing_of(log, second, names)
        # A judge that was never asked, or a target that always erred, leaves the code unknown, which is no change.
        for place in self.before.keys() ^ self.after.keys():
            kind = (*place[:2], "kind")
            if place[2:] == ("code",) and self.before.get(kind) == self.after.get(kind):
                (self.before if place in self.before else self.after).pop(place)
        self.before |= target_bearing(self.makers[0].suite, first.target.id, names)
        self.after |= target_bearing(self.makers[1].suite, second.target.id, names)
        tally = runs.tallies(log, first.run)[first.target.id]
        measured = {names[each.id]: _metrics(each, tally.metrics.get(each.id, ())) for each in first.evaluators}
        self.causes = causes_of(self.before, self.after, measured)
        self.interim = [with_new_objectives(each, names[each.id], self.after, self.causes) for each in first.evaluators]
        """The first's evaluators, under the new objectives."""
        changed = {place[1] for place in self.places("evaluators")}
        earlier = {names[each.id]: at for at, each in enumerate(first.evaluators) if names[each.id] not in changed}
        self.readers = [self._reader(second, each, earlier.get(names[each.id])) for each in second.evaluators]
        self.inputs = self._columns(first, map(parse_path, _reads(first).values()))
        read = self.inputs.union(*(self._reader(first, each, None).columns for each in first.evaluators))
        olds, news = ({names[column.id]: column.id for column in side.suite.columns} for side in (first, second))
        self.columns = {name: (olds[name], news[name]) for name in read if name in olds and name in news}
        """Where a case can have been edited, with the ids on each side. The first run never saw what else it held."""
        self.causes = {at: cause for at, cause in self.causes.items() if at[0] != "columns" or at[1] in self.columns}
        self.retyped = frozenset(place[1] for place in self.places("case_edits"))
        self.retargeted = cache(self._retargeted)
        self.sampled = (
            explaining.maker(log, first.run, first.target.id),
            explaining.maker(log, second.run, second.target.id),
        )
        """The maker of one execution on each side."""

    def places(self, cause: CauseName) -> list[Place]:
        return [place for place, its in self.causes.items() if its == cause]

    def _retargeted(self, old: str, new: str) -> bool:
        """From two executions' makers."""
        (old_recipe, old_code), (new_recipe, new_code) = loads(old), loads(new)
        were, are = (
            {spell(name, self.names): spell(path, self.names) for name, path in _reads(side).items()}
            for side in (self.first, self.second)
        )
        # A recipe holds columns' ids, so the same prompt has another one in another project.
        alike = self.makers[0].target.options == self.makers[1].target.options
        edited = alike or bool(self.places("target")) or old_code != new_code
        return were != are or (old_recipe != new_recipe and edited)

    def _reader(self, side: Side, evaluator: Evaluator, earlier: int | None) -> Reader:
        paths = [*Settings.of(evaluator, side.target.id, {}).reads.values()]
        paths += [parse_path(evaluator.when)] if evaluator.when else []
        if evaluator.kind == Python.kind:  # only its code says which columns it takes
            paths.append(Path("case"))
        return Reader(earlier, self._columns(side, paths), any(path.root == "trace" for path in paths))

    def _columns(self, side: Side, paths: Iterable[Path]) -> frozenset[str]:
        ids = {path.column for path in paths if path.root == "case"}
        return frozenset(self.names[each.id] for each in side.suite.columns if None in ids or each.id in ids)


def bearing_of(log: Log, side: Side, names: Mapping[str, str]) -> Bearing:
    """How a side was scored, with the code that did it."""
    judges = [each.id for each in side.evaluators if evaluator_kind(each.kind).prompt_version is not None]
    code = explaining.evaluator_code(log, side.run, side.target.id, judges)
    found = scoring_bearing(side.suite, side.target.id, names)
    return found | {
        ("evaluators", names[each.id], "code"): code[each.id] for each in side.evaluators if each.id in code
    }


def scores_alike(one: Bearing, other: Bearing, evaluator: str) -> bool:
    """Whether an evaluator gives the same metrics under both."""
    own = (place for place in differing(one, other) if place[:2] == ("evaluators", evaluator))
    return all(place[2:] == ("code",) and not (place in one and place in other) for place in own)


def made_by(log: Log, side: Side) -> Side:
    """The run that called the target. A rescoring pins later settings of it, which its outputs know nothing of."""
    while side.run.parent and (parent := runs.by_id(log, side.run.parent)):
        if not (found := [each for each in sides_of(log, parent) if each.target.id == side.target.id]):
            break
        side = found[0]
    return side


def stored_ids(side: Side, ids: Iterable[str]) -> list[str]:
    """From cases' ids in the log where the run was made."""
    return [copy_id(side.run.stream, id) for id in ids] if side.record.copied else list(ids)


def _reads(side: Side) -> dict[str, str]:
    return (side.run.reads or {}).get(side.target.id, side.target.inputs)


def _metrics(evaluator: Evaluator, given: Collection[str]) -> set[str]:
    return {*given, *(metric.name for metric in evaluator_kind(evaluator.kind).metrics or () if metric.always)}
