"""The `assertions` evaluator kind, which stands for the code of a pytest test among its case's checks."""

from collections.abc import Generator
from typing import ClassVar

from pydantic import Field

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluation import Evaluation
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.evaluators.parameters import Text
from evaltrail.domain.scoring.requests import Request
from evaltrail.domain.values.typed import Value


class NeedsPytest(Refused):
    """Raised when anything but pytest is asked to run or score pytest's tests."""

    def __init__(self) -> None:
        hint = "Run pytest again, which records a new run. `pytest --last-failed` repeats only the tests that failed."
        super().__init__("Only pytest can run or score a marked test.", hint)


class Assertions(EvaluatorKind):
    """The assertions of a pytest test hold. The pytest plug-in gives this check to each marked test, and nothing else
    can use it."""

    kind = "assertions"
    listed = False
    default_inputs: ClassVar = {}
    needs_io = True
    reads_raw_output = True

    code: Text = Field(description="A digest of the test's code, with its fixtures and helpers.")

    def converse(self) -> Generator[Request, Value, Evaluation]:
        raise NeedsPytest
