"""Finds a user's function and its interpreter, and matches its parameters with a case's columns."""

import os
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path as FilePath

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.suite.model import Column, Evaluator, Target, option_sets
from evaltrail.domain.suite.paths import Path, column_ids

CALLER = "__caller__"
"""Stands in a `function` where the module would, for a callable that was given to `evaluate`."""
_OR_A_FILE = "To run it from here, set its `function` to one in a file, such as bot.py:answer."


class NeedsCaller(Refused):
    """Raised for a callable that only the code which gave it to `evaluate` has."""

    def __init__(self) -> None:
        message = "It is a callable that was given to evaluate(), so only that script or notebook can call it."
        super().__init__(message, f"Call evaluate() there again. {_OR_A_FILE}", field="options.function")


def is_callers(function: object) -> bool:
    """True if the value of a `function` option stands for a callable that was given to `evaluate`."""
    return isinstance(function, str) and function.startswith(f"{CALLER}:")


def has_callables(parts: Iterable[Target | Evaluator]) -> bool:
    """True if one of these targets or evaluators is a callable that was given to `evaluate`."""
    settings = ([*option_sets(part), part.user if isinstance(part, Target) else {}] for part in parts)
    return any(is_callers(options.get("function")) for each in settings for options in each)


@contextmanager
def advising_callers(arguments: str) -> Iterator[None]:
    """Make a `NeedsCaller` from the block say which further arguments of `evaluate` do the same job."""
    try:
        yield
    except NeedsCaller as error:
        error.hint = f"Repeat that call of evaluate() with `{arguments}` added."
        raise


@dataclass(frozen=True)
class Signature:
    function: str
    required: dict[str, bool]
    """Maps each parameter's name to True if the parameter has no default."""
    takes_any: bool
    """True if the function has **kwargs."""
    hides_parameters: bool
    """True if the function has *args or **kwargs, so that it may need more than the parameters that it names."""

    def check_accepts(self, names: Collection[str], section: str) -> None:
        for name in names:
            if name not in self.required and not self.takes_any:
                raise unknown(f"parameter of {self.function}", name, self.required, field=f"{section}.{name}")

    def how_to_map(self, name: str) -> str:
        return f"Map it with the input {name}=case.COLUMN."

    def implied_inputs(
        self, given: Collection[str], columns: Sequence[Column], outputs: Collection[str] = ()
    ) -> dict[str, Path]:
        """Map each parameter not in `given` to the output if it is in `outputs`, else to the column of its name."""
        self.check_accepts(given, "inputs")
        ids = column_ids(columns)
        paths = {}
        for name, required in self.required.items():
            if name in given:
                continue
            if name in outputs:
                paths[name] = Path("output")
            elif name in ids:
                paths[name] = Path("case", ids[name])
            elif required:
                raise Refused(
                    f"Nothing feeds the parameter {name!r} of {self.function}: it has no mapping, no column of its "
                    "name and no default.",
                    f"{self.how_to_map(name)} {unknown('column', name, ids).hint}",
                    field=f"inputs.{name}",
                )
        return paths


def function_location(function: str) -> str:
    """Return the file or module in `file.py:name` or `module:name`. Raises Refused for any other form."""
    place, _, name = function.rpartition(":")
    dotted = name if place.endswith(".py") else f"{place}.{name}"
    if "\0" in place or not all(step.isidentifier() for step in dotted.split(".")):
        hint = "Write it like bot.py:answer or package.module:answer."
        raise Refused(f"{function!r} doesn't name a function.", hint, field="options.function")
    return place


def check_file(root: FilePath, place: str, language: str = "Python") -> None:
    """Refuse a function's file that doesn't exist. A Python module is left for the worker to find."""
    if (place.endswith(".py") or language != "Python") and not os.path.isfile(file := root / place):
        beside = [os.path.relpath(each, root) for each in file.parent.glob(f"*{file.suffix}")]
        raise unknown(f"{language} file", place, sorted(beside), field="options.function")


def find_interpreter(root: FilePath, python: str | None, environ: Mapping[str, str]) -> str:
    """Return the path of the Python to run. Symlinks are kept, since resolving one would leave its virtualenv."""
    if python is None:
        return shutil.which(root / ".venv/bin/python") or sys.executable
    given = root / os.path.expanduser(python)
    found = shutil.which(given) or shutil.which(given / "bin/python") or shutil.which(python, path=environ.get("PATH"))
    if not found:
        hint = "Give a path from the project's folder, such as .venv/bin/python, or a program on the PATH."
        raise Refused(f"There is no interpreter at {python!r}.", hint, field="options.python")
    return os.path.abspath(found)
