"""Validates a suite's settings and a case, whichever command produced them."""

from collections.abc import Iterator, Mapping

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.suite import model
from evaltrail.domain.suite.checks import as_evaluator, is_check, turn_of
from evaltrail.domain.suite.measures import CLASS_FIGURES, MEASURES, OVER_ATTEMPTS, OVERALL_FIGURES, class_figure, k_of
from evaltrail.domain.suite.model import SECTIONS, Case, Column, Evaluator, Part, Source, Suite, Target, settings_of
from evaltrail.domain.suite.objectives import Objective
from evaltrail.domain.suite.paths import columns_in
from evaltrail.domain.text.jsontext import Json, canonical, same
from evaltrail.domain.values.typed import quoted

MAX_NAME = 200
MAX_CASE_NAME = 10_000
SUITE_FILE_ENDINGS = (".yaml", ".yml", ".json")


def noun(part: Part) -> str:
    return model.section_of(part).removesuffix("s")


def check_name(name: str, what: str, limit: int = MAX_NAME) -> None:
    if not name.strip():
        raise Refused(f"The {what} needs a name.", field="name")
    if "\0" in name:  # no command line could name it, and SQLite's text functions stop there
        raise Refused(f"The {what}'s name {quoted(name)} holds a null character.", "Take it out.", field="name")
    if len(name) > limit:
        raise Refused(f"The {what}'s name {quoted(name)} is longer than {limit:,} characters.", field="name")


def check_suite(before: Suite | None, after: Suite) -> None:
    """Refuse invalid suite settings. Unchanged parts get fewer checks, so a stricter release accepts old suites."""
    if before is None or before.name != after.name:
        check_name(after.name, "suite")
        if after.name.lower().endswith(SUITE_FILE_ENDINGS):
            raise Refused(f"A suite can't be named {after.name!r}: commands would take that for a file.", field="name")
    for section in SECTIONS:
        seen = set()
        for part in after.parts(section):
            old = before.part(part.id) if before else None
            with within(field=f"{section}.{part.name}"):
                if part.name in seen:
                    hint = "Edit that one, or choose another name."
                    raise Refused(f"The {noun(part)} {part.name!r} already exists.", hint, field="name")
                seen.add(part.name)
                rejudged = isinstance(part, Evaluator) and before and not same(before.judge, after.judge)
                if old is None or rejudged or not same(settings_of(old), settings_of(part)):
                    _check_part(after, part)
                _check_references(before, after, part, noun(part))
    _check_judge(before, after)
    with within("The gate", "gate"):
        _check_gate(before, after)


def _check_part(suite: Suite, part: Part) -> None:
    check_name(part.name, noun(part), MAX_CASE_NAME if isinstance(part, Column) else MAX_NAME)
    if isinstance(part, Evaluator):
        with within(f"Evaluator {part.name!r}"):
            _check_evaluator(suite, part)


def _check_evaluator(suite: Suite, evaluator: Evaluator) -> None:
    # The kinds are slow to import.
    from evaltrail.domain.scoring.defaults import as_validated
    from evaltrail.domain.scoring.scorer import check_evaluator

    check_evaluator(as_validated(suite, evaluator))


def _check_judge(before: Suite | None, suite: Suite) -> None:
    if not suite.judge:
        return
    _check_connection(before, suite, suite.judge, "the default judge", "Change that first.", "judge.connection")
    if not (before and same(before.judge, suite.judge)):
        with within("The default judge", "judge"):
            _check_evaluator(suite, Evaluator("", "", "judge", {"condition": "any", "model": "any"} | suite.judge))


def _check_references(before: Suite | None, suite: Suite, part: Part, what: str) -> None:
    user, hint = f"{what} {part.name!r}", f"Change or remove that {what} first."
    for id in _ids_used(suite, part):
        if suite.part(id) is None and before and (gone := before.part(id)):
            raise Refused(f"The {noun(gone)} {gone.name!r} is used by {user}.", hint)
        if suite.part(id) is None:
            raise Refused(f"The {user} uses a column or target that has been removed.", "Bring that back first.")
    if isinstance(part, Target):
        _check_connection(
            before, suite, part.user, f"the simulated user of {user}", hint, "conversation.user.connection"
        )
    if not isinstance(part, Target | Evaluator) or model.calls_user_function(part):
        return
    for options in model.option_sets(part):
        _check_connection(before, suite, options, user, hint, "options.connection")


def _check_connection(
    before: Suite | None, suite: Suite, options: Mapping[str, Json], user: str, hint: str, field: str
) -> None:
    """Refuse options that name a connection which the suite lacks. `hint` applies if it was just removed."""
    name, connections = options.get("connection"), [connection.name for connection in suite.connections]
    if not isinstance(name, str) or name in connections:
        return
    if before and any(connection.name == name for connection in before.connections):
        raise Refused(f"The connection {name!r} is used by {user}.", hint)
    with within(user[0].upper() + user[1:]):
        error = unknown("connection", name, connections, field=field)
        if not connections:
            error.hint = "Add it first, with `evaltrail connection add` or under `connections` in a suite file."
            error.tui_hint = "Save without it, add the connection in Setup, then name it here."
        raise error


def _ids_used(suite: Suite, part: Part) -> Iterator[str]:
    if isinstance(part, Target | Evaluator):
        # Fixed options can hold text such as `{@home}`, which has no id's length.
        length = len(suite.id if is_check(part.id) else part.id)
        yield from (id for id in columns_in(canonical(settings_of(part))) if len(id) == length)
    if isinstance(part, Evaluator):
        yield from (*(part.targets or ()), *part.per_target)
    if isinstance(part, Source):
        yield from part.columns or ()


def _check_gate(before: Suite | None, suite: Suite) -> None:
    rate = suite.gate.min_pass_rate
    if rate is not None and not 0 <= rate <= 1:
        hint = "For 95%, write 0.95."
        raise Refused(f"A pass rate lies between 0 and 1, not at {rate:g}.", hint, field="min_pass_rate")
    for key, stored in suite.gate.metrics.items():
        from evaltrail.domain.scoring.evaluators.classification import Classifier
        from evaltrail.domain.scoring.scorer import metric_names

        id, _, metric = key.partition(".")
        if id in OVER_ATTEMPTS:
            with within(field=f"metrics.{key}"):
                _check_attempts_threshold(suite, key, Objective.from_json(stored))
            continue
        if key in MEASURES:
            with within(field=f"metrics.{key}"):
                if any(each.name == id and metric_names(each) is None for each in suite.evaluators):
                    raise _named_like_a_measure(id, key)
                if Objective.from_json(stored).equals is not None or not Objective.from_json(stored).decides:
                    raise Refused(f"{key} needs a threshold.", "Give it at_most or at_least.")
            continue
        evaluator = suite.part(id)
        if not isinstance(evaluator, Evaluator):
            name = before.names().get(id, id) if before else id
            raise Refused(f"It uses the evaluator {name!r}.", "Take that metric out of the gate first.")
        with within(field=f"metrics.{evaluator.name}.{metric}"):
            if evaluator.kind == Classifier.kind and metric != "match":
                _check_class_threshold(evaluator, metric, Objective.from_json(stored))
                continue
            if (names := metric_names(evaluator)) is not None and metric not in names:
                if evaluator.name in OVER_ATTEMPTS and metric.isdigit():
                    raise _named_like_a_measure(evaluator.name, f"{evaluator.name}.{metric}")
                raise unknown("metric", f"{evaluator.name}.{metric}", (f"{evaluator.name}.{name}" for name in names))
            if not Objective.from_json(stored).decides:
                raise Refused(f"{evaluator.name}.{metric} needs a threshold.", "Give it at_least or at_most.")


def _check_attempts_threshold(suite: Suite, key: str, objective: Objective) -> None:
    if (name := key.partition(".")[0]) in (each.name for each in suite.evaluators):
        raise _named_like_a_measure(name, key)
    if not k_of(key):
        raise Refused(f"{quoted(key)} doesn't say how many attempts.", f"End it with a number from 1, as in {name}.3.")
    _check_least_share(key, objective, "a failed attempt")


def _check_class_threshold(evaluator: Evaluator, metric: str, objective: Objective) -> None:
    from evaltrail.domain.scoring.evaluators.classification import Classifier
    from evaltrail.domain.scoring.settings import Settings

    name = f"{evaluator.name}.{metric}"
    if of_class := class_figure(metric):
        for target in (None, *evaluator.per_target):
            Classifier.check_listed(of_class[1], Settings.of(evaluator, target, {}).fixed)
    elif metric not in OVERALL_FIGURES:
        names = ("match", *OVERALL_FIGURES, *(f"{figure}.CLASS" for figure in CLASS_FIGURES))
        hint = f"Choose from: {', '.join(f'{evaluator.name}.{each}' for each in names)}."
        raise Refused(f"There is no metric named {name!r}.", hint)
    _check_least_share(name, objective, "wrong")


def _check_least_share(key: str, objective: Objective, error_counts_as: str) -> None:
    if objective.at_most is not None:
        hint = f"Give it at_least alone. An error counts as {error_counts_as}, so errors could meet an upper limit."
        raise Refused(f"{key} can't have an upper limit.", hint)
    if objective.at_least is None:
        raise Refused(f"{key} needs a threshold.", "Give it at_least.")
    if not 0 <= objective.at_least <= 1:
        raise Refused(f"{key} lies between 0 and 1, not at {objective.at_least:g}.", "For 95%, write 0.95.")


def _named_like_a_measure(evaluator: str, key: str) -> Refused:
    return Refused(f"{key} could be the target's own, or the evaluator's.", f"Rename the evaluator {evaluator!r}.")


def check_case(suite: Suite, case: Case) -> None:
    check_name(case.name, "case", MAX_CASE_NAME)
    for column in suite.columns:
        check_value(column, case)


def check_checks(suite: Suite, case: Case, before: Suite | None = None) -> None:
    """Refuse a case's checks if one is invalid, or uses a column or connection that `before` had and `suite` lacks."""
    for index, check in enumerate(map(as_evaluator, case.checks)):
        place = f"turn {turn}, check {check.name!r}" if (turn := turn_of(check.id)) else f"check {index + 1}"
        with within(f"Case {quoted(case.name)}, {place}", f"checks.#{index}"):
            check_name(check.name, "check")
            if "#" in check.name:
                raise Refused("A check's name can't hold #, which numbers the checks of one name.", field="name")
            _check_evaluator(suite, check)
            _check_references(before, suite, check, "check")


def check_value(column: Column, case: Case) -> None:
    if column.type != "string" and column.id in case.values:
        try:
            column.read(case.values[column.id])
        except Refused:
            with within(f"Case {quoted(case.name)}, column {column.name!r}", f"values.{column.name}"):
                raise
