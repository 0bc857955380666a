"""The `python` evaluator kind, which scores an output by calling the user's own function."""

from collections.abc import Collection, Generator, Mapping
from typing import Annotated, ClassVar

from pydantic import Field, PlainValidator

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.evaluators.parameters import Text, read_text
from evaltrail.domain.scoring.kinds import WrongValue
from evaltrail.domain.scoring.requests import CallFunction, Request
from evaltrail.domain.suite.objectives import MAX_METRIC
from evaltrail.domain.text.jsontext import valid_text
from evaltrail.domain.values.typed import Value, as_text, quoted

MAX_ENTRIES = 200
MAX_NAME = 200


def _read_function(value: Value) -> str:
    place, _, name = read_text(value).rpartition(":")
    if not place.strip() or not all(part.isidentifier() for part in name.split(".")):
        raise WrongValue(value, "written as file.py:name or module:name")
    return str(value)


def _evaluation(returned: Value) -> Evaluation:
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


class Python(EvaluatorKind):
    """Your own function scores the output. It runs in a worker process, and gets inputs and further options by name. If
    it returns a bool, that is the metric `match`, and a number is `score`. A dict, dataclass or pydantic model gives a
    metric for each bool or number and a note for each text. Returning None skips the case."""

    kind = "python"
    path_options: ClassVar = {"function": "function", "python": "program"}
    metrics = None
    default_inputs: ClassVar = {}
    needs_io = True
    reads_raw_output = True
    takes_extra = True
    function: Annotated[str, PlainValidator(_read_function)] = Field(
        description="file.py:name or module:name, sync or async."
    )
    python: Text | None = Field(
        default=None, description="The interpreter. Default: the project's .venv, else evaltrail's."
    )

    @classmethod
    def check_together(cls, fixed: Mapping[str, Value], mapped: Collection[str]) -> None:
        for name in cls.parameters():
            if name in mapped:
                message = f"{name!r} can't be mapped: data must not choose the code that runs."
                raise Refused(message, "Give it as an option.", field=f"inputs.{name}")

    def converse(self) -> Generator[Request, Value, Evaluation]:
        returned = yield CallFunction(self.function, self.python, self.model_extra or {})
        return Evaluation(skipped=True) if returned is None else _evaluation(returned)
