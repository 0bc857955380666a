"""Expands `--vary OPTION=A,B` into the grid of target variants. No target is opened or called."""

import csv
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, product

from evaltrail.domain.commands.validation import MAX_NAME, check_suite
from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.scoring.defaults import as_run
from evaltrail.domain.scoring.kinds import is_file, option_values
from evaltrail.domain.suite.model import Suite, Target
from evaltrail.domain.suite.prompt_options import PROMPT_OPTIONS
from evaltrail.domain.suite.variants import with_options, with_variants
from evaltrail.domain.text.control_characters import visible
from evaltrail.domain.text.jsontext import Json, canonical, digest, dumps, loads
from evaltrail.domain.values.typed import encode, quoted
from evaltrail.engine.calls.targets.prompts.options import PromptedKind
from evaltrail.engine.calls.targets.registry import check_target
from evaltrail.engine.calls.targets.structures import parse_structure
from evaltrail.engine.editing.binding import Binder, kind_of
from evaltrail.engine.editing.to_spec import to_spec

MAX_VARIANTS = 64
_LABEL = 40
_HOW = 'Write it like model=a,b. Put a value that holds a comma in double quotes, or give a JSON list: ["a, b", "c"].'


@dataclass(frozen=True)
class _Axis:
    option: str
    values: list[Json]
    as_text: bool
    """True if the values given to `--vary` are unparsed text, to be converted to the option's type for each target."""

    @property
    def path(self) -> list[str]:
        return self.option.split(".")

    def fits(self, target: Target) -> bool:
        parameter = kind_of(target).parameters().get(self.path[0])
        return parameter is not None and (len(self.path) == 1 or parameter.shape in ("structure", "any"))

    def values_for(self, target: Target) -> list[Json]:
        parameter = kind_of(target).parameters()[self.path[0]]
        values = [parameter.parse(value) for value in self.values] if self.as_text else self.values
        if len(set(map(canonical, values))) < len(values):
            raise Refused(f"The option {self.option!r} is given the same value twice.", "Give each once.")
        return values


def variant_grid(
    binder: Binder, suite: Suite, targets: Sequence[Target], typed: Sequence[str]
) -> dict[str, dict[str, Json]]:
    """Return the variants by id: for each target, one for each combination of the `--vary` options that it has."""
    with within(field="vary"):
        axes = [_axis(text) for text in typed]
        _check_axes(axes, targets)
        fitting = [(target, own) for target in targets if (own := [axis for axis in axes if axis.fits(target)])]
        if (size := sum(math.prod(len(axis.values) for axis in own) for _, own in fitting)) > MAX_VARIANTS:
            hint = "Give fewer values, or choose fewer targets."
            raise Refused(f"The grid has {size:,} variants, and a run takes {MAX_VARIANTS} at most.", hint)
        return {id: variant for target, own in fitting for id, variant in _variants(binder, suite, target, own)}


def with_checked_variants(suite: Suite, variants: dict[str, dict[str, Json]] | None) -> Suite:
    """Return the suite as a run uses it, after validating the variants as if they were its own targets."""
    if variants:
        with within(field="vary"):
            check_suite(suite, with_variants(suite, variants))
    return as_run(suite, variants)


def _axis(text: str) -> _Axis:
    option, _, rest = (part.strip() for part in text.partition("="))
    if not rest or not all(option.split(".")):
        raise Refused(f"{quoted(text)} is not an option with values.", _HOW)
    with suppress(ValueError):
        if isinstance(listed := loads(rest), list) and listed:
            return _Axis(option, encode(listed), as_text=False)
    try:
        values = [value.strip() for value in next(csv.reader([rest], skipinitialspace=True, strict=True))]
    except csv.Error:
        values = [""]
    # Single quotes group nothing, so a comma between them would cut the value in two.
    if not all(values) or rest == "[]" or any(value[0] == "'" != value[-1] for value in values):
        raise Refused(f"The values of {option[:60]!r} can't be told apart, or one is empty.", _HOW)
    return _Axis(option, values, as_text=True)


def _check_axes(axes: Sequence[_Axis], targets: Sequence[Target]) -> None:
    for first, second in combinations(axes, 2):
        if all(a == b for a, b in zip(first.path, second.path, strict=False)):
            option = min(first.option, second.option, key=len)
            raise Refused(f"The option {option[:60]!r} is varied twice.", "Give all its values at once.")
    if any(axis.option == "syntax" for axis in axes) and any(issubclass(kind_of(one), PromptedKind) for one in targets):
        raise Refused("`syntax` can't be varied, since the templates are written in one.", "Add a second target.")
    known = {name: None for target in targets for name in kind_of(target).parameters()}
    for axis in axes:
        if any(axis.fits(target) for target in targets):
            continue
        if (name := axis.path[0]) in known:
            raise Refused(f"The option {name!r} has no fields, so {axis.option[:60]!r} can't be varied.")
        hint = unknown("option", name, known).hint or ""
        if "params" in known:
            hint += f" A field of the model's request is params.{axis.option[:60]}."
        raise Refused(f"No target of this run has the option {name[:60]!r}.", hint if known else None)


def _variants(binder: Binder, suite: Suite, target: Target, axes: Sequence[_Axis]) -> Iterator[tuple[str, Json]]:
    ends = [axis.path[-1] for axis in axes]
    keys = [end if ends.count(end) == 1 else axis.option for end, axis in zip(ends, axes, strict=True)]
    spec = to_spec(suite, target, texts=True)
    for values in product(*(axis.values_for(target) for axis in axes)):
        chosen, written = dict(zip((axis.option for axis in axes), values, strict=True)), option_values(spec.options)
        changed: dict[str, Json] = {}
        # The message doesn't name the variant, whose value may be a secret that is being refused.
        with within(f"A variant of {target.name!r}"):
            for option, value in chosen.items():
                name, *inner = option.split(".")
                changed[name] = _put(changed.get(name, written.get(name)), inner, value, option)
            # How a template is read depends on these options, whose own stored forms stay as they are.
            others = {name: written[name] for name in ("syntax", "values", *PROMPT_OPTIONS) if name in written}
            bound = binder.with_files(binder.part(target.id, spec.changed(options=others | changed)))
            assert isinstance(bound, Target)
            options = {name: bound.options.get(name) for name in changed}
            check_target(with_options(target, options))
        settings = ",".join(f"{key}={_label(value)}" for key, value in zip(keys, values, strict=True))
        name = _cut(f"{target.name}/{settings}", MAX_NAME)
        yield (
            digest([target.id, chosen])[: len(target.id)],
            {"name": name, "of": target.id, "of_name": target.name, "options": options},
        )


def _put(held: Json, path: Sequence[str], value: Json, option: str) -> Json:
    """Return a copy of the nested dict `held` with `value` set at `path`. A value of None removes the field."""
    if not path:
        return value
    with suppress(ValueError):
        held = {} if held is None else parse_structure(held)
    if not isinstance(held, dict):
        raise Refused(f"{option[:60]!r} leads into something that has no fields.", "Vary the whole option.")
    inner = _put(held.get(path[0]), path[1:], value, option)
    return {key: each for key, each in (held | {path[0]: inner}).items() if key != path[0] or inner is not None}


def _label(value: Json) -> str:
    text = value["$file"] if is_file(value) else value if isinstance(value, str) else dumps(value)
    line = visible(" ".join(text.split()))
    return text if line == text and len(text) <= _LABEL else _with_hash(line[: _LABEL - 16], text)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else _with_hash(text[: limit - 7], text)


def _with_hash(start: str, whole: str) -> str:
    """Return `start` plus a hash of `whole`, so that texts cut to the same prefix still get distinct names."""
    return f"{start}~{digest(whole)[:6]}"
