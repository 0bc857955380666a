"""Converts a case's checks between the form that users write and the form that the log stores."""

from collections.abc import Mapping, Sequence

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.scoring.evaluators.registry import evaluator_kind, stored_evaluator_kind
from evaltrail.domain.scoring.kinds import is_file
from evaltrail.domain.scoring.outcomes import Objectives
from evaltrail.domain.scoring.transforms import has_code
from evaltrail.domain.suite.checks import MAX_CHECKS, as_evaluator, with_ids
from evaltrail.domain.suite.model import Evaluator, Suite, settings_of
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import listed
from evaltrail.domain.values.typed import quoted
from evaltrail.engine.editing.binding import Binder
from evaltrail.engine.editing.to_spec import to_spec
from evaltrail.engine.project.specs import CheckSpec, EvaluatorSpec, Spec

_HOW = "Write it like `keywords: [30 days]`, or in full like {kind: keywords, options: {keywords: [30 days]}}."


def short_kind(written: Mapping[str, Json]) -> str | None:
    """Return the kind of a check that is written as `KIND: VALUE`, or None if the check is written in full."""
    if "kind" in written:
        return None
    if len(kinds := [key for key in written if key not in CheckSpec.model_fields]) == 1:
        return str(kinds[0])
    if not kinds:
        raise Refused("The check has no kind.", _HOW)
    hint = "Begin each check with `- `, and put a kind's further settings under `options`."
    raise Refused(f"The check has the keys {listed([quoted(str(key)) for key in kinds])}, but only one kind.", hint)


def parse_check(written: Json) -> CheckSpec:
    """Read a check that is written in full, as `KIND: VALUE`, or as the name of a kind that needs no parameter."""
    if isinstance(written, Spec):
        written = written.written()
    if isinstance(written, str):
        written = {"kind": written}
    if not isinstance(written, Mapping):
        raise Refused(f"A value of type {type(written).__name__} is not a check.", _HOW)
    if (kind := short_kind(written)) is None:
        return CheckSpec.parse(written)
    spec = CheckSpec.parse({key: value for key, value in written.items() if key != kind} | {"kind": kind})
    main, value = evaluator_kind(kind).main_parameter(), written[kind]
    if main is None and not isinstance(value, Mapping | None):
        parameters = ", ".join(name for name in evaluator_kind(kind).parameters() if name != "actual")
        hint = f"Give a map of its options ({parameters})." if parameters else "Give it a threshold in `objectives`."
        raise Refused(f"The kind {kind} has no main parameter that {quoted(value)} could set.", hint)
    options = {} if value is None else dict(value) if evaluator_kind(kind).are_options(value) else {main: value}
    for name in options.keys() & spec.options.keys():
        raise Refused(f"The check gives {name!r} twice.", f"Take it out of `options`, since `{kind}:` sets it.")
    return spec.changed(options=options | spec.options)


def bind_checks(binder: Binder, written: Sequence[Json], turn: int | None = None) -> list[dict[str, Json]]:
    """Convert a case's or a turn's checks to their stored form. Their options are validated when the case is saved."""
    if isinstance(written, str) or not isinstance(written, Sequence):
        raise Refused("The checks should be a list.", _HOW, field="checks")
    if len(written) > MAX_CHECKS:
        raise Refused(f"There are {len(written):,} checks, and a case can have {MAX_CHECKS}.", field="checks")
    stored = []
    for index, each in enumerate(written):
        with within(f"Check {index + 1}", f"checks.#{index}"):
            stored.append(_bind(binder, parse_check(each)))
    return with_ids(stored, turn)


def refuse_code(kind: str, transform: Json) -> None:
    """Refuse a check that a data file gives, if its kind or its transform runs code."""
    if (own := evaluator_kind(kind).path_options) or has_code(transform):
        what = f"A check of the kind {kind}" if own else "The check's transform"
        hint = "Write that check in the suite file, or give its source `run_code: true` if you trust the file."
        raise Refused(f"{what} runs code, which a data file can't choose.", hint)


def _bind(binder: Binder, spec: CheckSpec) -> dict[str, Json]:
    for name in (name for name, value in spec.options.items() if is_file(value)):
        hint = "Write the text out, or use one of the suite's evaluators with `when`."
        raise Refused(f"A check's option {name!r} can't be read from a file.", hint, field=f"options.{name}")
    name = spec.kind if spec.name is None else spec.name
    evaluator = binder.part("", EvaluatorSpec.parse(spec.written() | {"name": name}))
    assert isinstance(evaluator, Evaluator)
    if not _can_fail(evaluator):
        metric = next(iter(Objectives(evaluator).declared.values()))
        bound = "at_most" if metric.direction == "minimize" else "at_least"
        binder.warnings.append(
            f"A check of the kind {spec.kind} has no threshold, so it measures but never fails. "
            f"Give it one, such as `objectives: {{{metric.name}: {{{bound}: X}}}}`."
        )
    stored = {key: value for key, value in settings_of(evaluator).items() if value and key != "name"}
    return stored if name == spec.kind else {"name": name} | stored


def _can_fail(evaluator: Evaluator) -> bool:
    objectives = Objectives(evaluator)
    own = (objectives.of(name, boolean=metric.boolean) for name, metric in objectives.declared.items())
    return not objectives.declared or any(objective and objective.decides for objective in own)


def written_checks(suite: Suite, stored: Sequence[dict[str, Json]]) -> list[Json]:
    """Return a case's checks as users write them, each as `KIND: VALUE` if it has its main parameter as an option."""
    written = []
    for check in stored:
        settings = to_spec(suite, as_evaluator(check)).written()
        if "name" not in check:
            del settings["name"]
        kind, options = check["kind"], settings.get("options", {})
        main = stored_evaluator_kind(kind).main_parameter()
        if options.get(main) is not None and kind not in CheckSpec.model_fields:
            rest = settings | {"kind": None, "options": {name: each for name, each in options.items() if name != main}}
            settings = {kind: options[main]} | {key: value for key, value in rest.items() if value}
        written.append(settings)
    return written
