"""Turns what the user's code returned into metrics and notes."""

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.suite.objectives import MAX_METRIC
from evaltrail.domain.text.jsontext import valid_text
from evaltrail.domain.values.typed import Value, as_text, quoted

MAX_ENTRIES = 200
MAX_NAME = 200


def evaluation_of(returned: Value) -> Evaluation:
    if isinstance(returned, int | float):
        entries = {"match" if isinstance(returned, bool) else "score": returned}
    else:
        entries = returned if isinstance(returned, dict) else {}
    if len(entries) > MAX_ENTRIES:
        raise Refused(f"The function returned {len(entries):,} metrics and notes.", f"The most is {MAX_ENTRIES}.")
    evaluation = Evaluation()
    for key, value in entries.items():
        name = valid_text(str(key))
        if not name.strip() or len(name) > MAX_NAME:
            raise Refused(f"{quoted(name)} can't name a metric or a note.", f"Use 1 to {MAX_NAME} characters.")
        if isinstance(value, int | float):
            if not abs(value) < MAX_METRIC:
                shown = value if isinstance(value, float) else "a huge integer"
                raise Refused(f"The function returned {shown} for {name!r}.", "A metric is finite and below 1e150.")
            evaluation.metrics[name] = value
        elif value is not None:
            evaluation.notes[name] = as_text(value)
    if not evaluation.metrics:
        hint = "Return a bool, a number or a dict that holds one; or None to skip the case."
        raise Refused(f"The function returned {quoted(returned)}, which holds no metric.", hint)
    return evaluation
