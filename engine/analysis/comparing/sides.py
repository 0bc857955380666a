"""Resolves references such as `RUN[:TARGET]` to the pairs of sides that are compared."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, TypeAlias, TypeVar

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.suite.imported_ids import copy_id
from evaltrail.domain.suite.model import Column, Evaluator, Source, Suite, Target, named
from evaltrail.domain.suite.paths import Path, parse_path, unbind
from evaltrail.domain.text.wording import listed
from evaltrail.engine.calls.targets.registry import stored_target_kind
from evaltrail.engine.calls.workers.signature import has_callables
from evaltrail.engine.project.run_refs import RunRef, find_run
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import runs, suites
from evaltrail.eventstore.queries.runs import RunRecord

P = TypeVar("P", Target, Evaluator, Column, Source)
SideRef: TypeAlias = RunRef | tuple[RunRef, str | None]
"""A reference to a side: `RUN`, `RUN:TARGET`, or the tuple (run, target)."""


@dataclass(frozen=True)
class Side:
    """One target in one run, with the suite as that run saw it."""

    record: RunRecord
    suite: Suite
    target: Target

    @property
    def run(self) -> RunStarted:
        return self.record.started

    @property
    def evaluators(self) -> list[Evaluator]:
        return [evaluator for evaluator in self.suite.evaluators if evaluator.scores(self.target.id)]

    @property
    def from_evaluate(self) -> bool:
        """True if the run used a callable that was given to `evaluate`, so that no command can resume it."""
        return has_callables([*self.suite.targets, *self.suite.evaluators_and_checks()])

    @property
    def reads(self) -> dict[str, str]:
        """Return the path of each of the target's inputs, by parameter."""
        return (self.run.reads or {}).get(self.target.id, self.target.inputs)

    def named_reads(self, names: Mapping[str, str]) -> dict[str, str]:
        """Return the target's input paths with column names in place of ids, for comparing across suites."""
        return {unbind(name, names): unbind(path, names) for name, path in self.reads.items()}

    @property
    def recorded_path(self) -> Path | None:
        """Return the path of the output within a case if the target only reads recorded outputs, else None."""
        if stored_target_kind(self.target.kind).calls_out:
            return None
        names = sorted(self.target.inputs, key=lambda name: name == "spans")
        return parse_path(self.target.inputs[names[0]]) if names else None

    def stored_ids(self, ids: Iterable[str]) -> list[str]:
        """Translate case ids from the log where the run was made to this log. They differ only for an imported run."""
        return [copy_id(self.run.stream, id) for id in ids] if self.record.copied else list(ids)


class _Choice(NamedTuple):
    sides: list[Side]
    named: bool
    """True if the reference names a target, and False if it stands for all of a run's targets."""


def sides_of(log: Log, record: RunRecord) -> list[Side]:
    suite = suites.of_run(log, record.started)
    return [Side(record, suite, target) for target in suite.targets if target.id in record.started.targets]


def executing_side(log: Log, side: Side) -> Side:
    """Return the side that called the target: `side` itself or, for a rescoring, its target in the original run."""
    while side.run.parent and (parent := runs.by_id(log, side.run.parent)):
        if not (found := [each for each in sides_of(log, parent) if each.target.id == side.target.id]):
            break
        side = found[0]
    return side


def pair_parts(first: Sequence[P], second: Sequence[P]) -> list[tuple[P, P]]:
    """Pair two suites' targets, evaluators, columns or sources by id, or else by name, in the order of `second`."""
    by_id, kept = {part.id: part for part in first}, {part.id for part in second}
    by_name = {part.name: part for part in first if part.id not in kept}
    return [(old, new) for new in second if (old := by_id.get(new.id) or by_name.get(new.name))]


def common_sides(first: Sequence[Side], second: Sequence[Side]) -> list[tuple[Side, Side]]:
    olds, news = ({side.target.id: side for side in sides} for sides in (first, second))
    targets = pair_parts([side.target for side in first], [side.target for side in second])
    return [(olds[old.id], news[new.id]) for old, new in targets]


def resolve_sides(log: Log, first: SideRef, second: SideRef) -> list[tuple[Side, Side]]:
    """Pair the sides to compare: two named targets, or else common targets, or else variants with their originals."""
    old, new = resolve_side(log, first), resolve_side(log, second)
    if old.named and new.named:
        return [(old.sides[0], new.sides[0])]
    if pairs := common_sides(old.sides, new.sides):
        return pairs
    if pairs := [(a, b) for a, b in product(old.sides, new.sides) if _is_variant_of(a, b) or _is_variant_of(b, a)]:
        return pairs
    if (old.named or new.named) and len(old.sides) == len(new.sides) == 1:
        return [(old.sides[0], new.sides[0])]
    has = [f"run {sides[0].run.number} has {listed([side.target.name for side in sides])}" for sides, _ in (old, new)]
    example = " ".join(shlex.quote(f"{sides[0].run.number}:{sides[0].target.name}") for sides, _ in (old, new))
    raise Refused(f"There is no target in common: {has[0]}, and {has[1]}.", f"Name one of each, as in {example}.")


def _is_variant_of(side: Side, origin: Side) -> bool:
    variant = (side.run.variants or {}).get(side.target.id)
    return variant is not None and (origin.target.id == variant["of"] or origin.target.name == variant["of_name"])


def resolve_side(log: Log, ref: SideRef) -> _Choice:
    """Resolve `RUN[:TARGET]` to its sides. A name may contain colons, so every possible split is tried."""
    refusals = []
    for run, target in [ref] if isinstance(ref, tuple) else _possible_splits(str(ref)):
        try:
            sides = sides_of(log, find_run(log, run))
            if target is None:
                return _Choice(sides, named=False)
            chosen = named([side.target for side in sides], target, f"target in run {sides[0].run.number}")
            return _Choice([side for side in sides if side.target is chosen], named=True)
        except Refused as refusal:
            refusals.append(refusal)
    if str(ref).partition(":")[0].lower().endswith(".evaltrail"):
        raise Refused(f"{ref} is a bundle, not a run.", "Import it with `evaltrail run import`, and give its number.")
    raise refusals[0]


def _possible_splits(text: str) -> list[tuple[RunRef, str | None]]:
    run, colon, target = text.partition(":")
    plain: tuple[RunRef, str | None] = run, target if colon else None
    mark = "@latest:"
    ends = [at + len(mark) for at in range(len(text)) if text.startswith(mark, at)]
    by_suite: list[tuple[RunRef, str | None]] = [(text[: end - 1], text[end:]) for end in ends]
    if text.endswith("@latest"):
        by_suite.append((text, None))
    return [plain, *by_suite] if run.isdigit() or run == "latest" else [*by_suite, plain]
