"""The keyword arguments of `evaluate`, and how they become the options of a run."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias, TypedDict, TypeVar

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.project.run_refs import RunRef
from evaltrail.engine.project.specs import Spec
from evaltrail.engine.results.run_view import RunView

S = TypeVar("S", bound=Spec)
Part: TypeAlias = Callable[..., Any] | Mapping[str, Any]
"""A target or an evaluator: a callable, or its settings as a suite file has them."""


class Arguments(TypedDict, total=False):
    cases: Iterable[Any] | str | PathLike[str]
    key: str | None
    checks: str | None
    columns: Mapping[str, Any] | None
    answer: str | None
    conversation: Mapping[str, Any] | None
    evaluators: Mapping[str, Part] | Sequence[Part] | None
    judge: Mapping[str, Any] | None
    connections: Mapping[str, Mapping[str, Any]] | Sequence[Mapping[str, Any]] | None
    gate: Mapping[str, Any] | None
    min_pass_rate: float | None
    output: Mapping[str, Any] | None

    only_targets: Sequence[str] | None
    only_cases: Sequence[str | int] | None
    where: str | Sequence[str] | None
    failed_in: RunRef | RunView | None
    sample: int | None
    seed: int | None
    iterations: int
    concurrency: int
    timeout: float
    reuse: bool
    max_cost: float | None
    tags: Mapping[str, str] | None
    cluster: str | None
    vary: Sequence[str] | None
    baseline: RunRef | RunView | PathLike[str] | None
    accept_changes: bool
    until_decided: bool
    margin: float | None
    resume: RunRef | RunView | None
    errors: bool
    no_max_cost: bool
    rescore: RunRef | RunView | None

    folder: str | PathLike[str]
    message: str | None
    force: bool
    progress: bool | None


_OPTIONS = {"only_targets": "targets", "only_cases": "cases"}


def check_arguments(given: Mapping[str, Any]) -> None:
    for name in given.keys() - Arguments.__annotations__.keys():
        raise unknown("argument", name, ["target", *Arguments.__annotations__], field=name)
    if given.get("resume") is not None and given.get("rescore") is not None:
        raise Refused("A call can't both resume and rescore.", "Give one of them.", field="rescore")
    if given.get("errors") and given.get("resume") is None:
        raise Refused("`errors` retries the errors of an earlier run.", "Name that run with `resume`.", field="errors")
    if given.get("no_max_cost") and given.get("resume") is None:
        hint = "Name that run with `resume`."
        raise Refused("`no_max_cost` lifts the limit of an earlier run.", hint, field="no_max_cost")


def run_options(spec: type[S], given: Mapping[str, Any]) -> S:
    """Build the options for starting, resuming or rescoring a run from those arguments that apply to it."""
    options: dict[str, Json] = {}
    for name, value in given.items():
        if name == "cases" or value is None or (option := _OPTIONS.get(name, name)) not in spec.model_fields:
            continue
        if name in (*_OPTIONS, "vary", "where"):
            value = [str(each) for each in ([value] if isinstance(value, str | int) else value)]
        if name in _OPTIONS and not value:
            raise Refused(f"`{name}` is empty, so there is nothing to run.", "Leave it out to run all.", field=name)
        options[option] = run_ref(value) if name in ("baseline", "failed_in") else value
    return spec.parse(options)


def run_ref(run: RunRef | RunView | PathLike[str]) -> str:
    return run.id if isinstance(run, RunView) else os.fspath(run) if isinstance(run, PathLike) else str(run)
