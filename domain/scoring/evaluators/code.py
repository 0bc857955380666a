"""The evaluators whose code sees `output` and `context`: the `javascript` kind, and the `python` kind with `code`."""

from collections.abc import Collection, Generator, Mapping
from contextlib import suppress
from typing import Annotated, Any, ClassVar

from pydantic import Field, ValidationError

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.code import Code, Language, interpreters
from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, actual
from evaltrail.domain.scoring.evaluators.parameters import Number, Text, parse_if_json, read_boolean
from evaltrail.domain.scoring.evaluators.returned import evaluation_of
from evaltrail.domain.scoring.kinds import InputHint, validation_message
from evaltrail.domain.scoring.requests import CallCode
from evaltrail.domain.values.typed import Value, as_text, quoted

_VERDICT_KEYS = ("pass", "pass_", "match")
_NAMED_KEYS = ("namedScores", "named_scores")


class CodeEvaluator(EvaluatorKind):
    language: ClassVar[Language]
    metrics = None
    needs_io = True
    reads_raw_output = True
    unmappable = ("code", "function", "node", "python")
    actual: Any = actual("The value that the code sees as `output`.")
    code: Annotated[Text | None, InputHint("text", lines=True)] = Field(
        default=None, description="An expression, or the body of a function. It sees `output`, `context` and `fn`."
    )
    function: Text | None = Field(
        default=None, description="A function in a file. `code` sees it as `fn`, or else it gets (output, context)."
    )
    config: Any = Field(default=None, description="What the code sees as `context.config`. Default: {}.")
    threshold: Number | None = Field(
        default=None, description="The lowest number that matches. Default: any number above 0."
    )

    @classmethod
    def code_call(cls, options: Mapping[str, Value]) -> CallCode:
        if options.get("code") is None and options.get("function") is None:
            hint = "Give `code`, such as `output.length < 100`, or a `function` in a file."
            raise Refused(f"The {cls.kind} evaluator has no code.", hint, field="options.code")
        try:
            code = Code.of(cls.language, options.get("code"), options.get("function"))
        except ValidationError as error:
            field = "options.code" if options.get("function") is None else "options.function"
            raise Refused(f"The {cls.kind} evaluator can't run: {validation_message(error)}.", field=field) from None
        return CallCode(code, interpreters(cls, options).get(cls.language))

    @classmethod
    def check_together(cls, fixed: Mapping[str, Value], mapped: Collection[str]) -> None:
        cls.code_call(fixed)

    def converse_in(self, context: dict[str, Value]) -> Generator[CallCode, Value, Evaluation]:
        """Score a trial. `context` is what the code sees of it besides the output."""
        call = self.code_call(vars(self))
        context = context | {"config": {} if self.config is None else self.config}
        returned = yield CallCode(call.code, call.interpreter, (self.actual, context), scoring=True)
        return evaluation_of(self._entries(returned))

    def _entries(self, returned: Value) -> dict[str, Value]:
        """Return the metrics and notes that a result stands for. `match` is always among them."""
        if isinstance(returned, bool):
            return {"match": returned}
        if isinstance(returned, int | float):
            return {"match": returned > 0 if self.threshold is None else returned >= self.threshold, "score": returned}
        verdicts = [returned[key] for key in _VERDICT_KEYS if key in returned] if isinstance(returned, dict) else []
        if not verdicts or not all(isinstance(each, bool) for each in verdicts):
            what = "no value" if returned is None else quoted(returned)
            raise Refused(f"The code returned {what}.", "Return a boolean, a number, or a map with a boolean `pass`.")
        scores = _numbers({"score": returned.get("score")})
        for key in _NAMED_KEYS:
            if not isinstance(named := returned.get(key) or {}, dict):
                raise Refused(f"The code returned {quoted(named)} for {key!r}, and not a map of numbers.")
            # A named score must not take the place of the verdict or of its reason.
            own = ("match", "score", "reason")
            scores |= {f"{key}.{name}" if name in own else name: value for name, value in _numbers(named).items()}
        rest = {key: value for key, value in returned.items() if key not in (*_VERDICT_KEYS, *_NAMED_KEYS, *scores)}
        notes = {key: text for key, value in rest.items() if (text := as_text(value))}
        return {"match": all(verdicts) and not self._is_too_low(scores.get("score")), **scores, **notes}

    def _is_too_low(self, score: float | None) -> bool:
        """True if the score in a map fails the trial, although the map's `pass` is true."""
        return False


def _numbers(scores: Mapping[str, Value]) -> dict[str, float]:
    """Return the scores that have a value. A boolean counts as 1 or 0, since as a boolean it would decide the trial."""
    for name, value in scores.items():
        if not isinstance(value, int | float | None):
            raise Refused(f"The code returned {quoted(value)} for {quoted(name)}, and not a number.")
    return {name: value * 1 for name, value in scores.items() if value is not None}


class JavaScript(CodeEvaluator):
    """Your own JavaScript scores the output, in your own Node.js. It is inline `code`, a `function` such as
    checks.js:name, or both. A boolean is the metric `match`. A number is `score`, and matches if it reaches the
    threshold. An object has a boolean `pass`, and may have `score`, `namedScores` and `reason`."""

    kind = language = "javascript"
    path_options: ClassVar = {"function": "function", "node": "program"}
    shorthand = "code"
    shorthand_options = True
    node: Text | None = Field(default=None, description="The Node.js to run. Default: `node` on the PATH.")


class PythonCode(CodeEvaluator):
    """The `python` kind, as it is with the option `code`."""

    kind = language = "python"
    path_options: ClassVar = {"function": "function", "python": "program"}
    shorthand = "code"
    python: Text | None = Field(
        default=None, description="The interpreter. Default: the project's .venv, else evaltrail's."
    )

    def _entries(self, returned: Value) -> dict[str, Value]:
        if isinstance(returned, str):
            with suppress(ValueError):
                returned = read_boolean(returned)
            if isinstance(parsed := parse_if_json(returned), int | float | dict):
                returned = parsed
        return super()._entries(returned)

    def _is_too_low(self, score: float | None) -> bool:
        return score is not None and self.threshold is not None and score < self.threshold
