"""Variants, which are copies of a suite's target that have some options changed and exist in only one run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

from evaltrail.domain.suite.model import Evaluator, Suite, Target
from evaltrail.domain.text.jsontext import Json

Variants: TypeAlias = Mapping[str, Mapping[str, Json]]
"""Maps a variant's id to its `name`, its changed `options`, and its original target's id and name (`of`, `of_name`)."""


def with_variants(suite: Suite, variants: Variants | None) -> Suite:
    """Return the suite with variants in place of their original targets. Evaluators then refer to the variants."""
    if not variants:
        return suite
    replacements = {target.id: _variants_of(target, variants) or [target] for target in suite.targets}
    ids = {id: [target.id for target in targets] for id, targets in replacements.items()}
    return replace(
        suite,
        targets=tuple(target for targets in replacements.values() for target in targets),
        evaluators=tuple(_retarget(evaluator, ids) for evaluator in suite.evaluators),
    )


def with_options(target: Target, changed: Mapping[str, Json]) -> Target:
    """Return the target with some options changed. A value of None resets that option to its default."""
    options = {**target.options, **changed}
    return replace(target, options={name: value for name, value in options.items() if value is not None})


def _variants_of(target: Target, variants: Variants) -> list[Target]:
    return [
        replace(with_options(target, variant["options"]), id=id, name=variant["name"])
        for id, variant in variants.items()
        if variant["of"] == target.id
    ]


def _retarget(evaluator: Evaluator, replacements: Mapping[str, list[str]]) -> Evaluator:
    return replace(
        evaluator,
        targets=evaluator.targets and [new_id for id in evaluator.targets for new_id in replacements[id]],
        per_target={new_id: overlay for id, overlay in evaluator.per_target.items() for new_id in replacements[id]},
    )
