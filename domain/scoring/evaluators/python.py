"""The `python` evaluator kind, which scores an output by calling the user's own function."""

import re
from collections.abc import Collection, Generator, Mapping
from typing import Annotated, ClassVar

from pydantic import Field, PlainValidator

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.evaluators.code import PythonCode
from evaltrail.domain.scoring.evaluators.parameters import Text, read_text
from evaltrail.domain.scoring.evaluators.returned import evaluation_of
from evaltrail.domain.scoring.kinds import WrongValue, is_file
from evaltrail.domain.scoring.requests import CallFunction, Request
from evaltrail.domain.values.typed import Value

_USES_FN = re.compile(r"\bfn\s*[(),.]")
_USES_ARGUMENTS = re.compile(r"\b(output|context)\b")


def _read_function(value: Value) -> str:
    place, _, name = read_text(value).rpartition(":")
    if not place.strip() or not all(part.isidentifier() for part in name.split(".")):
        raise WrongValue(value, "written as file.py:name or module:name. Inline code goes in the option `code`")
    return str(value)


class Python(EvaluatorKind):
    """Your own function scores the output. It runs in a worker process, and gets inputs and further options by name. If
    it returns a bool, that is the metric `match`, and a number is `score`. A dict, dataclass or pydantic model gives a
    metric for each bool or number and a note for each text. Returning None skips the case. With the option
    `code`, inline Python scores it instead, as for the `javascript` kind, with `config` and `threshold`."""

    kind = "python"
    path_options: ClassVar = {"function": "function", "python": "program"}
    metrics = None
    default_inputs: ClassVar = {}
    needs_io = True
    reads_raw_output = True
    takes_extra = True
    shorthand_options = True
    function: Annotated[str, PlainValidator(_read_function)] = Field(
        description="file.py:name or module:name, sync or async."
    )
    python: Text | None = Field(
        default=None, description="The interpreter. Default: the project's .venv, else evaltrail's."
    )

    @classmethod
    def are_options(cls, value: object) -> bool:
        return isinstance(value, Mapping) and not value.keys().isdisjoint(("code", "function"))

    @classmethod
    def with_options(cls, options: Mapping[str, Value]) -> type[EvaluatorKind]:
        """Return the kind that runs inline code, unless `code` is one of the options that the function is passed.

        Beside a function, it is inline code if it uses `fn`, and `output` or `context`.
        """
        if (code := options.get("code")) is None:
            return cls
        text = code.get("text", "") if is_file(code) else code
        calls_function = isinstance(text, str) and _USES_FN.search(text) and _USES_ARGUMENTS.search(text)
        return PythonCode if calls_function or options.get("function") is None else cls

    @classmethod
    def check_together(cls, fixed: Mapping[str, Value], mapped: Collection[str]) -> None:
        for name in cls.parameters():
            if name in mapped:
                message = f"{name!r} can't be mapped: data must not choose the code that runs."
                raise Refused(message, "Give it as an option.", field=f"inputs.{name}")

    def converse(self) -> Generator[Request, Value, Evaluation]:
        returned = yield CallFunction(self.function, self.python, self.model_extra or {})
        return Evaluation(skipped=True) if returned is None else evaluation_of(returned)
