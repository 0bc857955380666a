"""Tells the user's own code from installed code, and knows which installed code has no state that could change."""

import sys
import sysconfig
from functools import cache, lru_cache
from pathlib import Path
from types import BuiltinFunctionType, MethodDescriptorType, WrapperDescriptorType

_STATELESS = {
    *("abc", "ast", "asyncio", "base64", "binascii", "bisect", "builtins", "calendar", "cmath", "collections"),
    *("contextlib", "contextvars", "copy", "csv", "dataclasses", "datetime", "decimal", "difflib", "enum", "fnmatch"),
    *("fractions", "functools", "hashlib", "heapq", "html", "itertools", "json", "logging", "math", "numbers"),
    *("operator", "pprint", "re", "shlex", "statistics", "string", "textwrap", "tomllib", "types", "typing"),
    *("unicodedata", "urllib.parse", "warnings", "zoneinfo"),
    *("Levenshtein", "jsonschema", "numpy", "pydantic", "pydantic_core", "pytest", "rapidfuzz", "regex"),
    *("rouge_score", "sacrebleu", "scipy", "sklearn.metrics", "typing_extensions", "yaml"),
    *(f"time.{name}" for name in ("monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns", "sleep")),
    *(f"pandas.{name}" for name in ("core.dtypes.missing", "isna", "isnull", "notna", "notnull")),
}
_EXCEPTIONS = {
    *(f"builtins.{name}" for name in ("__import__", "eval", "exec", "globals", "input", "open")),
    *("asyncio.streams", "asyncio.subprocess", "numpy.lib", "numpy.random", "scipy.io"),
    *(f"numpy.{name}" for name in ("datetime64", "fromfile", "genfromtxt", "load", "loadtxt", "memmap")),
    *("typing.get_type_hints", "typing_extensions.get_annotations", "typing_extensions.get_type_hints"),
}
CLOCK_METHODS = frozenset({"now", "today", "utcnow"})
"""The methods with which the classes of `datetime` read the clock."""
REFLECTION = frozenset({"__annotations__", "__doc__", "__globals__", "__subclasses__"})
"""The attributes through which code reaches objects that a fingerprint doesn't follow."""


def is_stateless(name: str) -> bool:
    """True if the installed function, class or module with this dotted name depends only on what it is given.

    Any other may read a file, the environment or a setting such as a default model, which the caller may have changed.
    """
    steps = name.removeprefix("_").split(".")  # `_operator` implements `operator`.
    prefixes = {".".join(steps[: at + 1]) for at in range(len(steps))}
    return not prefixes.isdisjoint(_STATELESS) and prefixes.isdisjoint(_EXCEPTIONS)


@cache
def is_own_file(file: str) -> bool:
    """True unless the file belongs to Python or to an installed package. A notebook's cell is the user's own."""
    path = Path(file)
    installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not (installed or file.startswith("<frozen") or path.is_relative_to(sysconfig.get_path("stdlib")))


def is_own_module(name: str) -> bool:
    """True if the module of this name is the user's own, or is not loaded, as after `exec` or `runpy`."""
    names = getattr(sys.modules.get(name), "__dict__", {})
    if name != "__main__" and isinstance(file := names.get("__file__"), str):
        return is_own_file(file)
    return name.partition(".")[0] not in sys.stdlib_module_names and all(map(is_own_file, names.get("__path__", ())))


@lru_cache
def is_own_class(kind: type) -> bool:
    """True for a class that the user wrote in Python. A compiled one can hold state that no attribute shows."""
    compiled = isinstance(vars(kind).get("__new__"), BuiltinFunctionType) or any(
        isinstance(each, MethodDescriptorType | WrapperDescriptorType) and each.__objclass__ is kind
        for each in vars(kind).values()
    )
    return not compiled and is_own_module(kind.__module__)
