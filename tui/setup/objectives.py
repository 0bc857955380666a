"""The form fields for objectives, which say what a metric must be, such as `>= 0.8`."""

from collections.abc import Mapping

from evaltrail.domain.errors import Refused
from evaltrail.domain.suite.objectives import Objective
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import quoted
from evaltrail.presentation.parse_input import parse_objectives
from evaltrail.tui.setup.setting import Setting, SettingValue


def format_objective(stored: Json) -> str:
    return str(Objective.from_json(stored))


def objective_field(
    key_path: tuple[str, str], label: str, saved: Mapping[str, Json], about: str, *, boolean: bool = False
) -> Setting:
    return Setting(
        key_path,
        label,
        SettingValue.optional(saved.get(key_path[1])),
        about,
        parse=_objective,
        format=format_objective,
        default="true" if boolean else "no threshold",
        choices=("true", "false") if boolean else (),
    )


def others_field(label: str, example: str) -> Setting:
    """Return the field for objectives on the metrics of a user's function, whose names are unknown until it has run."""
    about = f"For metrics that aren't listed, with commas between them: {example}"
    return Setting(("others",), label, None, about, parse=_others)


def _clauses(text: str) -> list[str]:
    return [clause.strip() for clause in text.replace("≥", ">=").replace("≤", "<=").split(",") if clause.strip()]


def _others(text: str) -> dict[str, Json]:
    try:
        return parse_objectives(_clauses(text))
    except Refused as error:
        raise Refused(error.message, error.hint) from None


def _objective(text: str) -> Json:
    try:
        return parse_objectives(f"m{'' if each[0] in '<>=' else '='}{each}" for each in _clauses(text))["m"]
    except (Refused, KeyError):
        hint = "Write >= 0.8, <= 2, both with a comma between, true, false, maximize or minimize."
        raise Refused(f"{quoted(text)} is not an objective.", hint) from None
